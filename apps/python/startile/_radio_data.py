"""The visibilities of `startile.radio`: reading them, weighting them, and handing them to the compiled half."""

from __future__ import annotations

import dataclasses
import math
import os
import warnings
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from . import _checks
from . import _radio_settings as settings
from ._checks import Array, Values
from ._radio_settings import LARGEST, Grid, Weighting
from ._runtime import call, core

DROPPED = "dropped {} samples, whose baselines are too long: a smaller scale keeps them, and scale is in radians"
Centre = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Window:
    """The samples of one spectral window. A sample is left out if its weight is not above 0, or not finite."""

    uvw: Array
    """[rows, 3], in metres, with a Measurement Set's signs."""
    freq: Array
    """[channels], in Hz."""
    vis: Array
    """[rows, channels], or for several polarisations [pol, rows, channels]. Complex, in Jy. A sample that is not
    finite is left out."""
    weights: Array | None = None
    """With the shape of `vis`. None stands for weights of 1."""
    _: KW_ONLY
    pol: str = "I"
    """The Stokes parameters of `vis`: one or more of I, Q, U and V, in that order."""
    widths: Array | None = None
    """[channels], in Hz. They give the edges of an image's band. None stands for widths of 0."""
    number: int = 0
    """The window's number in its file."""
    centre: Centre | None = None
    """The phase centre's J2000 or ICRS right ascension and declination, and the v axis's position angle, in degrees."""
    is_weighted: bool = False
    """True if `weights` holds the imaging weights that `weigh` made. Such a window cannot be weighted again."""


def _span(name: str, value: tuple[int, int]) -> tuple[int, int]:
    first, end = _checks.two_sides(name, value, 0, LARGEST)
    if first >= end:
        raise ValueError(f"{name} is {value}, and its start must be below its end")
    return first, end


def _numbers(name: str, value: int | Iterable[int] | None) -> list[int]:
    if value is None:
        return []
    numbers = [_checks.whole(name, each, 0, LARGEST) for each in (value if isinstance(value, Iterable) else [value])]
    if not numbers:
        raise ValueError(f"{name} is empty: leave it out for the default")
    return numbers


def read(
    path: str | os.PathLike[str],
    *,
    pol: str = "I",
    field: int | Iterable[int] | Literal["all"] | None = None,
    column: str | None = None,
    spw: int | Iterable[int] | None = None,
    channels: tuple[int, int] | None = None,
    interval: tuple[int, int] | None = None,
    timesteps: Literal["all", "even", "odd"] = "all",
    minuvw_m: float = 0,
    maxuvw_m: float = math.inf,
) -> list[Window]:
    """Returns the spectral windows of a Measurement Set, a UVFITS file or a RICK directory.

    Flagged samples and autocorrelations are kept, with a visibility and a weight of 0. The arrays have the file's
    precision. To image several files together, add their lists.

    pol: One or more of the Stokes parameters I, Q, U and V, in that order, such as "IQU".
    field: The numbers of the fields, which must share a phase centre, or "all". By default, the lowest that has rows.
    column: A Measurement Set's column. By default, CORRECTED_DATA if it is there, else DATA.
    spw: The numbers of the spectral windows. By default, all.
    channels: (A, B) takes channels A to B - 1 of each window.
    interval: (A, B) takes time steps A to B - 1.
    timesteps: Takes only the "even" or the "odd" time steps.
    minuvw_m, maxuvw_m: Takes only rows whose UVW has a length in this range, in metres.
    """
    takes_all_fields = isinstance(field, str) and settings.choice("field", field, ["all"]) == 0
    wanted = _numbers("spw", spw)
    selection = {
        "stokes": settings.stokes_of("pol", pol),
        "fields": [] if isinstance(field, str) else _numbers("field", field),
        "takes_all_fields": takes_all_fields,
        "column": "" if column is None else _checks.text("column", column),
        "spw": wanted,
        "channels": (0, LARGEST) if channels is None else _span("channels", channels),
        "interval": None if interval is None else _span("interval", interval),
        "timesteps": settings.choice("timesteps", timesteps, ["all", "even", "odd"]),
        "minuvw_m": (shortest := _checks.number("minuvw_m", minuvw_m)),
        "maxuvw_m": (longest := _checks.number("maxuvw_m", maxuvw_m, may_be_infinite=True)),
    }
    if not 0 <= shortest < longest:
        raise ValueError(f"minuvw_m is {minuvw_m}, and must be 0 or more, and below maxuvw_m")
    bands, centre = core.radio_open(os.fsencode(path), selection)
    windows: list[Window] = []
    try:
        for k, header in enumerate([band.header() for band in bands[0]]):
            uvw, freq, widths = np.empty((header["rows"], 3)), np.array(header["freq"]), np.array(header["widths"])
            vis = np.empty((len(pol), len(uvw), len(freq)), np.complex128 if header["is_double"] else np.complex64)
            weights = np.empty(vis.shape, vis.real.dtype)
            step = 1 + (1 << 18) // len(freq)
            for row in range(0, len(uvw), step):
                for p in range(len(pol)):
                    core.radio_read(bands[p][k], row, *(part[row : row + step] for part in (uvw, vis[p], weights[p])))
            vis, weights = without_lone_axis(vis), without_lone_axis(weights)
            windows.append(
                Window(uvw, freq, vis, weights, pol=pol, widths=widths, number=header["number"], centre=centre)
            )
    finally:
        bands.clear()  # A traceback that is kept would otherwise hold the set's lock.
    if missing := set(wanted) - {window.number for window in windows}:
        raise ValueError(f"spw names window {min(missing)}, which has none of the chosen rows and channels")
    return windows


def without_lone_axis(planes: Array) -> Array:
    """Drops the axis of polarisations if there is only one."""
    return planes if len(planes) > 1 else planes[0]


class Data:
    """Windows that were checked against each other. The bands refer to arrays that this object keeps alive."""

    def __init__(self, data: Window | Iterable[Window], grid: Grid) -> None:
        self.windows = [data] if isinstance(data, Window) else list(data)
        if not all(isinstance(window, Window) for window in self.windows):
            raise TypeError("data must be a Window, or a list of them such as read returns")
        if not self.windows:
            raise ValueError("there are no usable samples: data has no window")
        self.grid = grid
        self.pol = self.windows[0].pol
        self.stokes = settings.stokes_of("pol", self.pol)
        if any(window.pol != self.pol for window in self.windows):
            raise ValueError("the windows must all have the same pol")
        centres = [window.centre for window in self.windows if window.centre is not None]
        self.centre = centres[0] if centres else None
        for centre in centres[1:]:
            self.check_centre("another", centre)
        self.uvw = [_checks.rows(_checks.array("uvw", own.uvw, "fiu", 2), np.float64) for own in self.windows]
        self.freq = [np.array(_checks.array("freq", own.freq, "fiu", 1), np.float64) for own in self.windows]
        self._kept: list[object] = []

    def check_centre(self, name: str, centre: Centre | None) -> None:
        if self.centre is not None and centre is not None:
            core.radio_check_centre("a window", self.centre, name, centre, self.grid._asdict())

    def check_unweighted(self) -> None:
        if any(window.is_weighted for window in self.windows):
            raise ValueError("data already has imaging weights: pass the windows as they were before weigh")

    def bands(self) -> list[core.RadioBand]:
        return [self._band(*own) for own in zip(self.windows, self.uvw, self.freq, strict=True)]

    def _band(self, window: Window, uvw: Values, freq: Array) -> core.RadioBand:
        def planes(values: Array, dtype: np.dtype[np.generic]) -> list[Values]:
            return [_checks.rows(plane, dtype) for plane in (values if values.ndim == 3 else [values])]

        vis = _checks.array("vis", window.vis, "c", 2 if len(self.pol) == 1 else 3)
        if vis.ndim == 3 and len(vis) != len(self.pol):
            raise ValueError(f"vis has {len(vis)} polarisations, and pol names {len(self.pol)}")
        real = _checks.real_type(vis.dtype)
        weights = np.empty((len(self.pol), 0, 0))
        if window.weights is not None:
            weights = _checks.array("weights", window.weights, "fiub")
            if weights.shape != vis.shape:
                raise ValueError(f"weights has the shape {weights.shape}, and must have {vis.shape}")
        widths = np.empty(0) if window.widths is None else _checks.array("widths", window.widths, "fiu", 1)
        arguments = (
            uvw,
            freq[np.newaxis],
            np.array([widths], np.float64),
            self.stokes,
            planes(vis, np.promote_types(real, np.complex64)),
            planes(weights, real),
        )
        self._kept.append(arguments)
        return core.radio_band(*arguments)


def weigh(
    data: Window | Iterable[Window], weighting: Weighting | str, *, size: int | tuple[int, int], scale: float
) -> list[Window]:
    """Returns the windows with imaging weights in place of their own. The other arrays are shared, not copied.

    `image` and `clean` can weight their data themselves. This function is for looking at the weights, or for using them
    elsewhere. All windows are weighted together, and must have one polarisation. Samples that are not usable get 0. So
    do samples that would alias in this image, with a warning.

    weighting: A Weighting, or the name of its scheme.
    size: The pixels on each side, or (nx, ny): even, and at least 16.
    scale: A pixel's side, in radians.
    """
    own = Data(data, settings.grid_of(size, scale))
    own.check_unweighted()
    if len(own.pol) > 1:
        raise ValueError(f"data has the polarisations {own.pol}, and weigh takes one")
    arguments = (own.bands(), own.grid._asdict(), settings.weighting_of(weighting))
    given = [_checks.array("vis", window.vis, "c") for window in own.windows]
    real = np.result_type(*(_checks.real_type(vis.dtype) for vis in given))
    made = [np.empty(vis.shape, real) for vis in given]
    dropped = call("weigh", None, lambda job: core.radio_weigh(job, *arguments, made), {})
    if not any(weights.any() for weights in made):
        cause = DROPPED.format(dropped) if dropped > 0 else "the flags, the uv range or the taper leave them no weight"
        raise ValueError(f"there are no usable samples: {cause}")
    if dropped > 0:
        warnings.warn(DROPPED.format(dropped), RuntimeWarning, stacklevel=2)
    return [
        dataclasses.replace(window, weights=weights, is_weighted=True)
        for window, weights in zip(own.windows, made, strict=True)
    ]
