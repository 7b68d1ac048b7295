#!/usr/bin/env python3
"""Measures this machine, and rewrites its rows in the tables of docs/performance.md. Other machines' rows stay.

A table follows a comment with its name. The first two cells of a row, the machine and the setting, say which row a new
one replaces. A table whose peer is not installed is left as it is, and the exit code is then 1.
"""

from __future__ import annotations

import argparse
import itertools
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
DOMAINS = ["lens", "image", "resample", "reduce"]
LARGE_JOBS = ["cluster-2000", "spiral-4k", "stripmap", "box512-host"]
POLICIES = ["affinity", "dmdas", "dmdar", "modular-heft", "modular-heteroprio", "lws", "eager"]

Rows = Iterator[list[str]]


def figure(value: float, digits: int = 3) -> str:
    """That many significant digits, and no exponent."""
    if value == 0:
        return "0"
    places = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{round(value, places):.{max(0, places)}f}"


def percent(share: float, sign: str = "") -> str:
    return f"{100 * share:{sign}.0f}%".replace("-", "−")


def ms(row: dict[str, Any], key: str = "compute") -> str:
    return figure(1e3 * row["seconds"][key])


def kernels_and_compute(row: dict[str, Any]) -> str:
    return f"{ms(row, 'kernels')} ({ms(row)})"


def kernel_rate(row: dict[str, Any]) -> str:
    return figure(row["rate"] * row["seconds"]["compute"] / row["seconds"]["kernels"])


def beside(pair: dict[str, float]) -> list[str]:
    return [figure(pair["peer_seconds"]), figure(pair["startile_seconds"]), figure(pair["speedup"], 2)]


def threads_label(count: int) -> str:
    return "one thread" if count == 1 else f"{count} threads"


class Machine:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.startile: str = options.startile
        self.accelerators: list[str] = options.devices
        self.scale: float = options.scale
        self.folder = folder
        packages = [str(Path(self.startile).with_name("python")), *filter(None, [os.getenv("PYTHONPATH")])]
        self.env = {**os.environ, "STARTILE_MODELS": str(folder / "models"), "PYTHONPATH": os.pathsep.join(packages)}
        self.cores = len(self.ask("devices", "--devices", "cpu")["workers"])
        self.threads = sorted({1, self.cores})

    def output_of(self, *command: object) -> Any:
        return json.loads(subprocess.check_output(list(map(str, command)), env=self.env))

    def ask(self, *words: object) -> Any:
        return self.output_of(self.startile, *words, "--json")

    def bench(self, names: list[str], devices: str, *flags: object, scale: float = 1) -> Any:
        return self.ask("bench", *names, "--devices", devices, "--scale", scale * self.scale, *flags)["workloads"]

    def script(self, name: str, *words: object) -> Any:
        return self.output_of(sys.executable, "-B", HERE / f"{name}.py", *words, "--startile", self.startile)

    def planning(self, measure: str, size: float, devices: str = "cpu") -> Any:
        return self.script("planning", measure, "--size", size * self.scale, "--devices", devices)

    def on_nodes(self, name: str, nodes: int, scale: int, *flags: str) -> Any:
        gpu = {"device": "NVIDIA H100 80GB HBM3", "kind": "cuda"}
        described = {"nodes": [{"count": nodes, "workers": [gpu]}], "network": {"gb_per_s": 25, "latency_us": 2}}
        path = self.folder / "machine.json"
        path.write_text(json.dumps(described))
        return self.ask("bench", name, "--dry-run", "--machine", path, "--scale", scale, *flags)["workloads"][0]


# In the order in which they are measured: the calibration first, and the predictions before any job has taught more.
TABLES: dict[str, Callable[[Machine], Rows]] = {}


def table(measure: Callable[[Machine], Rows]) -> Callable[[Machine], Rows]:
    TABLES[measure.__name__] = measure
    return measure


@table
def models(m: Machine) -> Rows:
    for devices in [*(f"cpu,{each}" for each in m.accelerators[:1]), "cpu"]:
        fits = m.ask("calibrate", "--devices", devices, "--seconds", 60 * m.scale)["models"]
        own = [fit for fit in fits if (fit["kind"] == "cpu") == (devices == "cpu") and fit["error"] is not None]
        worst = max(own, key=lambda fit: float(fit["error"]))
        median = statistics.median(fit["error"] for fit in own)
        yield [f"`{devices}`", f"{100 * median:.1f}%", f"`{worst['codelet']}`, {percent(worst['error'])}"]


@table
def predictions(m: Machine) -> Rows:
    rows = list(map(m.planning("predictions", 2 * m.cores).get, DOMAINS))
    yield ["Seconds", *(figure(row["seconds"], 2) for row in rows)]
    yield ["Error after `calibrate`", *(percent(row["error_before"], "+") for row in rows)]
    yield ["Error after three runs", *(percent(row["error_after"], "+") for row in rows)]
    yield ["MiB: predicted, and used", *("{:.0f}, {:.0f}".format(*row["memory_mib"]) for row in rows)]


@table
def unequal(m: Machine) -> Rows:
    rows = m.planning("unequal", 1.3)
    yield ["Over the ideal split", *(percent(rows[name]["over_ideal"], "+") for name in DOMAINS)]


@table
def batch(m: Machine) -> Rows:
    row = m.planning("batch", 1)
    yield [threads_label(m.cores), *(figure(row[key]) for key in ["batch", "summed_compute", "start_up", "ratio"])]


@table
def growth(m: Machine) -> Rows:
    rows = m.planning("growth", m.cores / 3)
    yield ["Seconds", *(", ".join(figure(each, 2) for each in rows[name]["seconds"]) for name in DOMAINS)]
    yield ["MiB", *("{:.0f}, {:.0f}".format(*rows[name]["memory_mib"]) for name in DOMAINS)]


@table
def radio(m: Machine) -> Rows:
    names = ["spiral-1k", "spiral-4k", "spiral-4k-predict", "spiral-wide", "spiral-wide-predict"]
    for devices in m.accelerators:
        yield [f"`{devices}`", *map(kernels_and_compute, m.bench(names, devices))]


@table
def ducc0(m: Machine) -> Rows:
    large = [(name, m.cores) for name in ["spiral-4k", "spiral-wide"] if m.cores >= 8]
    for name, threads in [("spiral-1k", threads) for threads in m.threads] + large:
        row = m.script("radio_peer", "ducc0", name, "--threads", threads)
        yield [f"`{name}`, {threads_label(threads)}", *beside(row["image"]), *beside(row["predict"])]


@table
def wsclean(m: Machine) -> Rows:
    for threads in m.threads:
        row = m.script("radio_peer", "wsclean", "--threads", threads)
        yield [threads_label(threads), *beside(row["image"]), *beside(row["predict"])]


@table
def projection(m: Machine) -> Rows:
    for devices in [*m.accelerators[:1], "cpu"]:
        threads = 1 if devices == "cpu" else max(1, m.cores - 1)
        row = m.script("radio_peer", "plain", "--devices", devices, "--threads", threads)
        steps = [row["gridding"], row["with_sorting"]]
        yield [
            threads_label(1) if devices == "cpu" else f"`{devices}`",
            figure(1e3 * steps[0]["peer_seconds"]),
            *(f"{figure(1e3 * step['startile_seconds'])} ({figure(step['speedup'], 2)})" for step in steps),
            figure(1e3 * row["whole_job"]["startile_seconds"]),
        ]


@table
def cycles(m: Machine) -> Rows:
    keys = ["image_and_predict_kernels", "major_cycle", "all_major_cycles", "all_minor_cycles", "compute"]
    for devices in m.accelerators[:1]:
        row = m.script("radio_peer", "cycles", "--devices", devices, "--threads", max(1, m.cores - 1))
        yield [f"`{devices}`", *(figure(1e3 * row[key]) for key in keys)]


@table
def clean(m: Machine) -> Rows:
    row = m.script("radio_peer", "clean", "--threads", m.cores, "--runs", 1)
    rms = ", ".join(figure(1e9 * row["residual_rms"][who], 2) for who in ["peer", "own"])
    yield [threads_label(m.cores), *beside(row["clean"]), rms]


@table
def wideband(m: Machine) -> Rows:
    jobs = [("spiral-512-wideband", "cpu", threads) for threads in m.threads]
    jobs += [("spiral-4k-wideband", "cpu", m.cores)] if m.cores >= 8 else []
    jobs += [(f"spiral-{size}-wideband", each, m.cores) for each in m.accelerators[:1] for size in ["4k", "10k"]]
    for name, devices, threads in jobs:
        flags = ["--devices", devices, "--threads", threads, "--scale", m.scale, "--runs", 1]
        row = m.script("radio_peer", "wideband", name, *flags, *([] if devices == "cpu" else ["--alone"]))
        both = [row[who] for who in ["wsclean", "startile"] if who in row]
        yield [
            f"`{name}`, {threads_label(threads) if devices == 'cpu' else f'`{devices}`'}",
            figure(row["wsclean"]["seconds"]) if "wsclean" in row else "",
            figure(row["startile"]["seconds"]),
            figure(row["speedup"], 2) if "wsclean" in row else "",
            ", ".join(f"{own['peak_mib']:.0f}" for own in both),
            ", ".join(figure(own["flux"]) for own in both),
            ", ".join(figure(1e3 * own["residual_rms"]) for own in both),
        ]


@table
def lens(m: Machine) -> Rows:
    names = [
        "cluster-220",
        "cluster-220-single",
        "cluster-2000",
        "cluster-220-planes",
        "cluster-220-far",
        "cluster-2000-far",
    ]
    for devices in m.accelerators:
        rows = m.bench(names, devices)
        yield [f"`{devices}`", *map(kernel_rate, rows[:4]), ms(rows[0]), *map(kernels_and_compute, rows[4:])]


@table
def cores(m: Machine) -> Rows:
    for threads in m.threads:
        flags = ["--threads", threads]
        rows = m.bench(["cluster-220", "cluster-220-single"], "cpu", *flags, scale=min(1, 0.1 * threads))
        far, empty = m.bench(["cluster-220-far", "empty-tasks"], "cpu", *flags)
        microseconds = 1e6 * empty["seconds"]["compute"] / round(100000 * m.scale)
        yield [threads_label(threads), *(figure(row["rate"], 2) for row in [*rows, far]), figure(microseconds, 2)]


@table
def lenstronomy(m: Machine) -> Rows:
    row = m.script("lens_peer")
    rates = [figure(row[who]["mpair_per_s"]) for who in ["lenstronomy", "startile"]]
    far = m.script("lens_peer", "--far")["speedup_per_pixel"]
    yield [threads_label(1), *rates, figure(row["speedup"], 2), figure(far, 2)]


@table
def sar(m: Machine) -> Rows:
    for devices in [*m.accelerators, *(f"cpu,{each}" for each in m.accelerators[:1])]:
        rows = m.bench(["s1-burst", "stripmap"], devices)
        kernels = ["" if "," in devices else kernel_rate(row) for row in rows]
        yield [f"`{devices}`", *kernels, *(figure(row["rate"]) for row in rows)]


@table
def isce3(m: Machine) -> Rows:
    row = m.script("sar_peer")
    rates = [figure(row[who]["mpixel_per_s"]) for who in ["isce3", "startile"]]
    yield [threads_label(1), *rates, figure(row["speedup"], 2)]


@table
def fields(m: Machine) -> Rows:
    names = ["box256", "box512", "wide512", "box512-weighted", "box512-vector", "box512-graph"]
    for devices in m.accelerators:
        cub = ms(m.bench(["box512-cub"], devices)[0]) if devices == "cuda" else ""
        yield [f"`{devices}`", *map(ms, m.bench(names, devices)), cub]


@table
def numpy(m: Machine) -> Rows:
    found = m.script("fields_peer", "--threads", m.cores)
    own = found["startile"][0]
    peer = own["gb_per_s"] / own["speedup"]
    yield [threads_label(m.cores), figure(peer, 2), figure(own["gb_per_s"]), figure(own["speedup"], 2)]


@table
def python(m: Machine) -> Rows:
    for threads in m.threads:
        row = m.script("radio_peer", "python", "--threads", threads, "--runs", 5)
        for key, label in [("w_gridding", ""), ("flat", ", `do_wgridding=False`")]:
            added = "" if label else figure(1e3 * row["python_seconds"], 2)
            both = [*beside(row[key]["vis2dirty"]), *beside(row[key]["dirty2vis"])]
            yield [threads_label(threads) + label, *both, added]


@table
def submission(m: Machine) -> Rows:
    for name in LARGE_JOBS:
        rows = [m.on_nodes(name, nodes, nodes, "--submission") for nodes in [16, 256, 1024]]
        pairs = [[row["submission"][rank] for rank in ["first_rank", "other_rank"]] for row in rows]
        yield [f"`{name}`", *(f"{1e3 * a:.1f}, {1e3 * b:.1f}" for a, b in pairs), ms(rows[-1], "predicted")]


@table
def scaling(m: Machine) -> Rows:
    for name in LARGE_JOBS:
        rows = [m.on_nodes(name, nodes, 1024) for nodes in [1, 16, 256, 1024]]
        yield [f"`{name}`", *(figure(row["seconds"]["predicted"], 2) for row in rows)]


@table
def policies(m: Machine) -> Rows:
    for devices, policy in itertools.product(m.accelerators[:1], POLICIES):
        rows = m.bench([*LARGE_JOBS, "mixed"], f"cpu,{devices}", "--sched", policy, "--repeat", 5)
        yield [f"`{policy}`", *map(ms, rows)]
        if policy == "affinity":
            yield ["Its `bound`", *(ms(row, "bound") for row in rows)]


def cells_of(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip()[1:-1].split("|")]


def with_rows(page: str, name: str, rows: list[list[str]]) -> str:
    found = re.search(rf"^<!-- {name} -->\n\n?(\|.*\n)\|.*\n((?:\|.*\n)*)", page, re.MULTILINE)
    if not found:
        raise ValueError(f"the page has no table after <!-- {name} -->")
    columns = len(cells_of(found[1]))
    if any(len(row) != columns for row in rows):
        raise ValueError(f"the table {name} has {columns} columns, and a new row has not")
    merged = {tuple(row[:2]): row for row in [*map(cells_of, found[2].splitlines()), *rows]}
    body = "".join("|" + "".join(f" {cell} |" if cell else " |" for cell in row) + "\n" for row in merged.values())
    return page[: found.start(2)] + body + page[found.end(2) :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("machine", help="its name in the tables")
    parser.add_argument("--devices", nargs="+", default=[], help="its accelerator's back ends, the main one first")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES), metavar="TABLE")
    parser.add_argument("--skip", nargs="+", choices=TABLES, default=[], metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "performance.md")
    parser.add_argument("--startile", type=os.path.abspath, default=str(ROOT / "build" / "startile"))
    parser.add_argument("--scale", type=float, default=1, help="shrinks all but the peers' jobs, for a trial")
    options = parser.parse_args()
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(options, Path(folder))
        for name in (name for name in TABLES if name in options.only and name not in options.skip):
            print(f"measuring {name}", file=sys.stderr, flush=True)
            try:
                rows = [[options.machine, *row] for row in TABLES[name](machine)]
            except subprocess.CalledProcessError:
                failed.append(name)
                continue
            options.page.write_text(with_rows(options.page.read_text("utf-8"), name, rows), "utf-8")
    if failed:
        raise SystemExit(f"left as they were: {', '.join(failed)}")


if __name__ == "__main__":
    main()
