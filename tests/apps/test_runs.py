"""What every computing command does: reports, models, limits, ranks and failures."""

import json
import os
import pty
import resource
import subprocess

import numpy as np
import pytest
from conftest import unsanitized
from jobs import report_of


@pytest.fixture
def maps(example):
    return ["lens", "maps", example, "-o", "m", "--zs", 2]


def test_the_report_and_the_trace_agree(startile, maps):
    ranks = [["--devices", "cpu"], ["--devices", "opencl"]]
    report = report_of(startile, *maps, "--size", 200, "--tile", 20, "--trace", "t.json", ranks=ranks)
    assert (report["schema"], report["ranks"], report["command"][:2]) == (1, 2, ["lens", "maps"])
    assert (report["halos"], report["pixels"], report["pairs"], report["precision"]) == (124, 40000, 4960000, "double")
    seconds = report["seconds"]
    assert 0 < seconds["bound"] <= seconds["compute"] < seconds["total"] and seconds["predicted"] > 0
    rows = report["codelets"]
    assert [(row["rank"], row["kind"]) for row in rows] == [(0, "cpu"), (1, "opencl")]
    assert sum(row["work"] for row in rows) == report["pairs"]
    assert report["bytes"]["from_device"] == rows[1]["tasks"] * 20 * 20 * 6 * 8
    assert report["bytes"]["between_ranks"] == 0

    events = [event for event in json.loads(startile.files()["t.json"])["traceEvents"] if event["ph"] == "X"]
    by_id = {event["args"]["id"]: event for event in events}
    assert len(by_id) == len(events) == sum(worker["tasks"] for worker in report["workers"]) == 200
    for event in events:
        before = [by_id[key] for key in event["args"]["predecessors"]]
        assert len(before) == (event["name"] == "write_maps")
        assert all(other["ts"] + other["dur"] <= event["ts"] + 1e-3 for other in before)


def test_devices(startile):
    listed = startile.json(
        "devices", "--devices", "cpu,opencl", "--threads", 3, env={"POCL_DEVICES": "pthread pthread"}
    )
    assert listed["starpu"].startswith("1.4") and listed["flavour"] in ["cpu", "cuda", "hip"]
    assert [worker["kind"] for worker in listed["workers"]] == ["cpu"] * 3 + ["opencl"] * 2
    assert startile.json("devices", "--simd", "scalar")["simd"] == "scalar"


def test_ranks_share_the_devices_of_a_host(startile):
    listed = startile.json("devices", "--devices", "opencl", ranks=2, env={"POCL_DEVICES": "pthread pthread"})
    assert [(w["rank"], w["index"]) for w in listed["workers"] if w["kind"] == "opencl"] == [(0, 0), (1, 1)]


def test_the_default_threads_follow_the_binding(startile):
    one = {min(os.sched_getaffinity(0))}
    listed = startile.json("devices", "--devices", "cpu", preexec_fn=lambda: os.sched_setaffinity(0, one))
    assert len(listed["workers"]) == 1


def test_runs_learn_and_models_move(startile, maps):
    def learned(*flags):
        rows = startile.json("models", *flags)["models"]
        return {row["codelet"]: row["samples"] for row in rows if row["source"] == "learned" and row["kind"] == "cpu"}

    flags = ["--size", 300, "--devices", "cpu"]
    assert "lens_maps_f64" not in learned()
    startile.ok(*maps, *flags)
    first = learned()
    assert first["lens_maps_f64"] > 0 and first["write_maps"] > 0
    startile.ok(*maps, *flags)
    assert learned()["lens_maps_f64"] > first["lens_maps_f64"]
    startile.ok("models", "export", "exported")
    assert learned("--models", "exported")["lens_maps_f64"] == learned()["lens_maps_f64"]


@pytest.mark.parametrize("damage", [{"latency": -1}, {"version": 3e96}, {"busy": 2**32 + 1}])
def test_a_damaged_model_costs_only_itself(startile, maps, damage):
    startile.ok(*maps, "--size", 300, "--devices", "cpu")
    store = json.loads((startile.store / "models.json").read_text())
    store["models"][0] |= damage
    (startile.store / "models.json").write_text(json.dumps(store))
    np.save(startile.folder / "a.npy", np.ones((40, 40, 40)))
    assert "1 of its models" in startile.ok("reduce", "a.npy", "--devices", "cpu").stderr
    kept = json.loads((startile.store / "models.json").read_text())["models"]
    assert len(store["models"]) > 2 and all(model in kept for model in store["models"][1:])


def test_a_bad_store_or_no_home_never_costs_the_job(startile, maps):
    startile.store.mkdir()
    (startile.store / "models.json").write_text("{")
    assert "models.json" in startile.ok(*maps, "--size", 64).stderr
    assert "warning" in startile.ok(*maps, "--size", 64, "--models", "/dev/null/store").stderr
    homeless = {"HOME": "/dev/null", "XDG_CACHE_HOME": "", "STARTILE_MODELS": "", "TMPDIR": str(startile.store)}
    assert "warning" in startile.ok(*maps, "--size", 64, env=homeless).stderr


@unsanitized
def test_memory_stays_within_the_bound(startile):
    startile.write("m.par", "potential\nprofile 14\nz_lens 0.3\ngamma 0.1\nend\nfield\ndmax 9\nend\n")
    job = ["lens", "maps", "m.par", "-o", "m", "--zs", 2, "--maps", "deflection", "--devices", "cpu", "--memory", 8]
    tiny = report_of(startile, *job, "--size", 8)["peak_memory_mib"]
    for flags in [[], ["--tile", 100000]]:
        assert report_of(startile, *job, "--size", 3000, *flags)["peak_memory_mib"] <= tiny + 8


def test_no_room_is_a_failure_of_the_machine(startile, maps):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    startile.refuses(*maps, "--size", 500, naming="m-alphax.fits", code=1, preexec_fn=limit)
    startile.refuses(*maps, "--size", 2**20, naming="m-alphax.fits", code=1, preexec_fn=limit)


@pytest.mark.parametrize(
    "ranks, naming",
    [
        ([["--size", "1"], ["--size", "1"]], "--size"),
        ([[], ["--devices", "opencl:7"]], "rank 1"),
        ([[], ["--size", "9"]], "--size"),
        ([[], ["--bad"]], "--bad"),
    ],
)
def test_ranks_refuse_once(startile, maps, ranks, naming):
    startile.refuses(*maps, naming=naming, ranks=ranks)


def test_a_slurm_step_without_mpi_is_refused(startile, maps):
    step = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "1"}
    startile.refuses(*maps, "--size", 8, naming="srun --mpi=pmix", env=step)
    startile.ok(*maps, "--size", 8, "--no-mpi", env=step)
    startile.ok(*maps, "--size", 8, env={"SLURM_NTASKS": "4"})
    startile.ok("models", "reset", "--no-mpi", env=step)


def test_a_report_to_stdout_keeps_a_redirected_log(startile, maps):
    log = startile.folder / startile.write("job.log", "before\n")
    command = startile.command(*maps, "--size", 8, "--report", "/dev/stdout")
    with log.open("a") as stdout:
        subprocess.run(command, cwd=startile.folder, env=startile.env, stdout=stdout, check=True)
    first, rest = log.read_text().split("\n", 1)
    assert (first, json.loads(rest)["schema"]) == ("before", 1)


def test_only_a_terminal_or_log_gets_the_summary(startile, maps):
    def on_a_terminal(*flags):
        reader, writer = pty.openpty()
        subprocess.run(
            startile.command(*maps, *flags), cwd=startile.folder, env=startile.env, stderr=writer, check=True
        )
        os.write(writer, b".")
        return os.read(reader, 1 << 16).decode()

    assert startile.ok(*maps, "--size", 8).stderr == ""
    assert "predicted" in startile.ok(*maps, "--size", 8, "--log").stderr
    assert "predicted" in on_a_terminal("--size", 8)
    assert on_a_terminal("--size", 8, "--quiet") == "."


@pytest.mark.parametrize("flags, ranks", [(["--devices", "cpu"], 2), (["--devices", "opencl"], None)])
def test_bench_checks_its_results(startile, flags, ranks):
    names = [row["name"] for row in startile.json("bench", "--list")["workloads"]]
    spirals = [f"spiral-{size}{way}" for size in ["1k", "4k", "wide"] for way in ["", "-predict"]]
    spirals += [f"spiral-1k-{way}" for way in ["wproj", "wproj-predict", "wproj-plain", "clean"]] + [
        "spiral-4k-wideband"
    ]
    assert names == [
        "cluster-220",
        "cluster-2000",
        "cluster-220-single",
        "cluster-220-far",
        "cluster-2000-far",
        "cluster-220-planes",
        "cluster-220-planes-far",
        *["lens-chi2", "lens-chi2-source", "lens-fit"],
        *spirals,
        "s1-burst",
        "stripmap",
        "s1-stack",
        *[
            "box256",
            "box512",
            "box512-vector",
            "wide512",
            "box512-weighted",
            "box512-graph",
            "box512-host",
            "box512-cub",
        ],
        "empty-tasks",
        "mixed",
    ]
    names.remove("box512-cub")
    startile.refuses("bench", "box512-cub", *flags, naming="--devices cuda")
    rows = startile.json("bench", "--scale", 0.001, "--repeat", 1, *flags, ranks=ranks)["workloads"]
    for row, name, tolerance in zip(
        rows,
        names,
        [1e-7, 1e-7, 2e-4, *[1e-7] * 4, *[1e-5] * 9, 0.015, 0.05, 0.015, 0.01, 0.1]
        + [1e-4, 1e-4, 0.01, *[1e-14] * 7, 0, 1],
        strict=True,
    ):
        assert row["name"] == name and row["rate"] > 0 and row["error"] <= tolerance
        assert row["seconds"]["kernels"] > 0
    startile.refuses("bench", "cluster-3", naming="cluster-3")


def test_help_and_version(startile):
    assert startile.ok("--version").stdout.startswith("startile 0.")
    assert "--field" in startile.ok("lens", "maps", "--help").stdout
    assert not startile.store.exists()
    startile.refuses("lens", naming="startile lens --help")


def test_ranks_that_read_different_input_are_refused(startile, example):
    # The launcher gives its stdin to rank 0 alone.
    startile.refuses("lens", "points", example, "/dev/stdin", "--zs", 2, naming="/dev/stdin", ranks=2, input="1 2\n")
