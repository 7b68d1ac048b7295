#!/usr/bin/env python3
"""Times lenstronomy beside startile on the cluster-220 workload, one thread each, and compares their deflections.

startile's figure is the CPU time of the whole process, FITS files included. lenstronomy's is that of its `alpha` calls
alone, after a warm-up, on the best of several chunk sizes and on a sample of the rows.

With --far there is no peer: it compares the CPU time a pixel of 1000 halos at `--tolerance 1e-3` with the plain sum's.
"""

import argparse
import json
import math
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

import numpy as np  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

Array = NDArray[np.float64]
HALF_FIELD = 100.0


class Halo(NamedTuple):
    x_centre: float
    y_centre: float
    ellipticity: float
    angle_pos: float
    core_radius: float
    cut_radius: float
    v_disp: float


def cluster(count: int) -> list[Halo]:
    halos = [Halo(0, 0, 0.5, 30, 12, 200, 950), Halo(-25, 18, 0.3, 110, 8, 200, 600)]
    for i in range(1, count - 1):
        u2, u3, u5, u7, u11 = (i * math.sqrt(prime) % 1 for prime in (2, 3, 5, 7, 11))
        size = 10**-u5
        x, y = 100 * u2 * math.cos(2 * math.pi * u3), 100 * u2 * math.sin(2 * math.pi * u3)
        halos.append(Halo(x, y, 0.6 * u7, 180 * u11, 0.03 * size, 8 * size, 180 * math.sqrt(size)))
    return halos


def par_text(halos: list[Halo]) -> str:
    sections = [f"field\ndmax {HALF_FIELD}\nend\n"]
    for halo in halos:
        keys = "".join(f"{key} {value!r}\n" for key, value in halo._asdict().items())
        sections.append(f"potential\nprofile 81\nz_lens 0.4\n{keys}end\n")
    return "".join(sections)


def peer_deflection(halos: list[Halo], x: Array, y: Array) -> Array:
    """A dPIE is the difference of two of lenstronomy's NIE_SIMPLE profiles."""
    from lenstronomy.LensModel.Profiles.nie import NIEMajorAxis

    profile = NIEMajorAxis()
    alpha = np.zeros((2, x.size))
    for halo in halos:
        q = math.sqrt((1 - halo.ellipticity) / (1 + halo.ellipticity))
        cos, sin = math.cos(math.radians(halo.angle_pos)), math.sin(math.radians(halo.angle_pos))
        b = 6 * 7.209970e-6 * halo.v_disp**2 * 2 * q / (1 + q) * halo.cut_radius / (halo.cut_radius - halo.core_radius)
        dx, dy = x - halo.x_centre, y - halo.y_centre
        u, v = cos * dx + sin * dy, cos * dy - sin * dx
        inner = profile.derivatives(u, v, b, 2 * halo.core_radius / (1 + q), q)
        outer = profile.derivatives(u, v, b, 2 * halo.cut_radius / (1 + q), q)
        along, across = inner[0] - outer[0], inner[1] - outer[1]
        alpha[0] += cos * along - sin * across
        alpha[1] += sin * along + cos * across
    return alpha


def time_peer(halos: list[Halo], size: int, rows: list[int]) -> tuple[float, Array]:
    axis = np.linspace(-HALF_FIELD, HALF_FIELD, size)
    x, y = (grid.ravel() for grid in np.meshgrid(axis, axis[rows]))
    peer_deflection(halos, x[:64], y[:64])
    seconds = []
    for chunk in (4096, 16384, 65536):
        start = time.process_time()
        parts = [peer_deflection(halos, x[at : at + chunk], y[at : at + chunk]) for at in range(0, x.size, chunk)]
        seconds.append(time.process_time() - start)
    return min(seconds) * size / len(rows), np.concatenate(parts, axis=1)


def time_startile(program: str, halos: list[Halo], size: int, rows: list[int], *more: str) -> tuple[float, Array]:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "cluster.par")
        model.write_text(par_text(halos))
        flags = f"--zs norm --size {size} --maps deflection --devices cpu --threads 1 --quiet".split()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([program, "lens", "maps", str(model), "-o", f"{folder}/map", *flags, *more], check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        planes = [
            np.fromfile(f"{folder}/map-{name}.fits", ">f8", size * size, offset=2880).reshape(size, size)[rows].ravel()
            for name in ("alphax", "alphay")
        ]
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, np.array(planes)


def compare_far(program: str) -> dict[str, float]:
    """Every fourth pixel of the large map is one of the small map's."""
    halos = cluster(1000)
    plain_seconds, expected = time_startile(program, halos, 1024, list(range(1024)))
    far_seconds, values = time_startile(program, halos, 4093, list(range(0, 4093, 4)), "--tolerance", "1e-3")
    return {
        "plain_cpu_seconds": plain_seconds,
        "far_cpu_seconds": far_seconds,
        "speedup_per_pixel": plain_seconds / far_seconds * (4093 / 1024) ** 2,
        "largest_difference_arcsec": float(
            np.abs(values.reshape(2, 1024, 4093)[..., ::4] - expected.reshape(2, 1024, 1024)).max()
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--startile", default="build/startile", help="the program (default: %(default)s)")
    parser.add_argument("--size", type=int, default=2048, help="pixels on a side (default: %(default)s)")
    parser.add_argument("--rows", type=int, default=64, help="rows that lenstronomy computes (default: %(default)s)")
    parser.add_argument("--far", action="store_true", help="compare far halos with the plain sum instead")
    arguments = parser.parse_args()
    if arguments.far:
        print(json.dumps(compare_far(arguments.startile), indent=2))
        return

    halos = cluster(220)
    rows = list(range(0, arguments.size, max(1, arguments.size // arguments.rows)))
    peer_seconds, expected = time_peer(halos, arguments.size, rows)
    own_seconds, values = time_startile(arguments.startile, halos, arguments.size, rows)
    mpairs = len(halos) * arguments.size**2 / 1e6
    result: dict[str, Any] = {
        "lenstronomy": {"cpu_seconds": peer_seconds, "mpair_per_s": mpairs / peer_seconds},
        "startile": {"cpu_seconds": own_seconds, "mpair_per_s": mpairs / own_seconds},
        "speedup": peer_seconds / own_seconds,
        "largest_difference_arcsec": float(np.abs(values - expected).max()),
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
