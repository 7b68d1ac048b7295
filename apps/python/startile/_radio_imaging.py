"""`image` and `clean` of `startile.radio`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from . import _radio_settings as settings
from ._radio_data import DROPPED, Data, Window, without_lone_axis
from ._radio_models import ModelPlanes, beam_of
from ._radio_results import Beam, Cleaned, Cycle, Images, Sources
from ._radio_settings import LocalRms, Multiscale, Named, Weighting
from ._runtime import call, core

_ENDINGS = (None, "threshold", "niter", "nmiter", "divergence", "negative")
_COUNTS = ("components", "major_cycles", "rounds")


class _ImagingJob:
    """One run of the compiled job. Its sets of images are the output channels and then, for several, their mean."""

    def __init__(
        self,
        data: Data,
        weighting: Weighting | str,
        channels_out: int,
        epsilon: float,
        beam: Beam | tuple[float, float, float] | float | None,
        circular_beam: bool,
        joins_channels: bool = False,
    ) -> None:
        self.data = data
        self.channels = _checks.whole("channels_out", channels_out, 1, 2000)
        self.settings: Named = {
            "grid": data.grid._asdict(),
            "stokes": data.stokes,
            "weighting": settings.weighting_of(weighting, joins_channels),
            "channels_out": self.channels,
            "epsilon": _checks.number("epsilon", epsilon),
            "circular_beam": settings.flag("circular_beam", circular_beam),
        }
        if not settings.keeps_weights(weighting):
            data.check_unweighted()
        if beam is not None and circular_beam:
            raise ValueError("circular_beam is for a beam that is fitted, and beam is given")
        if beam is not None:
            self.settings["beam"] = beam_of(beam)

    def run(self, name: str, kinds: Sequence[str]) -> None:
        real = np.float64 if self.settings["epsilon"] < 1e-7 else np.float32
        self.sets = [
            {
                kind: np.zeros((1 if kind == "psf" else len(self.data.pol), *self.data.grid.shape), real)
                for kind in kinds
            }
            for _ in range(self.channels + (self.channels > 1))
        ]
        stores = [
            {kind: core.radio_store_to_write(planes[p]) for kind, planes in own.items() if p < len(planes)}
            for own in self.sets
            for p in range(len(self.data.pol))
        ]
        bands = self.data.bands()
        try:
            self.found = call(name, None, lambda job: core.radio_image(job, bands, self.settings, stores), {})
        except ValueError as error:
            if str(error).endswith("`scale`"):  # The program's flag carries its unit, so the shared message names none.
                error.args = (f"{error}, which is in radians",)
            raise
        if not all(np.isfinite(planes).all() for planes in self.sets[-1].values()):
            raise ValueError(
                "the image is not finite, because a visibility or a weight is so large that the sums overflow"
            )
        for note in self._notes():
            warnings.warn(note, RuntimeWarning, stacklevel=3)

    def _notes(self) -> Iterable[str]:
        firsts = self.found["outcomes"][:: len(self.data.pol)]
        if dropped := sum(outcome["dropped_samples"] for outcome in firsts):
            yield DROPPED.format(dropped)
        for k, outcome in enumerate(firsts):
            if outcome["weight"] == 0:
                yield f"output channel {k} has no usable samples: its dirty image and its PSF are 0"
                continue
            for letter, own in zip(self.data.pol, self._outcomes(k), strict=True):
                if own["weight"] == 0:
                    yield f"Stokes {letter} of output channel {k} has no usable samples: its dirty image is 0"
        cleaned = self.found["outcomes"] if "cleaning" in self.settings else []
        if any(own["weight"] != 0 and own["components"] == own["peak"] == own["retreats"] == 0 for own in cleaned):
            cause = "mask allows no pixel that has a peak" if "masks" in self.settings else "it has no peak"
            yield f"CLEAN found no components in an image, because {cause}"
        endings = [(_ENDINGS[outcome["ending"]], outcome["retreats"]) for outcome in self.found["outcomes"]]
        if any(ending == "divergence" or (ending == "nmiter" and retreats > 0) for ending, retreats in endings):
            yield "CLEAN diverged: try a lower mgain and a higher nmiter, or a mask"

    def _outcomes(self, k: int) -> list[Named]:
        count = len(self.data.pol)
        return list(
            self.found["outcomes"][k * count : (k + 1) * count] if k < self.channels else self.found["outcomes"]
        )

    def images(self, k: int) -> Named:
        """Returns set k's pixels, and its other members of `Images` except `channels`."""
        count = len(self.data.pol)
        groups = self.found["channels"][k : k + 1] or self.found["channels"]
        return {
            **{kind: without_lone_axis(planes) for kind, planes in self.sets[k].items()},
            "beam": Beam(*self.found["beams"][k * count]),
            "pol": self.data.pol,
            "scale": self.data.grid.scale,
            "centre": self.data.centre,
            "freq": np.concatenate([group["freq"] for group in groups]),
            "band": (min(group["band"][0] for group in groups), max(group["band"][1] for group in groups)),
            "weight": sum(outcome["weight"] for outcome in self._outcomes(k)[::count]),
        }

    def cleaned(self, k: int) -> Named:
        """Returns set k's members of `Cleaned`, except `channels` and `sources`."""
        cleaning, outcomes = self.settings["cleaning"], self._outcomes(k)
        apart = outcomes[:1] if cleaning["join_polarizations"] or cleaning["link_polarizations"] else outcomes
        counted = [self.found] if k == len(self.sets) - 1 else apart
        endings = {_ENDINGS[outcome["ending"]] for outcome in outcomes} - {None}
        return {
            **self.images(k),
            **{name: sum(own[name] for own in counted) for name in _COUNTS},
            "peak": max(outcome["peak"] for outcome in outcomes),
            "ending": endings.pop() if len(endings) == 1 else None,
        }

    def sources(self, shape: str) -> Sources | str:
        """Returns the list, or why there is none."""
        if (spectrum := self.found.get("spectrum")) is None:
            if "I" not in self.data.pol:
                return "the list is of Stokes I, which was not imaged"
            if "earlier_models" in self.settings and "multiscale" in self.settings["cleaning"]:
                return (
                    "the images of continue_from do not keep its scales. Clean from the start, "
                    "or continue without multiscale to list each pixel as a point"
                )
            return "several output channels need join_channels and fit_spectral_pol, which give a source one spectrum"
        components, terms = spectrum.shape()
        table = np.empty((components, 2 + terms))
        spectrum.tabulate(table)
        grid, centre = self.data.grid, self.data.centre
        y, x = np.divmod(table[:, 0].astype(np.int64), grid.nx)
        return Sources(x, y, table[:, 1], table[:, 2:], spectrum.reference_hz, shape, spectrum, grid, centre)


def image(
    data: Window | Iterable[Window],
    *,
    size: int | tuple[int, int],
    scale: float,
    weighting: Weighting | str = "natural",
    channels_out: int = 1,
    epsilon: float = 1e-5,
    beam: Beam | tuple[float, float, float] | float | None = None,
    circular_beam: bool = False,
) -> Images:
    """Returns the dirty image of each of the windows' polarisations, the PSF and the beam, by w-stacking.

    The images are divided by the sum of the weights. Samples that would alias are dropped, with a warning.

    size: The pixels on each side, or (nx, ny): even, and at least 16.
    scale: A pixel's side, in radians.
    weighting: A Weighting, or the name of its scheme. "natural" takes the windows' weights as they are.
    channels_out: Cuts the sorted frequencies into this many equal groups, each with images of its own.
    epsilon: Bounds the relative error, from 1e-12 to 0.1. Under 1e-7 the images are float64, and otherwise float32.
    beam: The beam of every image, or a circle's width in pixels. By default, each PSF is fitted.
    circular_beam: Fits a circle to the PSF in place of an ellipse.
    """
    job = _ImagingJob(Data(data, settings.grid_of(size, scale)), weighting, channels_out, epsilon, beam, circular_beam)
    job.run("image", ["dirty", "psf"])
    *channels, whole = map(job.images, range(len(job.sets)))
    return Images(**whole, channels=[Images(**own, channels=()) for own in channels])


def _masks_of(mask: ArrayLike, job: _ImagingJob) -> list[bytes]:
    stored, shape = _checks.array("mask", mask, "fiub"), job.data.grid.shape
    given = settings.without_fits_axes(stored)
    if given.shape not in (shape, (job.channels, *shape)):
        raise ValueError(f"mask has the shape {stored.shape}, and must have {shape} or {(job.channels, *shape)}")
    return [((plane != 0) & ~np.isnan(plane)).tobytes() for plane in given.reshape(-1, *shape)]


def _reporter(progress: Callable[[Cycle], object], pol: str) -> Callable[[int, int, int, float, float, int], None]:
    if not callable(progress):
        raise TypeError(f"progress must be a function, not {type(progress).__name__}")

    def report(channel: int, place: int, cycle: int, peak: float, flux: float, components: int) -> None:
        progress(
            Cycle(cycle, peak, flux, components, None if channel < 0 else channel, pol if place < 0 else pol[place])
        )

    return report


def clean(
    data: Window | Iterable[Window],
    *,
    size: int | tuple[int, int],
    scale: float,
    niter: int,
    weighting: Weighting | str = "natural",
    channels_out: int = 1,
    gain: float = 0.1,
    mgain: float = 0.8,
    nmiter: int = 20,
    threshold: float = 0,
    auto_threshold: float = 0,
    auto_mask: float = 0,
    auto_mask_nmiter: int | None = None,
    mask: ArrayLike | None = None,
    clean_border: float = 0,
    no_negative: bool = False,
    stop_negative: bool = False,
    multiscale: Multiscale | bool = False,
    local_rms: LocalRms | bool = False,
    join_channels: bool = False,
    deconvolution_channels: int | None = None,
    fit_spectral_pol: int | None = None,
    join_polarizations: bool = False,
    link_polarizations: str | None = None,
    continue_from: Cleaned | ArrayLike | None = None,
    epsilon: float = 1e-5,
    beam: Beam | tuple[float, float, float] | float | None = None,
    circular_beam: bool = False,
    progress: Callable[[Cycle], object] | None = None,
) -> Cleaned:
    """Returns the images of Cotton-Schwab CLEAN. The keywords that are not listed here are those of `image`.

    niter: The most components, for each set of images that are cleaned together.
    gain: The fraction of the peak that a component takes.
    mgain: The fraction of the peak that a major cycle takes.
    nmiter: The most major cycles, or 0 for any number.
    threshold: Stops at a peak of this many Jy per beam.
    auto_threshold: Stops at a peak of this many times the residual's noise.
    auto_mask: Cleans to this many times the noise, and then each scale only where it has had a component.
    auto_mask_nmiter: The most major cycles once that mask is fixed.
    mask: [ny, nx] or [channels_out, ny, nx]. Components are centred only where it is neither 0 nor NaN. Joined channels
        use the union of the planes.
    clean_border: No component lies within this percentage of a side from an edge.
    no_negative: Cleans only positive peaks.
    stop_negative: Stops at the first negative peak.
    multiscale: Cleans with components of several sizes. True takes the defaults of Multiscale.
    local_rms: Judges each pixel against the noise around it. True takes the defaults of LocalRms.
    join_channels: Seeks peaks in the mean of the output channels, and cleans them in each.
    deconvolution_channels: Averages joined channels into this many groups for the minor cycle.
    fit_spectral_pol: Each component of joined channels follows a polynomial in frequency of this many terms.
    join_polarizations: Seeks peaks in the root of the sum of the polarisations' squares, and cleans them in each.
    link_polarizations: Seeks peaks in these polarisations, such as "QU", and cleans them in all.
    continue_from: An earlier result, or its model as [channels_out, pol, ny, nx] without the axes of length 1. The
        model is subtracted from the data first, so `dirty` is what it leaves.
    progress: Is called with a Cycle after each major cycle. An exception from it ends CLEAN.
    """
    own = Data(data, settings.grid_of(size, scale))
    joins_channels = settings.flag("join_channels", join_channels)
    job = _ImagingJob(own, weighting, channels_out, epsilon, beam, circular_beam, joins_channels)
    if not 0 <= (border := _checks.number("clean_border", clean_border)) < 50:
        raise ValueError(f"clean_border is {clean_border}, and must be a percentage from 0 to under 50")
    if not joins_channels and (fit_spectral_pol, deconvolution_channels) != (None, None):
        raise ValueError("fit_spectral_pol and deconvolution_channels need join_channels=True")
    if auto_mask_nmiter is not None and not auto_mask:
        raise ValueError("auto_mask_nmiter needs auto_mask")
    linked = [] if link_polarizations is None else settings.stokes_of("link_polarizations", link_polarizations)
    job.settings["cleaning"] = {
        "niter": _checks.whole("niter", niter, 1, 1 << 40),
        "gain": _checks.number("gain", gain),
        "mgain": _checks.number("mgain", mgain),
        "nmiter": settings.count("nmiter", nmiter, least=0),
        "threshold": settings.measure("threshold", threshold, "Jy per beam"),
        "auto_threshold": _checks.number("auto_threshold", auto_threshold),
        "auto_mask": _checks.number("auto_mask", auto_mask),
        "auto_mask_nmiter": settings.count("auto_mask_nmiter", auto_mask_nmiter),
        "clean_border": border / 100,
        "no_negative": settings.flag("no_negative", no_negative),
        "stop_negative": settings.flag("stop_negative", stop_negative),
        "join_channels": joins_channels,
        "deconvolution_channels": settings.count("deconvolution_channels", deconvolution_channels),
        "fit_spectral_pol": settings.count("fit_spectral_pol", fit_spectral_pol),
        "join_polarizations": settings.flag("join_polarizations", join_polarizations),
        "link_polarizations": linked,
        **settings.multiscale_of(multiscale),
        **settings.local_rms_of(local_rms),
    }
    if mask is not None:
        job.settings["masks"] = _masks_of(mask, job)
    if progress is not None:
        job.settings["on_cycle"] = _reporter(progress, own.pol)
    if continue_from is not None:
        earlier = ModelPlanes("continue_from", continue_from, own)
        if (earlier.channels, earlier.pol) != (job.channels, own.pol):
            has = f"{earlier.channels} channels of {earlier.pol}"
            raise ValueError(f"continue_from has {has}, and must have {job.channels} of {own.pol}")
        job.settings["earlier_models"] = earlier.stores
    job.run("clean", ["dirty", "psf", "residual", "model", "image"])
    *channels, whole = map(job.cleaned, range(len(job.sets)))
    return Cleaned(
        **whole,
        channels=[
            Cleaned(**each, channels=(), _sources="only the whole result has a list, and its channels do not")
            for each in channels
        ],
        _sources=job.sources((multiscale if isinstance(multiscale, Multiscale) else Multiscale()).shape),
    )
