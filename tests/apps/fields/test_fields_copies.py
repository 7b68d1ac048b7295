"""`reduce` on two ranks that each see their own copy of the inputs."""

import os
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from fields_data import noise, write_pencil, write_segments

HDF5_RUN = "h5/data/allprocs/var.h5"
MESH = "whole/RHO_0.mesh"
SEGMENT = "segments/RHO-segment-0-0-2-0.mesh"
FILES_OF_CELLS = ["rho.npy", "source.h5", "run/data/proc1/var.dat", HDF5_RUN, MESH, SEGMENT]
INPUTS = ["rho.npy", "virtual.h5", "run", HDF5_RUN, "whole", "segments"]


def write_inputs(folder):
    cells = noise(0, 4, 4, 4)
    write_pencil(folder / "run/data", noise(1, 1, 10, 10, 10), (2, 1, 1))
    (folder / "run/data/param.nml").write_text("&INIT_PARS\n LEQUIDIST=F,T,T\n/\n")
    (folder / "run/data/param2.nml").write_text("&RUN_PARS\n MU0=1\n/\n")
    (folder / "run/data/index.pro").write_text("ilnrho=1\n")
    (folder / "run/data/proc0/grid.dat").write_bytes(bytes(8))

    np.save(folder / "rho.npy", cells)
    with h5py.File(folder / "source.h5", "w") as source, h5py.File(folder / "virtual.h5", "w") as virtual:
        source["rho"] = cells
        layout = h5py.VirtualLayout(cells.shape, cells.dtype)
        layout[:] = h5py.VirtualSource("source.h5", "rho", cells.shape)
        virtual.create_virtual_dataset("rho", layout)

    (folder / HDF5_RUN).parent.mkdir(parents=True)
    with h5py.File(folder / HDF5_RUN, "w") as file:
        file.update({"data/lnrho": cells, "time": 1.0, "settings/nghost": 0})
    for name in ["param.nml", "index.pro"]:
        (folder / "h5/data" / name).write_text("&INIT_PARS\n/\n")

    (folder / "whole").mkdir()
    np.append(1.0, cells).tofile(folder / MESH)
    sides = "".join(f"int AC_{kind}{axis} 4\n" for kind in "mn" for axis in "xyz")
    (folder / "whole/mesh_info.list").write_text("size_t AcRealSize 8\n" + sides)
    write_segments(folder / "segments", "RHO", cells, (1, 1, 2))
    (folder / "segments/snapshots_info.csv").write_text("1,10,10,10,0,0,1.5\n")


def change_a_cell(path):
    if path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            file["rho" if "rho" in file else "data/lnrho"][0, 0, 0] = 7
    else:
        contents = bytearray(path.read_bytes())
        contents[len(contents) // 2] ^= 1
        path.write_bytes(contents)


def add_a_line(path):
    path.write_bytes(path.read_bytes() + b"\n")


@pytest.fixture
def on_copies(startile):
    """Runs `reduce` with rank 0 in the folder `a`, and rank 1 in its copy `b`, whose files have other dates."""
    write_inputs(startile.folder / "a")
    for path in shutil.copytree(startile.folder / "a", startile.folder / "b").rglob("*"):
        os.utime(path, (1e9, 1e9))

    def run(*words):
        own = [startile.path, "reduce", *words, "--devices", "cpu", "--threads", "1"]
        ranks = ["-n", "1", "-wdir", startile.folder / "a", *own, ":", "-n", "1", "-wdir", startile.folder / "b", *own]
        command = ["mpirun", "-q", "--oversubscribe", *ranks]
        return subprocess.run(command, env=startile.env, capture_output=True, text=True, timeout=120)

    return run


def test_equal_copies_run(startile, on_copies):
    result = on_copies(*INPUTS, "--weights", "cells", "--csv")
    assert result.returncode == 0, result.stderr
    alone = startile.ok("reduce", *(f"a/{name}" for name in INPUTS), "--weights", "cells", "--csv")
    assert result.stdout == alone.stdout.replace("\na/", "\n")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((name, change_a_cell) for name in FILES_OF_CELLS),
        *((f"run/data/{name}", add_a_line) for name in ["dim.dat", "proc1/dim.dat", "proc0/grid.dat", "index.pro"]),
        *((name, add_a_line) for name in ["whole/mesh_info.list", "segments/snapshots_info.csv", "h5/data/index.pro"]),
        ("run/data/param.nml", add_a_line),
        ("run/data/param2.nml", os.remove),
    ],
)
def test_an_unlike_copy_is_refused(startile, on_copies, name, change):
    change(startile.folder / "b" / name)
    result = on_copies(*INPUTS, "--weights", "cells")
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert f"{name} is not what rank 0 read" in line


@pytest.mark.parametrize("is_linked", [False, True])
def test_an_unlike_time_is_refused_however_large_the_file(startile, on_copies, is_linked):
    for time, node in enumerate("ab"):
        path = startile.folder / node / HDF5_RUN
        with h5py.File(path, "w") as file, h5py.File(path.with_name("time.h5"), "w") as linked:
            file.update({"data/lnrho": np.zeros((30, 30, 30)), "settings/nghost": 0})
            linked["time"] = [float(time)]
            file["time"] = h5py.ExternalLink("time.h5", "time") if is_linked else [float(time)]
        os.truncate(path, 64 << 20)  # The ranks' samples now skip most of the first MiB.
    result = on_copies(HDF5_RUN, "--weights", "cells")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{'time' if is_linked else 'var'}.h5 is not what rank 0 read" in result.stderr
