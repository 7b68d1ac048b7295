"""Radio gridding with the keywords, conventions and defaults of `ducc0.wgridder`.

With l = center_x + (i - npix_x // 2) * pixsize_x at pixel [i, j], m likewise, and n = sqrt(1 - l**2 - m**2):

    dirty2vis:  vis = wgt * sum(dirty * exp(-2j * pi * (u * l + v * m - w * (n - 1))) / n)
    vis2dirty:  its adjoint

u, v and w are `uvw`, in metres, times `freq` over the speed of light. A flip negates its coordinate, and
the centre on that axis. Without `do_wgridding`, w is 0 and nothing is divided by n; with it, pixels beyond the horizon
are 0.

These keywords are accepted and ignored: `nthreads` (see `startile.configure`), `verbosity`, `sigma_min`, `sigma_max`,
`allow_nshift` and `double_precision_accumulation`. The plan chooses what they would, and always keeps `epsilon`.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _checks, _gpu, _sharing
from ._checks import Array, Values
from ._gpu import GpuArray, Place
from ._runtime import Communicator, call, core, runtime

__all__ = ["Plan", "dirty2vis", "vis2dirty"]

_MOST_PIXELS = 1 << 20
_IGNORED = {"nthreads", "verbosity", "sigma_min", "sigma_max", "allow_nshift", "double_precision_accumulation"}


class _Setup(NamedTuple):
    """In the library's terms, whose x runs along a row of the image, and so along ducc0's y."""

    request: tuple[int, int, float, float, float, float, float, bool]
    uvw: Array
    freq: Array
    weights: Values

    @property
    def vis_shape(self) -> tuple[int, int]:
        return len(self.uvw), self.freq.size

    @property
    def alike(self) -> dict[str, object]:
        return {"precision": self.weights.dtype, "size, pixels, centre and epsilon": self.request}

    def with_finite_weights(self) -> _Setup:
        return self._replace(weights=_finite(self.weights))


def _finite(values: Values) -> Values:
    if isinstance(values, GpuArray):
        return values.astype(values.dtype, finite=True)
    return np.where(np.isfinite(values), values, values.dtype.type(0))


def _may_be_spoilt(result: Values) -> bool:
    """A term that is not finite, or that overflows a sum, leaves every row of the result huge or not finite.

    So one ordinary row clears the whole result, which saves a pass over it. A row of zeros, which may be masked or
    beyond the horizon, says nothing.
    """
    if 0 in result.shape:
        return False
    for sixteenths in (8, 3, 13, 6, 10, 1, 15):
        largest = np.abs(_gpu.on_host(result[len(result) * sixteenths // 16])).max()
        if largest != 0:
            return not largest < np.sqrt(np.finfo(largest.dtype).max)
    return True


def _is_spoilt(image: Values) -> bool:
    return _may_be_spoilt(image) and not np.isfinite(_gpu.on_host(image)).all()


def _check_predicted(vis: Values, weights: Values) -> None:
    """A weight that is not finite spoils only its own sample, as the formula says."""
    if not _may_be_spoilt(vis):
        return
    spoilt = ~np.isfinite(_gpu.on_host(vis))
    if spoilt.any() and 0 not in weights.shape:
        spoilt &= np.isfinite(_gpu.on_host(weights))
    if spoilt.any():
        raise ValueError(f"the visibilities are not finite: dirty is not finite, or is too large for {vis.dtype}")


def _masked(weights: Values | None, mask: Values, real: np.dtype[Any]) -> Values:
    if place := _gpu.place_of(weights, mask):
        own = place.full(mask.shape, 1, real) if weights is None else place.put(weights)
        return own.astype(real, mask=place.put(mask))
    used = _gpu.on_host(mask)
    return (used != 0).astype(real) if weights is None else np.where(used, _gpu.on_host(weights), real.type(0))


def _setup(
    *,
    uvw: ArrayLike,
    freq: ArrayLike,
    wgt: ArrayLike | None,
    mask: ArrayLike | None,
    real: np.dtype[Any],
    shape: tuple[int, ...],
    pixsize: tuple[float, float],
    center: tuple[float, float],
    flips: tuple[bool, bool, bool],
    epsilon: float,
    do_wgridding: bool,
    divide_by_n: bool,
    comm: Communicator,
) -> _Setup:
    given = _checks.array("uvw", uvw, "fiu", 2)
    if given.shape[1] != 3:
        raise ValueError(f"uvw has the shape {given.shape}, and must have 3 columns")
    least = 1e-7 if real == np.float32 else 1e-12
    if _checks.number("epsilon", epsilon) < least:
        raise ValueError(f"epsilon is {epsilon}, and with {real} must be at least {least}")
    frequencies = np.array(_checks.array("freq", freq, "fiu", 1)[np.newaxis], np.float64)
    samples = (len(given), frequencies.size)
    weights = None if wgt is None else _checks.shaped("wgt", wgt, "fiub", samples, comm)
    if mask is not None:
        weights = _masked(weights, _checks.shaped("mask", mask, "iub", samples, comm), real)

    dx, dy = (_checks.number(f"pixsize_{axis}", size) for axis, size in zip("xy", pixsize, strict=True))
    x0, y0 = (_checks.number(f"center_{axis}", at) for axis, at in zip("xy", center, strict=True))
    su, sv, sw = (-1.0 if flip else 1.0 for flip in flips)
    # A flat sky has no horizon, so a wide one is shrunk by a power of 2, and its baselines stretched.
    reach = math.hypot(abs(x0) + abs(dx) * shape[0], abs(y0) + abs(dy) * shape[1])
    scale = 1.0 if do_wgridding else 2.0 ** -max(0, math.frexp(reach)[1])
    own = np.empty(given.shape)
    core.swap_u_and_v(_checks.strided(given, np.float64), -su / scale, -sv / scale, sw if do_wgridding else 0.0, own)
    request = (
        shape[1],
        shape[0],
        dy * scale,
        dx * scale,
        sv * y0 * scale,
        su * x0 * scale,
        min(float(epsilon), 0.1),
        bool(do_wgridding and divide_by_n),
    )
    return _Setup(request, own, frequencies, np.empty((0, 0), real) if weights is None else _checks.rows(weights, real))


def _complex_type(real: np.dtype[Any]) -> np.dtype[Any]:
    return np.promote_types(real, np.complex64)


def _image_shape(npix_x: int, npix_y: int) -> tuple[int, int]:
    return _checks.whole("npix_x", npix_x, 1, _MOST_PIXELS), _checks.whole("npix_y", npix_y, 1, _MOST_PIXELS)


class _Result(NamedTuple):
    name: str
    given: Array | None
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    place: Place | None
    comm: Communicator

    def made_by(self, fill: Callable[[Values], object]) -> Array:
        """`fill` gets the caller's array if that will do, and otherwise one that is then copied to it."""
        own = None if self.given is None else _checks.writable(self.name, self.given, self.shape, self.dtype)
        is_on_host = self.comm is not None or isinstance(own, np.ndarray)
        if own is not None and _checks.has_dense_rows(own, self.dtype) and is_on_host == isinstance(own, np.ndarray):
            target = own
        else:
            target = _gpu.empty(None if is_on_host else self.place, self.shape, self.dtype)
        fill(target)
        if isinstance(own, GpuArray) and target is not own:
            own.assign(own.place.put(target))
        elif isinstance(own, np.ndarray) and target is not own:
            own[...] = target
        return _gpu.result(self.place, target) if self.given is None else self.given

    def imaged_by(self, fill: Callable[[Values, bool], object]) -> Array:
        """`fill` is called again, and told to leave out what is not finite, if that spoilt the image."""

        def fill_well(image: Values) -> None:
            for is_careful in (False, True):
                fill(image, is_careful)
                if self.comm is not None and isinstance(image, np.ndarray):
                    image[...] = _sharing.from_root(self.comm, np.ascontiguousarray(image))
                if not _is_spoilt(image):
                    return
            raise ValueError(f"the image is not finite: a visibility times its weight is too large for {self.dtype}")

        return self.made_by(fill_well)


def vis2dirty(
    *,
    uvw: ArrayLike,
    freq: ArrayLike,
    vis: ArrayLike,
    wgt: ArrayLike | None = None,
    npix_x: int = 0,
    npix_y: int = 0,
    pixsize_x: float,
    pixsize_y: float,
    epsilon: float,
    do_wgridding: bool = False,
    nthreads: int = 1,
    verbosity: int = 0,
    mask: ArrayLike | None = None,
    flip_u: bool = False,
    flip_v: bool = False,
    flip_w: bool = False,
    divide_by_n: bool = True,
    dirty: Array | None = None,
    sigma_min: float = 1.1,
    sigma_max: float = 2.6,
    center_x: float = 0.0,
    center_y: float = 0.0,
    allow_nshift: bool = True,
    double_precision_accumulation: bool = False,
    comm: Communicator = None,
) -> Array:
    """The dirty image of some visibilities, as [npix_x, npix_y], in the precision of `vis`.

    uvw: [rows, 3], in metres.
    freq: [channels], in Hz.
    vis, wgt, mask: [rows, channels]. A sample whose mask or weight is 0 is left out, whatever it holds. So is
        one that is not finite, at the cost of a second pass. A sample so large that the image overflows raises
        ValueError.
    pixsize_x, pixsize_y, center_x, center_y: In projected radians.
    epsilon: Bounds the relative error, in the 2-norm. At least 1e-12, or 1e-7 in single precision.
    dirty: Takes the result, and gives its size if `npix_x` and `npix_y` are 0.
    comm: An mpi4py communicator. Each rank gives its own rows, and all get the image of them all.
    """
    comm = _checks.communicator(comm)
    place = _gpu.place_of(vis, dirty, wgt, mask, uvw, freq)
    values = _checks.anywhere("vis", vis, "c", 2, comm)
    real = _checks.real_type(values.dtype)
    implied = (0, 0) if dirty is None else _checks.anywhere("dirty", dirty, "f", 2).shape
    shape = _image_shape(npix_x or implied[0], npix_y or implied[1])
    setup = _setup(
        uvw=uvw,
        freq=freq,
        wgt=wgt,
        mask=mask,
        real=real,
        shape=shape,
        pixsize=(pixsize_x, pixsize_y),
        center=(center_x, center_y),
        flips=(flip_u, flip_v, flip_w),
        epsilon=epsilon,
        do_wgridding=do_wgridding,
        divide_by_n=divide_by_n,
        comm=comm,
    )
    values = _checks.rows(_checks.shaped("vis", values, "c", setup.vis_shape), _complex_type(real))

    def fill(out: Values, is_careful: bool) -> None:
        own, samples = (setup.with_finite_weights(), _finite(values)) if is_careful else (setup, values)
        call("vis2dirty", comm, lambda job: core.image(job, *own, samples, out), own.alike, place=place)

    return _Result("dirty", dirty, shape, real, place, comm).imaged_by(fill)


def dirty2vis(
    *,
    uvw: ArrayLike,
    freq: ArrayLike,
    dirty: ArrayLike,
    wgt: ArrayLike | None = None,
    pixsize_x: float,
    pixsize_y: float,
    epsilon: float,
    do_wgridding: bool = False,
    nthreads: int = 1,
    verbosity: int = 0,
    mask: ArrayLike | None = None,
    flip_u: bool = False,
    flip_v: bool = False,
    flip_w: bool = False,
    divide_by_n: bool = True,
    vis: Array | None = None,
    sigma_min: float = 1.1,
    sigma_max: float = 2.6,
    center_x: float = 0.0,
    center_y: float = 0.0,
    allow_nshift: bool = True,
    comm: Communicator = None,
) -> Array:
    """The visibilities of an image, as [rows, channels], in the precision of `dirty`. Masked samples are 0.

    `vis` takes the result. With `comm`, all ranks give the same image, and each gets the visibilities of its own rows.
    An image that is not finite raises ValueError. The rest is as for `vis2dirty`.
    """
    comm = _checks.communicator(comm)
    place = _gpu.place_of(dirty, vis, wgt, mask, uvw, freq)
    model = _checks.anywhere("dirty", dirty, "fiu", 2, comm)
    real = _checks.real_type(model.dtype)
    setup = _setup(
        uvw=uvw,
        freq=freq,
        wgt=wgt,
        mask=mask,
        real=real,
        shape=model.shape,
        pixsize=(pixsize_x, pixsize_y),
        center=(center_x, center_y),
        flips=(flip_u, flip_v, flip_w),
        epsilon=epsilon,
        do_wgridding=do_wgridding,
        divide_by_n=divide_by_n,
        comm=comm,
    )
    model = _checks.rows(model, real)

    def fill(out: Values) -> None:
        alike = {**setup.alike, "dirty": model}
        call("dirty2vis", comm, lambda job: core.predict(job, *setup, model, out), alike, place=place)
        _check_predicted(out, setup.weights)

    return _Result("vis", vis, setup.vis_shape, _complex_type(real), place, comm).made_by(fill)


class Plan:
    """`vis2dirty` and `dirty2vis` for a solver that repeats them on the same baselines.

    The samples are sorted once, and stay on the device that grids them. It copies what it needs of its arguments, which
    are those of `vis2dirty`. `dtype` is that of the visibilities, to which input is converted: by default
    complex64, or complex128 for an `epsilon` under 1e-5. Threads that share a plan take turns.
    """

    def __init__(
        self,
        *,
        uvw: ArrayLike,
        freq: ArrayLike,
        npix_x: int,
        npix_y: int,
        pixsize_x: float,
        pixsize_y: float,
        epsilon: float,
        wgt: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        do_wgridding: bool = False,
        flip_u: bool = False,
        flip_v: bool = False,
        flip_w: bool = False,
        divide_by_n: bool = True,
        center_x: float = 0.0,
        center_y: float = 0.0,
        dtype: DTypeLike | None = None,
        comm: Communicator = None,
        **ignored: object,
    ) -> None:
        if unknown := ignored.keys() - _IGNORED:
            raise TypeError(f"Plan has no keyword {min(unknown)!r}")
        if dtype is None:
            dtype = np.complex64 if _checks.number("epsilon", epsilon) >= 1e-5 else np.complex128
        if np.dtype(dtype) not in (np.complex64, np.complex128):
            raise TypeError(f"dtype must be complex64 or complex128, not {np.dtype(dtype)}")
        self._comm = _checks.communicator(comm)
        self._real = _checks.real_type(np.dtype(dtype))
        self._shape = _image_shape(npix_x, npix_y)
        setup = _setup(
            uvw=uvw,
            freq=freq,
            wgt=wgt,
            mask=mask,
            real=self._real,
            shape=self._shape,
            pixsize=(pixsize_x, pixsize_y),
            center=(center_x, center_y),
            flips=(flip_u, flip_v, flip_w),
            epsilon=epsilon,
            do_wgridding=do_wgridding,
            divide_by_n=divide_by_n,
            comm=self._comm,
        )
        self._setup = setup._replace(weights=_gpu.on_host(_finite(setup.weights)))
        self._turn = threading.Lock()
        self._job: core.Job | None = None
        self._place: Place | None = None  # Of the job.
        self._run("Plan", lambda job: None, _gpu.place_of(wgt, mask, uvw, freq))

    def vis2dirty(self, vis: ArrayLike, dirty: Array | None = None) -> Array:
        """The dirty image, in `dirty` if that is given."""
        place = _gpu.place_of(vis, dirty)
        given = _checks.shaped("vis", vis, "c", self._setup.vis_shape, self._comm)
        values = _checks.rows(given, _complex_type(self._real))

        def fill(out: Values, is_careful: bool) -> None:
            samples = _finite(values) if is_careful else values
            self._run("Plan.vis2dirty", lambda job: core.image_sorted(job, samples, out), place)

        return _Result("dirty", dirty, self._shape, self._real, place, self._comm).imaged_by(fill)

    def dirty2vis(self, dirty: ArrayLike, vis: Array | None = None) -> Array:
        """The visibilities, in `vis` if that is given."""
        place = _gpu.place_of(dirty, vis)
        model = _checks.rows(_checks.shaped("dirty", dirty, "fiu", self._shape, self._comm), self._real)

        def fill(out: Values) -> None:
            self._run("Plan.dirty2vis", lambda job: core.predict_sorted(job, model, out), place, dirty=model)
            _check_predicted(out, self._setup.weights)

        return _Result("vis", vis, self._setup.vis_shape, _complex_type(self._real), place, self._comm).made_by(fill)

    def close(self) -> None:
        """Frees the sorted samples now, rather than with the plan. A later call sorts them again."""
        self._job = None

    def __enter__(self) -> Plan:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_turn": None, "_job": None, "_place": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _turn=threading.Lock())

    def _run(self, name: str, step: Callable[[core.Job], None], place: Place | None, **alike: object) -> None:
        def on_sorted_samples(job: core.Job) -> None:
            # An interruption, or `configure`, closes the graph.
            if job is not self._job:
                self._job = None
                core.sort(job, *self._setup)
                self._job = job
            step(job)

        runtime.refuse_fork()
        with self._turn:
            if self._job is None or not self._job.is_open():
                self._place = None
            if place and self._comm is None and (self._place is None or self._place.device != place.device):
                self._job, self._place = None, place
            alike = {**self._setup.alike, **alike}
            call(name, self._comm, on_sorted_samples, alike, self._job, keeps=True, place=self._place)
