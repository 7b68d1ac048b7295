"""Checks the arguments of `startile.lens`, and converts values to and from the compiled module's forms."""

from __future__ import annotations

import dataclasses
import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _checks, _gpu
from ._checks import Array
from ._lens_types import Halo, Image, Ring
from ._runtime import core

_PROFILES = {"sie": 1, "point": 7, "piemd": 8, "nfw": 12, "sheet": 14, "dpie": 81}
_SHAPE = ("ellipticity", "v_disp")
_KEYWORDS = {
    "sie": _SHAPE,
    "point": ("mass",),
    "piemd": (*_SHAPE, "core"),
    "nfw": (*_SHAPE, "core"),
    "sheet": ("kappa", "gamma"),
    "dpie": (*_SHAPE, "core", "cut"),
}
_KEYWORDS_OF_ALL = ("profile", "z", "x", "y", "angle")
MAPS = ("alphax", "alphay", "kappa", "gamma1", "gamma2", "mu", "rotation", "potential")
_GROUPS = {"deflection": ("alphax", "alphay"), "gamma": ("gamma1", "gamma2")}
_KINDS = ("minimum", "saddle", "maximum", "ring")
EVERYWHERE = (0.0, 0.0, 0.0, 0.0)

Field = tuple[float, float, float, float]
Redshift = float | Literal["norm"]
Planes = Literal["traced", "summed"]
Centres = Literal["plane", "seen"]


def _uses(profile: str, keyword: str) -> bool:
    return keyword in _KEYWORDS_OF_ALL or keyword in _KEYWORDS[profile]


def _values_of(halo: Halo) -> list[float]:
    if not isinstance(halo, Halo):
        raise TypeError(f"a halo must be a Halo or a dict of its keywords, not {type(halo).__name__}")
    if halo.profile not in _PROFILES:
        raise ValueError(f"profile is {halo.profile!r}, and must be one of {', '.join(_PROFILES)}")
    for field in dataclasses.fields(Halo):
        if not _uses(halo.profile, field.name) and getattr(halo, field.name) != field.default:
            raise ValueError(f"a halo with the profile {halo.profile!r} has no {field.name}")
    names = [field.name for field in dataclasses.fields(Halo)[1:]]
    return [
        _PROFILES[halo.profile],
        *(_checks.number(name, getattr(halo, name), may_be_infinite=name == "cut") for name in names),
    ]


def image_of(x: float, y: float, mu: float, kind: int, delay: float, radius: float) -> Image:
    if _KINDS[kind] != "ring":
        return Image(x, y, mu, _KINDS[kind], delay)
    ring = Ring(x, y, mu, "ring", delay)
    ring.radius = radius
    return ring


def redshift(zs: object) -> float:
    if isinstance(zs, str):
        if zs != "norm":
            raise ValueError(f'zs is {zs!r}, and must be a redshift or "norm"')
        return math.inf
    return _checks.number("zs", zs)


def checked_field(given: ArrayLike) -> Field:
    x_min, x_max, y_min, y_max = (
        _checks.number("field", edge) for edge in _gpu.on_host(_checks.shaped("field", given, "fiu", (4,)))
    )
    if not (x_min < x_max and y_min < y_max):
        raise ValueError("field must be (x_min, x_max, y_min, y_max), with each minimum under its maximum")
    return x_min, x_max, y_min, y_max


def rows_of(halos: Iterable[Halo]) -> Array:
    """Returns an array of [halos, 12], with each halo's values in the order of its fields."""
    return np.array([_values_of(halo) for halo in halos], np.float64)


def halos_of(rows: Array) -> list[Halo]:
    """Returns the halos of such rows, without the values that their profiles do not use."""
    profiles = {number: name for name, number in _PROFILES.items()}
    names = [each.name for each in dataclasses.fields(Halo)]
    halos: list[dict[str, Any]] = [
        dict(zip(names, [profiles[int(row[0])], *row[1:]], strict=True)) for row in rows.reshape(-1, 12).tolist()
    ]
    return [Halo(**{key: value for key, value in halo.items() if _uses(halo["profile"], key)}) for halo in halos]


def decoded(text: bytes) -> str:
    return text.decode(errors="replace")


def warn_of(doubts: Iterable[bytes]) -> None:
    """Issues a reader's warnings, as coming from the caller of a public method."""
    for doubt in doubts:
        warnings.warn(decoded(doubt), stacklevel=4)


def chosen_maps(maps: str | Sequence[str]) -> list[int]:
    """Returns the indices in MAPS of the maps that these names stand for, in order."""
    wanted = {part for name in ([maps] if isinstance(maps, str) else maps) for part in _GROUPS.get(name, [name])}
    if not wanted or not wanted <= set(MAPS):
        raise ValueError(f"maps is {maps!r}: choose from {', '.join([*MAPS, *_GROUPS])}")
    return sorted(map(MAPS.index, wanted))


def map_shape(count: int, size: int | tuple[int, int], dtype: DTypeLike) -> tuple[int, int, int]:
    """Checks the size and type of `count` maps, and returns the shape of their array."""
    nx, ny = _checks.two_sides("size", (size, size) if np.ndim(size) == 0 else size, 2, 1 << 20)
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise TypeError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
    return count, ny, nx


def refuse_degrees(reference: tuple[float, float] | None, rows: Array) -> None:
    """Raises if every row starts with an x and a y that are really RA and Dec beside the reference."""
    if reference is not None and len(rows) > 0 and all(core.is_ra_and_dec(*reference, row[0], row[1]) for row in rows):
        raise ValueError(
            "x and y look like RA and Dec, and must be arcsec from the model's reference, with x to the West: "
            "x = -3600 * (RA - RA0) * cos(Dec0) and y = 3600 * (Dec - Dec0). If they are, set `reference` to None"
        )


def rays_of(reference: tuple[float, float] | None, columns: Sequence[Any], shape: tuple[int, ...]) -> Array:
    """Broadcasts the columns x, y and zs to `shape`, and returns them as an array of [rays, 3]."""
    rays = np.empty((*shape, 3))
    for n, column in enumerate(columns):
        rays[..., n] = column
    if np.isnan(rays).any():
        raise ValueError("x, y or zs holds a NaN")
    refuse_degrees(reference, rays.reshape(-1, 3))
    return rays.reshape(-1, 3)


def source_of(reference: tuple[float, float] | None, x: float, y: float, zs: float) -> tuple[float, float, float]:
    if isinstance(zs, str):
        raise ValueError("zs must be a redshift here, since the delays depend on it")
    source = (_checks.number("x", x), _checks.number("y", y), _checks.number("zs", zs))
    refuse_degrees(reference, np.array([source]))
    return source


def circles_of(reference: tuple[float, float] | None, centre: ArrayLike, radii: ArrayLike) -> tuple[Array, Array]:
    middle = _gpu.on_host(_checks.shaped("centre", centre, "fiu", (2,))).astype(np.float64)
    refuse_degrees(reference, middle[None])
    return middle, _checks.array("radii", radii, "fiu").astype(np.float64)
