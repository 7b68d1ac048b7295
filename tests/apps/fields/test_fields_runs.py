"""`reduce` on the Pencil Code's runs, against the last rows of their own time series."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from conftest import data_folder
from fields_data import ALL_OPS, fields_of, noise, plain, record, write_pencil

EVEN = ["box", "walls", "shear", "plane"]
UNEVEN = ["stretched", "spherical", "spherical-log", "meridional", "cylindrical"]
QUANTITIES = ["--fields", "uu,oo,aa,bb,jj,rho,bbx,bb.y,bb_z", "--alfven", "va=bb,rho", "--curl", "b=aa"]
QUANTITIES += ["--dot", "jb=jj,b", "--dot", "ou=oo,uu"]
OPS = ["--ops", "min,max,mean,rms,integral"]
EXTREMES = {"umax": "uu max", "omax": "oo max", "amax": "aa max", "bmax": "bb max", "jmax": "jj max", "vAmax": "va max"}
EXTREMES |= {"rhomin": "rho min", "bxmin": "bbx min", "bymax": "bb.y max", "bzmin": "bb_z min", "TTmax": "TT max"}
AVERAGES = {"urms": "uu rms", "orms": "oo rms", "brms": "bb rms", "jrms": "jj rms", "vArms": "va rms"}
AVERAGES |= {"rhom": "rho mean", "jbm": "jb mean", "oum": "ou mean", "TTm": "TT mean"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    subprocess.run(["tar", "xJf", data_folder("fields") / "runs.tar.xz", "-C", folder], check=True)
    return folder / "runs"


def logged(run):
    lines = (run / "data/time_series.dat").read_text().splitlines()
    heading = [line for line in lines if line.startswith("#")][-1]
    return dict(zip(heading[1:].replace("-", " ").split(), map(float, lines[-1].split()), strict=True))


def copy(startile, runs, name, **settings):
    """The run as `run`, with these settings in place of its own."""
    data = shutil.copytree(runs / name, startile.folder / "run") / "data"
    for key, value in settings.items():
        changes = 0
        for path in data.glob("param*.nml"):
            text, count = re.subn(rf"(?m)^ {key}=.*$".encode(), f" {key}={value},".encode(), path.read_bytes())
            path.write_bytes(text)
            changes += count
        assert changes > 0, key
    return data


def everything(startile, run, *flags, **options):
    words = [*QUANTITIES, "--fields", "ux" if "shear" in str(run) else "TT", *OPS, *flags]
    (found,) = startile.json("reduce", run, *words, **options)["snapshots"]
    return found


@pytest.mark.parametrize("name", EVEN + UNEVEN)
def test_the_runs_own_time_series(startile, runs, name):
    log = logged(runs / name)
    snapshot = everything(startile, runs / name, "--devices", "cpu")
    found = snapshot["fields"]
    assert snapshot["weights"] == ("cells" if name in EVEN else "volume")
    tolerance = 2e-6 if name == "shear" else 1e-13
    # The code divides its sums by the domain's volume by formula, which differs from the sum of the cells' volumes.
    volume = found["rho"]["integral"] / found["rho"]["mean"]
    ratio = 1 if name in EVEN else volume * log["rhom"] / log["mass"]
    assert ratio == pytest.approx(1, abs=5e-3)
    for column, source in (EXTREMES | AVERAGES).items():
        if column.startswith("TT") and name == "shear":
            continue
        quantity, op = source.split()
        value = found[quantity][op] * {"mean": ratio, "rms": ratio**0.5}.get(op, 1)
        assert value == pytest.approx(log[column], rel=tolerance, abs=tolerance * found[quantity]["rms"]), column
    assert found["rho"]["integral"] == pytest.approx(log["mass"], rel=tolerance)


def test_weights_can_be_chosen(startile, runs):
    log = logged(runs / "stretched-default")
    over_cells = everything(startile, runs / "stretched-default", "--weights", "cells")
    over_volume = everything(startile, runs / "stretched-default")
    assert over_cells["weights"] == "cells"
    assert over_cells["fields"]["rho"]["mean"] == pytest.approx(log["rhom"], rel=1e-13)
    assert over_cells["fields"]["rho"]["integral"] == over_volume["fields"]["rho"]["integral"]
    assert over_volume["fields"] == everything(startile, runs / "stretched")["fields"]
    rho = fields_of(startile, runs / "walls", "--weights", "volume", "--fields", "rho")["rho"]
    assert rho["mean"] == pytest.approx(logged(runs / "walls")["mass"] / (16 * np.pi**2), rel=1e-13)
    result = startile.ok("reduce", runs / "stretched")
    assert "averages over volume" in result.stdout and result.stderr == ""


def test_every_back_end_gives_the_same_bits(startile, runs, workers):
    names = [runs / name for name in ["spherical-log", "walls", "meridional"]]
    words = ["reduce", *names, *QUANTITIES, "--fields", "TT", *ALL_OPS, "--ops", "integral", "--profile", "y"]
    expected = startile.json(*words, "--devices", "cpu", "--simd", "scalar")
    assert startile.json(*words, *workers.flags, "--tile", 3, "--memory", 64, ranks=workers.ranks) == expected


def test_profiles_have_coordinates(startile, runs):
    words = ["reduce", runs / "spherical-log", "--fields", "rho", "--profile", "x", "--box", "1:,:,:", *OPS]
    rho = startile.json(*words)["snapshots"][0]["fields"]["rho"]
    r = np.array(rho["profile"]["coordinate"])
    assert r == pytest.approx(np.geomspace(1, 4, 16)[1:], rel=1e-14)
    shells = r**3 * np.log(4) / 15 * np.append(np.ones(14), 0.5)
    assert shells @ rho["profile"]["integral"] == pytest.approx(rho["integral"], rel=1e-13)
    heading, first, *_ = startile.ok(*words, "--csv").stdout.splitlines()
    assert (heading.split(",")[-1], float(first.split(",")[-1])) == ("coordinate", r[0])
    startile.ok(*words, "--plot", "p.html")
    assert ">r</text>" in (startile.folder / "p.html").read_text()


@pytest.mark.parametrize(
    "names", [["box", "box-collect", "box-mpi2", "box-collect-xy", "box-hdf5"], ["spherical", "spherical-hdf5"]]
)
def test_all_output_methods_give_the_same_bits(startile, runs, names):
    words = [*QUANTITIES, "--fields", "TT,ss", *OPS, "--profile", "z"]
    first, *others = startile.json("reduce", *(runs / name for name in names), *words)["snapshots"]
    assert len(others) == len(names) - 1
    for other in others:
        assert other | {"source": ""} == first | {"source": ""}


@pytest.mark.parametrize("order", "<>")
def test_collective_files_with_auxiliary_slots_and_layers(startile, order):
    f = noise(1, 3, 10, 12, 14, dtype=np.float32)
    expected = {f"f{n + 1}": plain(slot[3:-3, 3:-3, 3:-3]) for n, slot in enumerate(f)}
    data = startile.folder / "data"
    write_pencil(data, f, (2, 1, 2), aux=1)
    f = f.astype(order + "f4")
    time, grid = (
        np.array(numbers, f.dtype).tobytes() for numbers in ([2], [*range(14), *range(12), *range(10), 1, 1, 1])
    )
    for n in (1, 3):
        shutil.rmtree(data / f"proc{n}")
    for n in (0, 2):
        records = [f[:, n : n + 8].tobytes(), time, *[grid] * (n == 0)]
        startile.write(f"data/proc{n}/var.dat", b"".join(record(each, order) for each in records))
    assert fields_of(startile, "data") == expected
    (data / "allprocs").mkdir()
    startile.write("data/allprocs/var.dat", f.tobytes() + record(time + grid, order))
    startile.write("data/allprocs/VAR1", f[:2].tobytes() + record(time + grid, order))
    startile.write("data/allprocs/VAR2", f.tobytes() + record(time + grid, order)[:-1])
    startile.refuses("reduce", "data", naming=["IO_STRATEGY", "proc0/var.dat", "allprocs/var.dat"])
    assert fields_of(startile, "data/allprocs/var.dat") == expected
    assert list(fields_of(startile, "data/allprocs/VAR1")) == ["f1", "f2"]
    startile.refuses("reduce", "data/allprocs/VAR2", naming=["VAR2", "truncated"])


def test_files_of_an_earlier_output_method_are_left(startile, runs):
    data = copy(startile, runs, "box-hdf5")
    for proc in ("proc0", "proc1"):
        shutil.copytree(runs / "walls/data" / proc, data / proc)
    assert fields_of(startile, "run") == fields_of(startile, runs / "box-hdf5")
    (data / "allprocs/var.h5").unlink()
    startile.refuses("reduce", "run", naming=["var.h5", "IO_STRATEGY"])


@pytest.mark.parametrize(
    ("name", "also"), [("walls", ""), ("shear", ""), ("stretched", "param*"), ("box-collect-xy", "param*")]
)
def test_a_missing_last_process_is_noticed(startile, runs, name, also):
    data = copy(startile, runs, name)
    for path in [data / "dim.dat", *(data.glob(also) if also else [])]:
        path.unlink()
    assert fields_of(startile, "run") == fields_of(startile, runs / name)
    shutil.rmtree(data / "proc1")
    startile.refuses("reduce", "run", naming="missing")


def test_the_spacing_comes_from_any_grid_file_or_the_coordinates(startile, runs):
    expected = everything(startile, runs / "spherical-log")["fields"]
    data = copy(startile, runs, "spherical-log")
    (data / "allprocs/grid.dat").unlink()
    assert everything(startile, "run")["fields"] == expected
    shutil.copy(runs / "spherical/data/allprocs/grid.dat", data / "allprocs")  # Of another grid.
    (data / "proc1/grid.dat").unlink()
    for name, values in everything(startile, "run")["fields"].items():
        assert values["rms"] == pytest.approx(expected[name]["rms"], rel=1e-7), name


def test_a_lone_snapshot_needs_its_coordinates_named(startile, runs):
    shutil.copy(runs / "spherical-hdf5/data/allprocs/var.h5", startile.folder / "lone.h5")
    words = ["--fields", "oo,rho", "--curl", "b=ax,ay,az", *OPS]
    startile.refuses("reduce", "lone.h5", *words, naming="--coords")
    startile.refuses("reduce", "lone.h5", "--ops", "integral", naming="--coords")
    startile.refuses("reduce", "lone.h5", "--coords", "spherical", "--fields", "bb", naming=["bb", "param.nml"])
    assert fields_of(startile, "lone.h5", *words, "--coords", "spherical") == fields_of(
        startile, runs / "spherical", *words
    )
    startile.refuses("reduce", "lone.h5", naming=["--coords", "--weights cells"])
    assert "averages over cells" in startile.ok("reduce", "lone.h5", "--weights", "cells").stdout
    extremes = ["--ops", "min,max,sum"]
    assert fields_of(startile, "lone.h5", *extremes) == fields_of(startile, runs / "spherical", *extremes)
    shutil.copy(runs / "box-hdf5/data/allprocs/var.h5", startile.folder / "box.h5")
    assert fields_of(startile, "box.h5") == fields_of(startile, runs / "box")
    data = copy(startile, runs, "spherical-log")
    for path in data.glob("param*"):
        path.unlink()
    startile.refuses("reduce", "run", naming=["--coords", "--weights cells"])
    assert fields_of(startile, "run", *words, "--coords", "spherical") == fields_of(
        startile, runs / "spherical-log", *words
    )


@pytest.mark.parametrize("name", ["spherical", "cylindrical", "meridional"])
def test_a_curved_run_without_namelists_is_not_averaged_over_cells(startile, runs, name):
    for path in copy(startile, runs, name).glob("param*"):
        path.unlink()
    startile.refuses("reduce", "run", naming=["--coords", "--weights cells"])


def test_an_hdf5_snapshot_finds_its_namelists_through_a_link_or_beside_it(startile, runs):
    expected = everything(startile, runs / "spherical-hdf5")["fields"]
    data = copy(startile, runs, "spherical-hdf5")
    (startile.folder / "link.h5").symlink_to(data / "allprocs/var.h5")
    assert everything(startile, "link.h5")["fields"] == expected
    (data / "allprocs/var.h5").rename(data / "saved.h5")
    assert everything(startile, data / "saved.h5")["fields"] == expected


def test_an_alfven_speed_needs_the_namelist_that_states_mu0(startile, runs):
    (copy(startile, runs, "walls") / "param.nml").unlink()
    startile.refuses("reduce", "run", "--curl", "b=aa", "--alfven", "b,rho", naming=["param.nml", "MU0"])


@pytest.mark.parametrize(
    ("name", "setting", "value", "quantity"),
    [
        ("box", "OMEGA_BZ_EXT", "0.1", "bb"),
        ("box", "T_BEXT", "1D0", "bb.x"),
        ("box", "J_EXT", "0,0,1", "jj"),
        ("box", "LBZ_EXT_GLOBAL", ".true.", "jj"),
        ("box", "LBIDIAGONAL_DERIJ", "F", "jj"),
        ("box", "PRETEND_LNTT", "T", "TT"),
        ("box", "LSTRATZ", "T", "rho"),
        ("box", "LCONSERVATIVE", "T", "oo"),
        ("walls", "IREFERENCE_STATE", "'file'", "va"),
        ("cylindrical", "LBEXT_CURVILINEAR", "F", "bb"),
    ],
)
def test_quantities_that_a_run_redefines_are_refused(startile, runs, name, setting, value, quantity):
    copy(startile, runs, name, **{setting: value})
    words = ["--alfven", "va=aa,rho"] if quantity == "va" else ["--fields", quantity]
    startile.refuses("reduce", "run", *words, naming=[quantity[:2], setting])


def test_namelists_as_people_type_them(startile, runs):
    expected = everything(startile, runs / "cylindrical")["fields"]
    copy(startile, runs, "cylindrical")
    first = """\ufeffA title\r\n&Init_Pars cvsid = 'it''s / &odd\r\n! text', coord_system="CYLINDRIC" ! mu0 = 5
        lperi = .false. .TRUE., f  mu0\n=\n9.9999999999999989D-1 coef=2*(1.0, 2.0) /
        &special_init_pars gamma=3, mu0=7 &end $eos_init_pars gamma=1.4, cp=25-1, cs0=1.2, rho0=+1.5 $end
        &magnetic_init_pars b_ext=0, 2*5./"""
    startile.write("run/data/param.nml", first.encode())
    startile.write("run/data/param2.nml", "&magnetic_run_pars B_ext=, 0.1 B_ext( 3 )=.2 /".encode("utf-16"))
    assert everything(startile, "run")["fields"] == expected
    for text, cause in [
        ("&run_pars mu0=2,33 /", "MU0"),
        ("&magnetic_run_pars\n b_ext=1,x /", "param2.nml:2"),
        ("&run_pars lperi=3*T", "cut short"),
        ("&run_pars lperi=99999999999*T /", "LPERI"),
        ("&run_pars coord_system='pipeflows' /", "COORD_SYSTEM"),
        ("&run_pars name='open /", "string"),
        ("", "no Fortran namelist"),
    ]:
        startile.write("run/data/param2.nml", text)
        startile.refuses("reduce", "run", naming=["param2.nml", cause])
    startile.write("run/data/param2.nml", "&run_pars lyinyang=T /")
    startile.refuses("reduce", "run", naming="LYINYANG")


def test_flags_that_cannot_act_are_refused(startile, runs):
    np.save(startile.folder / "u.npy", np.ones((3, 4, 5, 6)))
    for words, naming in [
        ([runs / "box", "--coords", "spherical"], "COORD_SYSTEM"),
        ([runs / "box", "--spacing", 1], "--spacing"),
        ([runs / "stretched", "--spacing", 1], "stretched"),
        ([runs / "box", "--name", "a"], "--name"),
        ([runs / "box-hdf5", "--axes", "xyz"], "--axes"),
        ([runs / "shear", "--fields", "TT"], "ss or lnTT"),
        ([runs / "box", "--weights", "mass"], "--weights"),
        (["u.npy", "--coords", "cylindrical"], "--coords"),
        (["u.npy", "--ops", "integral"], "--spacing"),
        (["u.npy", "--fields", "uu"], "no field"),
    ]:
        startile.refuses("reduce", *words, naming=naming)
    assert fields_of(startile, "u.npy", "--ops", "integral", "--spacing", "1,2,4")["f1"]["integral"] == 960


def test_a_density_is_linear_where_it_is_known_to_be(startile):
    for name, value in {"b": 2.0, "rho": 3.0, "lnrho": np.log(3.0)}.items():
        np.save(startile.folder / f"{name}.npy", np.full((2, 2, 2), value))
    speeds = [word for n, name in enumerate(["rho", "lnrho", "e"]) for word in ("--alfven", f"v{n}=b,b,b,{name}")]
    found = fields_of(startile, "b.npy", "rho.npy", "lnrho.npy", "--merge", "--exp", "e=lnrho", *speeds, *ALL_OPS)
    for n in range(3):
        assert found[f"v{n}"]["max"] == pytest.approx(2, rel=1e-15) and "rms_exp" not in found[f"v{n}"]
