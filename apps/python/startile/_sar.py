"""SAR resampling and interferograms. Images are [lines, samples]."""

from __future__ import annotations

import dataclasses
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _checks, _gpu, _sharing
from ._checks import Array, Values
from ._runtime import Communicator, call, core

_MOST_PIXELS = 1 << 20


def _choice(name: str, given: str | None, choices: list[str]) -> str:
    if given is not None and _checks.text(name, given).upper() not in choices:
        raise ValueError(f"{name} is {given!r}, and must be one of {', '.join(choices)}")
    return (given or "").upper()


def image_choice(frequency: str | None, pol: str | None) -> tuple[str, str]:
    """Returns both as the readers take them, with "" for the default."""
    return _choice("frequency", frequency, ["A", "B"]), _choice("pol", pol, ["HH", "VV", "HV", "VH", "RH", "RV"])


@dataclasses.dataclass(frozen=True)
class Polynomial:
    """A polynomial over an image. As in ISCE, it counts pixels from 1. At 0-based line y and sample x it is the sum of

    coeffs[m][n] * ((y + 1 - azimuth_mean) / azimuth_norm)**m * ((x + 1 - range_mean) / range_norm)**n

    `coeffs` has up to 64 rows and columns. The azimuth mean and norm are in lines, and those of range in samples.
    """

    coeffs: ArrayLike
    azimuth_mean: float = 0.0
    azimuth_norm: float = 1.0
    range_mean: float = 0.0
    range_norm: float = 1.0


@dataclasses.dataclass(frozen=True)
class DopplerTable:
    """The Doppler centroid on an evenly spaced grid over the secondary, as a NISAR RSLC gives it.

    It is interpolated bilinearly, and beyond the grid it keeps its edge values.

    radians_per_line: The values, as [rows, columns], with at most 2**22 in all.
    first_line, first_sample: The 0-based line and sample of the secondary at which value [0, 0] lies.
    line_step, sample_step: The lines from one row to the next, and the samples from one column to the next.
    """

    radians_per_line: ArrayLike
    first_line: float = 0.0
    first_sample: float = 0.0
    line_step: float = 1.0
    sample_step: float = 1.0


@dataclasses.dataclass(frozen=True)
class RangeGeometry:
    """The radar's wavelength, the slant range of sample 0, and the slant range between two samples, all in metres."""

    wavelength: float
    starting_range: float
    range_spacing: float


def _polynomial(
    name: str, given: Polynomial | float, shift: float = 0.0
) -> tuple[list[list[float]], float, float, float, float]:
    if not isinstance(given, Polynomial) and not np.isscalar(given):
        raise TypeError(f"{name} must be a number or a startile.Polynomial, not {type(given).__name__}")
    own = given if isinstance(given, Polynomial) else Polynomial([[_checks.number(name, given)]])
    coeffs = _checks.array(f"{name}.coeffs", own.coeffs, "fiu", 2).astype(np.float64)
    coeffs[:1, :1] += shift
    scales = (own.azimuth_mean, own.azimuth_norm, own.range_mean, own.range_norm)
    azimuth_mean, azimuth_norm, range_mean, range_norm = (_checks.number(name, value) for value in scales)
    return coeffs.tolist(), azimuth_mean, azimuth_norm, range_mean, range_norm


def _doppler_table(given: DopplerTable) -> tuple[int, int, list[float], float, float, float, float]:
    values = _checks.array("doppler.radians_per_line", given.radians_per_line, "fiu", 2).astype(np.float64)
    axes = (given.first_line, given.first_sample, given.line_step, given.sample_step)
    first_line, first_sample, line_step, sample_step = (_checks.number("doppler", value) for value in axes)
    return values.shape[0], values.shape[1], values.ravel().tolist(), first_line, first_sample, line_step, sample_step


def _raster(values: Values, dtype: DTypeLike) -> Values:
    return (_checks.strided if isinstance(values, np.ndarray) else _checks.rows)(values, dtype)


def _slc(name: str, given: ArrayLike, comm: Communicator) -> Values:
    return _raster(_checks.anywhere(name, given, "c", 2, comm), np.complex64)


def _offsets(name: str, given: ArrayLike, comm: Communicator) -> tuple[Values | None, float]:
    """Returns a raster and 0 for an array, and None and the number for a number."""
    if isinstance(given, Polynomial):
        raise TypeError(f"{name} takes an array or a number: give a Polynomial as {name[:2]}_polynomial")
    values = _checks.anywhere(name, given, "fiu", comm=comm)
    if values.ndim == 0:
        return None, _checks.number(name, values)
    return _raster(_checks.anywhere(name, values, "fiu", 2), _checks.real_type(values.dtype)), 0.0


def resample(
    slc: ArrayLike,
    az_offsets: ArrayLike = 0.0,
    rg_offsets: ArrayLike = 0.0,
    *,
    shape: tuple[int, int] | None = None,
    az_polynomial: Polynomial | float = 0.0,
    rg_polynomial: Polynomial | float = 0.0,
    doppler: Polynomial | DopplerTable | float = 0.0,
    azimuth_carrier: Polynomial | float = 0.0,
    range_carrier: Polynomial | float = 0.0,
    flatten: RangeGeometry | tuple[RangeGeometry, RangeGeometry] | None = None,
    fill: Literal["zero", "nan"] = "zero",
    comm: Communicator = None,
) -> Array:
    """Puts a secondary image on the reference's grid with ISCE's 8 x 8 sinc kernel, and returns it as complex64.

    slc: The secondary, as a complex array of [lines, samples] or a `startile.sar.Image`, which is then read whole.
    az_offsets, rg_offsets: The position in the secondary minus that in the reference, in lines and in samples. Each
        is a number, or a real array of [lines, samples] on the reference's grid.
    shape: The result's (lines, samples). The default is the shape of the offsets, or else of `slc`.
    az_polynomial, rg_polynomial: Further offsets in lines and in samples over the reference's grid, which are added.
    doppler: The Doppler centroid in radians per line, over the secondary.
    azimuth_carrier, range_carrier: Phases in radians over the secondary, such as the ramp of a TOPS burst.
    flatten: Removes the geometric fringes. Give the geometries of (secondary, reference), or one geometry for both.
    fill: The value of pixels that lie outside the secondary, or whose offset is NaN or -999999.
    comm: An mpi4py communicator. All ranks give the same arguments, share the work, and get the whole result.
    """
    comm = _checks.communicator(comm)
    place = _gpu.place_of(slc, az_offsets, rg_offsets)
    secondary = _slc("slc", slc, comm)
    azimuth, azimuth_offset = _offsets("az_offsets", az_offsets, comm)
    across, range_offset = _offsets("rg_offsets", rg_offsets, comm)
    implied = next(image for image in (azimuth, across, secondary) if image is not None).shape
    lines, samples = _checks.two_sides("shape", implied if shape is None else shape, 1, _MOST_PIXELS)
    polynomials = [
        _polynomial("az_polynomial", az_polynomial, azimuth_offset),
        _polynomial("rg_polynomial", rg_polynomial, range_offset),
        _polynomial("doppler", 0.0 if isinstance(doppler, DopplerTable) else doppler),
        _polynomial("azimuth_carrier", azimuth_carrier),
        _polynomial("range_carrier", range_carrier),
    ]
    table = _doppler_table(doppler) if isinstance(doppler, DopplerTable) else None
    flattening = None
    if flatten:
        both = (flatten, flatten) if isinstance(flatten, RangeGeometry) else flatten
        if not isinstance(both, tuple | list) or [type(each) for each in both] != [RangeGeometry] * 2:
            raise TypeError("flatten must be a startile.RangeGeometry, or those of the secondary and the reference")
        flattening = [_checks.number("flatten", value) for geometry in both for value in dataclasses.astuple(geometry)]
    if fill not in ("zero", "nan"):
        raise ValueError(f'fill is {fill!r}, and must be "zero" or "nan"')
    out = _sharing.blank(comm, place, (lines, samples), np.complex64)
    options = (polynomials, table, flattening, fill == "nan")
    alike = {"slc": secondary, "offsets": (azimuth, across), "options": (options, out.shape)}
    call(
        "resample", comm, lambda job: core.resample(job, secondary, azimuth, across, *options, out), alike, place=place
    )
    return _gpu.result(place, _sharing.from_owners(comm, out))


def interferogram(
    reference: ArrayLike, secondary: ArrayLike, looks: tuple[int, int] = (1, 1), *, comm: Communicator = None
) -> tuple[Array, Array]:
    """Returns each block's mean of reference * conj(secondary) as complex64, and its coherence as float32.

    reference, secondary: Complex images of [lines, samples] on one grid. A pixel that holds a NaN counts as 0.
    looks: The (lines, samples) of a block. Both results have one pixel for each block, and partial blocks are dropped.
    comm: An mpi4py communicator. All ranks give the same arguments, share the work, and get the whole result.
    """
    comm = _checks.communicator(comm)
    place = _gpu.place_of(reference, secondary)
    first, second = _slc("reference", reference, comm), _slc("secondary", secondary, comm)
    lines, samples = _checks.two_sides("looks", looks, 1, _MOST_PIXELS)
    shape = (first.shape[0] // lines, first.shape[1] // samples)
    fringes, coherence = (_sharing.blank(comm, place, shape, dtype) for dtype in (np.complex64, np.float32))
    alike = {"images": (first, second), "looks": (lines, samples)}
    call(
        "interferogram",
        comm,
        lambda job: core.interferogram(job, first, second, lines, samples, fringes, coherence),
        alike,
        place=place,
    )
    fringes, coherence = (_gpu.result(place, _sharing.from_owners(comm, each)) for each in (fringes, coherence))
    return fringes, coherence
