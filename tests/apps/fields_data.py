"""Writes snapshots as the simulation codes do, and reduces arrays plainly. Arrays are indexed [z, y, x]."""

import itertools
import math
import struct

import numpy as np

ALL_OPS = ["--ops", "min,max,sum,mean,rms,rms_exp,std"]


def noise(seed, *shape, dtype=np.float64):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def plain(cells):
    v = np.asarray(cells, np.float64).ravel()
    total = math.fsum(v)
    return {"count": v.size, "min": v.min(), "max": v.max(), "mean": total / v.size} | {
        "nan": 0,
        "inf": 0,
        "rms": math.sqrt(math.fsum(v * v) / v.size),
    }


def fields_of(startile, *words, **options):
    (snapshot,) = startile.json("reduce", *words, **options)["snapshots"]
    return snapshot["fields"]


def record(payload, order="<", piece=None):
    parts = [payload[at : at + piece] for at in range(0, len(payload), piece)] if piece else [payload]
    marker = struct.Struct(order + "i").pack
    return b"".join(
        marker(len(part) * (1 if n == len(parts) - 1 else -1)) + part + marker(len(part) * (1 if n == 0 else -1))
        for n, part in enumerate(parts)
    )


def write_pencil(data, f, counts=(1, 1, 1), ghost=3, name="var.dat", time=1.5, spacing=(1, 1, 1), **options):
    """`f` is [slot, z, y, x] with ghosts. Options: order, piece, aux, flat (an axis that is stored without ghosts)."""
    order, aux = options.get("order", "<"), options.get("aux", 0)
    size = [side - 2 * ghost for side in f.shape[:0:-1]]
    block = [side // count for side, count in zip(size, counts, strict=True)]

    def dim(sides, last):
        rows = [
            [*(side + 2 * ghost for side in sides), len(f) - aux, aux, 0],
            ["SD"[f.itemsize == 8]],
            [ghost] * 3,
            last,
        ]
        return "".join(" ".join(f"{word:>5}" for word in row) + "\n" for row in rows)

    data.mkdir(parents=True, exist_ok=True)
    (data / "dim.dat").write_text(dim(size, [*counts, 1]))
    # Not in the order of their numbers.
    for n, place in enumerate(itertools.product(*map(range, counts))):
        cuts = [slice(p * b, (p + 1) * b + 2 * ghost) for p, b in zip(place, block, strict=True)]
        grid = np.concatenate([np.arange(cut.start, cut.stop) * d for cut, d in zip(cuts, spacing, strict=True)])
        if "flat" in options:
            cuts[options["flat"]] = slice(ghost, ghost + 1)
        dtype = f.dtype.newbyteorder(order)
        cells = record(f[(slice(None), *cuts[::-1])].astype(dtype).tobytes(), order, options.get("piece"))
        (data / f"proc{n}").mkdir(exist_ok=True)
        (data / f"proc{n}" / "dim.dat").write_text(dim(block, place))
        (data / f"proc{n}" / name).write_bytes(
            cells + record(np.array([time, *grid, *spacing], dtype).tobytes(), order)
        )


def write_segments(folder, field, cells, counts, label=0):
    folder.mkdir(parents=True, exist_ok=True)
    bx, by, bz = (side // count for side, count in zip(cells.shape[::-1], counts, strict=True))
    for x, y, z in itertools.product(*(range(0, b * c, b) for b, c in zip((bx, by, bz), counts, strict=True))):
        cells[z : z + bz, y : y + by, x : x + bx].tofile(folder / f"{field}-segment-{x}-{y}-{z}-{label}.mesh")
