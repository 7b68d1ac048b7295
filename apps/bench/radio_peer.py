#!/usr/bin/env python3
"""Times a peer beside startile on a spiral workload, with the same number of threads.

ducc0:   `vis2dirty` and `dirty2vis` against `startile bench`, from memory to memory. Its time is the best of its runs,
         and startile's the median.
python:  `startile.wgridder` against the same, both at their best, with and without w-gridding; and what a call from
         Python adds to the graph's own time. The package must be importable.
wsclean: from a Measurement Set to the dirty image and PSF, and from a model into the set: the wall time of each whole
         process, the best of its runs. It also compares the images.
clean:   the same from the set to the image cleaned with 10000 components. It also compares the residuals.
plain:   w-projection against its plain loop on spiral-1k: the gridding, that with its sorting, and the whole job.
cycles:  CLEAN's major and minor cycles on spiral-1k, against the kernels of one image and one prediction.
wideband: oxkat's line with -multiscale, through `wsclean` and `startile wsclean` on the same cores: the wall time and
         peak memory of each whole process, its model's flux and its residual's rms. Without WSClean, or with --alone,
         only startile runs. The workloads are spiral-512-wideband, spiral-4k-wideband and spiral-10k-wideband.

Measurement Sets are written by `startile_simulate`, which must be in the folder of `startile`.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SPEED_OF_LIGHT = 299792458.0
ANTENNAS = 64
PAIRS = np.triu_indices(ANTENNAS, 1)


class Spiral(NamedTuple):
    radius_metres: float
    times: int
    channels: int
    lowest_hz: float
    side: int
    pixel_arcsec: float

    def pixel(self) -> float:
        return self.pixel_arcsec * np.pi / 648000

    def frequencies(self) -> NDArray[np.float64]:
        return self.lowest_hz * (1 + np.arange(self.channels, dtype=np.float64) / (4 * self.channels))

    def uvw(self, step: int) -> NDArray[np.float64]:
        k = np.arange(ANTENNAS)
        places = self.radius_metres * ((k + 1) / ANTENNAS) ** 3 * np.exp(1j * k * np.pi * (3 - np.sqrt(5)))
        baselines = places[PAIRS[1]] - places[PAIRS[0]]
        angle = np.pi / 3 * ((step + 0.5) / self.times - 0.5)
        x, y, z = baselines.imag / 2, baselines.real, baselines.imag * np.sqrt(3) / 2
        e = x * np.cos(angle) - y * np.sin(angle)
        return np.stack([x * np.sin(angle) + y * np.cos(angle), (z + e) / np.sqrt(2), (e - z) / np.sqrt(2)], axis=1)

    def visibilities(self, step: int) -> NDArray[np.complex64]:
        values = np.zeros((len(PAIRS[0]), self.channels), np.complex64)
        for x, y, flux in ((1 / 8, -1 / 4, 1.0), (-7 / 16, 3 / 8, 0.5)):
            east, north = -x * self.side * self.pixel(), y * self.side * self.pixel()
            metres = self.uvw(step) @ [east, north, np.sqrt(1 - east**2 - north**2) - 1]
            values += flux * np.exp(2j * np.pi * np.outer(metres, self.frequencies() / SPEED_OF_LIGHT))
        return values


SPIRALS = {
    "spiral-1k": Spiral(1000, 64, 32, 1e9, 1024, 8),
    "spiral-4k": Spiral(4000, 512, 64, 1e9, 4096, 2),
    "spiral-wide": Spiral(8000, 128, 64, 120e6, 4096, 8),
}
WIDEBAND = ["spiral-512-wideband", "spiral-4k-wideband", "spiral-10k-wideband"]
OXKAT = """-log-time -abs-mem 40 -parallel-reordering 8 -save-source-list -data-column DATA -field 0 -use-wgridder
-weight briggs -0.3 -parallel-deconvolution 2560 -niter 80000 -gain 0.15 -mgain 0.9 -channels-out 8 -fit-spectral-pol 4
-join-channels -circular-beam -auto-mask 4.0 -auto-threshold 1.0 -local-rms -threshold 1e-06 -multiscale"""


def best_seconds(step: Callable[[], object], runs: int) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def compared(peer: float, own: float) -> dict[str, float]:
    return {"peer_seconds": peer, "startile_seconds": own, "speedup": peer / own}


class Measured(NamedTuple):
    seconds: dict[str, float]
    tasks: list[dict[str, Any]]  # Of the last run, in the order of their starts.


def bench(options: argparse.Namespace, name: str, flags: list[str]) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        command = [options.startile, "bench", name, "--json", "--trace", f"{folder}/trace.json", *flags]
        row = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["workloads"][0]
        events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
    return Measured(row["seconds"], sorted((e for e in events if e["ph"] == "X"), key=lambda e: e["ts"]))


def ducc0_arguments(options: argparse.Namespace, spiral: Spiral) -> dict[str, Any]:
    return {
        "uvw": np.concatenate([spiral.uvw(step) for step in range(spiral.times)]),
        "freq": spiral.frequencies(),
        "vis": np.concatenate([spiral.visibilities(step) for step in range(spiral.times)]),
        "dirty": np.zeros((spiral.side, spiral.side), np.float32),
        "pixsize_x": spiral.pixel(),
        "pixsize_y": spiral.pixel(),
        "epsilon": 1e-5,
        "do_wgridding": True,
        "divide_by_n": False,
        "nthreads": options.threads,
    }


def both_ways(wgridder: Any, arguments: dict[str, Any], runs: int) -> tuple[float, float]:
    # ducc0 needs the double sums to keep its epsilon on these dense cores.
    imaging = best_seconds(lambda: wgridder.vis2dirty(double_precision_accumulation=True, **arguments), runs)
    result = np.empty_like(arguments["vis"])
    return imaging, best_seconds(lambda: wgridder.dirty2vis(**{**arguments, "vis": result}), runs)


def beside_ducc0(options: argparse.Namespace, spiral: Spiral, flags: list[str]) -> dict[str, Any]:
    from ducc0 import wgridder

    imaging, predicting = both_ways(wgridder, ducc0_arguments(options, spiral), options.runs)
    return {
        "image": compared(imaging, bench(options, options.workload, flags).seconds["compute"]),
        "predict": compared(predicting, bench(options, f"{options.workload}-predict", flags).seconds["compute"]),
    }


def from_python(options: argparse.Namespace, spiral: Spiral, _: list[str]) -> dict[str, Any]:
    import startile
    from ducc0 import wgridder

    startile.configure(devices=options.devices, threads=options.threads)
    rows: dict[str, Any] = {}
    for name, do_wgridding in [("flat", False), ("w_gridding", True)]:
        arguments = {**ducc0_arguments(options, spiral), "do_wgridding": do_wgridding}
        peer, own = (both_ways(each, arguments, options.runs) for each in (wgridder, startile.wgridder))
        rows[name] = {"vis2dirty": compared(peer[0], own[0]), "dirty2vis": compared(peer[1], own[1])}

    def outside_the_library() -> float:
        seconds = best_seconds(lambda: startile.wgridder.vis2dirty(**arguments), 1)
        return seconds - float((startile.last_report() or {})["seconds"]["total"])

    rows["python_seconds"] = float(np.median([outside_the_library() for _ in range(9)]))
    kept = {key: value for key, value in arguments.items() if key not in ("vis", "dirty", "nthreads")}
    plan = startile.wgridder.Plan(npix_x=spiral.side, npix_y=spiral.side, **kept)
    rows["plan_seconds"] = best_seconds(lambda: plan.vis2dirty(arguments["vis"], arguments["dirty"]), options.runs)
    return rows


def beside_the_plain_loop(options: argparse.Namespace, _: Spiral, flags: list[str]) -> dict[str, Any]:
    plain = bench(options, "spiral-1k-wproj-plain", flags).seconds["kernels"]
    own = bench(options, "spiral-1k-wproj", flags)
    steps = ("radio_sort", "radio_to_buckets", "radio_project", "radio_route")
    tables = {task["args"]["id"] for task in own.tasks if task["name"].startswith("radio_make_kernels")}
    on_samples = [task for task in own.tasks if tables.isdisjoint(task["args"]["predecessors"])]

    def seconds(names: str | tuple[str, ...]) -> float:
        return 1e-6 * float(sum(task["dur"] for task in on_samples if task["name"].startswith(names)))

    return {
        "gridding": compared(plain, seconds("radio_project")),
        "with_sorting": compared(plain, seconds(steps)),
        "whole_job": compared(plain, own.seconds["compute"]),
    }


def beside_one_image(options: argparse.Namespace, _: Spiral, flags: list[str]) -> dict[str, Any]:
    """A major cycle runs from the last step of one minor cycle to the first of the next."""
    both = sum(bench(options, name, flags).seconds["kernels"] for name in ["spiral-1k", "spiral-1k-predict"])
    own = bench(options, "spiral-1k-clean", flags)
    majors, start, has_gridded = [], None, False
    for task in own.tasks:
        has_gridded = has_gridded or task["name"].startswith("radio_degrid")
        if task["name"] == "radio_clean_copy" and start is not None and has_gridded:
            majors.append((task["ts"] - start) * 1e-6)
            start, has_gridded = None, False
        if task["name"] == "radio_clean_find":
            start = task["ts"] + task["dur"]
    first = min(task["ts"] for task in own.tasks if task["name"] == "radio_clean_count")
    cleaning = (max(task["ts"] + task["dur"] for task in own.tasks) - first) * 1e-6
    return {
        "image_and_predict_kernels": both,
        "major_cycle": float(np.median(majors[1:])),
        "major_cycles": len(majors),
        "all_major_cycles": sum(majors),
        "all_minor_cycles": cleaning - sum(majors),
        "compute": own.seconds["compute"],
    }


def simulate(options: argparse.Namespace, path: Path, scale: float = 1) -> dict[str, Any]:
    """Writes the workload as a Measurement Set. Returns its samples, side, pixel_arcsec and the sky's mean flux."""
    command = [str(Path(options.startile).with_name("startile_simulate")), options.workload, str(path), str(scale)]
    return dict(json.loads(subprocess.check_output(command)))


def pixels_of(path: Path, side: int) -> NDArray[np.float64]:
    size = 4 * side * side
    return np.fromfile(path, ">f4", side * side, offset=path.stat().st_size - size - -size % 2880).astype(np.float64)


def beside_wsclean(options: argparse.Namespace, spiral: Spiral, flags: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        simulate(options, folder / "spiral.ms")

        def seconds(*command: str) -> float:
            env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
            return best_seconds(
                lambda: subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL),
                options.runs,
            )

        side, scale = str(spiral.side), f"{spiral.pixel_arcsec}asec"
        peer = f"wsclean -j {options.threads} -use-wgridder -wgridder-accuracy 1e-5 -no-small-inversion -name peer"
        imaging = f"{peer} -weight natural -weighting-rank-filter 0 -make-psf -size {side} {side} -scale {scale}"
        ours = [options.startile, "image", "spiral.ms", "-o", "own", "--size", side, "--scale", scale, *flags]
        if options.peer == "clean":
            theirs_too = ["-niter", "10000", "-mgain", "0.8", "-nmiter", "20", "-no-update-model-required"]
            timed = compared(seconds(*imaging.split(), *theirs_too, "spiral.ms"), seconds(*ours, "--niter", "10000"))
            rms = {who: pixels_of(folder / f"{who}-residual.fits", spiral.side).std() for who in ("own", "peer")}
            return {"clean": timed, "residual_rms": rms}
        result: dict[str, Any] = {"image": compared(seconds(*imaging.split(), "spiral.ms"), seconds(*ours))}
        own, theirs = (pixels_of(folder / f"{who}-dirty.fits", spiral.side) for who in ("own", "peer"))
        result["relative_difference"] = float(np.linalg.norm(own - theirs) / np.linalg.norm(theirs))
        dirty = (folder / "peer-dirty.fits").read_bytes()
        (folder / "peer-model.fits").write_bytes(dirty.replace(b"JY/BEAM ", b"JY/PIXEL", 1))
        result["predict"] = compared(
            seconds(*peer.split(), "-predict", "spiral.ms"),
            seconds(options.startile, "predict", "peer-model.fits", "spiral.ms", *flags),
        )
        return result


def whole_process(command: list[str], log: Path, threads: int) -> dict[str, float]:
    """Runs a program on the first `threads` cores, in the folder of `log`, which takes what it prints."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:threads])
    try:
        with log.open("w") as output:
            env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
            start = time.perf_counter()
            child = subprocess.Popen(command, cwd=log.parent, env=env, stdout=output, stderr=subprocess.STDOUT)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
    finally:
        os.sched_setaffinity(0, allowed)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise SystemExit(f"{command[0]} ended with {child.returncode}:\n{log.read_text(errors='replace')[-2000:]}")
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_mib": usage.ru_maxrss / 1024}


def cleaned_by(prefix: Path, side: int) -> dict[str, float]:
    with Path(f"{prefix}-0000-image.fits").open("rb") as file:
        cards = iter(lambda: file.read(80), b"END".ljust(80))
        counts = {card[:8]: int(float(card[10:].split(b"/")[0])) for card in cards if card.startswith(b"WSCM")}
    return {
        "flux": float(pixels_of(Path(f"{prefix}-MFS-model.fits"), side).sum()),
        "residual_rms": float(pixels_of(Path(f"{prefix}-MFS-residual.fits"), side).std()),
        "major_cycles": counts[b"WSCMAJOR"],
        "components": counts[b"WSCMINOR"],
    }


def on_oxkats_line(options: argparse.Namespace) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = options.keep or Path(name)
        folder.mkdir(parents=True, exist_ok=True)
        described = folder / f"{options.workload}-{options.scale:g}.json"
        data = described.with_suffix(".ms")
        if not described.exists():
            described.write_text(json.dumps(simulate(options, data, options.scale)))
        sky = json.loads(described.read_text())
        line = [word for word in OXKAT.split() if word[1:] not in options.without] + options.more.split()
        line += f"-j {options.threads} -size {sky['side']} {sky['side']} -scale {sky['pixel_arcsec']}asec".split()
        programs = {"startile": [options.startile, "wsclean", "--devices", options.devices, *options.own.split()]}
        if not options.alone and (peer := shutil.which("wsclean")):
            programs["wsclean"] = [peer]
        result: dict[str, Any] = {"sky": sky, "line": " ".join(line)}
        for who, program in programs.items():
            command = [*program, *line, "-name", who, data.name]
            runs = [whole_process(command, folder / f"{who}.log", options.threads) for _ in range(options.runs)]
            result[who] = min(runs, key=lambda run: run["seconds"])
        # Only now: a child's peak memory starts from this process's, which reading the images raises.
        for who in programs:
            result[who] |= cleaned_by(folder / who, sky["side"])
    if "wsclean" in programs:
        own, theirs = result["startile"], result["wsclean"]
        result["speedup"] = theirs["seconds"] / own["seconds"]
        result["startile_over_wsclean"] = {key: own[key] / theirs[key] for key in ["peak_mib", "flux", "residual_rms"]}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    peers = {
        "ducc0": beside_ducc0,
        "python": from_python,
        "wsclean": beside_wsclean,
        "clean": beside_wsclean,
        "plain": beside_the_plain_loop,
        "cycles": beside_one_image,
    }
    parser.add_argument("peer", choices=[*peers, "wideband"])
    parser.add_argument("workload", choices=[*SPIRALS, *WIDEBAND], nargs="?", help="default: the smallest")
    parser.add_argument("--startile", default="build/startile", type=os.path.abspath, help="default: %(default)s")
    parser.add_argument("--threads", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--devices", default="cpu", help="startile's (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=2, help="default: %(default)s")
    wideband = parser.add_argument_group("for wideband")
    wideband.add_argument("--scale", type=float, default=1, help="shrinks the workload, as for `startile bench`")
    wideband.add_argument("--alone", action="store_true", help="does not run WSClean")
    wideband.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keeps the set for reuse, the images and the logs"
    )
    wideband.add_argument("--without", nargs="+", default=[], choices=["multiscale", "local-rms", "save-source-list"])
    wideband.add_argument("--more", default="", metavar="WORDS", help="options for both, as in --more='-nmiter 4'")
    wideband.add_argument("--own", default="", metavar="WORDS", help="options for startile, as in --own='--log'")
    options = parser.parse_args()
    workloads = WIDEBAND if options.peer == "wideband" else list(SPIRALS)
    options.workload = options.workload or workloads[0]
    if options.workload not in workloads:
        parser.error(f"{options.peer} takes one of {', '.join(workloads)}")
    if options.peer == "wideband":
        print(json.dumps(on_oxkats_line(options), indent=2))
        return
    flags = ["--devices", options.devices, "--threads", str(options.threads), "--quiet"]
    print(json.dumps(peers[options.peer](options, SPIRALS[options.workload], flags), indent=2))


if __name__ == "__main__":
    main()
