"""Runs a job of each domain in the working folder, from an installed program and from its Python package.

every_domain.py PROGRAM [--no-python]
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np


def run(*words):
    return subprocess.run([sys.argv[1], *map(str, words)], check=True, stdout=subprocess.PIPE).stdout


def from_the_program():
    Path("sis.par").write_text("potential\nprofile 1\nz_lens 0.3\nv_disp 1000\nend\n")
    Path("points.txt").write_text("5 0\n")
    point = json.loads(run("lens", "points", "sis.par", "points.txt", "--zs", "norm", "--json"))["points"][0]
    assert abs(point["alphax"] - 28.83988) < 1e-6

    np.save("slc.npy", np.full((20, 20), 2j, np.complex64))
    run("resample", "slc.npy", "-o", "out.slc")
    assert abs(np.fromfile("out.slc", np.complex64)[210] - 2j) < 1e-5

    np.save("box.npy", np.full((4, 5, 6), 0.5))
    assert b'"sum": 60' in run("reduce", "box.npy", "--ops", "sum", "--json")

    # They check their own images.
    run("bench", "spiral-1k", "spiral-4k-wideband", "--scale", 0.002, "--repeat", 1)
    # These refusals come from the libraries that are loaded on demand.
    for name, start, words in [
        ("cut.h5", b"\x89HDF\r\n\x1a\n", ["reduce"]),
        ("cut.uvfits", b"SIMPLE  =", ["image", "-o", "sky", "--size", "32", "--scale", "1asec"]),
    ]:
        Path(name).write_bytes(start.ljust(4000))
        result = subprocess.run([sys.argv[1], *words, name], stderr=subprocess.PIPE)
        assert result.returncode == 2 and name.encode() in result.stderr, result.stderr


def from_python():
    import startile

    assert abs(startile.lens.Model.from_par("sis.par").deflection(5, 0, zs="norm")[0] - 28.83988) < 1e-6
    assert abs(startile.resample(np.load("slc.npy"), 0.5, 0.25)[10, 10] - 2j) < 1e-5
    assert startile.reduce(np.load("box.npy"), ops=["sum"]) == {"sum": 60}
    size = {"npix_x": 32, "npix_y": 32, "pixsize_x": 1e-3, "pixsize_y": 1e-3}
    dirty = startile.wgridder.vis2dirty(uvw=[[3, 4, 5]], freq=[1e9], vis=[[2 + 0j]], epsilon=1e-6, **size)
    assert abs(dirty[16, 16] - 2) < 1e-5
    window = startile.radio.Window(np.random.default_rng(1).normal(size=(50, 3)) * 20, [1e9], np.full((50, 1), 2 + 0j))
    assert abs(startile.radio.clean(window, size=32, scale=1e-3, niter=200).model[16, 16] - 2) < 1e-3


from_the_program()
if "--no-python" not in sys.argv:
    from_python()
