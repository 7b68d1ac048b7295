"""The values that `startile.lens` takes and returns."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from ._checks import Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class Halo:
    """One of a Lenstool model's potentials.

    profile: "dpie", "piemd", "sie", "nfw", "point" for a point mass, or "sheet" for a shear and a mass sheet.
    z: The redshift.
    x, y: The centre, in arcsec.
    ellipticity: (a**2 - b**2) / (a**2 + b**2).
    angle: Degrees from +x towards +y.
    v_disp: Lenstool's velocity dispersion, in km/s.
    core, cut: Radii in arcsec. `core` is NFW's scale radius.
    kappa, gamma: A sheet's convergence and shear.
    mass: The mass of a point mass, in solar masses.

    A value that the profile has no use for is refused.
    """

    profile: str = "dpie"
    z: float
    x: float = 0.0
    y: float = 0.0
    ellipticity: float = 0.0
    angle: float = 0.0
    v_disp: float = 0.0
    core: float = 0.0
    cut: float = math.inf
    kappa: float = 0.0
    gamma: float = 0.0
    mass: float = 0.0


class Cosmology(NamedTuple):
    """H0 is in km/s/Mpc. Dark energy has w = w0 + wa * z / (1 + z). Without `omega_x` the universe is flat."""

    h0: float = 70.0
    omega_m: float = 0.3
    omega_x: float | None = None
    w0: float = -1.0
    wa: float = 0.0


class Image(NamedTuple):
    """An image at (x, y) arcsec, with the signed magnification `mu`.

    `kind` is "minimum", "saddle", "maximum" or "ring". `delay` is in days after the source's first image.
    """

    x: float
    y: float
    mu: float
    kind: str
    delay: float


class Ring(Image):
    """An Einstein ring about (x, y), with its `radius` in arcsec. `mu` is NaN."""

    radius: float


class Curve(NamedTuple):
    """A critical curve and its caustic: two arrays of [vertices, 2] in arcsec, which match vertex for vertex.

    A curve that is not `closed` leaves the field at both ends.
    """

    critical: Array
    caustic: Array
    closed: bool


class System(NamedTuple):
    """The observed images of one source, as an array of [images, 2] with x and y in arcsec, and its redshift."""

    images: ArrayLike
    zs: float


class Residual(NamedTuple):
    """How far a model misses one observed image. Positions are in arcsec.

    id, system: The names in the catalogue. For a list of systems they count from 1, as in "2.3" and "2".
    zs: The system's redshift.
    x, y, mu: The observed position, and the signed magnification there.
    dx, dy: The nearest predicted image less the observed one, or NaN if none is within 5 arcsec.
    source_x, source_y: The system's source.
    """

    id: str
    system: str
    zs: float
    x: float
    y: float
    mu: float
    dx: float
    dy: float
    source_x: float
    source_y: float


class Check(NamedTuple):
    """How well a model reproduces observed images. Each rms is in arcsec.

    n_matched: The number of observed images that have a predicted image within 5 arcsec.
    rms_image: The rms distance of all images from their matches, or NaN if some image has no match.
    rms_matched: That rms over the matched images only.
    rms_source: The rms distance of the images' rays from their systems' sources.
    images: A residual for each observed image, in the order in which they were given.
    """

    n_matched: int
    rms_image: float
    rms_matched: float
    rms_source: float
    images: list[Residual]


class ImageSpread(NamedTuple):
    """How one `image` of the best model varies over a posterior's samples.

    n_found: The number of samples that have this image.
    x, y, mu, delay: Arrays of the 16th, 50th and 84th percentiles over those samples: of the position in arcsec, of
        |mu|, and of the delay in days.
    """

    image: Image
    n_found: int
    x: Array
    y: Array
    mu: Array
    delay: Array
