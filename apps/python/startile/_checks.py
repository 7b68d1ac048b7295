"""Arguments as the compiled half takes them. An array is copied only if its type or layout will not do."""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _gpu
from ._gpu import GpuArray

Array = NDArray[Any]
Values = Array | GpuArray


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {type(value).__name__}")
    return value


def whole(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    count = int(value)
    if not least <= count <= most:
        raise ValueError(f"{name} is {count}, and must be from {least} to {most}")
    return count


def number(name: str, value: Any, *, may_be_infinite: bool = False) -> float:
    if not isinstance(value, numbers.Real) and (value := array(name, value, "fiu")).ndim > 0:
        raise TypeError(f"{name} must be one number")
    real = float(value)
    if math.isnan(real) or (math.isinf(real) and not may_be_infinite):
        raise ValueError(f"{name} is {real}, and must be finite")
    return real


def _check_attributes(name: str, value: Any, stored: Array) -> None:
    """An h5py dataset, or an xarray that was not decoded, converts to its stored numbers and not to its values."""
    attributes = getattr(value, "attrs", None)
    if not isinstance(attributes, Mapping) or stored.dtype.kind not in "fiuc":
        return
    for key, neutral in [("scale_factor", 1), ("add_offset", 0)]:
        if np.any(np.asarray(attributes.get(key, neutral)) != neutral):
            raise TypeError(f"{name} has the attribute {key}, which would be ignored: pass the scaled values")
    for key in ["_FillValue", "missing_value"]:
        marks = np.ravel(attributes.get(key, []))
        if marks.dtype.kind not in "fiuc":
            continue
        if stored.dtype.kind == "c":
            marks = marks[marks != 0]  # Zero is how a radar image marks an empty pixel anyway.
        if stored.dtype.kind in "fc":
            marks = marks.astype(stored.dtype)
        if any(np.any(stored == mark) for mark in marks):
            raise TypeError(f"{name} has values that its {key} marks as missing: replace them first, such as with NaN")


def _has_masked_values(value: Any) -> bool:
    if isinstance(value, list | tuple):
        is_nested = len(value) > 0 and isinstance(value[0], list | tuple | np.ndarray)
        return is_nested and any(map(_has_masked_values, value))
    return bool(np.ma.is_masked(value))


def _from_host(name: str, value: Any) -> Array:
    if type(value) is np.ndarray:
        return value
    if getattr(value, "unit", None) is not None and str(value.unit):
        raise TypeError(f"{name} has a unit, which would be ignored: pass plain numbers")
    is_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    # A netCDF4 variable becomes a masked array only here.
    converted = np.from_dlpack(value) if is_dlpack else np.asanyarray(value)
    # NumPy 2 would import numpy.ma here, and Python can lose a Ctrl-C during an import.
    if "numpy.ma" in sys.modules and (_has_masked_values(value) or _has_masked_values(converted)):
        raise TypeError(f"{name} has masked values, which would be used as they are: fill them first")
    result = np.asarray(converted)
    _check_attributes(name, value, result)
    return result


def anywhere(name: str, value: Any, kinds: str, ndim: int | None = None, comm: Any = None) -> Values:
    """`kinds` are NumPy's letters for those that will do. It stays on a GPU unless there is a `comm`."""
    result = _gpu.take(name, value) if _gpu.is_on_gpu(value) else _from_host(name, value)
    if result.dtype.kind not in kinds:
        wanted = "complex" if kinds == "c" else "real" if "f" in kinds else "integers or booleans"
        raise TypeError(f"{name} must be {wanted}, not {result.dtype}")
    if ndim is not None and result.ndim != ndim:
        raise ValueError(f"{name} has {result.ndim} dimensions, and must have {ndim}")
    return result if comm is None else _gpu.on_host(result)


def array(name: str, value: Any, kinds: str, ndim: int | None = None) -> Array:
    return _gpu.on_host(anywhere(name, value, kinds, ndim))


def shaped(name: str, value: Any, kinds: str, shape: tuple[int, ...], comm: Any = None) -> Values:
    result = anywhere(name, value, kinds, comm=comm)
    if result.shape != shape:
        raise ValueError(f"{name} has the shape {result.shape}, and must have {shape}")
    return result


def writable(name: str, out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Values:
    own = _gpu.take(name, out) if _gpu.is_on_gpu(out) else out
    if not isinstance(own, np.ndarray | GpuArray) or own.dtype != dtype:
        raise TypeError(f"{name} takes the result, and must be a NumPy or GPU array of {dtype}")
    if own.shape != shape or not (own.flags.writeable if isinstance(own, np.ndarray) else _gpu.may_change(out, own)):
        raise ValueError(f"{name} takes the result, and must be writable, with the shape {shape}")
    return own


def two_sides(name: str, value: Any, least: int, most: int) -> tuple[int, int]:
    if np.shape(value) != (2,):
        raise TypeError(f"{name} must be two integers")
    return whole(name, value[0], least, most), whole(name, value[1], least, most)


def real_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float32 for floats or their complex pairs, and float64 for the rest."""
    return np.dtype(np.float32 if (dtype.kind, dtype.itemsize) in (("f", 4), ("c", 8)) else np.float64)


def _is_strided(given: Values, dtype: DTypeLike) -> bool:
    is_aligned = isinstance(given, GpuArray) or given.flags.aligned
    return given.dtype == dtype and is_aligned and all(step % given.itemsize == 0 for step in given.strides)


def strided(given: Values, dtype: DTypeLike) -> Values:
    """With strides of whole elements, in the machine's byte order."""
    if _is_strided(given, dtype):
        return given
    return given.astype(dtype) if isinstance(given, GpuArray) else np.array(given, dtype)


def has_dense_rows(given: Values, dtype: DTypeLike) -> bool:
    lines, length = given.shape
    down, across = given.strides
    is_dense = (length <= 1 or across == given.itemsize) and (lines <= 1 or down >= length * given.itemsize)
    return is_dense and _is_strided(given, dtype)


def rows(given: Values, dtype: DTypeLike) -> Values:
    if has_dense_rows(given, dtype):
        return given
    return given.astype(dtype) if isinstance(given, GpuArray) else np.array(given, dtype, order="C")


def communicator(comm: Any) -> Any:
    """None stands for one rank."""
    if comm is None:
        return None
    from mpi4py import MPI

    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    if comm.Get_size() > 1 and MPI.Query_thread() < MPI.THREAD_MULTIPLE:
        raise ValueError("comm needs MPI_THREAD_MULTIPLE, which is mpi4py's default")
    return comm if comm.Get_size() > 1 else None


def is_same_group(comm: Any, group: Any) -> bool:
    from mpi4py import MPI

    own = comm.Get_group()
    is_same = bool(MPI.Group.Compare(own, group) == MPI.IDENT)
    own.Free()
    return is_same
