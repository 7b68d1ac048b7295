"""The formats that `reduce` reads, as each code or library writes them."""

import json
import resource
import shutil
from functools import partial

import h5py
import numpy as np
import pytest
from conftest import IS_SANITIZED, unsanitized
from fields_data import ALL_OPS, fields_of, noise, plain, write_pencil, write_segments


@pytest.mark.parametrize("dtype", ["<f4", ">f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axes", ["zyx", "xyz"])
def test_npy_in_any_order(startile, dtype, order, axes):
    stack = noise(1, 2, 9, 12, 70, dtype=np.float32)
    stack[:, 3:5, 4:6, 7:9] = 9  # A tie.
    as_saved = stack if axes == "zyx" else stack.transpose(0, 3, 2, 1)
    np.save(startile.folder / "stack.npy", as_saved.astype(dtype, order=order))
    np.save(startile.folder / "rho.npy", as_saved[1].astype(dtype, order=order))
    flags = ["--axes", axes, "--ghost", "3,2,1", "--box", "2:50,:7,1:", "--profile", "y", "--where"]
    found = fields_of(startile, "stack.npy", "rho.npy", "--merge", *flags)
    assert list(found) == ["f1", "f2", "rho"]
    assert found["rho"] == found["f2"]
    box = stack[1, 2:-1, 2:9, 5:53]
    assert found["rho"].pop("profile")["mean"] == [plain(box[:, y])["mean"] for y in range(7)]
    assert found["rho"].pop("where")["max"] == [4, 2, 2]
    assert found["rho"] == plain(box)


def test_fields_of_different_layouts_form_one_vector(startile):
    u = noise(2, 3, 40, 50, 60, dtype=np.float32)
    np.save(startile.folder / "all.npy", u)
    np.save(startile.folder / "a.npy", np.asfortranarray(u[0]))
    np.save(startile.folder / "b.npy", u[1].astype(">f8"))
    with h5py.File(startile.folder / "c.h5", "w") as file:
        file.create_dataset("c", data=u[2], chunks=(7, 16, 9), compression="gzip")
    flags = ["--fields", "none", *ALL_OPS, "--profile", "x", "--histogram", 7]
    expected = fields_of(startile, "all.npy", "--vector", "f1,f2,f3", *flags)
    assert fields_of(startile, "a.npy", "b.npy", "c.h5", "--merge", "--vector", "a,b,c", *flags) == expected


def test_raw(startile):
    cells = noise(3, 40, 41, 42)
    for name, dtype in [("f32", "<f4"), ("f64", "<f8"), ("f32be", ">f4"), ("f64be", ">f8")]:
        startile.write("u.bin", b"odd" + cells.astype(dtype).tobytes())
        words = ["u.bin", "--shape", "42,41,40", "--dtype", name, "--ghost", 1]
        assert fields_of(startile, *words, "--offset", 3) == {"u": plain(cells.astype(dtype)[1:-1, 1:-1, 1:-1])}
    startile.refuses("reduce", *words, naming=["u.bin", "too long"])
    startile.refuses("reduce", *words, "--offset", 4, naming=["u.bin", "truncated"])
    startile.refuses("reduce", "u.bin", naming=["u.bin", "--shape"])


def test_hdf5(startile):
    cells = noise(4, 20, 30, 40, dtype=np.float16)
    with h5py.File(startile.folder / "other.h5", "w") as file:
        file["padding"] = np.zeros(99)
        file["far"] = cells.astype("<f4")
    with h5py.File(startile.folder / "run.h5", "w", userblock_size=512) as file:
        file["gas/rho"] = cells.astype(">f8")
        file["half"] = cells
        file.create_dataset("chunks", data=cells.astype("<f4"), chunks=(8, 8, 8))
        file.create_dataset("gzip", data=cells.astype("<f8"), chunks=(8, 7, 40), compression="gzip", shuffle=True)
        file.create_dataset("swapped", data=cells.astype(">f4"), chunks=(20, 30, 7), compression="gzip")
        file.create_dataset("unwritten", shape=cells.shape, dtype="f4", fillvalue=2)
        file["linked"] = h5py.ExternalLink("other.h5", "far")
        file["image"], file["ids"], file["waves"] = (
            np.ones((3, 3)),
            np.ones((2, 2, 2), int),
            np.ones((2, 2, 2), complex),
        )
    found = fields_of(startile, "run.h5", "--ghost", 2)
    assert found.pop("unwritten")["mean"] == 2
    assert found == dict.fromkeys(
        ["chunks", "gas/rho", "gzip", "half", "linked", "swapped"], plain(cells[2:-2, 2:-2, 2:-2])
    )
    for name in ["gas/rho", "gzip", "linked"]:
        assert fields_of(startile, f"run.h5:/{name}", "--axes", "xyz", "--box", "3:9,:,:") == {name: plain(cells[3:9])}
    for name in ["image", "ids", "waves", "absent"]:
        startile.refuses("reduce", f"run.h5:/{name}", naming=name)
    with h5py.File(startile.folder / "run.h5", "a") as file:
        file["small"] = np.ones((2, 2, 2))
    startile.refuses("reduce", "run.h5", naming="small")
    startile.write("cut.h5", (startile.folder / "run.h5").read_bytes()[:9000])
    startile.refuses("reduce", "cut.h5", naming="cut.h5")


def test_pencil_hdf5_without_settings(startile):
    cells = noise(5, 8, 9, 10)
    with h5py.File(startile.folder / "VAR7.h5", "w") as file:
        file["data/ux"], file["time"] = cells, 2.5
    startile.refuses("reduce", "VAR7.h5", naming="--ghost")
    (found,) = startile.json("reduce", "VAR7.h5", "--ghost", 3)["snapshots"]
    assert (found["time"], found["fields"]) == (2.5, {"ux": plain(cells[3:-3, 3:-3, 3:-3])})


@pytest.mark.parametrize("options", [{}, {"order": ">", "piece": 1001, "aux": 1}, {"piece": 300007}])
def test_pencil_blocks_and_chained_records(startile, options):
    f = noise(6, 3, 40, 46, 66)
    write_pencil(startile.folder / "run" / "data", f, (2, 1, 2), ghost=2, **options)
    startile.write("run/data/index.pro", " iuu=1\r\n iux = 1\r\n iuy=2\r\n i_urms=3\r\n irho=0\r\n iaa=7\r\n")
    expected = dict(zip(["ux", "uy", "f3"], (plain(slot[2:-2, 2:-2, 2:-2]) for slot in f), strict=True))
    assert fields_of(startile, "run") == expected
    (startile.folder / "run/data/dim.dat").unlink()
    assert fields_of(startile, "run/data/proc3/var.dat", "run/data", "run/data/proc1/") == expected


def test_pencil_time_series_and_2d_runs(startile):
    f = noise(7, 3, 14, 7, 16, dtype=np.float32)
    for name, time in [("VAR10", 3), ("VAR2", 2), ("VAR1", 1)]:
        write_pencil(startile.folder / "data", f * time, (2, 1, 1), name=name, time=time, flat=1)
    startile.write("data/param.nml", b"&INIT_PARS\n NAME='\0\0', LWRITE_2D=T,\n LEQUIDIST= 3*T,\n /\n")
    names = [f"data/proc{n}/{name}" for n in (1, 0) for name in ["VAR1", "VAR10", "VAR2"]]
    found = startile.json("reduce", *names, "--curl", "o=f1,f2,f3", "--fields", "f1,o.x")["snapshots"]
    assert [(one["source"], one["time"]) for one in found] == [
        ("data/proc0/VAR1", 1),
        ("data/proc0/VAR2", 2),
        ("data/proc0/VAR10", 3),
    ]
    assert found[0]["fields"]["f1"] == plain(f[0, 3:-3, 3, 3:-3])
    d1, d2, d3 = ((np.roll(f[1], -n, 0).astype(float) - np.roll(f[1], n, 0))[3:-3, 3, 3:-3] for n in (1, 2, 3))
    assert found[0]["fields"]["o.x"] == plain(-(45 * d1 - 9 * d2 + d3) / 60)


def test_a_curl_of_a_curl_needs_three_ghosts_and_a_third_curl_six(startile):
    z, y, x = np.meshgrid(*(np.arange(-6.0, n) for n in (10, 11, 12)), indexing="ij")
    write_pencil(startile.folder / "data", np.array([y**3, 0 * x, 0 * z]), (2, 1, 2), ghost=6, spacing=(1, 0.5, 1))
    words = ["--curl", "b=f1,f2,f3", "--curl", "j=b", "--fields", "jx", "--coords", "cartesian"]
    assert fields_of(startile, "data", *words)["jx"] == plain(-24 * y[6:-6, 6:-6, 6:-6])
    assert fields_of(startile, "data", *words, "--spacing", 1)["jx"]["min"] == -24
    np.save(startile.folder / "a.npy", np.ones((3, 8, 8, 8)))
    startile.refuses("reduce", "a.npy", *words, "--ghost", 3, naming="--spacing")
    assert fields_of(startile, "a.npy", *words, "--ghost", 3, "--spacing", 1)["j"]["max"] == 0
    startile.refuses("reduce", "a.npy", *words, "--curl", "k=j", "--ghost", 3, "--spacing", 1, naming="6 ghost layers")
    assert fields_of(startile, "data", *words, "--curl", "k=j", "--fields", "kz")["kz"] == plain(
        48 + 0 * y[6:-6, 6:-6, 6:-6]
    )
    startile.write("data/param.nml", "&init_pars coord_system = 'cylindric', lequidist = .true. /")
    startile.refuses("reduce", "data", *words[:-2], "--curl", "k=j", naming="stretched or curved")


def test_damaged_pencil_runs_are_refused(startile):
    f = noise(8, 1, 10, 10, 10)
    data = startile.folder / "data"
    write_pencil(data, f, (2, 2, 1))
    startile.refuses("reduce", "data", "--ghost", 2, naming="--ghost")
    write_pencil(startile.folder / "later", f, (2, 2, 1), time=2)
    whole = (data / "proc2/var.dat").read_bytes()
    for contents, cause in [
        (whole[:-9], "truncated"),
        ((startile.folder / "later/proc2/var.dat").read_bytes(), "time"),
    ]:
        startile.write("data/proc2/var.dat", contents)
        startile.refuses("reduce", "data", naming=["data/proc2/var.dat", cause])
    (data / "proc2/var.dat").unlink()
    startile.refuses("reduce", "data", naming="data/proc2/var.dat")
    shutil.rmtree(data / "proc3")
    startile.refuses("reduce", "data", naming="data/proc3")
    (data / "dim.dat").unlink()
    startile.refuses("reduce", "data", naming="data/proc3")
    (startile.folder / "one/allprocs").mkdir(parents=True)
    startile.write("one/allprocs/var.dat", whole)
    startile.refuses("reduce", "one", naming=["allprocs/var.dat", "single-file"])


def test_astaroth_meshes(startile):
    cells = noise(9, 8, 9, 10)
    (startile.folder / "out").mkdir()
    info = "size_t AcRealSize 8\nint endian 0\nreal AC_x nan\nint3 AC_mlocal 10 9 8\nint3 AC_nlocal 4 3 2\n"
    for name, step, time in [("A", 100, 2), ("B", 100, 2), ("A", 20, 1)]:
        np.append(time, cells * time).astype(">f8").tofile(startile.folder / f"out/VTXBUF_{name}_{step}.mesh")
    startile.refuses("reduce", "out", naming="mesh_info.list")
    startile.write("mesh_info.list", info)
    found = startile.json("reduce", "out")["snapshots"]
    assert [(one["time"], list(one["fields"])) for one in found] == [(1, ["VTXBUF_A"]), (2, ["VTXBUF_A", "VTXBUF_B"])]
    assert fields_of(startile, "out/VTXBUF_B_100.mesh") == {"VTXBUF_B": plain(2 * cells[3:-3, 3:-3, 3:-3])}
    np.append(3, cells).astype(">f8").tofile(startile.folder / "out/VTXBUF_C_100.mesh")
    startile.refuses("reduce", "out", naming=["VTXBUF_C_100.mesh", "time"])


@pytest.mark.parametrize("stated", ["9, 10, 8", "12, 10, 12"])
def test_astaroth_segments(startile, stated):
    cells = noise(10, 6, 4, 6)
    for name in "AB":
        write_segments(startile.folder / "out", name, cells, (2, 1, 3), label=1)
    rows = [f"1, {stated}, {step}, {label}, {step / 10}" for step, label in [(10, 1), (30, 1), (40, 0)]]
    startile.write("out/snapshots_info.csv", "\n".join(["use_double, mx, my, mz, step number, modstep, t_step", *rows]))
    (found,) = startile.json("reduce", "out/B-segment-3-0-2-1.mesh", "out/B-segment-0-0-0-1.mesh")["snapshots"]
    assert (found["time"], found["fields"]) == (3, {"B": plain(cells)})
    for x in (0, 3):
        (startile.folder / f"out/B-segment-{x}-0-4-1.mesh").unlink()
    startile.refuses("reduce", "out", naming="out/B-segment-0-0-4-1.mesh")


def test_places_in_a_grid_of_4096_cubed(startile):
    with open(startile.folder / "big.raw", "wb") as file:
        file.truncate(4 * 4096**3)
        file.seek(4 * (4096**3 - 2))
        file.write(np.float32(-7).tobytes())
    words = ["big.raw", "--shape", "4096,4096,4096", "--dtype", "f32", "--where", "--box", "4000:,4000:,4000:"]
    found = fields_of(startile, *words)["big"]
    assert (found["min"], found["where"]["min"]) == (-7, [4094, 4095, 4095])


@pytest.mark.parametrize("flags", [[], ["--threads", 6], ["--profile", "z", "--histogram", 9, "--tile", 1000]])
@unsanitized
def test_memory_is_bounded_and_only_what_is_needed_is_read(startile, flags):
    np.save(startile.folder / "a.npy", noise(11, 3, 12, 700, 700))

    def report(*more):
        startile.ok("reduce", "a.npy", "--fields", "f2", "--devices", "cpu", "--memory", 8, "--report", "r.json", *more)
        return json.loads((startile.folder / "r.json").read_text())

    whole = report(*flags)
    assert whole["peak_memory_mib"] - report(*flags, "--box", ":1,:1,:1")["peak_memory_mib"] <= 8
    assert (whole["snapshots"], whole["cells"]) == (1, 12 * 700 * 700)
    assert whole["bytes_read"] == 8 * whole["cells"] * (2 if "--histogram" in flags else 1)


def test_hdf5_values_that_lie_in_other_files(startile):
    cells = noise(5, 4, 4, 4)
    (startile.folder / "sub").mkdir()
    layout = h5py.VirtualLayout((4, 4, 4), "f8")
    for half in range(2):
        with h5py.File(startile.folder / "sub" / f"part{half}.h5", "w") as file:
            file["a"] = cells[2 * half : 2 * half + 2]
        layout[2 * half : 2 * half + 2] = h5py.VirtualSource(f"part{half}.h5", "a", (2, 4, 4))
    with h5py.File(startile.folder / "sub" / "all.h5", "w") as file:
        file.create_virtual_dataset("a", layout)
    cells.tofile(startile.folder / "cells.bin")
    with h5py.File(startile.folder / "links.h5", "w") as file:
        file.create_dataset("raw", (4, 4, 4), "f8", external=[("cells.bin", 0, 512)])
        file["linked"] = h5py.ExternalLink("sub/all.h5", "a")
        file["alias"] = h5py.SoftLink("/raw")
    assert fields_of(startile, "links.h5") == {"linked": plain(cells), "raw": plain(cells)}
    for source in ["cells.bin", "sub/all.h5", "sub/part1.h5"]:
        startile.refuses("reduce", "links.h5", "-o", source, naming=source)
    startile.write("cells.bin", cells.tobytes()[:80])
    startile.refuses("reduce", "links.h5", naming=["cells.bin", "truncated"])
    (startile.folder / "sub" / "part1.h5").unlink()
    startile.refuses("reduce", "sub/all.h5", naming=["part1.h5", "missing"])


def write_planes(folder, cells, pattern):
    for z, plane in enumerate(cells):
        with h5py.File(folder / (pattern % z), "w") as file:
            file["a"] = plane[None]


def test_hdf5_sources_that_are_numbered_or_under_a_prefix(startile):
    cells = noise(7, 3, 4, 5)
    (startile.folder / "sub").mkdir()
    write_planes(startile.folder / "sub", cells, "100%%-%d.h5")
    space = h5py.h5s.create_simple((0, 4, 5), (h5py.h5s.UNLIMITED, 4, 5))
    space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), block=(1, 4, 5))
    layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    layout.set_virtual(space, b"100%%-%b.h5", b"a", h5py.h5s.create_simple((1, 4, 5)))
    with h5py.File(startile.folder / "all.h5", "w") as file:
        h5py.h5d.create(file.id, b"a", h5py.h5t.NATIVE_DOUBLE, space, dcpl=layout)
    for prefix in ["absent:sub", "${ORIGIN}/sub"]:
        startile.env["HDF5_VDS_PREFIX"] = prefix
        assert fields_of(startile, "all.h5") == {"a": plain(cells)}
        startile.refuses("reduce", "all.h5", "-o", "sub/100%-2.h5", naming="100%-2.h5")


def test_more_hdf5_sources_than_may_be_open(startile):
    cells = noise(8, 200, 2, 2)
    write_planes(startile.folder, cells, "%d.h5")
    layout = h5py.VirtualLayout(cells.shape, "f8")
    for z in range(len(cells)):
        layout[z] = h5py.VirtualSource(f"{z}.h5", "a", (1, 2, 2))
    with h5py.File(startile.folder / "all.h5", "w") as file:
        file.create_virtual_dataset("a", layout)
    assert fields_of(startile, "all.h5") == {"a": plain(cells)}
    if IS_SANITIZED:
        pytest.skip("UBSan needs a free descriptor to check an object's type")
    few_files = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (100, 100))
    startile.refuses("reduce", "all.h5", "--devices", "cpu", naming="ulimit -n", preexec_fn=few_files)


@unsanitized
def test_hdf5_in_tiny_chunks_keeps_to_the_memory(startile):
    cells = noise(6, 40, 50, 61)
    with h5py.File(startile.folder / "a.h5", "w") as file:
        file.create_dataset("a", data=cells, chunks=(1, 1, 2))

    def peak(*flags):
        found = fields_of(startile, "a.h5", "--devices", "cpu", "--memory", 16, "--report", "r.json", *flags)
        return found["a"], json.loads((startile.folder / "r.json").read_text())["peak_memory_mib"]

    (found, whole), (_, least) = peak(), peak("--box", ":1,:1,:1")
    assert found == plain(cells)
    assert whole - least <= 24
