"""Arrays in a GPU's memory. They come and go through DLPack, so no array library is imported."""

from __future__ import annotations

import dataclasses
import math
import sys
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._compiled import core

_ON_HOST = (1, 3, 11)  # DLPack's CPU, and CUDA's and ROCm's pinned memory.
_MANAGED = 13
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


@dataclasses.dataclass(frozen=True)
class Place:
    """A GPU, and what makes an array of the caller's library there."""

    device: int
    adopt: Callable[[GpuArray], Any]

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> GpuArray:
        size = np.dtype(dtype).itemsize
        owner, address = core.gpu_allocate(self.device, math.prod(shape) * size)
        return GpuArray(self, owner, address, np.dtype(dtype), shape, _dense_strides(shape, size))

    def put(self, values: NDArray[Any] | GpuArray) -> GpuArray:
        if isinstance(values, GpuArray):
            return values
        is_odd = values.dtype.kind == "f" and values.itemsize not in (4, 8)
        dense = np.asarray(values, np.float64 if is_odd else values.dtype.newbyteorder("="), order="C")
        own = self.empty(dense.shape, dense.dtype)
        core.gpu_transfer(self.device, own.address, dense.ctypes.data, dense.nbytes)
        return own

    def full(self, shape: tuple[int, ...], value: float, dtype: DTypeLike) -> GpuArray:
        """It is one value, broadcast."""
        return self.put(np.array(value, dtype)).broadcast_to(shape)


@dataclasses.dataclass(frozen=True, eq=False)
class GpuArray:
    """Its attributes are those of NumPy's arrays."""

    place: Place
    owner: object
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no dimensions has no length")
        return self.shape[0]

    def __getitem__(self, index: int) -> GpuArray:
        first = self.address + range(len(self))[index] * self.strides[0]
        return dataclasses.replace(self, address=first, shape=self.shape[1:], strides=self.strides[1:])

    def broadcast_to(self, shape: tuple[int, ...]) -> GpuArray:
        own = (0 if length == 1 else step for length, step in zip(self.shape, self.strides, strict=True))
        return dataclasses.replace(self, shape=shape, strides=(0,) * (len(shape) - self.ndim) + tuple(own))

    def reshape(self, *shape: int) -> GpuArray:
        """Of a dense array."""
        return dataclasses.replace(self, shape=shape, strides=_dense_strides(shape, self.itemsize))

    def assign(
        self, values: GpuArray, mask: GpuArray | None = None, finite: bool = False, limit: float | None = None
    ) -> bool:
        """Where `mask` is 0, or with `finite` a value is not, it gets 0. Returns whether all were within `limit`."""
        masking = None if mask is None else mask._layout()
        return core.gpu_convert(self.place.device, self.shape, values._layout(), self._layout(), masking, finite, limit)

    def astype(self, dtype: DTypeLike, mask: GpuArray | None = None, finite: bool = False) -> GpuArray:
        """A dense copy, of floats or complex numbers."""
        copy = self.place.empty(self.shape, dtype)
        copy.assign(self, mask, finite)
        return copy

    def to_host(self) -> NDArray[Any]:
        is_float = self.dtype.kind in "fc"
        is_dense = self.strides == _dense_strides(self.shape, self.itemsize)
        dense = self if is_dense else self.astype(self.dtype if is_float else np.float64)
        values = np.empty(self.shape, dense.dtype)
        core.gpu_transfer(self.place.device, values.ctypes.data, dense.address, values.nbytes)
        return values.astype(self.dtype, copy=False)

    def __dlpack__(self, **_: object) -> object:
        steps = [step // self.itemsize for step in self.strides]
        kind = _CODES[self.dtype.kind]
        return core.gpu_offer(self, self.address, kind, 8 * self.itemsize, self.shape, steps, self.place.device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return core.gpu_type(), self.place.device

    def _layout(self) -> tuple[int, str, int, tuple[int, ...]]:
        return self.address, self.dtype.kind, self.itemsize, self.strides


def _dense_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _adopter(value: Any) -> Callable[[GpuArray], Any]:
    """The `from_dlpack` of this array's library. If it has none, results stay ours, and offer DLPack."""
    libraries = [sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(value).__mro__]
    if hasattr(value, "__array_namespace__"):
        libraries.insert(0, value.__array_namespace__())
    return next((each.from_dlpack for each in libraries if each and hasattr(each, "from_dlpack")), lambda own: own)


def is_on_gpu(value: Any) -> bool:
    if type(value) is np.ndarray or not hasattr(value, "__dlpack_device__"):
        return False
    return value.__dlpack_device__()[0] not in _ON_HOST


def take(name: str, value: Any) -> GpuArray:
    if isinstance(value, GpuArray):
        return value
    kind, device = value.__dlpack_device__()
    if core.gpu_type() == 0 or kind not in (core.gpu_type(), _MANAGED):
        raise TypeError(f"{name} is on a kind of GPU that this build of startile lacks: copy it to the host")
    try:
        owner, address, code, bits, shape, steps = core.gpu_take(value, device)
    except BufferError as error:
        raise TypeError(f"{name} cannot be shared through DLPack: {error}") from None
    letter = next((letter for letter, each in _CODES.items() if each == code), None)
    if letter is None or bits < {"f": 32, "c": 64}.get(letter, 8):
        raise TypeError(f"{name} has under single precision: convert it first")
    dtype = np.dtype(f"{letter}{bits // 8}")
    # CuPy gives a step backwards as a large unsigned one, which wraps to the right number of bytes.
    strides = tuple((step * dtype.itemsize + 2**63) % 2**64 - 2**63 for step in steps)
    array = GpuArray(Place(device, _adopter(value)), owner, address, dtype, tuple(shape), strides)
    return array.astype(dtype) if kind == _MANAGED and letter in "fc" else array


def may_change(value: Any, own: GpuArray) -> bool:
    """JAX's arrays never change, but its DLPack does not say so."""
    overlaps = any(step == 0 and length > 1 for length, step in zip(own.shape, own.strides, strict=True))
    is_copy = value.__dlpack_device__()[0] == _MANAGED
    return not (overlaps or is_copy or type(value).__module__.startswith("jax"))


def place_of(*values: Any) -> Place | None:
    """That of the first array on a GPU."""
    places = [
        value.place if isinstance(value, GpuArray) else Place(value.__dlpack_device__()[1], _adopter(value))
        for value in values
        if is_on_gpu(value)
    ]
    if len({place.device for place in places}) > 1:
        raise ValueError("the arrays are on several GPUs, and must be on one")
    return places[0] if places else None


def empty(place: Place | None, shape: tuple[int, ...], dtype: DTypeLike) -> Any:
    return np.empty(shape, dtype) if place is None else place.empty(shape, dtype)


def on_host(values: NDArray[Any] | GpuArray) -> NDArray[Any]:
    return values.to_host() if isinstance(values, GpuArray) else values


def result(place: Place | None, values: NDArray[Any] | GpuArray) -> NDArray[Any]:
    """As the caller's kind of array, which the stubs call NumPy's."""
    return cast(NDArray[Any], values if place is None else place.adopt(place.put(values)))
