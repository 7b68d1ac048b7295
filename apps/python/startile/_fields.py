"""Exact statistics of arrays."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _checks, _gpu
from ._checks import Values
from ._gpu import GpuArray
from ._runtime import Communicator, call, core, runtime

STATISTICS = ("min", "max", "sum", "mean", "rms", "rms_exp", "std", "integral")
COUNTS = ("count", "nan", "inf")
_PLACES = ("argmin", "argmax")
SYSTEMS = ("cartesian", "cylindrical", "spherical")
_AVERAGES = ("mean", "rms", "rms_exp", "std")

# Ghost layers, spacing or 0, coordinates, inverse spacing, and whether it is periodic.
_Axis = tuple[int, float, tuple[float, ...], tuple[float, ...], bool]
_Asked = tuple[tuple[int, ...], int, tuple[str, ...], int | None, bool, bool, bool, str, str | None, tuple[_Axis, ...]]
_EXACT = 2.0**53 - 1


def _is_exact(whole_numbers: Values) -> bool:
    if isinstance(whole_numbers, GpuArray):
        return whole_numbers.assign(whole_numbers, limit=_EXACT)
    return bool(max(whole_numbers.max(), -whole_numbers.min()) <= _EXACT)


def _cells(given: ArrayLike, comm: Communicator) -> Values:
    values = _checks.anywhere("the array", given, "fiub", comm=comm)
    if not 1 <= values.ndim <= 3 or values.size == 0:
        raise ValueError(f"the array has the shape {values.shape}, and must have 1 to 3 dimensions and some cells")
    own = _checks.strided(values, _checks.real_type(values.dtype))
    if values.dtype.itemsize > 8 or (values.dtype.kind in "iu" and not _is_exact(own)):
        raise TypeError(f"float64 cannot hold this array of {values.dtype} exactly: convert it first")
    return own


def _in_three_dimensions(cells: Values) -> Values:
    if isinstance(cells, GpuArray):
        return cells.broadcast_to((1,) * (3 - cells.ndim) + cells.shape)
    return cells[(np.newaxis,) * (3 - cells.ndim)]


def _for_each_axis(name: str, given: Any, ndim: int) -> list[Any]:
    if given is None or np.isscalar(given):
        return [given] * ndim
    if len(given) != ndim:
        raise ValueError(f"{name} has {len(given)} entries, and needs one for each of the array's {ndim} axes")
    return list(given)


def _along_axis(name: str, given: Any, side: int) -> tuple[float, ...]:
    if given is None:
        return ()
    values = _checks.array(name, given, "fiu", 1)
    if len(values) != side or not np.isfinite(values).all():
        raise ValueError(f"{name} needs a finite value for each of the {side} cells along its axis, ghosts included")
    return tuple(values.astype(float).tolist())


def _axes(
    shape: tuple[int, ...], ghost: Any, coordinates: Any, inverse_spacing: Any, periodic: Any
) -> tuple[_Axis, ...]:
    """Returns the axes x, y and z, which are the array's axes from the last on."""
    given = {"ghost": ghost, "coordinates": coordinates, "inverse_spacing": inverse_spacing, "periodic": periodic}
    axes: list[_Axis] = []
    for side, layers, x, g, wraps in zip(
        shape, *(_for_each_axis(*each, len(shape)) for each in given.items()), strict=True
    ):
        is_spacing = x is not None and np.ndim(x) == 0
        spacing = _checks.number("a spacing in coordinates", x) if is_spacing else 0.0
        if is_spacing and spacing <= 0:
            raise ValueError(f"a spacing in coordinates is {spacing}, and must be above 0")
        if not isinstance(wraps, bool | np.bool_):
            raise TypeError(f"periodic must be True or False for each axis, not {type(wraps).__name__}")
        places = _along_axis("coordinates", None if is_spacing else x, side)
        layers = _checks.whole("ghost", layers, 0, (side - 1) // 2)
        axes.append((layers, spacing, places, _along_axis("inverse_spacing", g, side), bool(wraps)))
    return (*axes[::-1], *[(0, 0.0, (), (), True)] * (3 - len(shape)))


@functools.lru_cache(maxsize=4)
def _reducer(asked: _Asked, device: int, _thread: int) -> core.GpuReducer:
    """Returns a reducer, which is cached because making one takes longer than using it."""
    return core.GpuReducer(core.Question(*asked), device)


def _reduce_on_gpu(asked: _Asked, place: _gpu.Place, boxes: list[Values]) -> list[dict[str, Any]]:
    runtime.refuse_fork()
    start = time.perf_counter()
    rows = _reducer(asked, place.device, threading.get_ident()).reduce(boxes)
    seconds = time.perf_counter() - start
    runtime.last.run = (core.run_without_graph(seconds), "reduce", seconds)
    return rows


def reduce(
    array: ArrayLike,
    ops: str | Sequence[str] = ("min", "max", "mean", "rms"),
    *,
    vector: bool = False,
    profile: int | None = None,
    skip_nan: bool = False,
    coordinates: float | Sequence[ArrayLike | None] | None = None,
    inverse_spacing: Sequence[ArrayLike | None] | None = None,
    system: str = "cartesian",
    periodic: bool | Sequence[bool] = True,
    weights: str | None = None,
    ghost: int | Sequence[int] = 0,
    curl: bool = False,
    comm: Communicator = None,
) -> dict[str, Any]:
    """Returns statistics of an array of 1 to 3 dimensions, by name. Sums are exact, so all devices give the same bits.

    Slice the array to leave out ghost cells: that copies nothing. For a snapshot in files, see `startile.fields`.

    ops: Any of min, max, sum, mean, rms, rms_exp (the rms of exp), std and integral (over volume); count, nan and inf,
        which count cells; and argmin and argmax, the index of the first cell with the least or greatest number, or None
        if all are NaN.
    vector: `array` is three components, and the statistics are those of their length.
    profile: An axis. Each statistic is then an array, or for an index a list, with a value for each plane across it.
    skip_nan: Leaves NaNs out. Otherwise one NaN makes the statistics NaN.
    coordinates: For each axis of the array, its cells' coordinates or their even spacing; or one spacing for all.
    inverse_spacing: For each axis, None or the simulation's own di/dx, which replaces differences of the coordinates.
    system: cartesian, cylindrical or spherical. The array's axes are then [z, y, x], [z, phi, r] or [phi, theta, r].
    periodic: For all axes or for each. Where False, the end cells lie on walls and have half the volume.
    weights: What mean, rms, rms_exp and std average over: cells, or volume, the default on a stretched or curved grid.
    ghost: The layers at both ends of all axes, or of each, that only the curl reads. Indices start after them.
    curl: `array` is three components, along x, y and z, and the statistics are those of the length of their curl. It
        needs three ghost layers.
    comm: An mpi4py communicator. All ranks give the same array, such as a mapped file, and each reads a share of it.
    """
    comm = _checks.communicator(comm)
    names = [ops] if isinstance(ops, str) else list(ops)
    if not names or not set(names) <= {*STATISTICS, *COUNTS, *_PLACES}:
        raise ValueError(f"ops is {ops!r}: choose from {', '.join(STATISTICS + COUNTS + _PLACES)}")
    if system not in SYSTEMS:
        raise ValueError(f"system is {system!r}: choose from {', '.join(SYSTEMS)}")
    if weights not in (None, "cells", "volume"):
        raise ValueError(f"weights is {weights!r}: choose cells or volume")
    vector = vector or curl
    given: Any = _gpu.take("the array", array) if _gpu.is_on_gpu(array) else array
    if vector and len(given) != 3:
        raise ValueError(f"a vector has three components along its first axis, not {len(given)}")
    components = [_cells(each, comm) for each in (given if vector else [given])]
    if place := _gpu.place_of(*components):
        components = [place.put(each) for each in components]
    shape = components[0].shape
    if any(each.shape != shape for each in components):
        raise ValueError("the components differ in shape")
    ndim = len(shape)
    across = None if profile is None else ndim - 1 - _checks.whole("profile", profile, -ndim, ndim - 1) % ndim
    if across is not None and shape[ndim - 1 - across] > 65536:
        raise ValueError("a profile has at most 65536 planes: slice the array")
    axes = _axes(shape, ghost, coordinates, inverse_spacing, periodic)
    is_placed = any(spacing or places or g for _, spacing, places, g, _ in axes)
    averages_volume = weights != "cells" and (weights == "volume" or system != "cartesian" or is_placed)
    if curl or "integral" in names or (averages_volume and set(names) & set(_AVERAGES)):
        for side, (_, spacing, places, g, _) in zip(shape[::-1], axes, strict=False):
            if side > 1 and not (spacing or places or g):
                raise ValueError("a curl or a volume needs coordinates, or a spacing, for each axis of the array")
    boxes = [_in_three_dimensions(each) for each in components]
    statistics = tuple(name for name in STATISTICS if name in names) or ("min",)
    options = (statistics, across, bool(skip_nan), any(name in _PLACES for name in names))
    grid = (bool(curl), system, weights, axes)
    asked = (boxes[0].shape[::-1], len(boxes), *options, *grid)
    if place:
        rows = _reduce_on_gpu(asked, place, boxes)
    else:
        alike = {"array": boxes, "options": options, "grid": grid}
        rows = call("reduce", comm, lambda job: core.reduce(job, core.Question(*asked), boxes), alike)

    result: dict[str, Any] = {}
    for name in names:
        values = [row[name] for row in rows]
        if name in _PLACES:
            values = [at and tuple(reversed(at[:ndim])) for at in values]
        result[name] = values[0] if profile is None else values if name in _PLACES else np.array(values)
    return result
