"""The models of `startile.radio`, as images: their visibilities, and their restored images."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from . import _radio_settings as settings
from ._checks import Array
from ._radio_data import Data, Window, without_lone_axis
from ._radio_results import Beam, Cleaned
from ._radio_settings import Grid
from ._runtime import call, core


class ModelPlanes:
    """A model's images as the compiled half reads them, by channel and then by polarisation."""

    def __init__(self, name: str, model: Cleaned | ArrayLike, data: Data) -> None:
        """An array is [channel, pol, ny, nx], without `pol` for one polarisation. It may lack `channel`."""
        if isinstance(model, Cleaned):
            if model.scale != data.grid.scale:
                raise ValueError(f"{name} has pixels of {model.scale} radians, and scale is {data.grid.scale}")
            data.check_centre(name, model.centre)
            self.pol, cube = model.pol, [own.model for own in model.channels or [model]]
        else:
            given = settings.without_fits_axes(_checks.array(name, model, "fiu"))
            self.pol, cube = data.pol, list(given) if given.ndim == 3 + (len(data.pol) > 1) else [given]
        shape = (len(self.pol), *data.grid.shape) if len(self.pol) > 1 else data.grid.shape
        if not cube or any(own.shape != shape for own in cube):
            has = cube[0].shape if isinstance(model, Cleaned) else np.shape(model)
            raise ValueError(f"{name} has the shape {has}, and must have {shape} in each of one or more channels")
        self.channels = len(cube)
        planes = [plane for own in cube for plane in (own if own.ndim == 3 else [own])]
        if not all(np.abs(plane).sum(dtype=np.float64) < 1e30 for plane in planes):
            raise ValueError(f"{name} has a pixel that is not finite, or pixels that add up to 1e30 Jy or more")
        self._kept = [_checks.rows(plane, _checks.real_type(plane.dtype)) for plane in planes]
        self.stores = [core.radio_store_to_read(plane) for plane in self._kept]


def _cuts_between(model: Cleaned, freq: Array) -> list[float]:
    """Returns the frequencies at which one output channel takes over from the last."""
    is_served = np.full(len(freq), not model.channels)
    for low, high in (own.band for own in model.channels):
        is_served |= (freq >= low - (high - low)) & (freq <= high + (high - low))
    if not is_served.all():
        raise ValueError(
            f"data has a channel at {freq[~is_served][0]:g} Hz, which is far from all of the model's bands"
        )
    return [float(below.freq[-1] + above.freq[0]) / 2 for below, above in itertools.pairwise(model.channels)]


def predict(
    model: Cleaned | ArrayLike, data: Window | Iterable[Window], *, scale: float | None = None, epsilon: float = 1e-5
) -> list[Array]:
    """Returns the model's visibilities for each window, as complex64 in Jy, in flagged rows too.

    Each array is [rows, channels], or [pol, rows, channels] if the windows have several polarisations. The windows'
    own `vis` and `weights` are not used.

    model: What `clean` returned. Each channel of the data takes the model of the output channel that imaged the nearest
        frequency, and a polarisation that was not imaged is 0. Or an array in Jy per pixel, which is [ny, nx], or
        [pol, ny, nx] for windows of several polarisations. With a further first axis of K planes, the data's
        frequencies are cut as for `channels_out=K`. A FITS image's [1, 1, ny, nx] counts as [ny, nx].
    scale: For an array: a pixel's side, in radians.
    epsilon: Bounds the relative error, from 1e-12 to 0.1. complex64 holds no better than 1e-7.
    """
    if isinstance(model, Cleaned):
        shape, scale = model.psf.shape, model.scale if scale is None else scale
    else:
        model = _checks.array("model", model, "fiu")
        shape = model.shape
    if scale is None or len(shape) < 2:
        raise ValueError("a model that is an array must have two or more dimensions, and needs scale")
    own = Data(data, Grid(shape[-1], shape[-2], settings.pixel_of(scale)))
    planes = ModelPlanes("model", model, own)
    results = [
        np.zeros((len(own.pol), len(uvw), len(hz)), np.complex64) for uvw, hz in zip(own.uvw, own.freq, strict=True)
    ]
    bands = [
        core.radio_band_to_write(uvw, hz[np.newaxis], own.stokes, list(result))
        for uvw, hz, result in zip(own.uvw, own.freq, results, strict=True)
    ]
    freq = np.unique(np.concatenate(own.freq))
    if isinstance(model, Cleaned):
        cuts = _cuts_between(model, freq)
    elif planes.channels > len(freq):
        raise ValueError(f"model has {planes.channels} channels, and data has only {len(freq)} distinct frequencies")
    else:
        cuts = [float(freq[k * len(freq) // planes.channels - 1]) for k in range(1, planes.channels)]
    named = {
        "grid": own.grid._asdict(),
        "epsilon": _checks.number("epsilon", epsilon),
        "stokes": settings.stokes_of("pol", planes.pol),
        "cuts": cuts,
    }
    call("predict", None, lambda job: core.radio_predict(job, bands, named, planes.stores), {})
    return [without_lone_axis(result) for result in results]


def _plane(name: str, pixels: ArrayLike) -> Array:
    return _checks.array(name, settings.without_fits_axes(_checks.array(name, pixels, "fiu")), "fiu", 2)


def beam_of(beam: Beam | tuple[float, float, float] | float) -> tuple[float, float, float]:
    if np.ndim(beam) == 0:
        width = settings.measure("beam", beam, "pixels")
        return width, width, 0.0
    major, minor, angle = settings.numbers_of("beam", beam, 3)
    return major, minor, angle


def fit_beam(psf: ArrayLike, *, circular_beam: bool = False) -> Beam:
    """Returns the least-squares fit of a Gaussian to the middle of a PSF, or raises ValueError if none fits.

    psf: [ny, nx], with a peak of 1 at [ny // 2, nx // 2].
    circular_beam: Fits a circle in place of an ellipse.
    """
    pixels = _plane("psf", psf)
    if min(pixels.shape) < 3 or not abs(pixels[len(pixels) // 2, pixels.shape[1] // 2] - 1) < 0.1:
        raise ValueError("psf must have 3 or more pixels a side, and a peak of 1 at [ny // 2, nx // 2]")
    fitted = core.radio_fit_beam(_checks.rows(pixels, np.float64), settings.flag("circular_beam", circular_beam))
    if fitted is None:
        raise ValueError("no Gaussian fits the main lobe of psf")
    return Beam(*fitted)


def restore(model: ArrayLike, residual: ArrayLike, beam: Beam | tuple[float, float, float] | float) -> Array:
    """Returns the residual plus the model convolved with the beam, in Jy per beam and in the residual's precision.

    model: [ny, nx], in Jy per pixel.
    residual: [ny, nx], in Jy per beam.
    beam: The major and minor widths in pixels and the position angle in degrees, or a circle's width.
    """
    fluxes, given = _plane("model", model), _plane("residual", residual)
    if given.shape != fluxes.shape or given.size == 0:
        raise ValueError(f"residual has the shape {given.shape}, and must have the model's, which must not be empty")
    if not np.isfinite(fluxes).all():
        raise ValueError("model has a pixel that is not finite")
    restored = np.empty(given.shape, _checks.real_type(given.dtype))
    kept = [_checks.rows(own, _checks.real_type(own.dtype)) for own in (fluxes, given)]
    first, second = map(core.radio_store_to_read, kept)
    arguments = (given.shape[1], given.shape[0], first, beam_of(beam), second, core.radio_store_to_write(restored))
    call("restore", None, lambda job: core.radio_restore(job, *arguments), {})
    return restored
