"""What can go wrong in a long run on a shared machine, for every command. Earlier outputs stay, and nothing else."""

import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
from functools import partial

import h5py
import numpy as np
import pytest
from casacore import tables
from faults import paused, started, tree
from jobs import report_of, with_output, write_inputs
from radio_data import Data, error, pixels
from samples import write_rick
from sar_data import assert_close, image, speckle, write_envi, write_vrt

CPU = ["--devices", "cpu"]
COMMANDS = ["maps", "points", "images", "curves", "check", "mass"]
COMMANDS += ["image", "predict", "resample", "interferogram", "reduce"]


@pytest.fixture
def jobs(startile, example):
    """Each has run once, so its outputs are there."""
    made = write_inputs(startile, example)
    made["batch"] = ["batch", startile.write("jobs.txt", "\n".join(shlex.join(made[n]) for n in ["maps", "resample"]))]
    for words in made.values():
        startile.ok(*words, *CPU)
    return made


def assert_one_line(result, code, naming):
    assert (result.code, result.stdout, result.stderr.count("\n")) == (code, "", 1), result
    assert naming in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_at_once(startile, jobs, number):
    (startile.folder / "tmp").mkdir()
    startile.env["TMPDIR"] = str(startile.folder / "tmp")
    before = tree(startile.folder)
    for words in [*jobs.values(), ["bench", "cluster-220", "--scale", 0.001], ["calibrate"]]:
        with paused(startile, [*words, *CPU]) as run:
            run.process.send_signal(number)
            assert run.end(2).code == -number, words
        assert tree(startile.folder) == before, words


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU])
def test_a_batch_system_s_signal_does_the_same(startile, example, number):
    with paused(
        startile,
        ["lens", "maps", example, "-o", "m", "--zs", 2, "--size", 9, *CPU],
        preexec_fn=partial(signal.signal, number, signal.SIG_DFL),
    ) as run:
        run.process.send_signal(number)
        assert run.end(2).code == -number
    assert tree(startile.folder) == {}


def test_a_signal_does_not_wait_for_a_long_kernel(startile, example):
    slow = ["--size", 6000, "--tile", 6000, "--maps", "kappa", *CPU, "--simd", "scalar"]
    for ranks in [None, 2]:
        with paused(startile, ["lens", "maps", example, "-o", "m", "--zs", 2, *slow], ranks) as run:
            run.resume()
            with pytest.raises(subprocess.TimeoutExpired):
                run.end(0.3)
            run.process.terminate()
            assert run.end(10 if ranks else 2).code != 0
        assert tree(startile.folder) == {}


def test_a_rank_that_is_killed_ends_all(startile, jobs):
    before = tree(startile.folder)
    for n, words in enumerate(jobs[name] for name in [*COMMANDS, "batch"]):
        with paused(startile, [*words, *CPU], ranks=2) as run:
            os.kill(run.pid(1 if words[0] == "batch" else n % 2), signal.SIGKILL)
            assert run.end(10).code != 0, words
        after = tree(startile.folder)
        assert {name: after[name] for name in before} == before
        assert all(".startile-" in name for name in after.keys() - before.keys())


def test_a_rank_that_alone_finds_bad_input_ends_all(startile, jobs, example):
    shutil.copytree(example.parent, startile.folder, dirs_exist_ok=True)
    other = startile.folder.with_name("other")
    shutil.copytree(startile.folder, other)
    for name in ["cluster.par", "a.ms/table.dat", "given-dirty.fits", "slc.npy", "rho.npy"]:
        (other / name).write_text("rubbish")
    before = tree(startile.folder)
    for words in (jobs[name] for name in COMMANDS):
        own = startile.command(*(word.removeprefix(f"{example.parent}/") for word in words), *CPU)
        command = ["mpirun", "-q", "--oversubscribe", "-n", "1", *own, ":", "-n", "1", "env", "-C", other, *own]
        result = subprocess.run(command, cwd=startile.folder, env=startile.env, capture_output=True, timeout=10)
        assert (result.returncode, result.stderr.count(b"\n")) == (2, 1) and b"rank 1" in result.stderr, result
        assert tree(startile.folder) == before


def test_a_limit_on_file_size_names_the_output(startile, jobs):
    small_files = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (4, 4))
    before = tree(startile.folder)
    for name, words in jobs.items():
        if name == "batch":  # test_batch.py has it.
            continue
        option = "-name" if name == "wsclean" else "-o"
        own = [] if option in words or name == "predict" else [option, "answer"]
        output = "b.ms" if name == "predict" else [*words, *own][[*words, *own].index(option) + 1]
        startile.refuses(*words, *own, *CPU, naming=["cannot write", output], code=1, preexec_fn=small_files)
        assert tree(startile.folder) == before


@pytest.fixture
def on_a_full_disk(startile):
    """Runs a command for which `full/` is a disk with no room, and lists what that then holds."""
    (startile.folder / "full").mkdir()
    script = 'mount -t tmpfs -o size=4k none full && echo > full/a || exit 77; "$@"; code=$?; ls -A full; exit $code'

    def run(*command, **env):
        options = {"cwd": startile.folder, "env": startile.env | env, "capture_output": True, "text": True}
        return subprocess.run(["unshare", "-rm", "sh", "-c", script, "sh", *command], timeout=120, **options)

    if run("true").returncode != 0:
        pytest.skip("no small disk can be mounted here")
    return run


def test_a_full_disk_names_the_output(startile, jobs, on_a_full_disk):
    for name, words in jobs.items():
        if name not in ["batch", "predict"]:
            result = on_a_full_disk(*startile.command(*with_output(words, "full/out"), *CPU))
            assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "a\n", 1), result
            assert "cannot write full/out" in result.stderr


def test_a_full_disk_fails_a_job_of_a_batch(startile, jobs, on_a_full_disk):
    startile.write("jobs.txt", shlex.join([*jobs["maps"], "-o", "full/out"]))
    result = on_a_full_disk(*startile.command("batch", "jobs.txt", *CPU))
    assert (result.returncode, result.stdout.splitlines()[-1], result.stderr.count("\n")) == (1, "a", 1), result
    assert "cannot write full/out" in result.stderr


@pytest.mark.parametrize("column", ["NEW", "DATA"])
def test_a_full_disk_leaves_the_set_of_a_predict_as_it_was(startile, jobs, on_a_full_disk, column):
    script = """mount -o remount,size=8m full && cp -r a.ms full && { cat /dev/zero > full/a; } 2> /dev/null
        "$@"; code=$?; diff -r -x table.lock a.ms full/a.ms && rm -r full/a.ms; exit $code"""
    words = startile.command(
        "predict", "given-dirty.fits", "full/a.ms", "--model-unit", "Jy/pixel", "--column", column, *CPU
    )
    result = on_a_full_disk("sh", "-c", script, "sh", *words)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "a\n", 1), result
    assert "cannot write" in result.stderr and "full/a.ms" in result.stderr


def assert_only_warns(result):
    assert result.returncode == 0 and all("warning" in line for line in result.stderr.splitlines()), result
    assert "models are not saved" in result.stderr, result


def test_a_full_home_costs_only_a_warning(startile, jobs, on_a_full_disk, tmp_path):
    home = {"XDG_CACHE_HOME": str(startile.folder / "full"), "STARTILE_MODELS": "", "TMPDIR": str(tmp_path)}
    for words in jobs.values():
        assert_only_warns(on_a_full_disk(*startile.command(*words, *CPU), **home))


def test_no_home_costs_only_a_warning(startile, jobs, tmp_path):
    startile.env = {name: value for name, value in startile.env.items() if "HOME" not in name and "MODELS" not in name}

    def names():
        """But for the files of the columns, which `predict` replaces by new ones."""
        return {name for name in tree(startile.folder) if "b.ms/table.f" not in str(name)}

    before = names()
    for words in jobs.values():
        assert_only_warns(startile.run(*words, *CPU, env={"TMPDIR": str(tmp_path)}))
    assert names() == before
    startile.ok("devices", "--devices", "opencl", env={"HOME": "/proc", "TMPDIR": str(tmp_path)})


def test_an_error_in_a_kernel_fails_the_job(startile, jobs):
    before = tree(startile.folder)
    for name, words in jobs.items():
        with started(startile, "kernel 1", [*words, "--devices", "opencl"]) as run:
            result = run.end(120)
        if name == "batch":
            assert result.code == 1 and "jobs.txt:1" in result.stderr and "jobs.txt:2" in result.stderr
        else:
            assert_one_line(result, 1, "OpenCL")
        assert tree(startile.folder) == before, words


def write_streamed(startile):
    """For each reader: a job, and the file that it reads as it runs."""
    folder = startile.folder
    data = Data.random([([1.2e9, 1.1e9], "XX YY")], steps=40, fields=(1,))
    data.write_ms(folder / "a.ms")
    data.write_ms(folder / "b.ms")
    data.write_uvfits(folder / "a.uvfits")
    field = ["--size", 32, "--scale", "0.005rad"]
    startile.ok("image", "a.ms", "-o", "model", *field)
    np.save(folder / "rho.npy", np.ones((64, 128, 128)))
    with h5py.File(folder / "rho.h5", "w") as file:
        file.create_dataset("rho", data=np.ones((32, 32, 32)), chunks=(8, 8, 8))
    shutil.copy(folder / "rho.h5", folder / "part.h5")
    np.ones((32, 32, 32)).tofile(folder / "cells.bin")
    layout = h5py.VirtualLayout((32, 32, 32), "f8")
    layout[:] = h5py.VirtualSource("part.h5", "rho", (32, 32, 32))
    with h5py.File(folder / "views.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("external", (32, 32, 32), "f8", external=[("cells.bin", 0, 8 * 32**3)])
        file["linked"] = h5py.ExternalLink("part.h5", "rho")
    for name in ["a.slc", "b.slc"]:
        write_envi(folder / name, speckle(300, 200))
    write_vrt(folder / "gdal.vrt", (300, 200), "b.slc", extra="<NoDataValue>7</NoDataValue>")
    write_rick(folder / "rick")
    largest = max((folder / "a.ms").glob("table.f*"), key=lambda path: path.stat().st_size)
    return [
        (["image", "a.ms", "-o", "out", *field], f"a.ms/{largest.name}"),
        (["image", "a.uvfits", "-o", "out", *field], "a.uvfits"),
        (["image", "rick", "--centre", "0,0", "-o", "out", *field], "rick/weights.bin"),
        (["predict", "model-dirty.fits", "b.ms", "--model-unit", "Jy/pixel"], "model-dirty.fits"),
        (["resample", "a.slc", "-o", "out"], "a.slc"),
        (["resample", "gdal.vrt", "-o", "out"], "b.slc"),
        (["interferogram", "a.slc", "b.slc", "-o", "out"], "b.slc"),
        (["reduce", "rho.npy"], "rho.npy"),
        (["reduce", "rho.h5"], "rho.h5"),
        (["reduce", "views.h5:/virtual"], "part.h5"),
        (["reduce", "views.h5:/external"], "cells.bin"),
        (["reduce", "views.h5:/linked"], "part.h5"),
    ]


def assert_names_the_input(result, words, name):
    """Or the file that leads to it."""
    leading = words[1].split(":")[0]
    is_indirect = leading in ["gdal.vrt", "views.h5"] and leading in result.stderr
    assert_one_line(result, 2, leading if is_indirect else name.split("/")[0])


@pytest.mark.parametrize("kept", [0.5, 0.999, 1])
def test_an_input_that_shrinks_or_is_written_anew_is_refused(startile, kept):
    for words, name in write_streamed(startile):
        path = startile.folder / name
        if kept == 1 and ".ms" in name:  # casacore's lock keeps writers from a set.
            continue
        before, contents = tree(startile.folder), path.read_bytes()
        with paused(startile, [*words, *CPU]) as run:
            path.write_bytes(contents[: int(kept * len(contents))])
            run.resume()
            result = run.end(60)
        assert_names_the_input(result, words, name)
        path.write_bytes(contents)
        assert tree(startile.folder) == before, words


def test_an_input_that_vanishes_is_read_whole_or_refused(startile):
    for words, name in write_streamed(startile):
        path = startile.folder / name
        same_order = [*words, *CPU, "--threads", 1]
        expected = startile.ok(*same_order).stdout
        before, contents = tree(startile.folder), path.read_bytes()
        with paused(startile, same_order) as run:
            path.unlink()
            run.resume()
            result = run.end(60)
        path.write_bytes(contents)
        if result.code != 0:
            assert_names_the_input(result, words, name)
        assert result.code != 0 or result.stdout == expected
        if words[0] != "predict" or result.code != 0:  # A column that is replaced gets new files.
            assert tree(startile.folder) == before, words


@pytest.mark.parametrize("column", ["MODEL_DATA", "DATA"])
def test_an_interrupted_predict_leaves_a_set_that_opens(startile, column):
    def cells():
        with tables.table(str(startile.folder / "b.ms"), ack=False) as table:
            return {name: table.getvarcol(name) for name in table.colnames()}

    windows = [(np.linspace(1.2e9, 1.1e9, count), "XX YY") for count in (40, 30)]
    original = Data.random(windows, steps=6, fields=(0, 1)).write_ms(startile.folder / "a.ms")
    startile.ok("image", "a.ms", "-o", "model", "--size", 32, "--scale", "0.005rad")
    words = ["predict", "model-dirty.fits", "b.ms", "--model-unit", "Jy/pixel", "--column", column, *CPU]
    shutil.copytree(original, startile.folder / "b.ms")
    before, files = cells(), tree(startile.folder / "b.ms").keys()
    startile.ok(*words)
    whole = cells()
    for write in range(1, 1000):
        shutil.rmtree(startile.folder / "b.ms")
        shutil.copytree(original, startile.folder / "b.ms")
        with started(startile, f"write {write}", words) as run:
            code = run.end(60).code
        if code == 0:
            break
        assert code == -signal.SIGTERM
        after = cells()
        written = after.pop(column, None)
        np.testing.assert_equal(after, {name: values for name, values in before.items() if name != column})
        if written is None:
            assert tree(startile.folder / "b.ms").keys() == files
        for row, values in (written or {}).items():
            is_old = values == before[column][row] if column in before else False
            assert (is_old | np.isnan(values) | np.isclose(values, whole[column][row], atol=1e-4)).all()
    assert code == 0 and write > 3


def test_a_set_is_locked_until_its_new_column_is_whole(startile):
    Data.random([([1.2e9, 1.1e9], "XX YY")], steps=40).write_ms(startile.folder / "a.ms")
    startile.ok("image", "a.ms", "-o", "model", "--size", 32, "--scale", "0.005rad")
    words = ["predict", "model-dirty.fits", "a.ms", "--model-unit", "Jy/pixel", *CPU]
    with paused(startile, words, fault="hold 2") as run:
        startile.refuses(*words, "--column", "OTHER", naming="lock")
        run.resume()
        assert run.end(60).code == 0
    with tables.table(str(startile.folder / "a.ms"), ack=False) as table:
        assert "OTHER" not in table.colnames() and np.abs(table.getcol("MODEL_DATA")).max() > 0


def test_a_device_that_others_have_filled_fails_the_job(startile, example):
    with started(
        startile, "memory 1", ["lens", "maps", example, "-o", "m", "--zs", 2, "--size", 9, "--devices", "opencl"]
    ) as run:
        assert_one_line(run.end(60), 1, "out of memory")
    assert tree(startile.folder) == {}
    startile.refuses("devices", "--devices", "opencl", naming="_MEM", env={"STARPU_LIMIT_OPENCL_MEM": "2G"})


def test_jobs_larger_than_the_device_stream_through_it(startile, example):
    folder = startile.folder
    device = os.environ.get("STARTILE_DEVICES", "opencl").split()[0]
    startile.env[f"STARPU_LIMIT_{device.upper()}_MEM"] = "16"
    Data.random([(np.linspace(1.2e9, 1.1e9, 4000), "XX YY")], steps=40, fields=(1,)).write_uvfits(folder / "a.uvfits")
    np.save(folder / "slc.npy", speckle(1500, 2000))
    np.save(folder / "rho.npy", np.random.default_rng(1).normal(size=(200, 160, 160)))
    startile.write("shift.json", json.dumps({"range_offset": {"coeffs": [[0.3]]}}))
    startile.write("m.par", "potential\nprofile 1\nz_lens 0.3\nv_disp 900\nend\nfield\ndmax 9\nend\n")

    def near(found, expected):
        assert error(found, expected) < 2e-5

    sky = ["image", "a.uvfits", "--size", 400, "--scale", "0.0001rad"]
    for words, output, read, compare in [
        (["lens", "maps", "m.par", "--zs", 2, "--size", 1000], "out-alphax.fits", pixels, near),
        (sky, "out-dirty.fits", pixels, near),
        ([*sky, "--weight", "uniform", "--niter", 5], "out-model.fits", pixels, near),
        (["resample", "slc.npy", "--params", "shift.json"], "out", image, assert_close),
        (["interferogram", "slc.npy", "slc.npy"], "out", image, assert_close),
        (["reduce", "rho.npy"], "table", lambda path: path.read_text(), np.testing.assert_equal),
    ]:
        named = output.split("-")[0]
        startile.ok(*words, "-o", named, *CPU)
        expected = read(folder / output)
        moved = report_of(startile, *words, "-o", named, "--devices", device)["bytes"]
        assert moved["to_device"] + moved["from_device"] > 16 << 20
        compare(read(folder / output), expected)
    # A plane must fit whole.
    large = [*sky, "--size", 2000, "-o", "out"]
    startile.refuses(*large, "--devices", device, naming=["a plane", "add cpu"])
    assert {row["kind"] for row in report_of(startile, *large, "--devices", f"cpu,{device}")["codelets"]} == {"cpu"}


def test_eight_runs_share_a_store_and_a_new_cache(startile, example, tmp_path):
    startile.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    options = {"cwd": startile.folder, "env": startile.env, "stderr": subprocess.PIPE}
    maps = ["lens", "maps", example, "--zs", 2, "--size", 200, "--tile", 20, *CPU, "--threads", 1]
    runs = [subprocess.Popen(startile.command(*maps, "-o", n), **options) for n in range(8)]
    assert [(run.communicate(timeout=120)[1], run.returncode) for run in runs] == [(b"", 0)] * 8
    startile.ok(*maps, "-o", "alone")
    assert all(
        error(pixels(startile.folder / f"{n}-mu.fits"), pixels(startile.folder / "alone-mu.fits")) == 0
        for n in range(8)
    )
    assert {path.name for path in startile.store.iterdir()} == {".lock", "models.json"}
    models = json.loads((startile.store / "models.json").read_text())["models"]
    assert [model["runs"] for model in models if model["codelet"] == "lens_maps_f64"] == [9]
