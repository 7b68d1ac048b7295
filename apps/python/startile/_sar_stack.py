"""Radar geometry, and the coregistration of a stack."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._checks import Array
from ._runtime import Communicator, call, core
from ._sar import image_choice

_Path = str | os.PathLike[str]
_Window = tuple[tuple[int, int], tuple[int, int]]


def _paths(name: str, given: _Path | Iterable[_Path]) -> list[str]:
    paths = [os.fsdecode(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]
    if not paths:
        raise ValueError(f"{name} is empty, and must name a product")
    return paths


def _swaths(given: Iterable[int] | None) -> set[int]:
    return set() if given is None else {_checks.whole("swaths", swath, 1, 3) for swath in given}


def _window(given: _Window) -> tuple[int, int, int, int]:
    """Returns the first line and sample, and the numbers of lines and samples."""
    if np.shape(given) != (2, 2):
        raise TypeError("window must be ((first line, end line), (first sample, end sample))")
    (top, bottom), (left, right) = (_checks.two_sides("window", ends, 0, 1 << 20) for ends in given)
    if bottom <= top or right <= left:
        raise ValueError(f"window is {given}, and must not be empty")
    return top, left, bottom - top, right - left


class Ground(NamedTuple):
    """The ground points of pixels, as arrays of [lines, samples]. A pixel without one is NaN.

    lon, lat: In degrees.
    height: In metres above the WGS84 ellipsoid.
    incidence, azimuth: The direction to the radar, in degrees from the ellipsoid's normal and anticlockwise from north.
    """

    lon: Array
    lat: Array
    height: Array
    incidence: Array
    azimuth: Array


class Scene:
    """One date: a NISAR RSLC, or the slices of a Sentinel-1 acquisition. Opening it reads no pixels.

    products: One product, or a list of slices.
    orbits, swaths, frequency, pol: As for `coregister`.
    """

    date: str
    """The UTC day of the first line, as "20190803"."""
    first_time: np.datetime64
    """The UTC time of the first line."""
    shape: tuple[int, int]
    """The (lines, samples) of the merged grid, which is that of a stack with this scene as its reference."""
    bursts: int
    """The number of bursts, which is 1 for an RSLC."""

    def __init__(
        self,
        products: _Path | Iterable[_Path],
        *,
        orbits: _Path | None = None,
        swaths: Iterable[int] | None = None,
        frequency: str | None = None,
        pol: str | None = None,
    ) -> None:
        paths = _paths("products", products)
        self._files = core.SarScene(paths, os.fsdecode(orbits or ""), _swaths(swaths), *image_choice(frequency, pol))
        self.date, first_time, lines, samples, self.bursts = self._files.layout()
        self.first_time = np.datetime64(first_time)
        self.shape = (lines, samples)

    def __repr__(self) -> str:
        return f"<startile.sar.Scene of {self.date}: {self.shape[0]} lines x {self.shape[1]} samples>"

    def _convert(
        self, step: Callable[[int, Array], None], burst: int | None, **given: ArrayLike
    ) -> tuple[Array, Array]:
        arrays = np.broadcast_arrays(*(_checks.array(name, value, "fiu") for name, value in given.items()))
        values = np.array([array.ravel() for array in arrays], np.float64)
        step(0 if burst is None else _checks.whole("burst", burst, 1, self.bursts), values)
        return values[0].reshape(arrays[0].shape), values[1].reshape(arrays[0].shape)

    def ground(
        self, line: ArrayLike, sample: ArrayLike, height: ArrayLike, *, burst: int | None = None
    ) -> tuple[Array, Array]:
        """Returns the longitudes and latitudes, in degrees, of pixels at given heights above the ellipsoid.

        The three arrays are broadcast together. A pixel whose range does not reach its height gives NaN.

        burst: The burst in whose own grid the pixels count, from 1, by slice, swath and time. The default is the
            merged grid.
        """
        return self._convert(self._files.to_ground, burst, line=line, sample=sample, height=height)


def rdr2geo(scene: Scene, dem: _Path, *, geoid: _Path | None = None, window: _Window | None = None) -> Ground:
    """Returns the ground point of each pixel of a scene's merged grid, on a DEM. `Scene.ground` takes given heights.

    dem, geoid, window: As for `coregister`.
    """
    box = _window(((0, scene.shape[0]), (0, scene.shape[1])) if window is None else window)
    if box[0] + box[2] > scene.shape[0] or box[1] + box[3] > scene.shape[1]:
        raise ValueError(f"window is {window}, and must lie within {scene.shape[0]} lines x {scene.shape[1]} samples")
    out = np.empty((len(Ground._fields), box[2] * box[3]))
    files = os.fsdecode(dem), os.fsdecode(geoid or "")
    call("sar.rdr2geo", None, lambda job: scene._files.solve_ground(job, *files, box, out), {})
    return Ground(*out.reshape(-1, *box[2:]))


def geo2rdr(
    scene: Scene, lon: ArrayLike, lat: ArrayLike, height: ArrayLike, *, burst: int | None = None
) -> tuple[Array, Array]:
    """Returns the fractional lines and samples at which a scene sees ground points. They may lie outside its image.

    The three arrays are broadcast together. A point that the orbit does not pass, on the side it looks to, gives NaN.

    lon, lat: In degrees.
    height: In metres above the WGS84 ellipsoid.
    burst: As for `Scene.ground`.
    """
    return scene._convert(scene._files.to_radar, burst, lon=lon, lat=lat, height=height)


def coregister(
    reference: _Path | Iterable[_Path],
    secondaries: _Path | Iterable[_Path],
    dem: _Path,
    output: _Path,
    *,
    geoid: _Path | None = None,
    orbits: _Path | None = None,
    refine: bool = True,
    swaths: Iterable[int] | None = None,
    frequency: str | None = None,
    pol: str | None = None,
    window: _Window | None = None,
    geometry: bool = False,
    offsets: bool = False,
    comm: Communicator = None,
) -> dict[str, Any]:
    """Writes a stack to the folder `output`, as `startile coregister` does, and returns its coregister.json.

    Dates that the folder holds already are kept. The command's warnings are issued as RuntimeWarning.

    reference, secondaries: NISAR RSLCs, or Sentinel-1 IW SLCs as zips or .SAFE folders.
    dem: A height model, in any projection and in the common formats of GDAL's.
    geoid: The geoid's grid, or "none" for heights above the ellipsoid. Only a DEM that states ellipsoidal heights
        needs neither.
    orbits: For Sentinel-1, a folder of .EOF files, or "annotation" for the products' own state vectors.
    refine: Whether to measure each date's remaining shift from the pixels.
    swaths: For Sentinel-1, such as [1, 2]. The default is all of the reference's.
    frequency, pol: As for `Image`.
    window: The part of the grid to compute, as ((first line, end line), (first sample, end sample)), without the ends.
    geometry, offsets: Whether to write the ground points, and each date's offsets, too.
    """
    comm = _checks.communicator(comm)
    if isinstance(refine, str):
        raise TypeError("refine must be True or False")
    products = _paths("reference", reference) + _paths("secondaries", secondaries)
    settings = {
        "dem": os.fsdecode(dem),
        "output": os.fsdecode(output),
        "geoid": os.fsdecode(geoid or ""),
        "orbits": os.fsdecode(orbits or ""),
        "refine": bool(refine),
        "swaths": _swaths(swaths),
        **dict(zip(["frequency", "pol"], image_choice(frequency, pol), strict=True)),
        "window": None if window is None else _window(window),
        "geometry": bool(geometry),
        "offsets": bool(offsets),
    }
    alike = {"products": products, "arguments": repr(settings)}
    answer = call("sar.coregister", comm, lambda job: core.coregister(job, products, settings), alike)
    summary, doubts = json.loads((answer or "") if comm is None else comm.bcast(answer))
    for doubt in doubts:
        warnings.warn(doubt, RuntimeWarning, stacklevel=2)
    return dict(summary)
