"""The single-work-item kernels, with OpenCL device 0 standing in for a board, or on the device in STARTILE_FPGA."""

import json
import os

import numpy as np
import pytest
from conftest import Program
from jobs import write_inputs
from opencl_calls import logged_calls
from radio_data import error, pixels
from sar_data import speckle

FPGA = ["--devices", os.environ.get("STARTILE_FPGA", "fpga:0")]
RADIO = ["--size", "64", "--scale", "0.5asec", "--niter", "3", "--report", "r.json", "-o", "our"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with the exported sources, and bitstreams of all of them and of one."""
    program = Program(tmp_path_factory.mktemp("fpga"))
    program.ok("fpga", "export", "-o", "a folder")
    program.ok("fpga", "compile", *FPGA, "-o", "all.bin")
    program.ok("fpga", "compile", "a folder/wproj.cl", *FPGA, "-o", "wproj.bin")
    return program.folder


def on_the_fpga(startile):
    rows = json.loads((startile.folder / "r.json").read_text())["codelets"]
    return {row["name"] for row in rows if row["kind"] == "fpga"}


@pytest.mark.parametrize("from_binary", [False, True])
@pytest.mark.parametrize(("method", "names"), [("wstack", ["grid", "degrid"]), ("wproj", ["project", "deproject"])])
def test_radio_agrees_with_the_cpu(startile, real_sets, built, method, names, from_binary):
    def images(*flags):
        assert startile.ok("image", real_sets / "vla.ms", *RADIO, "--method", method, *flags).stderr == ""
        return np.array([pixels(startile.folder / f"our-{kind}.fits") for kind in ["dirty", "psf", "residual"]])

    expected = images("--devices", "cpu")
    found = images(*FPGA, *(["--bitstream", built / "all.bin"] if from_binary else []))
    assert max(map(error, found, expected)) <= 2e-5
    assert on_the_fpga(startile) == {f"radio_{name}_f32" for name in names}
    models = startile.json("models")["models"]
    assert any(model["kind"] == "fpga" and model["source"] == "learned" for model in models)


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-9), ("single", 2e-5)])
def test_lens_maps_agree_with_the_cpu(startile, example, built, precision, tolerance):
    def maps(*flags, ranks=None):
        words = ["lens", "maps", example, "-o", "our", "--zs", 2, "--size", 45, "--precision", precision]
        startile.ok(*words, "--report", "r.json", *flags, ranks=ranks)
        return [pixels(startile.folder / f"our-{name}.fits") for name in ["alphax", "kappa", "gamma2"]]

    expected = maps("--devices", "cpu")
    found = maps("--bitstream", built / "all.bin", "--tile", 16, ranks=[FPGA, ["--devices", "cpu"]])
    assert max(map(error, found, expected)) <= tolerance
    assert len(on_the_fpga(startile)) == 1


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-9), ("single", 1e-7)])
def test_traced_maps_agree_with_the_cpu(startile, built, precision, tolerance):
    halo = "potential\n profile 81\n core_radius 2\n cut_radius 90\n v_disp 800\n x_centre {}\n z_lens {}\n end\n"
    startile.write("m.par", halo.format(0, 0.4) + halo.format(6, 0.9) + "field\n dmax 40\n end\n")

    def maps(*flags):
        words = ["lens", "maps", "m.par", "-o", "our", "--zs", 2, "--size", 45, "--precision", precision]
        startile.ok(*words, "--maps", "alphax,kappa,rotation", "--report", "r.json", *flags)
        return [pixels(startile.folder / f"our-{name}.fits") for name in ["alphax", "kappa", "rotation"]]

    expected = maps("--devices", "cpu")
    assert max(map(error, maps(*FPGA, "--bitstream", built / "all.bin", "--tile", 16), expected)) <= tolerance
    assert on_the_fpga(startile) == {"lens_traced_f64"}


@pytest.mark.parametrize("coherence", [[], ["--coherence", "our.cor"]])
def test_an_interferogram_agrees_with_the_cpu(startile, built, coherence):
    np.save(startile.folder / "a.npy", speckle(90, 70))
    np.save(startile.folder / "b.npy", speckle(90, 70)[::-1])

    def outputs(*flags):
        startile.ok("interferogram", "a.npy", "b.npy", "-o", "our.int", "--looks", "2x3", *coherence, *flags)
        return [np.fromfile(startile.folder / name, np.float32) for name in ["our.int", *coherence[1:]]]

    expected = outputs("--devices", "cpu")
    found = outputs(*FPGA, "--bitstream", built / "all.bin", "--report", "r.json")
    assert max(map(error, found, expected)) <= 1e-6
    assert len(on_the_fpga(startile)) == 1


def test_no_kernel_is_given_a_null_buffer(startile, example, built):
    """AMD's runtime would crash."""
    jobs = write_inputs(startile, example)
    jobs["projected"] = [*jobs["clean"], "--method", "wproj"]
    launched = set()
    for name in ["maps", "traced", "clean", "projected", "resample", "interferogram", "reduce"]:
        calls = logged_calls(startile, *jobs[name], *FPGA, "--bitstream", built / "all.bin")
        assert [call for call in calls if call[0] == "null"] == []
        launched |= {call[1].split("_")[0] for call in calls if call[0] == "launch"}
    assert launched == {"lens", "wstack", "wproj", "sar", "fields"}


def test_no_buffer_is_used_before_the_bitstream_is_loaded(startile, built, tmp_path):
    """Until then AMD's runtime has no memory bank. The first run on a host is the one that measures the links."""
    np.save(startile.folder / "rho.npy", np.ones((3, 4, 5)))
    words = ["reduce", "rho.npy", *FPGA, "--bitstream", built / "all.bin"]
    calls = logged_calls(startile, *words, env={"XDG_CACHE_HOME": str(tmp_path / "empty cache")})
    events = [call[0] for call in calls]
    assert "program" in events[: events.index("buffer")]
    assert "program" not in events[events.index("buffer") :]


def test_what_it_does_not_hold_runs_on_the_cpu(startile, real_sets, built):
    for flags in [["--bitstream", built / "wproj.bin"], ["--epsilon", "1e-8"], ["--kernel", "gauss"]]:
        assert "FPGA ran nothing" in startile.ok("image", real_sets / "vla.ms", *RADIO, *FPGA, *flags).stderr
        assert on_the_fpga(startile) == set()


def test_the_export_stands_alone(built):
    commands = (built / "a folder" / "commands.txt").read_text()
    sources = sorted((built / "a folder").glob("*.cl"))
    assert [path.stem for path in sources] == [
        "fields",
        "lens_f32",
        "lens_f64",
        "lens_traced",
        "sar",
        "wproj",
        "wstack",
    ]
    for path in sources:
        text = path.read_text()
        assert "#include" not in text and "atomic" not in text and "get_global_id" not in text
        assert f"{path.name} -o {path.stem}.aocx" in commands and f"{path.stem}.xclbin" in commands


def test_bad_bitstreams_are_refused_by_name(startile, built):
    def refused(name, *naming):
        startile.refuses("devices", *FPGA, "--bitstream", name, naming=[name, *naming])

    good = (built / "wproj.bin").read_bytes()
    middle = len(good) // 2
    refused("absent.bin")
    startile.refuses("bench", "cluster-220", *FPGA, "--bitstream", "absent.bin", "--dry-run", naming="absent.bin")
    refused(startile.write("empty.bin", b""))
    refused(startile.write("short.bin", good[:middle]), "damaged")
    refused(startile.write("head.bin", good[:21]), "damaged")
    refused(startile.write("flipped.bin", good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]), "damaged")
    refused(startile.write("other.aocx", b"\x7fELF" + bytes(1000)), "another device")
    for name, source, word in [
        ("old", (built / "a folder" / "wproj.cl").read_text().replace("_degrid_v1", "_degrid_v0"), "outdated"),
        ("foreign", "__kernel void other(__global int* a) { *a = 1; }", "none of"),
    ]:
        startile.ok("fpga", "compile", startile.write(f"{name}.cl", source), *FPGA, "-o", f"{name}.bin")
        refused(f"{name}.bin", word)


def test_usage_is_checked(startile, built):
    if FPGA[1] != "fpga":  # PoCL is not of the accelerator type.
        startile.refuses("devices", "--devices", "fpga", naming="fpga:N")
    startile.refuses("devices", "--devices", "fpga:0,opencl", naming="mpirun")
    startile.refuses("devices", "--devices", "cpu", "--bitstream", built / "all.bin", naming="--devices fpga")
    startile.refuses("fpga", "compile", "--devices", "opencl", "-o", "x.bin", naming="fpga:N")
    startile.refuses("fpga", "compile", startile.write("bad.cl", "int = ;"), *FPGA, "-o", "x.bin", naming="bad.cl")
    startile.refuses("fpga", "export", "-o", startile.write("file", "text"), naming="file")
    assert [worker["kind"] for worker in startile.json("devices", *FPGA)["workers"]][-1] == "fpga"
