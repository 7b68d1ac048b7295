#!/usr/bin/env python3
"""Measures how well startile plans, on a job of each domain from files to files. Run `startile calibrate` first.

predictions  `--dry-run` against the median of three runs, before those runs and after them.
batch        20 jobs in a batch, against one start-up and their summed `compute` when they run alone.
unequal      Two one-thread ranks, one at `--simd sse4`, against the ideal split of the times that each takes alone.
growth       The best time of five and the peak memory of each job, and of one ten times as large.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
Words = list[str]


def write_visibilities(folder: Path, times: int) -> None:
    """RICK's directory, for 64 antennas in a spiral."""
    folder.mkdir()
    places = ((np.arange(64) + 1) / 64) ** 3 * np.exp(2.4j * np.arange(64))
    first, second = np.triu_indices(64, 1)
    spans = np.outer(np.exp(1j * np.linspace(0, 1, times)), places[first] - places[second]).ravel() / 2
    for axis, values in zip("uvw", [spans.real, 0.8 * spans.imag, 0.6 * spans.imag], strict=True):
        ((values + 1) / 2).tofile(folder / f"{axis}coord.bin")
    rows, channels = len(spans), 64
    np.linspace(1e9, 1.25e9, channels, dtype=np.float32).tofile(folder / "freq_file.bin")
    for name in ["visibilities_real", "visibilities_img", "weights"]:
        np.ones(rows * channels * 2, np.float32).tofile(folder / f"{name}.bin")
    meta = [rows, rows * channels * 2, channels, 2, times, 1, 1, len(first), 0, 4000, -4000, 4000, rows, channels, 2]
    (folder / "meta.txt").write_text("\n".join(map(str, meta)))


def write_jobs(size: float) -> dict[str, Words]:
    """Into the working folder. Each takes about `size` seconds of one core."""
    random = np.random.default_rng(1)
    write_visibilities(Path("set"), max(1, round(24 * size)))
    lines = max(16, round(1200 * size))
    block = random.normal(size=(16, 40000)).astype(np.float32).view(np.complex64)
    np.save("slc.npy", np.resize(block, (lines, 20000)))
    np.save("offsets.npy", np.resize(np.linspace(0, 3, 20000, dtype=np.float32), (lines, 20000)))
    np.save("box.npy", np.resize(random.normal(size=(8, 512, 512)), (min(256, max(1, round(1000 * size))), 512, 512)))
    boxes = [f"box{n}.npy" for n in range(max(1, round(6 * size)))]
    for name in boxes:
        os.link("box.npy", name)
    os.sync()
    cluster = str(ROOT / "apps" / "examples" / "cluster.par")
    side = str(2048 if size > 3 else 1024 if size > 0.5 else 256)
    return {
        "lens": ["lens", "maps", cluster, "--zs", "2", "--size", str(round(1300 * size**0.5))],
        "image": ["image", "set", "--size", side, "--scale", "4asec", "--centre", "0,0", "--weight", "briggs"],
        "resample": ["resample", "slc.npy", "--az-offsets", "offsets.npy", "--rg-offsets", "offsets.npy"],
        "reduce": ["reduce", *boxes],
    }


def report_of(*commands: Words) -> dict[str, Any]:
    """Several commands are ranks."""
    apps = [[*command, "--report", "report.json"] for command in commands]
    launched = ["mpirun", "--bind-to", "core", *[word for app in apps for word in [":", "-n", "1", *app]][1:]]
    subprocess.run(apps[0] if len(apps) == 1 else launched, check=True, stdout=subprocess.DEVNULL)
    report: dict[str, Any] = json.loads(Path("report.json").read_text())
    return report


def median_seconds(*commands: Words, runs: int = 3) -> float:
    return float(statistics.median(report_of(*commands)["seconds"]["compute"] for _ in range(runs)))


def predictions(startile: str, jobs: dict[str, Words], flags: Words) -> dict[str, Any]:
    rows = {}
    for name, words in jobs.items():
        command = [startile, *words, "-o", "out", *flags]
        before = report_of([*command, "--dry-run"])
        seconds = median_seconds(command)
        memory = json.loads(Path("report.json").read_text())["peak_memory_mib"]
        after = report_of([*command, "--dry-run"])
        rows[name] = {
            "seconds": seconds,
            "error_before": before["seconds"]["predicted"] / seconds - 1,
            "error_after": after["seconds"]["predicted"] / seconds - 1,
            "memory_mib": [before["peak_memory_mib"], memory],
        }
    return rows


def batch(startile: str, jobs: dict[str, Words], flags: Words) -> dict[str, Any]:
    def wall(*command: str) -> float:
        start = time.perf_counter()
        subprocess.run([startile, *command, *flags], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    lines = [[*words, "-o", f"{name}{n}"] for n in range(5) for name, words in jobs.items()]
    Path("jobs.txt").write_text("\n".join(map(shlex.join, lines)))
    start_up = statistics.median(wall("devices") for _ in range(3))
    # The two take turns and write the same files, so both find the page cache in the same state.
    rounds = [
        (sum(median_seconds([startile, *line, *flags], runs=1) for line in lines), wall("batch", "jobs.txt"))
        for _ in range(3)
    ]
    summed, whole = (statistics.median(column) for column in zip(*rounds, strict=True))
    return {"batch": whole, "start_up": start_up, "summed_compute": summed, "ratio": (whole - start_up) / summed}


def unequal(startile: str, jobs: dict[str, Words], _: Words) -> dict[str, Any]:
    rows = {}
    for name, words in jobs.items():
        fast = [startile, *words, "-o", "out", "--devices", "cpu", "--threads", "1"]
        slow = [*fast, "--simd", "sse4"]
        median_seconds(fast, slow, runs=4)
        alone = [median_seconds(fast), median_seconds(slow)]
        together = median_seconds(fast, slow, runs=5)
        rows[name] = {"alone": alone, "together": together, "over_ideal": together * (1 / alone[0] + 1 / alone[1]) - 1}
    return rows


def settled_seconds(command: Words) -> float:
    """With no earlier output on its way to the disk."""
    for path in Path().glob("out*"):
        path.unlink()
    os.sync()
    return median_seconds(command, runs=1)


def growth(startile: str, jobs: dict[str, Words], flags: Words, size: float) -> dict[str, Any]:
    rows: dict[str, Any] = {name: {"seconds": [], "memory_mib": []} for name in jobs}
    for is_larger in [False, True]:
        if is_larger:
            os.chdir(tempfile.mkdtemp(dir="."))
            jobs = write_jobs(10 * size)
        for name, words in jobs.items():
            command = [startile, *words, "-o", "out", *flags]
            rows[name]["seconds"].append(min(settled_seconds(command) for _ in range(5)))
            rows[name]["memory_mib"].append(json.loads(Path("report.json").read_text())["peak_memory_mib"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    measures: dict[str, Callable[[str, dict[str, Words], Words], dict[str, Any]]] = {
        "predictions": predictions,
        "batch": batch,
        "unequal": unequal,
        "growth": lambda startile, jobs, flags: growth(startile, jobs, flags, options.size),
    }
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--startile", default=ROOT / "build" / "startile", type=os.path.abspath)
    parser.add_argument("--devices", default="cpu")
    parser.add_argument("--size", type=float, default=3, help="about the seconds that a job takes one core")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        found = measures[options.measure](
            str(options.startile), write_jobs(options.size), ["--devices", options.devices]
        )
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
