"""`--dry-run`, here and for a machine that is not."""

import json

import pytest
from conftest import IS_SANITIZED
from jobs import H100, machine, report_of, write_inputs


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "r.json"}


def test_every_command_foresees_its_work_and_writes_only_the_report(startile, example):
    for name, words in write_inputs(startile, example).items():
        before = everything_in(startile.folder.parent)
        dry = report_of(startile, *words, "--devices", "cpu", "--dry-run", "--trace", "t.json")
        assert everything_in(startile.folder.parent) == before, name
        assert (
            dry["dry_run"] and 0 == dry["seconds"]["compute"] < dry["seconds"]["bound"] <= dry["seconds"]["predicted"]
        )
        real = report_of(startile, *words, "--devices", "cpu")
        assert (dry["scheduler"], len(dry["workers"])) == (real["scheduler"], len(real["workers"]))
        assert dry["seconds"]["predicted"] == pytest.approx(real["seconds"]["predicted"], rel=0.01), name
        assert IS_SANITIZED or 0.5 < dry["peak_memory_mib"] / real["peak_memory_mib"] < 2, name
        if name in ["maps", "points", "resample", "interferogram"]:
            assert [row["work"] for row in dry["codelets"]] == pytest.approx([row["work"] for row in real["codelets"]])


def test_a_dry_run_refuses_what_the_run_would(startile, example):
    maps = ["lens", "maps", example, "--zs", 2, "--dry-run"]
    startile.refuses(*maps, "-o", "nowhere/m", naming="nowhere/m-alphax.fits")
    startile.refuses(*maps, "-o", "m", "--devices", "opencl:7", naming="opencl:7")
    startile.refuses(*maps, "-o", "m", "--sched", "none", naming="none")
    assert startile.ok(*maps, "-o", "m", "--devices", "cpu", ranks=3).stdout.count("limited by") == 1


def foreseen(startile, description, *words):
    startile.write("machine.json", json.dumps(description))
    return startile.json("bench", *words, "--dry-run", "--machine", "machine.json")


def test_a_machine_that_is_not_here(startile):
    one = foreseen(startile, machine(), "cluster-2000", "--scale", 1000)
    many = foreseen(startile, machine(64, 4), "cluster-2000", "--scale", 1000)
    assert many["ranks"] == 64 and sum(worker["name"] == H100 for worker in many["workers"]) == 256
    assert one["seconds"]["bound"] / many["seconds"]["bound"] == pytest.approx(256, rel=0.02)
    assert (many["limit"], many["bytes"]["between_ranks"]) == ("kernels", 0)
    assert many["bytes"]["from_device"] == pytest.approx(4096**2 * 16 * 1000, rel=1e-3)
    cores = {"device": "Intel(R) Xeon(R) Processor (family 6, model 143)", "kind": "cpu", "count": 16}
    assert foreseen(startile, node(cores, {"device": H100, "kind": "cuda"}), "stripmap")["limit"] == "link"
    slow = foreseen(startile, machine(8, network={"gb_per_s": 0.1}), "spiral-4k")
    assert slow["limit"] == "network" and slow["seconds"]["predicted"] > slow["bytes"]["between_ranks"] / 8 / 1e8
    assert len(foreseen(startile, machine(1024))["workloads"]) > 20


def test_a_device_without_models_is_a_guess(startile):
    startile.write("m.json", json.dumps({"nodes": [{"workers": [{"device": "Future <9000>", "kind": "HIP"}]}]}))
    assert "Future <9000>" in startile.ok("bench", "cluster-220", "--dry-run", "--machine", "m.json").stderr


def node(*workers):
    return {"nodes": [{"workers": list(workers)}]}


@pytest.mark.parametrize(
    "description, naming",
    [
        ("{", "not JSON"),
        ("[" * 100000, "nested"),
        ([], "object"),
        ({}, "nodes"),
        (machine(0), "count"),
        (machine(1.5), "count"),
        (machine(10**9), "count"),
        (machine(65536, 8), "workers"),
        (machine(1, 32), "count"),
        (machine(netwrok=1), "netwrok"),
        (machine(network={"gb_per_s": 0}), "gb_per_s"),
        (machine(network={"gb_per_s": 1, "latency_us": -1}), "latency_us"),
        ({"nodes": machine(2)["nodes"]}, "network"),
        (node(), "workers"),
        (node({"kind": "cuda"}), "device"),
        (node({"kind": "tpu", "device": "a"}), "tpu"),
        (node({"kind": "cpu", "device": "a", "simd": "avx3"}), "avx3"),
        (node({"kind": "cuda", "device": "a"}, {"kind": "hip", "device": "b"}), "two accelerator"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_bad_machine_file_is_refused(startile, description, naming):
    startile.write("m.json", description if isinstance(description, str) else json.dumps(description))
    startile.refuses("bench", "cluster-220", "--dry-run", "--machine", "m.json", naming=["m.json", naming])


def test_a_machine_needs_a_dry_run_and_names_its_own_workers(startile):
    startile.write("m.json", json.dumps(machine()))
    startile.refuses("bench", "--machine", "m.json", naming="--dry-run")
    startile.refuses("bench", "--machine", "m.json", "--dry-run", "--threads", 2, naming="--threads")
    startile.refuses("bench", "--machine", "m.json", "--dry-run", "--report", "m.json", naming="input")


def test_a_rank_submits_about_as_many_tasks_on_any_number_of_ranks(startile):
    names = ["cluster-220", "spiral-1k", "s1-burst", "box512-host"]
    few, many = (foreseen(startile, machine(n), *names, "--scale", n, "--submission")["workloads"] for n in [16, 1024])
    for small, large in zip(few, many, strict=True):
        assert 0 < large["submission"]["tasks"] < 2 * small["submission"]["tasks"], small["name"]
        assert large["submission"]["other_rank"] > 0
    startile.refuses("bench", "--submission", naming="--machine")
