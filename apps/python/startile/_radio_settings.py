"""The settings of `startile.radio`, and the dictionaries in which the compiled half takes them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from . import _checks

LARGEST = 1 << 30
STOKES = "IQUV"
Named = dict[str, Any]


@dataclass(frozen=True)
class Weighting:
    """How imaging weights are made from the samples' own weights. The settings have WSClean's meanings."""

    weight: str = "natural"
    """The scheme: "natural", "uniform" or "briggs"."""
    robust: float | None = None
    """For "briggs": the robustness, from -10 to 10. By default, 0."""
    _: KW_ONLY
    rank_filter: float = 0
    """For "uniform" and "briggs": caps a cell's factor at this many times the mean around it. 0 turns it off."""
    taper_gaussian: float = 0
    """Tapers the weights towards a beam of this full width at half maximum, in radians."""
    minuv_l: float = 0
    """Shorter baselines get no weight. In wavelengths."""
    maxuv_l: float = math.inf
    """Longer baselines get no weight. In wavelengths."""
    taper_tukey: float = 0
    """The weights fall smoothly to 0 over this many wavelengths below `maxuv_l`."""
    taper_inner_tukey: float = 0
    """The weights rise smoothly from 0 over this many wavelengths above `minuv_l`."""
    padding: float = 1.2
    """The grid of weights has this many cells for each pixel along an axis."""
    mf_weighting: bool | None = None
    """Whether all output channels share one grid of weights. By default they do if CLEAN joins them."""


@dataclass(frozen=True)
class Multiscale:
    """The settings of multiscale CLEAN."""

    scales: Sequence[float] | None = None
    """In pixels. By default 0, 4, 8, 16 and so on times the finest fringe, below half the image's shorter side."""
    _: KW_ONLY
    max_scales: int | None = None
    """The most scales that are chosen by default."""
    scale_bias: float = 0.6
    """A smaller bias favours large scales."""
    gain: float = 0.2
    """The fraction of its peak that a scale loses before CLEAN chooses a scale again."""
    shape: str = "tapered-quadratic"
    """The components' profile: "tapered-quadratic" or "gaussian". A source list needs "gaussian"."""


@dataclass(frozen=True, kw_only=True)
class LocalRms:
    """The settings by which CLEAN judges each pixel against the noise around it."""

    window: float = 25
    """The width of the Gaussian that averages the noise, in units of the finest fringe."""
    method: str = "rms"
    """With "rms-with-min", the noise is at least 0.3 times the depth of the lowest pixel in the window."""
    strength: float = 1
    """A pixel counts (the least noise / its own noise) ** strength times."""


class Grid(NamedTuple):
    nx: int
    ny: int
    scale: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.ny, self.nx


def choice(name: str, value: str, choices: Sequence[str]) -> int:
    if _checks.text(name, value) not in choices:
        raise ValueError(f"{name} is {value!r}, and must be one of {', '.join(choices)}")
    return choices.index(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {type(value).__name__}")
    return bool(value)


def count(name: str, value: int | None, least: int = 1) -> int:
    """Returns 0 for None."""
    return 0 if value is None else _checks.whole(name, value, least, LARGEST)


def measure(name: str, value: Any, unit: str) -> float:
    """Refuses text such as "10asec", and a quantity whose own unit would be lost."""
    if isinstance(value, str | bytes) or hasattr(value, "unit"):
        raise TypeError(f"{name} is {value!r}, and must be a plain number in {unit}")
    return _checks.number(name, value)


def without_fits_axes(pixels: _checks.Array) -> _checks.Array:
    """Drops the two axes of length 1 that a radio FITS image has before its rows."""
    return pixels[..., 0, 0, :, :] if pixels.shape[-4:-2] == (1, 1) else pixels


def numbers_of(name: str, value: Any, length: int) -> list[float]:
    if np.shape(value) != (length,):
        raise TypeError(f"{name} must be {length} numbers")
    return [_checks.number(name, each) for each in value]


def stokes_of(name: str, pol: str) -> list[int]:
    """Returns the numbers, from 1 to 4, of letters such as "IQU"."""
    numbers = [1 + STOKES.find(letter) for letter in _checks.text(name, pol)]
    if not numbers or 0 in numbers or numbers != sorted(set(numbers)):
        raise ValueError(f"{name} is {pol!r}, and must be one or more of I, Q, U and V, in that order")
    return numbers


def pixel_of(scale: float) -> float:
    radians = measure("scale", scale, "radians, such as math.radians(10 / 3600) for 10 arcseconds")
    if not 1e-15 <= radians <= 1:
        raise ValueError(f"scale is {scale}, and must be a pixel's side in radians, from 1e-15 to 1")
    return radians


def grid_of(size: int | tuple[int, int], scale: float) -> Grid:
    nx, ny = _checks.two_sides("size", size if np.ndim(size) > 0 else (size, size), 16, 1 << 20)
    if nx % 2 != 0 or ny % 2 != 0:
        raise ValueError(f"size is {size}, and must be even")
    return Grid(nx, ny, pixel_of(scale))


def weighting_of(weighting: Weighting | str, joins_channels: bool = False) -> Named:
    own = Weighting(weighting) if isinstance(weighting, str) else weighting
    if not isinstance(own, Weighting):
        raise TypeError(f"weighting must be a Weighting or a scheme's name, not {type(own).__name__}")
    scheme = choice("weight", own.weight, ["natural", "uniform", "briggs"])
    if own.robust is not None and own.weight != "briggs":
        raise ValueError(f'robust is for the weight "briggs", and weight is "{own.weight}"')
    numbers = ["rank_filter", "minuv_l", "maxuv_l", "taper_tukey", "taper_inner_tukey", "padding"]
    return {
        "weight": scheme,
        "robust": 0.0 if own.robust is None else _checks.number("robust", own.robust),
        "taper_gaussian": measure("taper_gaussian", own.taper_gaussian, "radians"),
        "mf_weighting": joins_channels if own.mf_weighting is None else flag("mf_weighting", own.mf_weighting),
        **{name: _checks.number(name, getattr(own, name), may_be_infinite=name == "maxuv_l") for name in numbers},
    }


def keeps_weights(weighting: Weighting | str) -> bool:
    own = Weighting(weighting) if isinstance(weighting, str) else weighting
    return dataclasses.replace(own, mf_weighting=None) == Weighting()


def multiscale_of(given: Multiscale | bool) -> Named:
    """Returns the entry for CLEAN's settings, if there is one."""
    if not isinstance(given, Multiscale) and not flag("multiscale", given):
        return {}
    own = given if isinstance(given, Multiscale) else Multiscale()
    scales = [] if own.scales is None else _checks.array("scales", own.scales, "fiu", 1).astype(float).tolist()
    if own.scales is not None and (not scales or own.max_scales is not None):
        raise ValueError("scales must not be empty, and cannot be given with max_scales")
    settings = {
        "scales": scales,
        "max_scales": count("max_scales", own.max_scales),
        "scale_bias": _checks.number("scale_bias", own.scale_bias),
        "gain": _checks.number("gain", own.gain),
        "shape": choice("shape", own.shape, ["tapered-quadratic", "gaussian"]),
    }
    return {"multiscale": settings}


def local_rms_of(given: LocalRms | bool) -> Named:
    """Returns the entry for CLEAN's settings, if there is one."""
    if not isinstance(given, LocalRms) and not flag("local_rms", given):
        return {}
    own = given if isinstance(given, LocalRms) else LocalRms()
    settings = {
        "window": _checks.number("window", own.window),
        "with_min": choice("method", own.method, ["rms", "rms-with-min"]) == 1,
        "strength": _checks.number("strength", own.strength),
    }
    return {"local_rms": settings}
