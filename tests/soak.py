#!/usr/bin/env python3
"""Runs many small jobs in one process, many runs of three ranks, and many pairs of runs on one prefix. It fails on a
hang, a result that differs from the first, memory that keeps growing, or a mix of two runs' files."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "apps" / "bench"))
from planning import write_jobs  # noqa: E402

# The ending of an output, its type, and the largest difference as a share of its peak.
OUTPUTS = {
    "lens": ("-alphax.fits", ">f8", 1e-8),
    "image": ("-dirty.fits", ">f4", 2e-5),
    "clean": ("-model.fits", ">f4", 2e-5),
    "resample": ("", "<c8", 1e-4),
    "interferogram": ("", "<c8", 1e-4),
    "reduce": ("", "u1", 0),
}


def take_result(domain, name):
    ending, dtype, _ = OUTPUTS[domain]
    data = Path(name + ending).read_bytes()
    start = -(-(data.index(b"END" + b" " * 77) + 80) // 2880) * 2880 if ending else 0
    for path in Path(name).parent.iterdir():
        path.unlink()
    return np.frombuffer(data[start:], dtype).astype(complex)


def output(number):
    Path(str(number)).mkdir(exist_ok=True)
    return f"{number}/out"


def check(domain, name, expected):
    found = take_result(domain, name)
    tolerance = OUTPUTS[domain][-1] * np.abs(expected).max()
    assert found.shape == expected.shape and np.abs(found - expected).max() <= tolerance, f"{domain} differs in {name}"


def resident_mib(pid):
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields.get("RssAnon", "0").split()[0]) / 1024


def one_process(startile, flags, jobs, expected, count):
    domains = np.random.default_rng(1).choice(list(jobs), count)
    lines = [shlex.join([*jobs[domain], "-o", output(n)]) for n, domain in enumerate(domains)]
    Path("jobs.txt").write_text("\n".join(lines))
    history = []
    with subprocess.Popen([startile, "batch", "jobs.txt", *flags]) as process:
        deadline = time.monotonic() + 60 + count
        while process.poll() is None:
            history.append(resident_mib(process.pid))
            time.sleep(0.02)
            if time.monotonic() > deadline:
                process.kill()
    assert process.returncode == 0, "the batch failed or hung"
    for n, domain in enumerate(domains):
        check(domain, output(n), expected[domain])
    # The longest jobs go first, so the last half has met every kind.
    quarters = [round(float(np.median(part))) for part in np.array_split(history, 4)]
    print(f"{count} jobs in one process: {quarters} MiB in its four quarters", flush=True)
    assert quarters[3] <= 1.1 * max(quarters[1:3]) + 8, "memory keeps growing"


def three_ranks(startile, flags, jobs, expected, count):
    launcher = ["mpirun", "-q", "--oversubscribe", "--bind-to", "none", "-n", "3"]
    for n in range(count):
        domain = list(jobs)[n % len(jobs)]
        subprocess.run([*launcher, startile, *jobs[domain], "-o", output(0), *flags], check=True, timeout=60)
        check(domain, output(0), expected[domain])
    print(f"{count} runs of three ranks", flush=True)


def one_prefix(startile, flags, count):
    model = ROOT / "apps" / "examples" / "cluster.par"
    maps = [startile, "lens", "maps", model, "-o", output("shared"), "--size", "16", *flags]
    refused = 0
    for _ in range(count):
        runs = {z: subprocess.Popen([*maps, "--zs", z], stderr=subprocess.PIPE, text=True) for z in ["2", "3"]}
        for run in runs.values():
            message = run.communicate(timeout=60)[1]
            assert run.returncode == 0 or (run.returncode == 2 and "another run" in message), message
            refused += run.returncode == 2
        found = {re.search(rb"ZSOURCE = *(\d)", path.read_bytes())[1].decode() for path in Path("shared").iterdir()}
        assert len(found) == 1 and runs[found.pop()].returncode == 0, (
            "the files are not those of one run that succeeded"
        )
    print(f"{count} pairs of runs on one prefix: {refused} runs were refused", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--startile", default=ROOT / "build" / "startile", type=os.path.abspath)
    parser.add_argument("--devices", default="cpu")
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(
            STARTILE_MODELS=f"{folder}/models", OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1"
        )
        jobs, expected = write_jobs(0.004), {}
        jobs["clean"] = [*jobs["image"], "--niter", "20"]
        jobs["interferogram"] = ["interferogram", "slc.npy", "slc.npy", "--looks", "4x4"]
        for domain, words in jobs.items():
            subprocess.run([options.startile, *words, "-o", output(0), "--devices", "cpu"], check=True)
            expected[domain] = take_result(domain, output(0))
        flags = ["--devices", options.devices]
        one_process(options.startile, flags, jobs, expected, options.jobs)
        three_ranks(options.startile, flags, jobs, expected, options.runs)
        one_prefix(options.startile, flags, options.runs)


if __name__ == "__main__":
    main()
