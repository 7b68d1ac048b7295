"""A small job of every command, with its inputs."""

import json

import numpy as np
from lens_mocks import write_small_fit
from radio_data import Data
from sar_data import speckle
from sar_stacks import write_small_stack

H100 = "NVIDIA H100 80GB HBM3"


def write_inputs(startile, example):
    """Returns each job's words, and the outputs that must not depend on how it is run."""
    folder = startile.folder
    for name in ["a.ms", "b.ms"]:
        Data.random([([1.2e9, 1.1e9], "XX YY")]).write_ms(folder / name)
    np.save(folder / "slc.npy", speckle(90, 70))
    np.save(folder / "rho.npy", np.random.default_rng(1).normal(size=(9, 10, 11)))
    startile.write("shift.json", json.dumps({"range_offset": {"coeffs": [[0.3]]}}))
    startile.write("points.txt", "1 2\n30 -4\n")
    halo = "potential\n profile 1\n v_disp 600\n x_centre {0}\n z_lens {0}\n end\n"
    startile.write("planes.par", halo.format(0.4) + halo.format(0.9) + "field\n dmax 30\n end\n")
    write_small_fit(startile)
    # The DEM has a header beside it, and so must keep its name.
    stack = [str(folder / word) if word == "hills.dem" else word for word in write_small_stack(folder)]
    field = ["--size", "32", "--scale", "0.005rad"]
    joined = ["--channels-out", "2", "--join-channels", "--multiscale", "--nmiter", "2"]
    startile.ok("image", "a.ms", "-o", "given", *field)
    return {
        "maps": ["lens", "maps", str(example), "-o", "m", "--zs", "2", "--size", "90", "--maps", "kappa"],
        "points": ["lens", "points", str(example), "points.txt", "--zs", "2"],
        "image": ["image", "a.ms", "-o", "sky", *field],
        "clean": ["image", "a.ms", "-o", "cleaned", *field, "--niter", "20"],
        "wideband": ["image", "a.ms", "-o", "wide", *field, "--niter", "20", *joined],
        "wsclean": [
            "wsclean",
            "-quiet",
            "-name",
            "ws",
            "-size",
            "32",
            "32",
            "-scale",
            "0.005rad",
            "-niter",
            "20",
            "a.ms",
        ],
        "predict": ["predict", "given-dirty.fits", "b.ms", "--model-unit", "Jy/pixel"],
        "resample": ["resample", "slc.npy", "-o", "out.slc", "--params", "shift.json"],
        "interferogram": ["interferogram", "slc.npy", "slc.npy", "-o", "out.int", "--looks", "2x3"],
        "coregister": [*stack, "-o", "stack"],
        "reduce": ["reduce", "rho.npy", "--csv", "--histogram", "3"],
        "far": ["lens", "maps", str(example), "-o", "far", "--zs", "2", "--size", "90", "--tolerance", "1e-3"],
        "traced": ["lens", "maps", "planes.par", "-o", "traced", "--zs", "2", "--size", "90", "--maps", "mu"],
        "posterior": ["lens", "maps", str(example), str(example), "-o", "spread", "--size", "40", "--maps", "mass"],
        "images": ["lens", "images", str(example), "--source", "-5,-3,2", "--field", "-30,30,-30,30", "-o", "i.txt"],
        "curves": ["lens", "curves", str(example), "--zs", "2", "--step", "1", "-o", "c.reg"],
        "check": ["lens", "check", str(example), str(example.with_name("images.cat")), "-o", "check.txt"],
        "mass": ["lens", "mass", str(example), "--radii", "10,20", "-o", "mass.txt"],
        "fit": ["lens", "fit", "in.par", "-o", "fit", "--starts", "4", "--best-only", "--restart"],
    }


def with_output(words, name):
    """The job's words with another output. WSClean's options must come before its set."""
    return [*words[:-1], "-name", name, words[-1]] if words[0] == "wsclean" else [*words, "-o", name]


def report_of(startile, *words, **options):
    startile.ok(*words, "--report", "r.json", **options)
    return json.loads(startile.files()["r.json"])


def machine(nodes=1, gpus=1, **changed):
    workers = [{"device": H100, "kind": "cuda", "count": gpus}]
    return {"nodes": [{"count": nodes, "workers": workers}], "network": {"gb_per_s": 25, "latency_us": 2}} | changed
