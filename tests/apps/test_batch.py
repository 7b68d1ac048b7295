"""`batch` gives what its lines give one by one."""

import json
import resource
import shlex

import numpy as np
import pytest
from casacore import tables
from conftest import unsanitized
from jobs import machine, report_of, write_inputs
from radio_data import error, pixels
from sar_data import image


def outputs_of(folder):
    with tables.table(str(folder / "b.ms"), ack=False) as table:
        predicted = table.getcol("MODEL_DATA")
    images = [pixels(folder / f"{name}.fits") for name in ["m-kappa", "sky-dirty", "sky-psf", "cleaned-residual"]]
    return [*images, predicted, image(folder / "out.slc"), image(folder / "out.int")]


def test_every_command_in_one_batch(startile, example, workers):
    jobs = write_inputs(startile, example)
    startile.write("jobs.txt", "# All domains\n\n" + "".join(shlex.join(words) + "\n" for words in jobs.values()))
    flags = [*workers.flags, "--report", "r.json", "--trace", "t.json"]
    printed = startile.ok("batch", "jobs.txt", *flags, ranks=workers.ranks).stdout
    report, together = json.loads(startile.files()["r.json"]), outputs_of(startile.folder)
    assert printed == "".join(startile.ok(*words, *workers.flags).stdout for words in jobs.values())
    for found, expected in zip(together, outputs_of(startile.folder), strict=True):
        assert error(found, expected) <= 2e-5

    assert [(row["line"], row["status"]) for row in report["jobs"]] == [(n, "ok") for n in range(3, 3 + len(jobs))]
    assert {row["rank"] for row in report["jobs"]} == set(range(workers.ranks or 1))
    assert report["jobs"][0]["pixels"] == 8100
    assert 0 < report["seconds"]["bound"] <= report["seconds"]["compute"]
    events = [event for event in json.loads(startile.files()["t.json"])["traceEvents"] if event["ph"] == "X"]
    by_id = {event["args"]["id"]: event for event in events}
    assert len(by_id) == len(events) == sum(worker["tasks"] for worker in report["workers"])
    assert all(by_id[key]["ts"] <= event["ts"] for event in events for key in event["args"]["predecessors"])


def test_lines_are_read_as_a_shell_would(startile):
    for name in ["a b#1.npy", "c1.npy", "c2.npy"]:
        np.save(startile.folder / name, np.ones((2, 2, 2)))
    lines = [
        "reduce 'a b#1.npy' --csv -o \"it's.csv\"  # it's a comment",
        "  startile reduce a\\ b#1.npy \\",
        "    --csv -o $NAME.csv",
        "reduce c?.npy --csv -o both.csv",
    ]
    startile.write("jobs.txt", "\ufeff" + "\r\n".join(lines))
    startile.ok("batch", "jobs.txt", env={"NAME": "named"})
    files = startile.files()
    assert files["it's.csv"] == files["named.csv"] and b"a b#1" in files["named.csv"]
    assert len(files["both.csv"].splitlines()) == 3


@pytest.mark.parametrize(
    "line, naming",
    [
        ("reduce missing.npy", "missing.npy"),
        ("reduce a.npy --opps min", "--opps"),
        ("reduce a.npy --threads 2", "--threads"),
        ("reduce a.npy -o nowhere/b", "nowhere/b"),
        ("reduce 'a.npy", "quote"),
        ("reduce a.npy > b.txt", "no shell"),
        ("reduce `touch b.txt`", "no shell"),
        ("reduce $(touch b.txt)", "no shell"),
        ("reduce $NOT_SET", "variable"),
        ("reduce $1", "argument"),
        ('reduce "a\'s" ${1}', "argument"),
        ("batch jobs.txt", "not a job"),
        ("reduce --help", "not a job"),
        ("reduce a.npy -o ./first.slc.hdr", "line 1"),
        ("reduce a.npy -o jobs.txt", "jobs.txt exists"),
        ("interferogram first.slc first.slc -o b.int", "independent"),
    ],
)
def test_a_bad_line_is_refused_before_any_job_runs(startile, line, naming):
    np.save(startile.folder / "a.npy", np.ones((2, 2, 2)))
    np.save(startile.folder / "slc.npy", np.ones((20, 20), np.complex64))
    startile.write("jobs.txt", f"resample slc.npy -o first.slc\n{line}\n")
    startile.refuses("batch", "jobs.txt", naming=["jobs.txt", "2", naming])


def test_an_output_that_exists_already_is_still_not_an_input(startile):
    np.save(startile.folder / "slc.npy", np.ones((20, 20), np.complex64))
    startile.ok("resample", "slc.npy", "-o", "first.slc")
    startile.write("jobs.txt", "resample first.slc -o second.slc\nresample slc.npy -o first.slc\n")
    startile.refuses("batch", "jobs.txt", naming=["first.slc", "independent"], ranks=2)
    startile.write("jobs.txt", "# Nothing.\n")
    startile.refuses("batch", "jobs.txt", naming="no job")


def test_a_job_may_not_read_a_pipe(startile, example):
    startile.write("jobs.txt", f"lens points {example} /dev/stdin --zs 2\n")
    startile.refuses("batch", "jobs.txt", naming="pipe", input="1 2\n")


def test_a_set_that_refers_to_another_depends_on_it(startile, example):
    jobs = write_inputs(startile, example)
    with tables.table(str(startile.folder / "b.ms"), ack=False) as table:
        table.query("ROWID() >= 0", name=str(startile.folder / "view.ms")).close()
    view = ["image", "view.ms", "-o", "view", "--size", "64", "--scale", "4asec"]
    startile.write("jobs.txt", f"{shlex.join(jobs['predict'])}\n{shlex.join(view)}\n")
    startile.refuses("batch", "jobs.txt", naming=["b.ms", "independent"])


def maps_of(example, sizes):
    return "".join(f"lens maps {example} --zs 2 --maps kappa -o m{n} --size {size}\n" for n, size in enumerate(sizes))


def test_a_job_that_fails_costs_only_its_own_outputs(startile, example):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000000, 1000000))

    startile.write("jobs.txt", maps_of(example, [20, 500, 20]))
    result = startile.run("batch", "jobs.txt", "--report", "r.json", "--devices", "cpu", preexec_fn=limit)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1 and "m1-kappa.fits" in result.stderr
    assert set(startile.files()) == {"jobs.txt", "m0-kappa.fits", "m2-kappa.fits", "r.json"}
    assert [row["status"] for row in json.loads(startile.files()["r.json"])["jobs"]] == ["ok", "failed", "ok"]


def test_jobs_go_to_ranks_by_their_predicted_times(startile, example):
    startile.write("jobs.txt", maps_of(example, [2000, 4000, 2000, 2000, 2000]))
    dry = ["batch", "jobs.txt", "--dry-run"]
    report = report_of(startile, *dry, "--devices", "cpu", "--threads", 1, ranks=2)
    assert [row["rank"] for row in report["jobs"]] == [1, 0, 1, 1, 1]
    assert report["seconds"]["predicted"] == pytest.approx(report["jobs"][1]["seconds"]["predicted"], rel=0.1)
    startile.write("m.json", json.dumps(machine(8)))
    assert len({row["rank"] for row in report_of(startile, *dry, "--machine", "m.json")["jobs"]}) == 5
    assert set(startile.files()) == {"jobs.txt", "m.json", "r.json"}


@unsanitized
def test_a_batch_keeps_to_its_memory(startile):
    startile.write("m.par", "potential\nprofile 14\nz_lens 0.3\ngamma 0.1\nend\nfield\ndmax 9\nend\n")

    def peak(size):
        startile.write("jobs.txt", maps_of("m.par", [size] * 6))
        return report_of(startile, "batch", "jobs.txt", "--devices", "cpu", "--memory", 8)["peak_memory_mib"]

    assert peak(2000) <= peak(8) + 8
