"""Snapshots of 3-D simulations, read and reduced by the code of the `startile reduce` command.

`open` reads the Pencil Code's and Astaroth's snapshots, HDF5, `.npy` and raw files. Arrays are indexed [z, y, x], and
every tuple with an entry for each axis, such as a shape, a box or a spacing, has that order too. In a cylinder the
axes are [z, phi, r], and in a sphere [phi, theta, r]. Lengths and times are in the simulation's own units.
"""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _checks
from ._checks import Array
from ._fields import COUNTS, STATISTICS, SYSTEMS
from ._runtime import call, core

__all__ = ["Grid", "Snapshot", "open", "open_series"]

_Path = str | os.PathLike[str]
_Names = str | Sequence[str]
_Box = slice | tuple[slice, ...]
_PLACES = ("argmin", "argmax", "argnan")
_MAX_SIDE = 2**30


def _choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if _checks.text(name, value) not in choices:
        raise ValueError(f"{name} is {value!r}: choose from {', '.join(choices)}")
    return str(value)


def _names(name: str, given: _Names) -> list[str]:
    """Returns a list of names. One string holds names between commas, as a flag of the command does."""
    if isinstance(given, str):
        return [each.strip() for each in given.split(",")]
    return [_checks.text(f"a name in {name}", each) for each in given]


def _along_xyz(name: str, given: Any) -> list[Any]:
    """Returns values along x, y and z, from one value for all axes or from three in the order z, y, x."""
    if np.ndim(given) == 0:
        return [given] * 3
    if len(given) != 3:
        raise ValueError(f"{name} has {len(given)} entries, and needs one for each of z, y and x")
    return list(given)[::-1]


def _interior(values: list[float], side: int) -> Array | None:
    ghosts = (len(values) - side) // 2
    return np.array(values[ghosts : ghosts + side]) if values else None


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """The geometry that a snapshot's files state. Each tuple is in the order z, y, x.

    shape: The number of interior cells along each axis.
    ghost: The ghost layers that the files store at both ends of each axis.
    system: "cartesian", "cylindrical" or "spherical", or None if the files do not say.
    spacing: The cell size that the files state, or None. It has no meaning along a stretched axis.
    coordinates: For each axis, the coordinates of its interior cells, or None. Angles are in radians.
    inverse_spacing: For each axis, the run's own di/dx at its interior cells, or None.
    periodic: For each axis, False if its end cells lie on walls, or None if that is unknown.
    is_even: True if no axis is stretched, and the system is not known to be curved.
    """

    shape: tuple[int, ...]
    ghost: tuple[int, ...]
    system: str | None
    spacing: tuple[float, ...] | None
    coordinates: tuple[Array | None, ...]
    inverse_spacing: tuple[Array | None, ...]
    periodic: tuple[bool | None, ...]
    is_even: bool


def _grid_of(header: Mapping[str, Any]) -> Grid:
    shape = tuple(header["size"][::-1])
    coordinates, inverse_spacing, periodic = zip(*header["axes"][::-1], strict=True)
    return Grid(
        shape=shape,
        ghost=tuple(header["ghosts"][::-1]),
        system=header["system"],
        spacing=header["spacing"] and tuple(header["spacing"][::-1]),
        coordinates=tuple(map(_interior, coordinates, shape)),
        inverse_spacing=tuple(map(_interior, inverse_spacing, shape)),
        periodic=periodic,
        is_even=header["is_even"],
    )


class Snapshot:
    """The fields of a simulation at one time. `open` and `open_series` make it.

    Cells are read only when they are asked for. A file that has changed since it was opened raises ValueError.

    source: The path of the snapshot's first file.
    time: The simulation's time, or None for a format that stores no time.
    fields: The names of the stored fields.
    grid: The snapshot's `Grid`.
    """

    def __init__(self, reader: core.SnapshotReader) -> None:
        header = reader.header()
        self._reader = reader
        self._widths: list[int] = header["widths"]
        self.source = os.fsdecode(header["source"])
        self.time: float | None = header["time"]
        self.fields: tuple[str, ...] = tuple(header["fields"])
        self.grid = _grid_of(header)

    def __repr__(self) -> str:
        return f"<Snapshot {self.source!r}: shape {self.grid.shape}, time {self.time}, fields {', '.join(self.fields)}>"

    def _corners(self, box: _Box) -> tuple[list[int], list[int]]:
        """Returns the box's first cell and one past its last, along x, y and z."""
        cuts = box if isinstance(box, tuple) else (box,)
        if len(cuts) > 3 or not all(isinstance(cut, slice) for cut in cuts):
            raise TypeError("box must be up to three slices along z, y and x, such as numpy.s_[10:20, :, :8]")
        cuts += (slice(None),) * (3 - len(cuts))
        spans = [range(side)[cut] for side, cut in zip(self.grid.shape, cuts, strict=True)][::-1]
        if not all(len(span) > 0 and span.step == 1 for span in spans):
            raise ValueError(f"box must hold some cells of the shape {self.grid.shape}, in steps of 1")
        return [span.start for span in spans], [span.stop for span in spans]

    def read(self, field: str, box: _Box = ()) -> Array:
        """Returns a stored field's interior cells, as a new array [z, y, x] of float32 or float64 as they are stored.

        field: One of the names in `fields`.
        box: Slices along z, y and x, with a step of 1. `read(field, box)` equals `read(field)[box]`, but reads only
            the box. The default is the whole grid.
        """
        number = self.fields.index(_choice("field", field, self.fields))
        first, end = self._corners(box)
        cells = np.empty(np.subtract(end, first)[::-1], f"f{self._widths[number]}")
        self._reader.read(number, first, cells)
        return cells

    def reduce(
        self,
        fields: _Names | None = None,
        ops: _Names = ("min", "max", "mean", "rms"),
        *,
        vector: Mapping[str, _Names] | None = None,
        alfven: Mapping[str, _Names] | None = None,
        exp: Mapping[str, _Names] | None = None,
        dot: Mapping[str, _Names] | None = None,
        curl: Mapping[str, _Names] | None = None,
        box: _Box = (),
        profile: str | None = None,
        histogram: int | None = None,
        range: tuple[float, float] | None = None,
        log_bins: bool = False,
        where: bool = False,
        skip_nan: bool = False,
        spacing: float | Sequence[float] | None = None,
        weights: str | None = None,
    ) -> dict[str, dict[str, Any]]:
        """Returns exact statistics of each quantity by its name, with the bits that `startile reduce` gives.

        The cells stream from the files, so a snapshot may be larger than the memory. Volumes and derivatives use the
        grid's own metric. Wherever names are taken, one string may hold several between commas.

        fields: The stored fields to report, by default all. A Pencil Code run also offers uu, oo, aa, bb, jj, rho and
            TT, and components such as "bb.x". An empty list reports only the derived quantities.
        ops: Any of min, max, sum, mean, rms, rms_exp (the rms of exp), std and integral (over volume).
        vector, alfven, exp, dot, curl: Derived quantities. Each maps a new name to the names that the quantity is made
            from, as in `vector={"u": "ux,uy,uz"}` or `alfven={"va": "bb,rho"}`. Components are in the order x, y, z.
        box: Slices along z, y and x, with a step of 1. The default is the whole grid.
        profile: "x", "y" or "z", for the statistics of each plane across that axis.
        histogram: The number of bins, up to 2**20.
        range: The histogram's lowest and highest edge, in the quantities' units. The default is each one's extremes.
        log_bins: Spaces the histogram's edges geometrically.
        where: Adds argmin, argmax and argnan: the index (z, y, x) in the whole grid of the first such cell, or None.
        skip_nan: Leaves out NaN cells. Otherwise one NaN makes every statistic NaN.
        spacing: The cell size of an even grid, as one number or along z, y and x. It replaces the files' own.
        weights: What averages are over: "cells", or "volume", which is the default on a stretched or curved grid.

        Each quantity's dict holds the `ops`, the numbers of cells `count`, `nan` and `inf`, and the `weights` that were
        used. `profile` adds a dict of arrays with one value for each plane, among them `coordinate` if the grid has
        coordinates. `histogram` adds a dict of `counts`, `edges`, and the numbers of cells `below` and `above` them.
        """
        statistics = [_choice("an entry of ops", op, STATISTICS) for op in _names("ops", ops)]
        if range is not None and len(range) != 2:
            raise ValueError("range must be two numbers: the lowest edge and the highest")
        kinds = {"vector": vector, "alfven": alfven, "exp": exp, "dot": dot, "curl": curl}
        for kind, quantities in kinds.items():
            if not isinstance(quantities, Mapping | None):
                raise TypeError(f"{kind} must be a dict from a new name to the names that it is made from")
        first, end = self._corners(box)
        request = core.reduce_request(
            ops=statistics,
            fields=None if fields is None else _names("fields", fields),
            derived=[(kind, name, _names(kind, of)) for kind in kinds for name, of in (kinds[kind] or {}).items()],
            first=first,
            end=end,
            profile=None if profile is None else "xyz".index(_choice("profile", profile, ("x", "y", "z"))),
            bins=0 if histogram is None else _checks.whole("histogram", histogram, 1, 2**20),
            range=None if range is None else [_checks.number("range", edge) for edge in range],
            log_bins=bool(log_bins),
            skip_nan=bool(skip_nan),
            where=bool(where),
            spacing=None if spacing is None else [_checks.number("spacing", d) for d in _along_xyz("spacing", spacing)],
            weights=None if weights is None else _choice("weights", weights, ("cells", "volume")),
        )
        used_weights, coordinates, found = call("reduce", None, lambda job: self._reader.reduce(job, request), {})
        return {
            name: {"weights": used_weights, **_statistics_of(quantity, statistics, where, coordinates)}
            for name, quantity in found.items()
        }


def _statistics_of(
    quantity: Mapping[str, Any], ops: Sequence[str], where: bool, coordinates: Sequence[float]
) -> dict[str, Any]:
    """Returns what was asked for of one quantity, which the compiled half gives with every statistic."""
    keys = [*COUNTS, *(op for op in ops if op != "rms_exp" or quantity["has_rms_exp"])]
    total = quantity["total"]
    result = {key: total[key] for key in keys}
    if where:
        result |= {key: total[key] and tuple(total[key][::-1]) for key in _PLACES}
    if planes := quantity["planes"]:
        result["profile"] = {key: np.array([plane[key] for plane in planes]) for key in keys}
        if coordinates:
            result["profile"]["coordinate"] = np.array(coordinates)
    counts, edges, below, above = quantity["histogram"]
    if counts:
        result["histogram"] = {"counts": np.array(counts), "edges": np.array(edges), "below": below, "above": above}
    return result


def _raw_layout(
    shape: Sequence[int] | None, dtype: DTypeLike | None, offset: int, axes: str
) -> tuple[list[int], int, bool, int] | None:
    if shape is None and dtype is None and offset == 0:
        return None
    if shape is None or dtype is None:
        raise ValueError("a raw file needs both shape and dtype")
    if axes != "zyx":
        raise ValueError("axes is not for raw files: the last entry of shape is their fastest axis, which is called x")
    stored = np.dtype(dtype)
    if stored.kind != "f" or stored.itemsize not in (4, 8):
        raise ValueError(f"dtype is {stored}, and must be float32 or float64, in either byte order")
    sides = [_checks.whole("shape", side, 1, _MAX_SIDE) for side in _along_xyz("shape", shape)]
    return sides, stored.itemsize, stored.str[0] == ">", _checks.whole("offset", offset, 0, 2**53)


def open_series(
    *paths: _Path,
    merge: bool = False,
    coords: str | None = None,
    ghost: int | Sequence[int] | None = None,
    axes: str = "zyx",
    name: str | None = None,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    offset: int = 0,
) -> list[Snapshot]:
    """Returns the snapshots in these files and folders: in order of time if all have a time, and otherwise as named.

    Every header and length is checked, and a fault raises ValueError. No cell is read.

    paths: `.npy`, HDF5 or raw files, or the Pencil Code's or Astaroth's files or folders. "run.h5:/gas/rho" names one
        HDF5 dataset. A Pencil Code run's folder stands for its latest snapshot, and Astaroth's for all its snapshots.
    merge: Joins all inputs into one snapshot, for fields that are stored one to a file.
    coords: "cartesian", "cylindrical" or "spherical", for a Pencil Code snapshot that has no param.nml.
    ghost: The ghost layers of files that do not state them, as one number or along z, y and x. The default is none.
    axes: The indices of a `.npy` or HDF5 array in its file: "zyx" or "xyz". `Snapshot.read` always gives [z, y, x].
    name: The name of the field in each raw or 3-D `.npy` file. The default is the file's stem.
    shape, dtype, offset: The layout of raw files: the cells along z, y and x with their ghosts, where x is fastest;
        float32 or float64 in either byte order, such as ">f4"; and the bytes before the first cell.
    """
    if not paths:
        raise TypeError("give at least one file or folder")
    readers, noted = core.open_snapshots(
        paths=[os.path.join(os.getcwd(), path) for path in paths],  # Cells are read later, perhaps after a chdir.
        ghosts=None if ghost is None else [_checks.whole("ghost", n, 0, _MAX_SIDE) for n in _along_xyz("ghost", ghost)],
        x_comes_first=_choice("axes", axes, ("zyx", "xyz")) == "xyz",
        raw=_raw_layout(shape, dtype, offset, axes),
        merge=bool(merge),
        name=_checks.text("name", name or ""),
        system=None if coords is None else _choice("coords", coords, SYSTEMS),
    )
    for warning in noted:
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    return [Snapshot(reader) for reader in readers]


def open(*paths: _Path, **options: Any) -> Snapshot:
    """Returns the one snapshot in these files or this folder. `open_series` describes the paths and the options.

    Raises ValueError if the paths hold several snapshots.
    """
    snapshots = open_series(*paths, **options)
    if len(snapshots) > 1:
        raise ValueError(f"the paths hold {len(snapshots)} snapshots: use open_series, or merge=True to join fields")
    return snapshots[0]
