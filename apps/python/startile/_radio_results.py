"""What the functions of `startile.radio` return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ._checks import Array
from ._radio_data import Centre
from ._radio_settings import Grid, numbers_of
from ._runtime import core


class Beam(NamedTuple):
    """An elliptical Gaussian with a peak of 1."""

    major: float
    """The full width at half maximum along the major axis, in pixels."""
    minor: float
    """The full width at half maximum along the minor axis, in pixels."""
    angle: float = 0
    """The major axis's position angle, from north through east, in degrees."""


class Cycle(NamedTuple):
    """The state of CLEAN after a major cycle, for the images that are cleaned together."""

    cycle: int
    """The major cycles so far, from 1."""
    peak: float
    """The residual's peak, in Jy per beam, with the factors of `multiscale` and `local_rms`."""
    flux: float
    """The flux of the components so far, in Jy: the channels' weighted mean, in the first polarisation."""
    components: int
    """The steps so far."""
    channel: int | None
    """The output channel, or None if several are joined."""
    pol: str
    """The Stokes parameters."""


@dataclass(frozen=True, eq=False)
class Sources:
    """CLEAN's components of Stokes I. Each array has an entry for each scale and pixel that holds a component."""

    x: Array
    y: Array
    """`x` and `y` index the images, as in `model[y, x]`."""
    scale: Array
    """In pixels. A component of scale 0 fills one pixel."""
    terms: Array
    """[components, terms], in Jy. The flux at f Hz is the sum of terms[:, i] * (f / reference_freq - 1) ** i."""
    reference_freq: float
    """In Hz."""
    shape: str
    """The profile of the components whose scale is above 0."""
    _spectrum: core.RadioSpectrum = field(repr=False)
    _grid: Grid = field(repr=False)
    _centre: Centre | None = field(repr=False)

    def __len__(self) -> int:
        return len(self.x)

    def text(self, centre: tuple[float, float] | None = None) -> str:
        """Returns the source list that `--save-source-list` writes, in the format that DP3 and LSMTool read.

        centre: The phase centre's right ascension and declination in degrees, for data that has none.
        """
        if self.shape != "gaussian" and self.scale.any():
            raise ValueError('a source list holds points and Gaussians: clean with Multiscale(shape="gaussian")')
        own = self._centre
        if (centre is None) == (own is None):
            raise ValueError("centre must be given if the data has no phase centre, and only then")
        if own is None:
            ra, dec = numbers_of("centre", centre, 2)
            if abs(dec) > 90:
                raise ValueError(f"centre has the declination {dec}, which must be from -90 to 90 degrees")
            own = (ra, dec, 0.0)
        return self._spectrum.source_list(self._grid._asdict(), own)


@dataclass(frozen=True, eq=False)
class Images:
    """What `image` returns. An image is [ny, nx], or for several polarisations [pol, ny, nx]."""

    dirty: Array
    """In Jy per beam."""
    psf: Array
    """[ny, nx]. The point spread function, whose peak is 1."""
    beam: Beam
    """The fit to the PSF, or the beam that was given. Its widths are in pixels."""
    channels: Sequence[Images]
    """If `channels_out` is above 1, the images of each output channel, of which the others here are the mean."""
    pol: str
    """The Stokes parameters, along the images' first axis."""
    scale: float
    """A pixel's side, in radians."""
    centre: Centre | None
    """The windows' phase centre."""
    freq: Array
    """The distinct frequencies of the data in these images, in Hz."""
    band: tuple[float, float]
    """The lower and the upper edge of those frequencies' channels, in Hz. The images' frequency is midway."""
    weight: float
    """The sum of the imaging weights, by which an output channel counts in the mean."""


@dataclass(frozen=True, eq=False)
class Cleaned(Images):
    """What `clean` returns. An image is [ny, nx], or for several polarisations [pol, ny, nx]."""

    channels: Sequence[Cleaned]
    residual: Array
    """In Jy per beam."""
    model: Array
    """In Jy per pixel, with any model that CLEAN continued from."""
    image: Array
    """The restored image, in Jy per beam."""
    components: int
    """The steps that made the model. Images that were cleaned together count once, here and in the next two."""
    major_cycles: int
    rounds: int
    """The rounds of all minor cycles. A round cleans one list of pixels, at one scale."""
    peak: float
    """The largest peak that CLEAN left, in Jy per beam, with the factors of `multiscale` and `local_rms`."""
    ending: str | None
    """What stopped CLEAN: "threshold", "niter", "nmiter", "divergence" or "negative". None if the images differ."""
    _sources: Sources | str = field(repr=False)

    @property
    def sources(self) -> Sources:
        """The components of Stokes I. Raises ValueError, with the reason, if there is no such list.

        There is none in `channels`, for channels that were not joined with a spectral fit, or after multiscale CLEAN
        with `continue_from`.
        """
        if isinstance(self._sources, str):
            raise ValueError(f"this result has no source list: {self._sources}")
        return self._sources
