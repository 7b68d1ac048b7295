"""`startile.fields` against NumPy's arrays and against the program."""

import subprocess

import h5py
import numpy as np
import pytest
from conftest import data_folder

OPS = "min,max,sum,mean,rms,rms_exp,std"
LAYOUTS = ["pencil-h5", "pencil-big-endian", "astaroth-whole", "astaroth-segments", "astaroth-collective"]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshots")
    for archive in ["repacked.tar.gz", "runs.tar.xz"]:
        subprocess.run(["tar", "xf", data_folder("fields") / archive, "-C", folder], check=True)
    return folder


@pytest.fixture
def cells(tmp_path, monkeypatch):
    """An array that is also in a.npy, in the current folder."""
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(9, 10, 11))
    np.save("a.npy", values)
    return values


def assert_is_the_programs(found, snapshot):
    assert list(found) == list(snapshot["fields"])
    for name, expected in snapshot["fields"].items():
        own = found[name]
        assert own.pop("weights") == snapshot["weights"]
        for key, cell in expected.pop("where", {}).items():
            assert own.pop(f"arg{key}") == (cell and tuple(cell[::-1]))
        for key, values in expected.pop("profile", {}).items():
            assert key == "axis" or own["profile"][key].tolist() == values, key
        if bins := expected.pop("histogram", None):
            histogram = {key: np.asarray(value).tolist() for key, value in own.pop("histogram").items()}
            assert histogram | {"lo": histogram["edges"][0], "hi": histogram["edges"][-1]} == histogram | bins
        own.pop("profile", None)
        assert own == expected, name


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_arrays(package, real, layout):
    stack = np.load(real / "repacked/stack.npy")
    snapshot = package.fields.open(real / "repacked" / layout)
    assert snapshot.grid.shape == stack.shape[1:]
    for ending, expected in zip(["ux", "uy", "uz", "lnrho"], stack, strict=True):
        (name,) = [name for name in snapshot.fields if name.lower().endswith(ending)]
        for box in [(), np.s_[3:-2, 1:, :-3], np.s_[-1:]]:
            np.testing.assert_array_equal(snapshot.read(name, box), expected[box], strict=True)


def test_arrays_in_any_order_and_packing(package, cells):
    np.save("turned.npy", np.ascontiguousarray(cells.T))
    cells.astype(">f4").tofile("a.raw")
    large = np.random.default_rng(1).normal(size=(70, 128, 130)).astype(np.float32)  # It is read in several parts.
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("gas/rho", data=large, chunks=(16, 50, 33))
    opened = package.fields.open
    for snapshot, name, expected in [
        (opened("a.npy", ghost=(1, 2, 3)), "a", cells[1:-1, 2:-2, 3:-3]),
        (opened("turned.npy", axes="xyz", name="t"), "t", cells),
        (opened("a.raw", shape=(8, 10, 11), dtype=">f4", offset=440), "a", cells[1:].astype(np.float32)),
        (opened("a.h5:/gas/rho"), "gas/rho", large),
    ]:
        assert (snapshot.fields, snapshot.time, snapshot.grid.coordinates) == ((name,), None, (None,) * 3)
        for box in [(), np.s_[2:, 1:5, 3:4]]:
            np.testing.assert_array_equal(snapshot.read(name, box), expected[box], strict=True)


@pytest.mark.parametrize("name", ["box", "stretched", "spherical-log", "meridional", "cylindrical"])
def test_a_runs_quantities_have_the_programs_bits(st, startile, real, name):
    run = real / "runs" / name
    snapshot = st.fields.open(run)
    found = snapshot.reduce(
        "uu,bb,jj,rho,TT,bb.y",
        "min,max,mean,rms,std,integral",
        alfven={"va": "bb,rho"},
        dot={"jb": ["jj", "b"]},
        curl={"b": "aa"},
        profile="x",
        histogram=5,
        where=True,
    )
    flags = "--fields uu,bb,jj,rho,TT,bb.y --ops min,max,mean,rms,std,integral --alfven va=bb,rho --dot jb=jj,b"
    flags += " --curl b=aa --profile x --histogram 5 --where"
    (expected,) = startile.json("reduce", run, *flags.split(), "--devices", "cpu")["snapshots"]
    grid = snapshot.grid
    assert (snapshot.source, snapshot.time) == (expected["source"], expected["time"])
    assert (list(grid.shape[::-1]), grid.is_even) == (expected["shape"], name == "box")
    assert grid.system == {"sph": "spherical", "mer": "spherical", "cyl": "cylindrical"}.get(name[:3], "cartesian")
    assert grid.coordinates[2].tolist() == expected["fields"]["rho"]["profile"]["coordinate"]
    assert_is_the_programs(found, expected)


def test_every_option_is_the_programs(st, startile, cells, tmp_path):
    np.save("b.npy", np.where(cells > 2.5, np.nan, cells**2))
    snapshot = st.fields.open("a.npy", "b.npy", merge=True, ghost=3)
    found = snapshot.reduce(
        ["b"],
        OPS,
        vector={"v": "a,a,b"},
        alfven={"va": "v,a"},
        exp={"e": "a"},
        curl={"c": "a,b,a"},
        spacing=(0.5, 2, 3),
        box=np.s_[1:, :3, 2:5],
        histogram=4,
        range=(0.1, 3),
        log_bins=True,
        skip_nan=True,
        weights="volume",
    )
    flags = f"--merge --ghost 3 --fields b --ops {OPS} --vector v=a,a,b --alfven va=v,a --exp e=a --curl c=a,b,a"
    flags += " --spacing 3,2,0.5 --box 2:5,:3,1: --histogram 4 --range 0.1:3 --log-bins --skip-nan --weights volume"
    (expected,) = startile.json("reduce", tmp_path / "a.npy", tmp_path / "b.npy", *flags.split())["snapshots"]
    assert_is_the_programs(found, expected)


def test_a_snapshot_reads_only_the_files_that_it_opened(st, cells, tmp_path, monkeypatch):
    np.save("b.npy", -cells)
    first, second = st.fields.open_series("a.npy", "b.npy", name="rho")
    (tmp_path / "other").mkdir()
    monkeypatch.chdir("other")
    np.save("a.npy", 2 * cells)
    np.save("../b.npy", cells[1:])
    np.testing.assert_array_equal(first.read("rho"), cells)
    for use in [second.read, second.reduce]:
        with pytest.raises(ValueError, match=r"b\.npy was truncated"):
            use("rho")
    assert first.reduce()["rho"]["max"] == cells.max()


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda opened: opened("none.npy"), ValueError, "none.npy"),
        (lambda opened: opened("a.npy", ghost=5), ValueError, "`ghost` 5,5,5 leaves none"),
        (lambda opened: opened("a.npy", shape=(2, 2, 2)), ValueError, "both shape and dtype"),
        (lambda opened: opened("a.npy", shape=(2, 2, 2), dtype="f4"), ValueError, "by `shape`, `dtype` and `offset`"),
        (lambda opened: opened("a.npy", "b.npy"), ValueError, "2 snapshots"),
        (lambda opened: opened("a.npy").read("b"), ValueError, "choose from a"),
        (lambda opened: opened("a.npy").read("a", np.s_[::2]), ValueError, "steps of 1"),
        (lambda opened: opened("a.npy").read("a", np.s_[9:]), ValueError, "some cells"),
        (lambda opened: opened("a.npy").read("a", np.s_[0]), TypeError, "slices"),
        (lambda opened: opened("a.npy").reduce("bb"), ValueError, "`fields` names 'bb'"),
        (lambda opened: opened("a.npy").reduce(ops="median"), ValueError, "median"),
        (lambda opened: opened("a.npy").reduce(ops="integral"), ValueError, "needs `spacing`"),
        (lambda opened: opened("a.npy").reduce(log_bins=True), ValueError, "`log_bins` needs `histogram`"),
        (lambda opened: opened("a.npy").reduce(vector="a,a,a"), TypeError, "dict"),
    ],
)
def test_refusals_name_pythons_keywords(st, cells, use, error, words):
    np.save("b.npy", cells)
    with pytest.raises(error, match=words):
        use(st.fields.open)
