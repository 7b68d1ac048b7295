#!/usr/bin/env python3
"""Runs a step of ISCE2's topsStack with `startile resample` in place of its resampler.

    python startile_tops.py -c configs/config_fullBurst_resample_20200604

The arguments are those of SentinelWrapper.py, which must be on PATH. STARTILE names the program (default: startile),
and STARTILE_FLAGS holds further flags for it, such as "--devices cuda".
"""

from __future__ import annotations

import importlib
import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Some forks choose between the last two by `useGPU`.
RESAMPLERS = ("resampSecondary", "resampSecondaryCPU", "resampSecondaryGPU")


class StartileError(RuntimeError):
    pass


def polynomials(**polys: Any) -> dict[str, Any]:
    """The resample.json entries of ISCE2's Poly2D objects. One that is None is left out, and so counts as zero."""
    return {
        key: {
            "coeffs": [[float(value) for value in row] for row in poly.getCoeffs()],
            "azimuth_mean": float(poly.getMeanAzimuth()),
            "azimuth_norm": float(poly.getNormAzimuth()),
            "range_mean": float(poly.getMeanRange()),
            "range_norm": float(poly.getNormRange()),
        }
        for key, poly in polys.items()
        if poly is not None
    }


def operand(path: str) -> str:
    """A path that cannot be taken for a flag."""
    return os.path.join(os.curdir, path)


def resample(words: list[str]) -> None:
    program = os.environ.get("STARTILE") or "startile"
    try:
        flags = shlex.split(os.environ.get("STARTILE_FLAGS", ""))
    except ValueError as error:
        raise StartileError(f"STARTILE_FLAGS: {error}") from None
    # Under srun or mpirun, each of the stack's processes has bursts of its own.
    command = [program, "resample", *words, "--no-mpi", *flags]
    try:
        result = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
    except OSError as error:
        raise StartileError(f"cannot run {program}: {error.strerror}; put it on PATH or name it in STARTILE") from None
    lines = result.stderr.strip().splitlines()
    if result.returncode < 0:
        raise StartileError(": ".join([f"{program} was ended by signal {-result.returncode}", *lines[-1:]]))
    if result.returncode > 0:
        raise StartileError(lines[-1] if lines else f"{program} exited with {result.returncode}")
    sys.stderr.write(result.stderr)


@contextmanager
def burst_to_write(outname: str, source: str) -> Iterator[str]:
    """Yields the name that startile is to write.

    startile refuses to replace a burst that ISCE2's own resampler wrote, which has no .hdr. In that case the new burst
    is written to a hidden folder, and replaces the old one only once it is complete.
    """
    is_from_isce = os.path.exists(outname) and not os.path.exists(f"{outname}.hdr")
    if not is_from_isce or os.path.realpath(outname) == os.path.realpath(source):
        yield outname
        return
    burst = Path(outname)
    with tempfile.TemporaryDirectory(prefix=".startile-", dir=burst.parent) as folder:
        yield os.path.join(folder, burst.name)
        for ending in ["", ".xml", ".vrt", ".hdr"]:
            os.replace(os.path.join(folder, burst.name + ending), outname + ending)


def resampSecondary(ref: Any, sec: Any, rdict: dict[str, Any], outname: str, flatten: bool) -> Any:
    """Stands in for the function of this name in resamp_withCarrier.py, and returns the SlcImage of `outname`."""
    importlib.import_module("isce")  # Puts isceobj on sys.path.
    import isceobj

    lines, samples = int(ref.numberOfLines), int(ref.numberOfSamples)
    params = {
        "lines": lines,
        "samples": samples,
        # topsStack flattens by the range offset alone, so the reference's geometry is left out.
        "secondary": {"wavelength": float(sec.radarWavelength), "range_spacing": float(sec.rangePixelSize)},
        **polynomials(
            azimuth_offset=rdict["azpoly"],
            range_offset=rdict["rgpoly"],
            azimuth_carrier=rdict["carrPoly"],
            doppler=rdict["doppPoly"],
        ),
    }
    with tempfile.TemporaryDirectory() as folder, burst_to_write(outname, sec.image.filename) as output:
        params_file = Path(folder, "resample.json")
        params_file.write_text(json.dumps(params))
        words = [operand(sec.image.filename), "-o", operand(output), "--params", str(params_file)]
        words += ["--az-offsets", operand(rdict["azimuthOff"]), "--rg-offsets", operand(rdict["rangeOff"])]
        resample([*words, "--flatten"] if flatten else words)

    # ISCE2 opens the .xml's file_name from the working folder, so the base name that startile writes will not do.
    image = isceobj.createSlcImage()
    image.setFilename(outname)
    image.setWidth(samples)
    image.setLength(lines)
    image.setAccessMode("read")
    image.renderHdr()
    return image


def run_step() -> None:
    wrapper = shutil.which("SentinelWrapper.py", os.R_OK)
    if wrapper is None:
        raise StartileError("SentinelWrapper.py is not on PATH: add ISCE2's topsStack folder")
    sys.path.insert(0, str(Path(wrapper).resolve().parent))
    try:
        # The wrapper takes a step's module from sys.modules when it is there.
        step = importlib.import_module("resamp_withCarrier")
    except ImportError as error:
        raise StartileError(f"cannot import resamp_withCarrier: {error}; run this with ISCE2's Python") from None
    names = [name for name in RESAMPLERS if hasattr(step, name)]
    if not names:
        raise StartileError(f"{step.__file__} has no resampSecondary to replace")
    for name in names:
        setattr(step, name, resampSecondary)
    runpy.run_path(wrapper, run_name="__main__")


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(__doc__, end="")
        sys.exit(0 if sys.argv[1:] else 2)
    try:
        run_step()
    except StartileError as error:
        print(f"startile_tops.py: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
