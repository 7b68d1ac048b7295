"""StarPU's policies, ours, and plug-ins."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT
from jobs import report_of

NAMES = [
    "affinity",
    "eager",
    "prio",
    "random",
    "ws",
    "lws",
    "dm",
    "dmda",
    "dmdar",
    "dmdas",
    "modular-heft",
    "modular-heteroprio",
]
MIXED = ["bench", "mixed", "--scale", 0.001, "--repeat", 1]


@pytest.mark.parametrize("devices", ["cpu", "cpu,opencl"])
@pytest.mark.parametrize("policy", [*NAMES, "./policy.so"])
def test_every_domain_is_right_under_every_policy(startile, policy, devices):
    shutil.copy(Path(startile.path).with_name("policy.so"), startile.folder)
    report = report_of(startile, *MIXED, "--devices", devices, "--sched", policy)
    assert report["scheduler"] == policy and report["workloads"][0]["error"] <= 1
    assert {row["name"].split("_")[0] for row in report["codelets"]} == {"lens", "radio", "sar", "fields"}


def test_the_defaults(startile):
    assert report_of(startile, *MIXED, "--devices", "cpu")["scheduler"] == "lws"
    assert report_of(startile, *MIXED, "--devices", "opencl", ranks=2)["scheduler"] == "affinity"


def plug_in(startile, source):
    startile.write("p.cpp", source)
    include = Path(startile.path).with_name("include")
    command = ["c++", "-std=c++20", "-shared", "-fPIC", "-I", include, "p.cpp", "-o", "p.so"]
    subprocess.run(command, cwd=startile.folder, check=True)
    return "./p.so"


def one_queue(pop):
    return """
#include <deque>
#include <stdexcept>
#include <startile/runtime/policy.hpp>
using namespace startile::scheduling;
struct Own : Policy {
  std::deque<Task*> tasks;
  explicit Own(const std::vector<Worker>&) {}
  void push(Task& task, double) override { tasks.push_back(&task); }
  Task* take() { if (tasks.empty()) return nullptr; Task* first = tasks.front(); tasks.pop_front(); return first; }
  Task* pop(int worker, double) override { POP; }
};
STARTILE_POLICY(Own)
""".replace("POP", pop)


def test_a_plug_in_decides_who_runs_what(startile):
    assert len((ROOT / "apps" / "examples" / "policy.cpp").read_text().splitlines()) < 100
    policy = plug_in(startile, one_queue("return worker == 2 ? take() : nullptr"))
    report = report_of(
        startile, "bench", "cluster-220", "--scale", 0.001, "--devices", "cpu", "--threads", 3, "--sched", policy
    )
    assert [worker["tasks"] > 0 for worker in report["workers"]] == [False, False, True]


@pytest.mark.parametrize(
    "pop, naming",
    [
        ('throw std::runtime_error("my own fault")', "my own fault"),
        ("throw 7", "no std::exception"),
        ("return worker == 1 ? take() : nullptr", "may not run"),
        ("return worker == 0 ? reinterpret_cast<Task*>(this) : nullptr", "not waiting"),
        ("return nullptr", "idle"),
    ],
)
def test_a_plug_in_that_misbehaves_fails_the_job(startile, example, pop, naming):
    flags = ["--sched", plug_in(startile, one_queue(pop)), "--devices", "opencl", "--threads", 1]
    startile.refuses("lens", "maps", example, "-o", "m", "--zs", 2, "--size", 50, *flags, naming=["p.so", naming])


def test_a_bad_name_or_library_is_refused(startile):
    startile.write("text.so", "not a library")
    empty = plug_in(startile, "int nothing;")
    for policy, naming in [("dmdaz", "dmdas"), ("./none.so", "no such file"), ("text.so", "POLICY"), (empty, "POLICY")]:
        startile.refuses(*MIXED, "--sched", policy, naming=[policy, naming])
    unwilling = one_queue("return take()").replace("&) {}", '&) { throw std::runtime_error("too few workers"); }')
    startile.refuses(*MIXED, "--sched", plug_in(startile, unwilling), naming=["p.so", "too few workers"])


@pytest.mark.parametrize("policy", ["dmdas", "affinity"])
def test_starpus_own_models_learn_and_stay_in_the_store(startile, example, policy):
    maps = ["lens", "maps", example, "-o", "m", "--zs", 2, "--size", 300, "--devices", "cpu", "--sched", policy]
    rows = [report_of(startile, *maps, "--predictor", "starpu")["codelets"][0] for _ in range(3)]
    assert rows[0]["predicted_seconds"] is None and rows[2]["tasks"] > 0
    (kept,) = startile.store.glob("starpu/codelets/45/startile_lens_maps_f64_ah.v*")
    numbers = kept.read_text().split("# sumlnx")[1].splitlines()[1].split()
    assert float(numbers[4]) > 0 and int(numbers[6]) > rows[0]["tasks"]
    startile.ok("models", "reset")
    assert not kept.exists()
    startile.refuses(*maps, "--predictor", "other", naming="--predictor")
    assert json.loads(startile.files()["r.json"])["scheduler"] == policy
