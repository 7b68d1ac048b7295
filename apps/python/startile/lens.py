"""Strong lensing by galaxy clusters, with Lenstool's profiles.

Angles are arcsec from the model's reference, with x to the West and y to the North. `zs` is the sources' redshift, or
"norm" for distance ratios of 1. With `comm`, an mpi4py communicator, all ranks give the same arguments, share the work,
and get the whole result.
"""

from __future__ import annotations

import dataclasses
import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _checks, _gpu, _sharing
from ._checks import Array, Values
from ._runtime import Communicator, Result, call, core

__all__ = ["Cosmology", "Curve", "Halo", "Image", "Model", "Ring"]

_PROFILES = {"sie": 1, "point": 7, "piemd": 8, "nfw": 12, "sheet": 14, "dpie": 81}
_SHAPE = ("ellipticity", "v_disp")
_KEYWORDS = {
    "sie": _SHAPE,
    "point": ("mass",),
    "piemd": (*_SHAPE, "core"),
    "nfw": (*_SHAPE, "core"),
    "sheet": ("kappa", "gamma"),
    "dpie": (*_SHAPE, "core", "cut"),
}
_KEYWORDS_OF_ALL = ("profile", "z", "x", "y", "angle")
_MAPS = ("alphax", "alphay", "kappa", "gamma1", "gamma2", "mu", "rotation", "potential")
_GROUPS = {"deflection": ("alphax", "alphay"), "gamma": ("gamma1", "gamma2")}
_KINDS = ("minimum", "saddle", "maximum", "ring")
_EVERYWHERE = (0.0, 0.0, 0.0, 0.0)

Field = tuple[float, float, float, float]
Redshift = float | Literal["norm"]
Planes = Literal["traced", "summed"]
Centres = Literal["plane", "seen"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Halo:
    """One of a Lenstool model's potentials.

    profile: "dpie", "piemd", "sie", "nfw", "point" for a point mass, or "sheet" for a shear and a mass sheet.
    ellipticity: (a**2 - b**2) / (a**2 + b**2).
    angle: Degrees from +x towards +y.
    v_disp: Lenstool's, in km/s.
    core, cut: Radii in arcsec. `core` is NFW's scale radius.
    kappa, gamma: A sheet's.
    mass: A point mass's, in solar masses.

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
    """`kind` is "minimum", "saddle", "maximum" or "ring". `delay` is in days after the first image."""

    x: float
    y: float
    mu: float
    kind: str
    delay: float


class Ring(Image):
    """An Einstein ring about (x, y), with its `radius` in arcsec. `mu` is NaN."""

    radius: float


class Curve(NamedTuple):
    """Two arrays of [vertices, 2], which match vertex for vertex. An open curve leaves the field at both ends."""

    critical: Array
    caustic: Array
    closed: bool


def _uses(profile: str, keyword: str) -> bool:
    return keyword in _KEYWORDS_OF_ALL or keyword in _KEYWORDS[profile]


def _values_of(halo: Halo) -> list[float]:
    if not isinstance(halo, Halo):
        raise TypeError(f"a halo must be a Halo or a dict of its keywords, not {type(halo).__name__}")
    if halo.profile not in _PROFILES:
        raise ValueError(f"profile is {halo.profile!r}, and must be one of {', '.join(_PROFILES)}")
    for field in dataclasses.fields(Halo):
        if not _uses(halo.profile, field.name) and getattr(halo, field.name) != field.default:
            raise ValueError(f"a halo with the profile {halo.profile!r} has no {field.name}")
    names = [field.name for field in dataclasses.fields(Halo)[1:]]
    return [
        _PROFILES[halo.profile],
        *(_checks.number(name, getattr(halo, name), may_be_infinite=name == "cut") for name in names),
    ]


def _image(x: float, y: float, mu: float, kind: int, delay: float, radius: float) -> Image:
    if _KINDS[kind] != "ring":
        return Image(x, y, mu, _KINDS[kind], delay)
    ring = Ring(x, y, mu, "ring", delay)
    ring.radius = radius
    return ring


def _redshift(zs: object) -> float:
    if isinstance(zs, str):
        if zs != "norm":
            raise ValueError(f'zs is {zs!r}, and must be a redshift or "norm"')
        return math.inf
    return _checks.number("zs", zs)


def _field(given: ArrayLike) -> Field:
    x_min, x_max, y_min, y_max = (
        _checks.number("field", edge) for edge in _gpu.on_host(_checks.shaped("field", given, "fiu", (4,)))
    )
    if not (x_min < x_max and y_min < y_max):
        raise ValueError("field must be (x_min, x_max, y_min, y_max), with each minimum under its maximum")
    return x_min, x_max, y_min, y_max


class Model:
    """Halos, which may lie at several redshifts.

    halos: Each is a `Halo`, or a dict of its keywords.
    field: (x_min, x_max, y_min, y_max), the default for maps and curves.
    reference: The (RA, Dec) of the origin, in degrees. Positions that all lie beside it when they are read as
        degrees are refused, since they must be arcsec.
    planes: "traced" follows each ray from one redshift of halos to the next. "summed" adds all at one position.
    centres: A halo's (x, y) is its place in its own "plane", or the place where it is "seen" on the sky.
    """

    def __init__(
        self,
        halos: Iterable[Halo | Mapping[str, Any]],
        cosmology: Cosmology | None = None,
        *,
        field: ArrayLike | None = None,
        reference: tuple[float, float] | None = None,
        planes: Planes = "traced",
        centres: Centres = "plane",
    ) -> None:
        if isinstance(halos, str | os.PathLike | Halo | Mapping):
            raise TypeError("Model takes a list of halos, and Model.from_par a file")
        self._halos = tuple(Halo(**halo) if isinstance(halo, Mapping) else halo for halo in halos)
        if not isinstance(cosmology, Cosmology | None):
            raise TypeError(f"cosmology must be a startile.lens.Cosmology, not {type(cosmology).__name__}")
        given = cosmology or Cosmology()
        given = given._replace(omega_x=1 - given.omega_m) if given.omega_x is None else given
        values = [_checks.number(name, value) for name, value in given._asdict().items()]
        if not self._halos:
            raise ValueError("a model needs a halo")
        if given.h0 <= 0:
            raise ValueError(f"h0 is {given.h0}, and must be above 0")
        if planes not in ("traced", "summed"):
            raise ValueError(f'planes is {planes!r}, and must be "traced" or "summed"')
        if centres not in ("plane", "seen") or (centres, planes) == ("seen", "summed"):
            raise ValueError(f'centres is {centres!r}, and must be "plane", or "seen" if the planes are traced')
        self._cosmology = Cosmology(*values)
        self._tracing: tuple[Planes, Centres] = (planes, centres)
        self._model = core.LensModel(
            [_values_of(halo) for halo in self._halos], values, planes == "summed", centres == "seen"
        )
        self._nearest = min(halo.z for halo in self._halos)
        self.field = None if field is None else _field(field)
        self.reference = reference

    @classmethod
    def from_par(cls, path: str | os.PathLike[str], *, planes: Planes = "traced", centres: Centres = "plane") -> Model:
        """Reads a Lenstool file, such as best.par, and its catalogues."""
        rows, cosmology, field, reference, doubts = core.read_par(os.fsencode(path))
        for doubt in doubts:
            warnings.warn(doubt.decode(errors="replace"), stacklevel=2)
        profiles = {number: name for name, number in _PROFILES.items()}
        names = [each.name for each in dataclasses.fields(Halo)]
        halos = [dict(zip(names, [profiles[int(row[0])], *row[1:]], strict=True)) for row in rows]
        halos = [{key: value for key, value in halo.items() if _uses(str(halo["profile"]), key)} for halo in halos]
        return cls(
            halos,
            Cosmology(*cosmology),
            field=field or None,
            reference=reference or None,
            planes=planes,
            centres=centres,
        )

    @property
    def halos(self) -> tuple[Halo, ...]:
        return self._halos

    @property
    def cosmology(self) -> Cosmology:
        return self._cosmology

    def __repr__(self) -> str:
        return f"<startile.lens.Model of {len(self._halos)} halos>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._halos, self._cosmology, self.field, self.reference, *self._tracing

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Model.__init__(
            self, *state[:2], **dict(zip(("field", "reference", "planes", "centres"), state[2:], strict=False))
        )

    def quantities(
        self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, potential: bool = False, comm: Communicator = None
    ) -> dict[str, Array]:
        """alphax, alphay, kappa, gamma1, gamma2, mu and rotation in one pass, and the potential if it is asked for.

        `x`, `y` and `zs` are broadcast together, and each result has their shape.
        """
        comm = _checks.communicator(comm)
        depth = _redshift(zs) if isinstance(zs, str) else _checks.array("zs", zs, "fiu")
        place = _gpu.place_of(x, y, zs)
        xy = (_checks.anywhere("x", x, "fiu"), _checks.anywhere("y", y, "fiu"))
        shape = np.broadcast_shapes(xy[0].shape, xy[1].shape, np.shape(depth))
        names = _MAPS if potential else _MAPS[:-1]
        planes: Values
        if place and comm is None and np.ndim(depth) == 0 and math.prod(shape) > 0:
            planes = self._on_gpu(place, xy, shape, _redshift(zs), bool(potential))
        else:
            planes = self._on_host(comm, (*map(_gpu.on_host, xy), depth), shape, names)
        return {name: _gpu.result(place, planes[n]) for n, name in enumerate(names)}

    def deflection(
        self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None
    ) -> tuple[Array, Array]:
        """(alphax, alphay) in arcsec. The source lies at (x - alphax, y - alphay)."""
        values = self.quantities(x, y, zs, comm=comm)
        return values["alphax"], values["alphay"]

    def convergence(self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None) -> Array:
        """kappa."""
        return self.quantities(x, y, zs, comm=comm)["kappa"]

    def shear(self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None) -> tuple[Array, Array]:
        """(gamma1, gamma2)."""
        values = self.quantities(x, y, zs, comm=comm)
        return values["gamma1"], values["gamma2"]

    def magnification(self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None) -> Array:
        """mu, which is negative where the parity is."""
        return self.quantities(x, y, zs, comm=comm)["mu"]

    def potential(self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None) -> Array:
        """In arcsec squared. Each halo's is 0 at its centre. A ray that is traced through several planes has NaN."""
        return self.quantities(x, y, zs, potential=True, comm=comm)["potential"]

    def maps(
        self,
        zs: Redshift,
        size: int | tuple[int, int] = 1000,
        *,
        field: ArrayLike | None = None,
        maps: str | Sequence[str] = ("deflection", "kappa", "gamma", "mu"),
        tolerance: float = 0.0,
        dtype: DTypeLike = np.float64,
        comm: Communicator = None,
    ) -> dict[str, Array]:
        """Maps of [ny, nx] by name, whose first and last pixels lie on the field's edges.

        size: One side, or (nx, ny).
        maps: Any of the names of `quantities`, "deflection" and "gamma".
        tolerance: Above 0, far halos are interpolated, many times faster, with errors within this.
        dtype: float64 for errors within 1e-7, or float32 for 2e-4 and the rounding to float32.
        """
        comm = _checks.communicator(comm)
        nx, ny = _checks.two_sides("size", (size, size) if np.ndim(size) == 0 else size, 2, 1 << 20)
        wanted = {part for name in ([maps] if isinstance(maps, str) else maps) for part in _GROUPS.get(name, [name])}
        if not wanted or not wanted <= set(_MAPS):
            raise ValueError(f"maps is {maps!r}: choose from {', '.join([*_MAPS, *_GROUPS])}")
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise TypeError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
        which = sorted(map(_MAPS.index, wanted))
        planes = np.empty((len(which), ny, nx), dtype)
        arguments = (self._field_or_own(field), _redshift(zs), which, _checks.number("tolerance", tolerance))
        alike = {
            "model": (self._halos, self._cosmology, self._tracing),
            "arguments": (arguments, planes.shape, planes.dtype),
        }
        call("lens.maps", comm, lambda job: core.maps(job, self._model, *arguments, planes), alike)
        return {_MAPS[n]: plane for n, plane in zip(which, _sharing.from_root(comm, planes), strict=True)}

    def images(
        self,
        x: float,
        y: float,
        zs: float,
        *,
        seen: bool = False,
        field: ArrayLike | None = None,
        comm: Communicator = None,
    ) -> list[Image]:
        """Every image with |mu| of 0.01 or more, of the source at (x, y), in the order of arrival.

        With `seen`, (x, y) is one of the images instead. With `field`, images outside it are not listed.
        """
        comm = _checks.communicator(comm)
        if isinstance(zs, str):
            raise ValueError("zs must be a redshift here, since the delays depend on it")
        source = (_checks.number("x", x), _checks.number("y", y), _checks.number("zs", zs))
        self._refuse_degrees(np.array([source]))
        rows = self._call(
            "images", comm, core.images, _EVERYWHERE if field is None else _field(field), *source, bool(seen)
        )
        return [_image(*row) for row in rows]

    def curves(
        self, zs: Redshift, *, field: ArrayLike | None = None, step: float = 0.05, comm: Communicator = None
    ) -> list[Curve]:
        """The critical curves and their caustics. Loops smaller than `step` arcsec may be lost."""
        comm = _checks.communicator(comm)
        if _checks.number("step", step) <= 0:
            raise ValueError(f"step is {step}, and must be above 0")
        rows = self._call("curves", comm, core.curves, self._field_or_own(field), _redshift(zs), float(step))
        found = [Curve(critical.reshape(-1, 2), caustic.reshape(-1, 2), closed) for critical, caustic, closed in rows]
        return found if comm is None else list(comm.bcast(found))

    def _refuse_degrees(self, rows: Array) -> None:
        """Each row starts with x and y."""
        reference = self.reference
        if (
            reference is not None
            and len(rows) > 0
            and all(core.is_ra_and_dec(*reference, row[0], row[1]) for row in rows)
        ):
            raise ValueError(
                "x and y look like RA and Dec, and must be arcsec from the model's reference, with x to the West: "
                "x = -3600 * (RA - RA0) * cos(Dec0) and y = 3600 * (Dec - Dec0). If they are, set `reference` to None"
            )

    def _on_host(
        self, comm: Communicator, columns: tuple[Any, ...], shape: tuple[int, ...], names: Sequence[str]
    ) -> Array:
        rays = np.empty((*shape, 3))
        for n, column in enumerate(columns):
            rays[..., n] = column
        if np.isnan(rays).any():
            raise ValueError("x, y or zs holds a NaN")
        self._refuse_degrees(rays.reshape(-1, 3))
        depth = columns[2]
        unlensed = np.count_nonzero((depth >= 0) & (depth <= self._nearest)) if np.ndim(depth) > 0 else 0
        if unlensed > 0:
            warnings.warn("some sources are behind no halo, and are not lensed", stacklevel=3)
        if rays.size == 0 or unlensed == np.size(depth):
            return np.array([np.full(shape, float(name == "mu")) for name in names])
        values = self._call("quantities", comm, core.points, rays.reshape(-1, 3), "potential" in names)
        return _sharing.from_root(comm, values).reshape(len(names), *shape)

    def _on_gpu(
        self, place: _gpu.Place, xy: Sequence[Values], shape: tuple[int, ...], zs: float, potential: bool
    ) -> Values:
        rays, values = (place.empty((planes, *shape), np.float64) for planes in (2, len(_MAPS) - (not potential)))
        for n, column in enumerate(xy):
            if not rays[n].assign(place.put(column).broadcast_to(shape), limit=core.widest_angle()):
                raise ValueError(f"x or y holds a NaN, or is beyond {core.widest_angle():g} arcsec")
        rows = [each.reshape(len(each), math.prod(shape)) for each in (rays, values)]
        call(
            "lens.quantities",
            None,
            lambda job: core.rays(job, self._model, zs, rows[0], rows[1], potential),
            {},
            place=place,
        )
        return values

    def _call(self, name: str, comm: Communicator, function: Callable[..., Result], *arguments: object) -> Result:
        alike = {"model": (self._halos, self._cosmology, self._tracing), "arguments": arguments}
        return call(f"lens.{name}", comm, lambda job: function(job, self._model, *arguments), alike)

    def _field_or_own(self, field: ArrayLike | None) -> Field:
        given = self.field if field is None else field
        if given is None:
            raise ValueError("the model has no field: give field=(x_min, x_max, y_min, y_max)")
        return _field(given)
