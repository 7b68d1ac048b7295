#!/usr/bin/env python3
"""Times ISCE3's Rdr2Geo, Geo2Rdr and ResampSlc beside `startile coregister` on one pair, and compares their images.

Both run on one thread, file to file, on noise with the geometry of Sentinel-1, over hills with 30 m posts and an rms
slope of 0.1. Rdr2Geo has a threshold of 0.05 m, and writes only the three layers that Geo2Rdr reads. startile's time is
that of the whole process, with `--refine none`, and includes its copy of the reference. The script also times a stack
with two more dates, and `startile resample` on ISCE3's offsets. Times are CPU seconds.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from sar_peer import STARTING_RANGE, best_time, difference  # isort: skip  # It limits the libraries to one thread.

import h5py
import isce3
import numpy as np
from numpy.typing import NDArray
from osgeo import gdal

LINE_SPACING, RANGE_SPACING, WAVELENGTH, DOPPLER_HZ = 2.0555563e-3, 2.329562, 0.05546576, 30.0
FIRST_TIME = 100.0
STATE_TIMES = np.arange(0.0, 210, 10)
BASELINES = {"20200101": 0, "20200113": 130, "20200125": -60, "20200206": 40}


def states(baseline: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the positions and velocities on a circle that passes over the equator towards north-north-west."""
    radius, speed, heading = 7078e3, 7590, np.radians(-12)
    up, ahead = np.array([1.0, 0, 0]), np.array([0, np.sin(heading), np.cos(heading)])
    angle = (STATE_TIMES - FIRST_TIME)[:, None] * speed / radius
    positions = radius * (up * np.cos(angle) + ahead * np.sin(angle)) + baseline * np.cross(ahead, up)
    return positions, speed * (ahead * np.cos(angle) - up * np.sin(angle))


def write_rslc(path: Path, date: str, pixels: NDArray[Any]) -> None:
    positions, velocities = states(BASELINES[date])
    parameters = "metadata/processingInformation/parameters"
    datasets = {
        "swaths/frequencyA/HH": pixels,
        "swaths/frequencyA/slantRange": STARTING_RANGE + RANGE_SPACING * np.arange(pixels.shape[1]),
        "swaths/frequencyA/slantRangeSpacing": RANGE_SPACING,
        "swaths/frequencyA/processedCenterFrequency": 299792458 / WAVELENGTH,
        "swaths/zeroDopplerTime": FIRST_TIME + LINE_SPACING * np.arange(len(pixels)),
        "swaths/zeroDopplerTimeSpacing": LINE_SPACING,
        "metadata/orbit/time": STATE_TIMES,
        "metadata/orbit/position": positions,
        "metadata/orbit/velocity": velocities,
        f"{parameters}/zeroDopplerTime": [0.0, 200.0],
        f"{parameters}/slantRange": [8e5, 1e6],
        f"{parameters}/frequencyA/dopplerCentroid": np.full((2, 2), DOPPLER_HZ),
    }
    with h5py.File(path, "w") as file:
        file["science/LSAR/identification/lookDirection"] = "Right"
        for name, values in datasets.items():
            dataset = file.create_dataset(f"science/LSAR/RSLC/{name}", data=values)
            if name.lower().endswith("time"):
                dataset.attrs["units"] = f"seconds since {date[:4]}-{date[4:6]}-{date[6:]} 00:00:00"


def write_dem(path: Path) -> None:
    rows, columns, step = 2600, 4400, 1 / 3600
    waves = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns))
    heights = np.fft.irfft2(np.fft.rfft2(np.random.default_rng(1).normal(size=(rows, columns))) / (waves + 0.004) ** 2)
    heights *= 0.1 * 30.9 / np.sqrt(np.mean(np.square(np.gradient(heights)).sum(0)))
    file = gdal.GetDriverByName("GTiff").Create(str(path), columns, rows, 1, gdal.GDT_Float32)
    file.SetGeoTransform([3.8, step, 0, 1.45, 0, -step])
    file.SetProjection("EPSG:4326")
    file.GetRasterBand(1).WriteArray(heights + 800)
    file.FlushCache()


def write_inputs(folder: Path, lines: int, samples: int) -> None:
    pixels = np.random.default_rng(2).standard_normal((lines, 2 * samples), np.float32).view(np.complex64)
    for date in BASELINES:
        write_rslc(folder / f"{date}.h5", date, pixels)
    pixels.tofile(folder / "secondary.slc")
    (folder / "secondary.hdr").write_text(f"ENVI\nsamples = {samples}\nlines = {lines}\nbands = 1\ndata type = 6\n")
    write_dem(folder / "dem.tif")


def time_peer(folder: Path, lines: int, samples: int) -> dict[str, float]:
    """Returns the CPU seconds of each step."""
    epoch, ellipsoid, raster = isce3.core.DateTime(2020, 1, 1), isce3.core.Ellipsoid(), isce3.io.Raster
    grid = isce3.product.RadarGridParameters(
        FIRST_TIME, WAVELENGTH, 1 / LINE_SPACING, STARTING_RANGE, RANGE_SPACING, "right", lines, samples, epoch
    )

    def orbit(date: str) -> Any:
        listed = zip(STATE_TIMES, *states(BASELINES[date]), strict=True)
        return isce3.core.Orbit(
            [isce3.core.StateVector(epoch + isce3.core.TimeDelta(t), p, v) for t, p, v in listed], epoch
        )

    def rdr2geo() -> None:
        layers = [raster(str(folder / f"{axis}.rdr"), samples, lines, 1, gdal.GDT_Float64, "ENVI") for axis in "xyz"]
        solver = isce3.geometry.Rdr2Geo(grid, orbit("20200101"), ellipsoid, threshold=0.05, compute_mask=False)
        solver.topo(raster(str(folder / "dem.tif")), *layers)
        raster(str(folder / "topo.vrt"), layers).set_epsg(4326)

    def geo2rdr() -> None:
        isce3.geometry.Geo2Rdr(grid, orbit("20200113"), ellipsoid).geo2rdr(
            raster(str(folder / "topo.vrt")), str(folder)
        )

    def resample() -> None:
        doppler = isce3.core.LUT2d(np.array([8e5, 1e6]), np.array([0.0, 200]), np.full((2, 2), DOPPLER_HZ))
        files = [str(folder / name) for name in ("secondary.slc", "isce3.slc", "range.off", "azimuth.off")]
        isce3.image.ResampSlc(grid, doppler, ref_rdr_grid=grid).resamp(*files, flatten=True)

    steps = rdr2geo, geo2rdr, resample
    return {step.__name__: best_time(step, folder / "isce3.slc", 1, 1)["cpu_seconds"] for step in steps}


def time_startile(program: str, folder: Path, runs: int, *words: str) -> float:
    def run() -> None:
        command = [program, *words, "--devices", "cpu", "--threads", "1", "--quiet"]
        # startile's GDAL need not be that of ISCE3's environment.
        env = {name: value for name, value in os.environ.items() if not name.startswith(("GDAL_", "PROJ_"))}
        subprocess.run(command, cwd=folder, env=env, check=True)

    times = []
    for _ in range(runs):
        shutil.rmtree(folder / "stack", ignore_errors=True)
        times.append(best_time(run, folder / "out.slc", 1, 1)["cpu_seconds"])
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--startile", default="build/startile", help="the program (default: %(default)s)")
    parser.add_argument("--lines", type=int, default=1500, help="up to 1500 (default: %(default)s)")
    parser.add_argument("--samples", type=int, default=11000, help="up to 21000 (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="runs of startile; ISCE3 runs once (default: %(default)s)")
    arguments = parser.parse_args()
    lines, samples, program = arguments.lines, arguments.samples, str(Path(arguments.startile).resolve())
    if not (100 <= lines <= 1500 and 100 <= samples <= 21000 and arguments.runs > 0):
        parser.error("the size must be from 100 x 100 to 1500 x 21000, and --runs be positive")

    # ISCE3's C++ prints its progress on stdout, which is kept for the result.
    stdout = os.dup(1)
    os.dup2(2, 1)
    gdal.UseExceptions()
    with tempfile.TemporaryDirectory() as name:
        folder, products = Path(name), [f"{date}.h5" for date in BASELINES]
        write_inputs(folder, lines, samples)
        peer = time_peer(folder, lines, samples)
        flags = ["--dem", "dem.tif", "--geoid", "none", "-o", "stack"]
        offsets = ["--az-offsets", "azimuth.off", "--rg-offsets", "range.off", "--ref-meta", products[0], "--flatten"]
        jobs = {
            "resample": ["resample", products[1], "-o", "out.slc", *offsets],
            "three_secondaries": ["coregister", *products, *flags, "--refine", "none"],
            "refined_pair": ["coregister", *products[:2], *flags],
            "pair": ["coregister", *products[:2], *flags, "--refine", "none"],
        }
        own = {job: time_startile(program, folder, arguments.runs, *words) for job, words in jobs.items()}
        result = {
            "isce3": {"version": isce3.__version__, **peer, "mpixel_per_s": lines * samples / sum(peer.values()) / 1e6},
            "startile": {**own, "mpixel_per_s": lines * samples / own["pair"] / 1e6},
            "speedup": sum(peer.values()) / own["pair"],
            "further_date_over_resample": (own["three_secondaries"] - own["pair"]) / 2 / own["resample"],
            "difference": difference(folder / "stack/SLC/20200113/20200113.slc", folder / "isce3.slc"),
        }
    with open(stdout, "w") as file:
        print(json.dumps(result, indent=2), file=file)


if __name__ == "__main__":
    main()
