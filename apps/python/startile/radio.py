"""Radio imaging as the `startile image` command does it: reading, weighting, CLEAN and restoring.

    data = radio.weigh(radio.read("obs.ms"), size=1024, scale=pixel, weight="briggs", robust=-0.5)
    images = radio.clean(data, size=1024, scale=pixel, niter=10000, auto_threshold=3)

The keywords are the command's flags. Images are indexed [y, x], as in the command's FITS files: north is up, east is on
the left, and the phase centre is at [size // 2, size // 2]. Arrays are in the host's memory, and calls use one process.
"""

from __future__ import annotations

import dataclasses
import math
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._checks import Array
from ._runtime import call, core

__all__ = ["Beam", "Cleaned", "Images", "Window", "clean", "fit_beam", "image", "read", "restore", "weigh"]

_LARGEST = 1 << 30
_ENDINGS = (None, "threshold", "niter", "nmiter", "divergence")
_DROPPED = "dropped {} samples, whose baselines are too long: a smaller scale keeps them, and scale is in radians"


@dataclass(frozen=True, eq=False)
class Window:
    """One Stokes parameter of one spectral window. A sample is left out if its weight is not above 0, or not finite."""

    uvw: Array
    """[rows, 3], in metres, with a Measurement Set's signs."""
    freq: Array
    """[channels], in Hz."""
    vis: Array
    """[rows, channels], complex, in Jy. A sample that is not finite is left out."""
    weights: Array | None = None
    """[rows, channels]. None stands for weights of 1."""
    number: int = 0
    """The window's number in its file."""
    centre: tuple[float, float, float] | None = None
    """The phase centre's J2000 or ICRS right ascension and declination, and the v axis's position angle, in degrees."""
    is_weighted: bool = False
    """True if `weights` holds the imaging weights that `weigh` made. `weigh` refuses such a window."""


class Beam(NamedTuple):
    """An elliptical Gaussian with a peak of 1."""

    major: float
    """The full width at half maximum along the major axis, in pixels."""
    minor: float
    """The full width at half maximum along the minor axis, in pixels."""
    angle: float
    """The major axis's position angle, from north through east, in degrees."""


@dataclass(frozen=True, eq=False)
class Images:
    """What `image` returns. Each image is [size, size]."""

    dirty: Array
    """In Jy per beam."""
    psf: Array
    """The point spread function, whose peak is 1."""
    beam: Beam
    """The fit to the PSF's main lobe. Its widths are in pixels."""
    channels: Sequence[Images]
    """If `channels_out` is above 1, the images of each group of channels, of which the others here are the mean."""


@dataclass(frozen=True, eq=False)
class Cleaned(Images):
    """What `clean` returns. Each image is [size, size]."""

    channels: Sequence[Cleaned]
    residual: Array
    """In Jy per beam."""
    model: Array
    """In Jy per pixel."""
    image: Array
    """The restored image, in Jy per beam."""
    components: int
    """The steps that made the model."""
    major_cycles: int
    ending: str | None
    """What stopped CLEAN: "threshold", "niter", "nmiter" or "divergence". None for the mean of several groups."""


_Outcome = tuple[list[Array], Beam, int, int, str | None]


def _choice(name: str, value: str, choices: Sequence[str]) -> int:
    if _checks.text(name, value) not in choices:
        raise ValueError(f"{name} is {value!r}, and must be one of {', '.join(choices)}")
    return choices.index(value)


def _span(name: str, value: tuple[int, int]) -> tuple[int, int]:
    first, end = _checks.two_sides(name, value, 0, _LARGEST)
    if first >= end:
        raise ValueError(f"{name} is {value}, and its start must be below its end")
    return first, end


def read(
    path: str | os.PathLike[str],
    *,
    pol: str = "I",
    field: int | None = None,
    column: str | None = None,
    spw: Iterable[int] | None = None,
    channels: tuple[int, int] | None = None,
    interval: tuple[int, int] | None = None,
) -> list[Window]:
    """Returns the spectral windows of a Measurement Set, a UVFITS file or a RICK directory.

    All rows of the field are kept. Flagged samples and autocorrelations have a visibility and a weight of 0. The arrays
    have the file's precision. To image several files together, add their lists.

    pol: The Stokes parameter: "I", "Q", "U" or "V".
    field: The field's number. By default, the lowest that has rows.
    column: A Measurement Set's column. By default, CORRECTED_DATA if it is there, else DATA.
    spw: The numbers of the spectral windows. By default, all.
    channels: (A, B) takes channels A to B - 1 of each window.
    interval: (A, B) takes time steps A to B - 1.
    """
    wanted = [] if spw is None else [_checks.whole("spw", number, 0, _LARGEST) for number in spw]
    if spw is not None and not wanted:
        raise ValueError("spw is empty: pass None for all windows")
    bands, centre = core.radio_open(
        os.fsencode(path),
        1 + _choice("pol", pol, ["I", "Q", "U", "V"]),
        None if field is None else _checks.whole("field", field, 0, _LARGEST),
        "" if column is None else _checks.text("column", column),
        wanted,
        (0, _LARGEST) if channels is None else _span("channels", channels),
        None if interval is None else _span("interval", interval),
    )
    windows: list[Window] = []
    try:
        for number, rows, freq, is_double in [band.header() for band in bands]:
            uvw = np.empty((rows, 3))
            vis = np.empty((rows, len(freq)), np.complex128 if is_double else np.complex64)
            weights = np.empty(vis.shape, vis.real.dtype)
            step = 1 + (1 << 18) // len(freq)
            for row in range(0, rows, step):
                core.radio_read(bands[len(windows)], row, *(part[row : row + step] for part in (uvw, vis, weights)))
            windows.append(Window(uvw, np.array(freq), vis, weights, number, centre))
    finally:
        bands.clear()  # A traceback that is kept would otherwise hold the set's lock.
    if missing := set(wanted) - {window.number for window in windows}:
        raise ValueError(f"spw names window {min(missing)}, which has none of the chosen rows and channels")
    return windows


class _Data:
    """Windows as the compiled half takes them. The bands refer to `arrays`, so this object must outlive their use."""

    def __init__(self, data: Window | Iterable[Window], size: int, scale: float) -> None:
        self.windows = [data] if isinstance(data, Window) else list(data)
        if not all(isinstance(window, Window) for window in self.windows):
            raise TypeError("data must be a Window, or a list of them such as read returns")
        self.size = _checks.whole("size", size, 16, 1 << 20)
        self.scale = _checks.number("scale", scale)
        if self.size % 2 != 0:
            raise ValueError(f"size is {size}, and must be even")
        if not 1e-15 <= self.scale <= 1:
            raise ValueError(f"scale is {scale}, and must be a pixel's side in radians, from 1e-15 to 1")
        centres = [window.centre for window in self.windows if window.centre is not None]
        for centre in centres[1:]:
            core.radio_check_centre(centres[0], centre, self.size, self.scale)
        self.arrays = [self._arrays_of(window) for window in self.windows]
        self.bands = [core.radio_band(*arrays) for arrays in self.arrays]

    @staticmethod
    def _arrays_of(window: Window) -> list[_checks.Values]:
        vis = _checks.array("vis", window.vis, "c", 2)
        real = _checks.real_type(vis.dtype)
        weights = np.empty((0, 0)) if window.weights is None else _checks.array("weights", window.weights, "fiub", 2)
        if window.weights is not None and weights.shape != vis.shape:
            raise ValueError(f"weights has the shape {weights.shape}, and must have {vis.shape}")
        return [
            _checks.rows(_checks.array("uvw", window.uvw, "fiu", 2), np.float64),
            _checks.rows(_checks.array("freq", window.freq, "fiu", 1)[np.newaxis], np.float64),
            _checks.rows(vis, np.promote_types(real, np.complex64)),
            _checks.rows(weights, real),
        ]


def weigh(
    data: Window | Iterable[Window],
    *,
    size: int,
    scale: float,
    weight: str = "natural",
    robust: float | None = None,
    rank_filter: float = 0,
    taper_gaussian: float = 0,
    minuv_l: float = 0,
    maxuv_l: float = math.inf,
) -> list[Window]:
    """Returns the windows with imaging weights in place of their own. The other arrays are shared, not copied.

    All windows are weighted together. Samples that are not usable get 0. So do samples that would alias in this image,
    with a warning. Windows that this function returned are refused, because their weights would be weighted twice.

    size: The image's side in pixels: even, and at least 16.
    scale: A pixel's side, in radians.
    weight: "natural", "uniform" or "briggs".
    robust: For "briggs": the robustness, from -10 to 10. By default, 0.
    rank_filter: For "uniform" and "briggs": caps a cell's factor at this many times the mean around it. 0 turns it off.
    taper_gaussian: Tapers the weights towards a beam of this full width at half maximum, in radians.
    minuv_l, maxuv_l: Baselines outside this range of lengths, in wavelengths, get no weight.
    """
    own = _Data(data, size, scale)
    if any(window.is_weighted for window in own.windows):
        raise ValueError("data already has imaging weights: pass the windows as they were before weigh")
    scheme = _choice("weight", weight, ["natural", "uniform", "briggs"])
    if robust is not None and weight != "briggs":
        raise ValueError(f'robust is for weight="briggs", and weight is "{weight}"')
    settings = [
        _checks.number("robust", 0 if robust is None else robust),
        _checks.number("rank_filter", rank_filter),
        _checks.number("taper_gaussian", taper_gaussian),
        _checks.number("minuv_l", minuv_l),
        _checks.number("maxuv_l", maxuv_l, may_be_infinite=True),
    ]
    real = np.result_type(np.float32, *(weights.dtype for *_, weights in own.arrays))
    made = [np.empty(vis.shape, real) for _, _, vis, _ in own.arrays]
    dropped = call(
        "weigh", None, lambda job: core.radio_weigh(job, own.bands, own.size, own.scale, scheme, settings, made), {}
    )
    if not any(weights.any() for weights in made):
        cause = _DROPPED.format(dropped) if dropped > 0 else "the flags, the uv range or the taper leave them no weight"
        raise ValueError(f"there are no usable samples: {cause}")
    if dropped > 0:
        warnings.warn(_DROPPED.format(dropped), RuntimeWarning, stacklevel=2)
    return [
        dataclasses.replace(window, weights=weights, is_weighted=True)
        for window, weights in zip(own.windows, made, strict=True)
    ]


def _imaged(
    name: str,
    data: _Data,
    epsilon: float,
    channels_out: int,
    circular_beam: bool,
    limits: tuple[int, float, float, int, float, float, float],
    mask: bytes = b"",
) -> list[_Outcome]:
    """Returns the images, beam, components, major cycles and ending of each group of channels, and of any mean."""
    epsilon = _checks.number("epsilon", epsilon)
    groups = _checks.whole("channels_out", channels_out, 1, 2000)
    real = np.float64 if epsilon < 1e-7 else np.float32
    sets = [
        [np.empty((data.size, data.size), real) for _ in range(5 if limits[0] > 0 else 2)]
        for _ in range(groups + 1 if groups > 1 else 1)
    ]
    arguments = (data.bands, data.size, data.scale, epsilon, groups, limits, mask, bool(circular_beam), sets)
    try:
        outcomes = call(name, None, lambda job: core.radio_image(job, *arguments), {})
    except ValueError as error:
        if str(error).endswith("`scale`"):  # The program's flag carries its unit, so the shared message names none.
            error.args = (f"{error}, which is in radians",)
        raise
    if not all(np.isfinite(pixels).all() for pixels in sets[-1]):
        raise ValueError("the image is not finite, because a visibility or a weight is so large that the sums overflow")
    notes = []
    if (dropped := outcomes[-1][2]) > 0:
        notes.append(_DROPPED.format(dropped))
    results: list[_Outcome] = []
    for pixels, (beam, samples, _, components, cycles, retreats, ending) in zip(sets, outcomes, strict=True):
        if samples == 0:
            notes.append(f"output channel {len(results)} has no usable samples: its images are 0")
        if _ENDINGS[ending] == "divergence" or (_ENDINGS[ending] == "nmiter" and retreats > 0):
            notes.append("CLEAN diverged: try a lower mgain and a higher nmiter, or a mask")
        results.append((pixels, Beam(*beam), components, cycles, _ENDINGS[ending]))
    for note in notes:
        warnings.warn(note, RuntimeWarning, stacklevel=3)
    return results


def image(
    data: Window | Iterable[Window],
    *,
    size: int,
    scale: float,
    epsilon: float = 1e-5,
    channels_out: int = 1,
    circular_beam: bool = False,
) -> Images:
    """Returns the dirty image, the PSF and the beam, by w-stacking with the windows' weights as they are.

    The images are divided by the sum of the weights. Samples that would alias are dropped, with a warning.

    size: The image's side in pixels: even, and at least 16.
    scale: A pixel's side, in radians.
    epsilon: Bounds the relative error, from 1e-12 to 0.1. Under 1e-7 the images are float64, and otherwise float32.
    channels_out: Cuts the sorted frequencies into this many equal groups, each with images of its own.
    circular_beam: Fits a circle to the PSF in place of an ellipse.
    """
    no_cleaning = (0, 1.0, 1.0, 0, 0.0, 0.0, 0.0)
    results = _imaged("image", _Data(data, size, scale), epsilon, channels_out, circular_beam, no_cleaning)
    *groups, whole = (Images(dirty, psf, beam, ()) for (dirty, psf), beam, *_ in results)
    return dataclasses.replace(whole, channels=groups)


def clean(
    data: Window | Iterable[Window],
    *,
    size: int,
    scale: float,
    niter: int,
    gain: float = 0.1,
    mgain: float = 0.8,
    nmiter: int = 20,
    threshold: float = 0,
    auto_threshold: float = 0,
    auto_mask: float = 0,
    mask: ArrayLike | None = None,
    epsilon: float = 1e-5,
    channels_out: int = 1,
    circular_beam: bool = False,
) -> Cleaned:
    """Returns the images of Cotton-Schwab CLEAN. The keywords that are not listed here are those of `image`.

    niter: The most components, for each group of channels.
    gain: The fraction of the peak that a component takes.
    mgain: The fraction of the peak that a major cycle takes.
    nmiter: The most major cycles, or 0 for any number.
    threshold: Stops at a peak of this many Jy per beam.
    auto_threshold: Stops at a peak of this many times the residual's noise.
    auto_mask: Cleans to this many times the noise, and then only in pixels that hold a component.
    mask: [size, size]. Components lie only where it is neither 0 nor NaN.
    """
    own = _Data(data, size, scale)
    limits = (
        _checks.whole("niter", niter, 1, 1 << 40),
        _checks.number("gain", gain),
        _checks.number("mgain", mgain),
        _checks.whole("nmiter", nmiter, 0, _LARGEST),
        _checks.number("threshold", threshold),
        _checks.number("auto_threshold", auto_threshold),
        _checks.number("auto_mask", auto_mask),
    )
    allowed = b""
    if mask is not None:
        given = _checks.array("mask", mask, "fiub", 2)
        if given.shape != (own.size, own.size):
            raise ValueError(f"mask has the shape {given.shape}, and must have {(own.size, own.size)}")
        allowed = ((given != 0) & ~np.isnan(given)).tobytes()
    results = _imaged("clean", own, epsilon, channels_out, circular_beam, limits, allowed)
    *groups, whole = (
        Cleaned(dirty, psf, beam, (), residual, model, restored, components, cycles, ending)
        for (dirty, psf, residual, model, restored), beam, components, cycles, ending in results
    )
    return dataclasses.replace(whole, channels=groups)


def fit_beam(psf: ArrayLike, *, circular_beam: bool = False) -> Beam:
    """Returns the least-squares fit of a Gaussian to the main lobe of a PSF, or raises ValueError if none fits.

    psf: [ny, nx], with a peak of 1 at [ny // 2, nx // 2].
    circular_beam: Fits a circle in place of an ellipse.
    """
    pixels = _checks.array("psf", psf, "fiu", 2)
    if min(pixels.shape) < 3 or not abs(pixels[len(pixels) // 2, pixels.shape[1] // 2] - 1) < 0.1:
        raise ValueError("psf must have 3 or more pixels a side, and a peak of 1 at [ny // 2, nx // 2]")
    fitted = core.radio_fit_beam(_checks.rows(pixels, np.float64), bool(circular_beam))
    if fitted is None:
        raise ValueError("no Gaussian fits the main lobe of psf")
    return Beam(*fitted)


def restore(model: ArrayLike, residual: ArrayLike, beam: Beam | tuple[float, float, float]) -> Array:
    """Returns the residual plus the model convolved with the beam, in Jy per beam and in the residual's precision.

    The time grows with the number of the model's pixels that are not 0, times the beam's area.

    model: [ny, nx], in Jy per pixel.
    residual: [ny, nx], in Jy per beam.
    beam: The major and minor widths in pixels, and the position angle in degrees.
    """
    fluxes = _checks.array("model", model, "fiu", 2)
    components = _checks.rows(fluxes, np.float64)
    given = _checks.array("residual", residual, "fiu", 2)
    if given.shape != components.shape or given.size == 0:
        raise ValueError(f"residual has the shape {given.shape}, and must have the model's, which must not be empty")
    if not np.isfinite(fluxes).all():
        raise ValueError("model has a pixel that is not finite")
    major, minor, angle = (_checks.number("beam", value) for value in beam)
    restored = np.empty(given.shape, _checks.real_type(given.dtype))
    own = _checks.rows(given, restored.dtype)
    call("restore", None, lambda job: core.radio_restore(job, components, (major, minor, angle), own, restored), {})
    return restored
