#!/usr/bin/env python3
"""Writes the resample.json for `startile resample --params` from the shelves of ISCE2's stripmapStack.

Run it with ISCE2's Python, with startile_tops.py in the same folder. Shelves are pickles: read only your own.
"""

from __future__ import annotations

import argparse
import importlib
import json
import math
import os
import shelve
from pathlib import Path
from typing import Any

from startile_tops import polynomials


class InputError(Exception):
    pass


def read_shelve(path: str, required: list[str], optional: list[str]) -> dict[str, Any]:
    try:
        with shelve.open(path, flag="r") as db:
            entries = {key: db[key] for key in required + optional if key in db}
    except Exception as error:  # Unpickling may raise anything.
        raise InputError(f"cannot read the shelve {path}: {error}") from None
    for key in required:
        if key not in entries:
            raise InputError(f"the shelve {path} has no `{key}`")
    return entries


def data_shelve(path: str) -> str:
    return os.path.join(path, "data") if os.path.isdir(path) else path


def positive(value: Any, name: str, path: str) -> float:
    if value is None or not 0 < value < math.inf:
        raise InputError(f"the {name} in {path} is {value}")
    return float(value)


def geometry(frame: Any, path: str) -> dict[str, float]:
    instrument = frame.getInstrument()
    return {
        "wavelength": positive(instrument.getRadarWavelength(), "wavelength", path),
        "starting_range": positive(frame.startingRange, "starting range", path),
        "range_spacing": positive(instrument.getRangePixelSize(), "range pixel size", path),
    }


def doppler(entries: dict[str, Any], path: str) -> dict[str, Any]:
    """In radians per line. A Poly1D's mean and norm count, although ISCE2's resampleSlc.py drops them."""
    frame, hertz = entries["frame"], entries.get("doppler")
    if hertz is None:
        hertz = getattr(frame, "_dopplerVsPixel", None)
    mean, norm = float(getattr(hertz, "_mean", None) or 0), float(getattr(hertz, "_norm", None) or 1)
    hertz = getattr(hertz, "_coeffs", hertz)
    if hertz is None or len(hertz) == 0:
        raise InputError(f"the Doppler in {path} is {hertz}; if its spectrum is centred on zero, pass --zero-doppler")
    prf = positive(frame.getInstrument().getPulseRepetitionFrequency(), "PRF", path)
    return {"coeffs": [[2 * math.pi * float(value) / prf for value in hertz]], "range_mean": mean, "range_norm": norm}


def parameters(secondary: str, reference: str, poly: str | None, zero_doppler: bool) -> dict[str, Any]:
    try:
        importlib.import_module("isce")  # Puts the pickles' classes on sys.path.
    except ImportError as error:
        raise InputError(f"{error}; run this with ISCE2's Python") from None
    entries = read_shelve(secondary, ["frame"], ["doppler"])
    params = {
        "secondary": geometry(entries["frame"], secondary),
        "reference": geometry(read_shelve(reference, ["frame"], [])["frame"], reference),
    }
    if not zero_doppler:
        params["doppler"] = doppler(entries, secondary)
    if poly is not None:
        offsets = read_shelve(poly, ["azpoly", "rgpoly"], [])
        params.update(polynomials(azimuth_offset=offsets["azpoly"], range_offset=offsets["rgpoly"]))
    return params


def check_replaceable(output: Path) -> None:
    """Refuses an existing file unless it is empty or holds parameters that this script wrote."""
    if not output.is_file():
        return
    with output.open("rb") as file:
        start = file.read(1 << 20)
    if start and not (start.startswith(b"{") and b'"wavelength"' in start):
        raise InputError(f"{output} exists, and is not a resample.json: choose another name, or remove that file first")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-s", "--secondary", required=True, type=data_shelve, help="its `data` shelve, or that folder")
    parser.add_argument("-m", "--reference", required=True, type=data_shelve, help="its `data` shelve, or that folder")
    parser.add_argument("-p", "--poly", help="the shelve with the offset polynomials `azpoly` and `rgpoly`")
    parser.add_argument("-z", "--zero-doppler", action="store_true", help="take the Doppler to be zero")
    parser.add_argument("-o", "--output", default="resample.json", help="the file to write (default: %(default)s)")
    arguments = parser.parse_args()
    try:
        check_replaceable(Path(arguments.output))
        params = parameters(arguments.secondary, arguments.reference, arguments.poly, arguments.zero_doppler)
        Path(arguments.output).write_text(json.dumps(params, indent=2) + "\n")
    except (InputError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
