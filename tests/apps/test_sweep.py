"""`sweep`: its runs, its folder and its page."""

import csv
import json
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest
from browser import rendered

BENCH = ["--", "bench", "cluster-220", "--scale", 0.0005, "--repeat", 1]


def rows_of(startile):
    with open(startile.folder / "out" / "results.csv", newline="") as file:
        return list(csv.DictReader(file))


def launcher(startile, script):
    start = '[ $ranks = 1 ] && exec "$@"\nexec mpirun -q --oversubscribe -n $ranks "$@"'
    startile.write("launch er", f"#!/bin/sh\nranks=$1\nshift\n{script}\n{start}\n")
    (startile.folder / "launch er").chmod(0o755)
    return ["--launcher", "'./launch er' {ranks}"]


def test_every_combination_runs_in_turn_and_is_ranked(startile, example, tmp_path):
    name = "<script>=é.par"
    shutil.copy(example, startile.folder / name)
    shutil.copy(example.with_name("members.cat"), startile.folder)
    flags = ["--sched", "eager,affinity", "--tile", "50", "--devices", "cpu", "--devices", "cpu,opencl", "--threads", 2]
    printed = startile.ok("sweep", *flags, "-o", "out", "--", "lens", "maps", name, "-o", "m", "--zs", 2, "--size", 200)
    assert printed.stderr == "" and len(printed.stdout.splitlines()) == 5
    rows = rows_of(startile)
    assert list(rows[0]) == ["sched", "tile", "devices", "threads", "ranks", "repeat", "status", "seconds", "bound"]
    assert [row["repeat"] for row in rows] == list("111122223333") and rows[0]["devices"] != rows[4]["devices"]
    seconds = {}
    for n, row in enumerate(rows, 1):
        report = json.loads((startile.folder / "out" / "runs" / f"{n:04}-report.json").read_text())
        assert (row["status"], row["sched"], row["tile"], row["ranks"]) == ("ok", report["scheduler"], "50", "1")
        assert {worker["kind"] for worker in report["workers"]} == set(row["devices"].split(","))
        assert [float(row["seconds"]), float(row["bound"])] == [report["seconds"][key] for key in ["compute", "bound"]]
        seconds.setdefault(f"sched {row['sched']}, devices {row['devices']}", []).append(float(row["seconds"]))

    page = rendered(startile.folder / "out" / "index.html", tmp_path)
    assert name in page["title"] and len(page["charts"]) == 4
    assert [row[1] for row in page["ranking"]] == sorted(seconds, key=lambda label: sum(seconds[label]))
    for _, label, runs, mean, margin, *_ in page["ranking"]:
        assert (runs, float(mean)) == ("3 of 3", pytest.approx(statistics.mean(seconds[label]), rel=1e-3))
        assert float(margin) == pytest.approx(4.303 * statistics.stdev(seconds[label]) / 3**0.5, rel=0.06)


def test_runs_start_from_the_same_models_and_resume(startile):
    startile.ok(*BENCH[1:], "--devices", "cpu")
    store = (startile.store / "models.json").read_bytes()
    flags = ["sweep", "--devices", "cpu", "-o", "out"]
    startile.ok(*flags, "--repeat", 2, *launcher(startile, 'cat "$9/models.json" >> seen'), *BENCH)
    assert startile.files()["seen"] == 2 * store and (startile.store / "models.json").read_bytes() == store
    first = rows_of(startile)
    startile.ok(*flags, "--repeat", 2, "--ranks", "1,2", *BENCH)
    assert rows_of(startile)[:2] == first
    assert [(row["ranks"], row["status"]) for row in rows_of(startile)[2:]] == [("2", "ok")] * 2
    assert json.loads((startile.folder / "out" / "runs" / "0004-report.json").read_text())["ranks"] == 2
    startile.refuses(*flags, "--", "bench", "stripmap", naming="cluster-220")


def test_a_crash_or_a_hang_costs_one_row(startile, tmp_path):
    script = "[ $ranks = 2 ] && kill -SEGV $$\n[ $ranks = 3 ] && sleep 100"
    flags = ["--ranks", "1,2,3,4", "--repeat", 1, "--timeout", 6, "--devices", "cpu", *launcher(startile, script)]
    assert "2 of the 4 runs" in startile.ok("sweep", *flags, "-o", "out", *BENCH).stderr
    assert [row["status"] for row in rows_of(startile)] == ["ok", "failed", "timeout", "ok"]
    assert [row["seconds"] == "" for row in rows_of(startile)] == [False, True, True, False]
    assert [row[2] for row in rendered(startile.folder / "out" / "index.html", tmp_path)["ranking"]][1:3] == [
        "1 of 1",
        "0 of 1",
    ]


def test_failed_runs_are_made_again_on_request(startile):
    flags = ["sweep", "--repeat", 2, "--devices", "cpu", "-o", "out"]
    flags += launcher(startile, "[ -e tried ] || { touch tried; echo no nodes >&2; exit 1; }")
    for _ in range(2):
        warning = startile.ok(*flags, *BENCH).stderr
        assert "--retry" in warning and "out/runs/0001.log" in warning
    startile.ok(*flags, "--retry", *BENCH)
    assert [(row["repeat"], row["status"]) for row in rows_of(startile)] == [("2", "ok"), ("1", "ok")]


def test_runs_that_are_not_what_their_row_says_are_not_mixed_in(startile):
    shutil.copy(Path(startile.path).with_name("policy.so"), startile.folder)
    flags = ["sweep", "--sched", "./policy.so", "--repeat", 1, "--devices", "cpu", "-o", "out"]
    ignored = ["--ranks", "1,2", "--launcher", "env IGNORED={ranks}"]
    assert "gave it 1 ranks" in startile.ok(*flags, *ignored, *BENCH).stderr
    startile.write("policy.so", startile.files()["policy.so"] + b"rebuilt")
    startile.refuses(*flags, *BENCH, naming="has changed")


def test_an_interrupted_sweep_stops_its_run_and_goes_on_later(startile):
    script = "[ $ranks = 2 ] && [ ! -e pid ] && echo $$ > pid && exec sleep 100"
    words = [
        "sweep",
        "--ranks",
        "1,2",
        "--repeat",
        1,
        "--devices",
        "cpu",
        *launcher(startile, script),
        "-o",
        "out",
        *BENCH,
    ]
    with subprocess.Popen(startile.command(*words), cwd=startile.folder, env=startile.env) as process:
        while not startile.files().get("pid"):
            assert process.poll() is None
            time.sleep(0.05)
        startile.refuses(*words, naming="another sweep")
        process.terminate()
    assert process.returncode == -signal.SIGTERM and not list((startile.folder / "out").glob(".startile*"))
    first = rows_of(startile)
    startile.ok(*words)
    assert len(first) == 1 and rows_of(startile)[0] == first[0] and rows_of(startile)[1]["status"] == "ok"
    state = subprocess.run(["cat", f"/proc/{int(startile.files()['pid'])}/stat"], capture_output=True, text=True).stdout
    assert state == "" or ") Z" in state


@pytest.mark.parametrize(
    "words, naming",
    [
        ("--sched lws,nope -- bench", "nope"),
        ("--sched ./none.so -- bench", "none.so"),
        ("--tile 4,x -- bench", "--tile"),
        ("--devices gpu -- bench", "gpu"),
        ("--ranks 0 -- bench", "--ranks"),
        ("--tile 1,2 --repeat 9999 -- bench", "at most"),
        ("--launcher no-such-launcher -- bench", "no-such-launcher"),
        ("--ranks 2 --launcher env -- bench", "{ranks}"),
        ("--threads 2", "command"),
        ("-- devices", "computes"),
        ("-- bench --bad", "--bad"),
        ("-- bench --report r.json", "--report"),
        ("-- bench --no-mpi", "--no-mpi"),
        ("--threads 1,2 -- bench --threads 3", "--threads"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(startile, words, naming):
    startile.refuses("sweep", "-o", "out", *words.split(), naming=naming)
    assert not (startile.folder / "out").exists()


def test_a_record_with_a_huge_number_is_refused_and_kept(startile):
    words = ["sweep", "--devices", "cpu", "--repeat", 1, "-o", "out", *BENCH]
    startile.ok(*words)
    path = startile.folder / "out" / "sweep.json"
    record = json.loads(path.read_text())
    for damage, cause in [({"schema": 3e96}, "newer"), ({"runs": [record["runs"][0] | {"repeat": 3e96}]}, "repeat")]:
        path.write_text(json.dumps(record | damage))
        startile.refuses(*words, naming=["sweep.json", cause])
        assert json.loads(path.read_text()) == record | damage


def test_a_folder_of_other_things_is_left_alone(startile):
    startile.write("results.csv", "mine")
    startile.refuses("sweep", "-o", ".", *BENCH, naming="results.csv")
