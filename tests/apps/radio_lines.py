"""A tiny wide-band sky, and helpers for the tests of the radio commands' options and files."""

import numpy as np
from radio_data import C, Data, phases

SIZE, SCALE = 32, 0.006
FIELD = f"-size {SIZE} {SIZE} -scale {SCALE}rad"
NATIVE_FIELD = f"--size {SIZE} --scale {SCALE}rad"
HZ = 1e9 + 4e7 * np.arange(8)
SOURCES = {(20, 10): np.array([2.0, 0.5, -0.3, 0.2]), (9, 19): np.array([1.0, -0.2, 0.1, 0.3])}  # I, Q, U and V.
# Each correlation in terms of I, Q, U and V.
MIXES = {"XX": [1, 1, 0, 0], "XY": [0, 0, 1, 1j], "YX": [0, 0, 1, -1j], "YY": [1, -1, 0, 0]}
MIXES |= {"RR": [1, 0, 0, 1], "RL": [0, 1, 1j, 0], "LR": [0, 1, -1j, 0], "LL": [1, 0, 0, -1]}
LINEAR, CIRCULAR = "XX XY YX YY", "RR RL LR LL"
KINDS = ["dirty", "psf", "model", "residual", "image"]


def correlations(uvw, hz, names, sources=SOURCES):
    """Returns one row's visibilities of point sources, as [channel][correlation]."""
    x, y = np.transpose(list(sources))
    stokes = phases(np.outer(hz / C, uvw), SIZE, SCALE, x, y).T @ np.array(list(sources.values()))
    return stokes @ np.transpose([MIXES[name] for name in names])


def tiny_sky(windows=((HZ, LINEAR),), steps=6, **options):
    """Returns two polarised points in a little noise."""
    data = Data.random(windows, steps=steps, antennas=7, **options)
    for row in data.rows:
        row.uvw = row.uvw * 0.7
        row.data = (0.05 * row.data + correlations(row.uvw, *data.windows[row.window])).astype(np.complex64)
    return data


def run(startile, line, **options):
    """Runs a line on the CPUs. It must succeed."""
    return startile.ok(*line.split(), "--devices", "cpu", **options)


def column(path, name="MODEL_DATA"):
    """Returns None if the set has no such column."""
    from casacore import tables

    with tables.table(str(path), ack=False) as table:
        return table.getcol(name) if name in table.colnames() else None


def outputs(startile):
    return set(startile.files())
