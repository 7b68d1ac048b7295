#!/usr/bin/env python3
"""Times ISCE3's ResampSlc beside startile on the first lines and samples of a SAR workload, and compares their outputs.

Both run on one thread, file to file, with flattening. startile's time is that of the whole process, and ISCE3's that of
its `resamp` call. Each is the run with the least CPU time, from which the rates and the speedup follow.

ResampSlc reads its Doppler table at the output's position, where startile takes the secondary's. So its table holds at
each node the Doppler of the secondary position that the node maps to; only the offsets' ripple between nodes is lost.
The differences are shares of the rms amplitude, over the pixels that both computed: their borders are not the same.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

import isce3  # noqa: E402
import numpy as np  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

# ISCE3 works in seconds and metres. The output depends on neither of these.
PRF_HZ = 500.0
STARTING_RANGE = 845859.25
BAND_LINES = 128


class Workload(NamedTuple):
    lines: int
    samples: int
    azimuth_terms: tuple[float, float, float, float]
    range_terms: tuple[float, float, float, float]
    wavelength: float
    range_spacing: float
    doppler: list[float]
    carrier: dict[str, Any] | None = None

    def offsets(self, i: NDArray[Any], j: NDArray[Any]) -> list[NDArray[Any]]:
        """In azimuth and in range."""
        u, v, t = i / self.lines, j / self.samples, np.sin(2 * np.pi * i / 311) * np.cos(2 * np.pi * j / 523)
        return [a + b * u + c * v + d * t for a, b, c, d in (self.azimuth_terms, self.range_terms)]

    def pixels(self, i: NDArray[Any], j: NDArray[Any]) -> NDArray[Any]:
        h = (i * self.samples + j).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        h = (h ^ h >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        h = (h ^ h >> 27) * np.uint64(0x94D049BB133111EB)
        h ^= h >> 31
        return np.asarray((h >> 40) / 2**23 - 1 + 1j * ((h >> 8 & 0xFFFFFF) / 2**23 - 1))


BURST_CARRIER = {
    "coeffs": [
        [13200.6, -696.999, 42.5829, 1.06271],
        [-51385.1, 2542.63, -130.555, -3.73064],
        [50005.6, -2308.43, 93.3272, 3.0589],
        *[[0.0] * 4] * 3,
    ],
    "azimuth_mean": 1,
    "azimuth_norm": 1450,
    "range_mean": 1,
    "range_norm": 20500,
}
WORKLOADS = {
    "s1-burst": Workload(
        1500,
        21000,
        (-0.5, 0.1, 0.08, 0.002),
        (36.4, 0, 6, 0.3),
        0.05546576,
        2.329562,
        [0.12, -0.16, 0.035],
        BURST_CARRIER,
    ),
    "stripmap": Workload(16384, 16384, (-120.3, 9, 4, 0.05), (-45.7, 3, 80, 2), 0.238404, 6.245676, [0.9, -0.2, 0.03]),
}


def write_inputs(work: Workload, lines: int, samples: int, folder: Path) -> None:
    names = ("secondary.slc", "azimuth.off", "range.off")
    for first in range(0, lines, BAND_LINES):
        i, j = np.arange(first, min(first + BAND_LINES, lines))[:, None], np.arange(samples)
        bands = [work.pixels(i, j).astype("<c8"), *(offsets.astype("<f4") for offsets in work.offsets(i, j))]
        for index, name in enumerate(names):
            with open(folder / name, "ab") as file:
                bands[index].tofile(file)
    for name in names:
        (folder / f"{name}.hdr").write_text(
            f"ENVI\nsamples = {samples}\nlines = {lines}\nbands = 1\nheader offset = 0\n"
            f"data type = {6 if name.endswith('.slc') else 4}\ninterleave = bsq\nbyte order = 0\n"
        )
    params = {
        "doppler": {"coeffs": [work.doppler], "range_norm": work.samples},
        "secondary": {"wavelength": work.wavelength, "range_spacing": work.range_spacing},
        **({"azimuth_carrier": work.carrier} if work.carrier else {}),
    }
    (folder / "resample.json").write_text(json.dumps(params))


def peer_resampler(work: Workload, lines: int, samples: int) -> Any:
    spacing, epoch = work.range_spacing, isce3.core.DateTime(2020, 1, 1)
    grid = isce3.product.RadarGridParameters(
        0.0, work.wavelength, PRF_HZ, STARTING_RANGE, spacing, "right", lines, samples, epoch
    )
    i, j = np.linspace(-1, lines, 17), np.linspace(-1, samples, 257)
    x = j + work.offsets(i[:, None], j)[1]
    hertz = np.polyval(work.doppler[::-1], (x + 1) / work.samples) * PRF_HZ / (2 * np.pi)
    doppler = isce3.core.LUT2d(STARTING_RANGE + j * spacing, i / PRF_HZ, hertz)
    carriers = {}
    if work.carrier:
        carriers["azimuth_carrier"] = isce3.core.Poly2d(
            np.array(work.carrier["coeffs"]),
            x_mean=STARTING_RANGE + (work.carrier["range_mean"] - 1) * spacing,
            y_mean=(work.carrier["azimuth_mean"] - 1) / PRF_HZ,
            x_std=work.carrier["range_norm"] * spacing,
            y_std=work.carrier["azimuth_norm"] / PRF_HZ,
        )
    return isce3.image.ResampSlc(grid, doppler, ref_rdr_grid=grid, **carriers)


def run_peer(resampler: Any, folder: Path) -> None:
    files = [str(folder / name) for name in ("secondary.slc", "isce3.slc", "range.off", "azimuth.off")]
    resampler.resamp(*files, flatten=True)


def run_startile(program: str, folder: Path) -> None:
    files = {
        "-o": "startile.slc",
        "--az-offsets": "azimuth.off",
        "--rg-offsets": "range.off",
        "--params": "resample.json",
    }
    command = [program, "resample", str(folder / "secondary.slc")]
    for flag, name in files.items():
        command += [flag, str(folder / name)]
    subprocess.run([*command, "--flatten", "--devices", "cpu", "--threads", "1", "--quiet"], check=True)


def cpu_seconds() -> float:
    usages = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def best_time(run: Callable[[], None], output: Path, runs: int, pixels: int) -> dict[str, float]:
    times = []
    for _ in range(runs):
        output.unlink(missing_ok=True)
        cpu, wall = cpu_seconds(), time.perf_counter()
        run()
        times.append((cpu_seconds() - cpu, time.perf_counter() - wall))
    cpu, wall = min(times)
    return {"cpu_seconds": cpu, "wall_seconds": wall, "mpixel_per_s": pixels / cpu / 1e6}


def difference(own_file: Path, peer_file: Path) -> dict[str, float]:
    own, peer = np.fromfile(own_file, "<c8"), np.fromfile(peer_file, "<c8")
    both = (own != 0) & (peer != 0)
    if not both.any():
        raise SystemExit("no pixel was computed by both: the crop is smaller than the offsets")
    errors = np.abs(own[both] - peer[both]) / np.sqrt(np.mean(np.abs(peer[both]) ** 2, dtype=float))
    return {
        "rms": float(np.sqrt(np.mean(errors**2, dtype=float))),
        "worst": float(errors.max()),
        "pixels_in_both": int(both.sum()),
        "pixels_in_one": int(np.sum((own != 0) != (peer != 0))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workload", nargs="?", choices=WORKLOADS, default="s1-burst", help="(default: %(default)s)")
    parser.add_argument("--startile", default="build/startile", help="the program (default: %(default)s)")
    parser.add_argument("--lines", type=int, default=1500, help="lines of the crop (default: %(default)s)")
    parser.add_argument("--samples", type=int, default=8000, help="samples of the crop (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each (default: %(default)s)")
    arguments = parser.parse_args()
    work, lines, samples, runs = WORKLOADS[arguments.workload], arguments.lines, arguments.samples, arguments.runs
    if not (0 < lines <= work.lines and 0 < samples <= work.samples and runs > 0):
        parser.error(f"the crop must lie within {work.lines} x {work.samples}, and --runs be positive")

    # ISCE3's C++ prints its progress on stdout, which is kept for the result.
    stdout = os.dup(1)
    os.dup2(2, 1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(work, lines, samples, folder)
        resampler = peer_resampler(work, lines, samples)
        own = best_time(
            lambda: run_startile(arguments.startile, folder), folder / "startile.slc", runs, lines * samples
        )
        peer = best_time(lambda: run_peer(resampler, folder), folder / "isce3.slc", runs, lines * samples)
        result = {
            "isce3": {"version": isce3.__version__, **peer},
            "startile": own,
            "speedup": peer["cpu_seconds"] / own["cpu_seconds"],
            "difference": difference(folder / "startile.slc", folder / "isce3.slc"),
        }
    with open(stdout, "w") as file:
        print(json.dumps(result, indent=2), file=file)


if __name__ == "__main__":
    main()
