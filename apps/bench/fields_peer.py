#!/usr/bin/env python3
"""Times NumPy beside startile on five statistics of four `box256` components, as .npy files in the page cache.

NumPy runs on one thread, written plainly and tuned: plane by plane through one buffer. startile's time is that of the
whole process, less that of a job of one cell. Each is the best of several runs.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

import numpy as np  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

GHOSTS = 3
OPS = ["min", "max", "sum", "rms", "rms_exp"]
T = TypeVar("T")


def uniform(k: NDArray[np.uint64]) -> NDArray[np.float64]:
    h = (k + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    h = (h ^ (h >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    h = (h ^ (h >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((h ^ (h >> np.uint64(31))) >> np.uint64(11)) / 2**52 - 1, np.float64)


def write_component(path: Path, component: int, side: int) -> None:
    m = side + 2 * GHOSTS
    cells = np.empty((m, m * m))
    for z in range(m):
        twice = np.arange(0, 2 * m * m, 2, dtype=np.uint64) + np.uint64(2 * (component * m + z) * m * m)
        cells[z] = uniform(twice) * uniform(twice + np.uint64(1))
    np.save(path, cells.reshape(m, m, m))


def plainly(path: Path) -> list[float]:
    a = np.load(path)[GHOSTS:-GHOSTS, GHOSTS:-GHOSTS, GHOSTS:-GHOSTS]
    return [a.min(), a.max(), a.sum(), math.sqrt(np.mean(a * a)), math.sqrt(np.mean(np.exp(2 * a)))]


def by_planes(path: Path) -> list[float]:
    a = np.asarray(np.load(path, mmap_mode="r"))[GHOSTS:-GHOSTS, GHOSTS:-GHOSTS, GHOSTS:-GHOSTS]
    buffer = np.empty(a.shape[1:])
    flat = buffer.reshape(-1)
    least, most, total, squares, exp_squares = math.inf, -math.inf, 0.0, 0.0, 0.0
    for plane in a:
        np.copyto(buffer, plane)
        least, most = min(least, flat.min()), max(most, flat.max())
        total += flat.sum()
        squares += float(flat @ flat)
        np.exp(flat, out=flat)
        exp_squares += float(flat @ flat)
    return [least, most, total, math.sqrt(squares / a.size), math.sqrt(exp_squares / a.size)]


def best_of(repeats: int, run: Callable[[], T]) -> tuple[float, T]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--startile", default=Path(__file__).resolve().parents[2] / "build" / "startile")
    parser.add_argument("--threads", type=int, nargs="+", default=[2], help="startile's; each is timed")
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keeps the files there")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        paths = [(options.folder or Path(scratch)) / f"box{component}.npy" for component in range(4)]
        for component, path in enumerate(paths):
            write_component(path, component, options.side)
        os.sync()
        gigabytes = len(paths) * options.side**3 * 8e-9
        plain_seconds, expected = best_of(1, lambda: [plainly(path) for path in paths])
        tuned_seconds, tuned = best_of(options.repeat, lambda: [by_planes(path) for path in paths])
        assert np.allclose(tuned, expected, rtol=1e-9, atol=0)
        rows = []
        for threads in options.threads:
            command = [options.startile, "reduce", *paths, "--ghost", str(GHOSTS), "--ops", ",".join(OPS), "--json"]
            command += ["--devices", "cpu", "--threads", str(threads), "--report", Path(scratch) / "report.json"]
            one_cell = partial(subprocess.check_output, [*command, "--box", ":1,:1,:1"])
            start_up, _ = best_of(3 * options.repeat, one_cell)
            whole, text = best_of(3 * options.repeat, partial(subprocess.check_output, command))
            found = [[q[op] for op in OPS] for one in json.loads(text)["snapshots"] for q in one["fields"].values()]
            assert np.allclose(found, expected, rtol=1e-9, atol=0)
            compute = json.loads((Path(scratch) / "report.json").read_text())["seconds"]["compute"]
            rows.append(
                {
                    "threads": threads,
                    "seconds": {"whole": whole, "start_up": start_up, "last_compute": compute},
                    "gb_per_s": gigabytes / (whole - start_up),
                    "speedup": min(plain_seconds, tuned_seconds) / (whole - start_up),
                }
            )
    rates = {"plain_gb_per_s": gigabytes / plain_seconds, "tuned_gb_per_s": gigabytes / tuned_seconds}
    print(json.dumps({"numpy": {"version": np.__version__, **rates}, "startile": rows}, indent=1))


if __name__ == "__main__":
    main()
