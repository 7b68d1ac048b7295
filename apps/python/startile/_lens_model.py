"""One lens model, and all that it computes."""

from __future__ import annotations

import itertools
import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _checks, _gpu, _sharing
from . import _lens_values as lens_values
from ._checks import Array, Values
from ._lens_types import Check, Cosmology, Curve, Halo, Image, Residual, System
from ._lens_values import EVERYWHERE, MAPS, Centres, Field, Planes, Redshift, checked_field, redshift
from ._runtime import Communicator, Result, call, core

_MU_POWERS = {"mean": 0.0, "mu": 1.0, "root-mu": 0.5}
Setting = TypeVar("Setting")


class FitSettings(NamedTuple):
    """What a .par file's `image` section says. A fault there is kept, and raised only when its value is needed."""

    redshifts: dict[bytes, float] | ValueError
    mu_power: float | ValueError


def _value_or_fault(read: Callable[[], Setting]) -> Setting | ValueError:
    try:
        return read()
    except ValueError as fault:
        return fault.with_traceback(None)


def needed(setting: Setting | ValueError) -> Setting:
    if isinstance(setting, ValueError):
        raise ValueError(*setting.args)
    return setting


class _Observed(NamedTuple):
    """An observed image, with its place in the caller's order."""

    row: int
    id: str
    system: bytes
    zs: float
    x: float
    y: float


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
        self._rows = lens_values.rows_of(self._halos)
        self._model = core.LensModel(self._rows, values, planes == "summed", centres == "seen")
        self._fit = FitSettings({}, 0.0)
        self._nearest = min(halo.z for halo in self._halos)
        self.field = None if field is None else checked_field(field)
        self.reference = reference

    @classmethod
    def from_par(cls, path: str | os.PathLike[str], *, planes: Planes = "traced", centres: Centres = "plane") -> Model:
        """Reads a Lenstool file, such as best.par, and its catalogues. `planes` and `centres` are as for `Model`."""
        return cls._from_file(core.ParFile(os.fsencode(path)), planes, centres)

    @classmethod
    def _from_file(cls, par: core.ParFile, planes: Planes, centres: Centres) -> Model:
        (rows, cosmology), field, reference, doubts = par.contents()
        lens_values.warn_of(doubts)
        model = cls(
            lens_values.halos_of(rows),
            Cosmology(*cosmology),
            field=field or None,
            reference=reference or None,
            planes=planes,
            centres=centres,
        )
        model._fit = FitSettings(_value_or_fault(par.redshifts), _value_or_fault(par.mu_power))
        return model

    @property
    def halos(self) -> tuple[Halo, ...]:
        return self._halos

    @property
    def cosmology(self) -> Cosmology:
        return self._cosmology

    def __repr__(self) -> str:
        return f"<startile.lens.Model of {len(self._halos)} halos>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._halos, self._cosmology, self.field, self.reference, *self._tracing, self._fit

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Model.__init__(
            self, *state[:2], **dict(zip(("field", "reference", "planes", "centres"), state[2:], strict=False))
        )
        self._fit = state[6] if len(state) > 6 else self._fit

    def quantities(
        self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, potential: bool = False, comm: Communicator = None
    ) -> dict[str, Array]:
        """Returns alphax, alphay, kappa, gamma1, gamma2, mu and rotation by name, and the potential if it is asked for.

        `x` and `y`, in arcsec, and `zs` are broadcast together, and each result has their shape.
        """
        comm = _checks.communicator(comm)
        depth = redshift(zs) if isinstance(zs, str) else _checks.array("zs", zs, "fiu")
        place = _gpu.place_of(x, y, zs)
        xy = (_checks.anywhere("x", x, "fiu"), _checks.anywhere("y", y, "fiu"))
        shape = np.broadcast_shapes(xy[0].shape, xy[1].shape, np.shape(depth))
        names = MAPS if potential else MAPS[:-1]
        planes: Values
        if place and comm is None and np.ndim(depth) == 0 and math.prod(shape) > 0:
            planes = self._on_gpu(place, xy, shape, redshift(zs), bool(potential))
        else:
            planes = self._on_host(comm, (*map(_gpu.on_host, xy), depth), shape, names)
        return {name: _gpu.result(place, planes[n]) for n, name in enumerate(names)}

    def deflection(
        self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None
    ) -> tuple[Array, Array]:
        """Returns (alphax, alphay) in arcsec. The source lies at (x - alphax, y - alphay)."""
        values = self.quantities(x, y, zs, comm=comm)
        return values["alphax"], values["alphay"]

    def convergence(self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None) -> Array:
        """Returns kappa. The arguments are those of `quantities`."""
        return self.quantities(x, y, zs, comm=comm)["kappa"]

    def shear(self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None) -> tuple[Array, Array]:
        """Returns (gamma1, gamma2). The arguments are those of `quantities`."""
        values = self.quantities(x, y, zs, comm=comm)
        return values["gamma1"], values["gamma2"]

    def magnification(self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None) -> Array:
        """Returns mu, which is negative where the parity is negative. The arguments are those of `quantities`."""
        return self.quantities(x, y, zs, comm=comm)["mu"]

    def potential(self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None) -> Array:
        """Returns the potential in arcsec squared, or NaN for a ray that is traced through several planes.

        Each halo's potential is 0 at its centre. The arguments are those of `quantities`.
        """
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
        """Returns maps of [ny, nx] by name, whose first and last pixels lie on the field's edges.

        size: The pixels on each side, or (nx, ny).
        field: (x_min, x_max, y_min, y_max) in arcsec. The default is the model's field.
        maps: Any of the names of `quantities`, "deflection" and "gamma".
        tolerance: Above 0, far halos are interpolated, many times faster, with errors within this.
        dtype: float64 for errors within 1e-7, or float32 for 2e-4 and the rounding to float32.
        """
        comm = _checks.communicator(comm)
        which = lens_values.chosen_maps(maps)
        planes = np.empty(lens_values.map_shape(len(which), size, dtype), dtype)
        arguments = (self._field_or_own(field), redshift(zs), which, _checks.number("tolerance", tolerance))
        alike = {"model": self._identity(), "arguments": (arguments, planes.shape, planes.dtype)}
        call("lens.maps", comm, lambda job: core.maps(job, self._model, *arguments, planes), alike)
        return {MAPS[n]: plane for n, plane in zip(which, _sharing.from_root(comm, planes), strict=True)}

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
        """Returns every image with |mu| of 0.01 or more, of the source at (x, y) arcsec, in the order of arrival.

        With `seen`, (x, y) is one of the images instead. With `field`, images outside it are not listed.
        """
        comm = _checks.communicator(comm)
        source = lens_values.source_of(self.reference, x, y, zs)
        rows = self._call(
            "images", comm, core.images, EVERYWHERE if field is None else checked_field(field), *source, bool(seen)
        )
        return [lens_values.image_of(*row) for row in rows]

    def curves(
        self, zs: Redshift, *, field: ArrayLike | None = None, step: float = 0.05, comm: Communicator = None
    ) -> list[Curve]:
        """Returns the critical curves in `field`, and their caustics. Loops smaller than `step` arcsec may be lost."""
        comm = _checks.communicator(comm)
        if _checks.number("step", step) <= 0:
            raise ValueError(f"step is {step}, and must be above 0")
        rows = self._call("curves", comm, core.curves, self._field_or_own(field), redshift(zs), float(step))
        found = [Curve(critical.reshape(-1, 2), caustic.reshape(-1, 2), closed) for critical, caustic, closed in rows]
        return found if comm is None else list(comm.bcast(found))

    def check(
        self,
        images: str | os.PathLike[str] | Iterable[System],
        *,
        barycentre: Literal["mean", "mu", "root-mu"] | None = None,
        comm: Communicator = None,
    ) -> Check:
        """Returns how well the model reproduces observed images, as `startile lens check` does.

        images: The path of a Lenstool catalogue of multiple images, or a list of `System`. A catalogue takes the
            redshifts that the model's file has fitted, and a warning names the systems that cannot be checked.
        barycentre: A system's source is the plain "mean" of its rays, or their mean weighted by "mu" or "root-mu". The
            default follows the `forme` in the model's file, and is "mean" if there is none.
        """
        comm = _checks.communicator(comm)
        if barycentre is not None and barycentre not in _MU_POWERS:
            raise ValueError(f"barycentre is {barycentre!r}, and must be one of {', '.join(_MU_POWERS)}")
        mu_power = needed(self._fit.mu_power) if barycentre is None else _MU_POWERS[barycentre]
        observed = self._read_images(images) if isinstance(images, str | os.PathLike) else self._list_images(images)
        groups = [list(group) for _, group in itertools.groupby(observed, lambda image: image.system)]
        systems = [([(image.x, image.y) for image in group], group[0].zs) for group in groups]
        answer = self._call("check", comm, core.check, systems, mu_power)
        rows, summary = answer if comm is None else comm.bcast(answer)
        residuals = [
            Residual(image.id, lens_values.decoded(image.system), image.zs, image.x, image.y, *row)
            for image, row in sorted(zip(observed, rows, strict=True))
        ]
        return Check._make((*summary, residuals))

    def mass(self, radii: ArrayLike, *, centre: ArrayLike = (0, 0), comm: Communicator = None) -> Array:
        """Returns the projected mass within circles, in solar masses, in the shape of `radii`.

        radii: In arcsec, each from 1e-6 to 1e7.
        centre: The circles' (x, y), in arcsec.
        """
        comm = _checks.communicator(comm)
        middle, sizes = lens_values.circles_of(self.reference, centre, radii)
        arguments = (middle.tolist(), sizes.ravel().tolist())
        alike = {"model": self._identity(), "arguments": arguments}
        masses, _ = call("lens.mass", comm, lambda job: core.masses(job, [self._unmoved()], *arguments), alike)
        return np.reshape(masses if comm is None else comm.bcast(masses), sizes.shape)

    def mass_map(
        self,
        size: int | tuple[int, int] = 1000,
        *,
        field: ArrayLike | None = None,
        tolerance: float = 0.0,
        dtype: DTypeLike = np.float64,
        comm: Communicator = None,
    ) -> Array:
        """Returns the surface density in solar masses per square arcsec, as an array of [ny, nx].

        The arguments are those of `maps`. `tolerance` bounds the error of the density expressed as a convergence.
        """
        comm = _checks.communicator(comm)
        planes = _sharing.blank(comm, None, lens_values.map_shape(1, size, dtype), dtype)
        arguments = (self._field_or_own(field), _checks.number("tolerance", tolerance))
        alike = {"model": self._identity(), "arguments": (arguments, planes.shape, planes.dtype)}
        call("lens.mass_map", comm, lambda job: core.mass_map(job, self._unmoved(), [], *arguments, planes), alike)
        density: Array = _sharing.from_owners(comm, planes)[0]
        return density

    def _identity(self) -> object:
        """Returns what must be the same on all ranks."""
        return self._halos, self._cosmology, self._tracing

    def _unmoved(self) -> core.LensModel:
        """Returns the model for masses, whose halos stay at their given centres whatever `centres` is."""
        return core.LensModel(self._rows, np.array(self._cosmology).tolist(), True, False)

    def _read_images(self, path: str | os.PathLike[str]) -> list[_Observed]:
        rows, doubts = core.read_systems(os.fsencode(path), self._model, self.reference, needed(self._fit.redshifts))
        lens_values.warn_of(doubts)
        return [_Observed(row, lens_values.decoded(name), system, zs, x, y) for row, name, system, x, y, zs in rows]

    def _list_images(self, systems: Iterable[System]) -> list[_Observed]:
        observed: list[_Observed] = []
        for number, (images, given_zs) in enumerate(systems, 1):
            positions, zs = _checks.array("images", images, "fiu"), _checks.number("zs", given_zs)
            if positions.ndim != 2 or positions.shape[1] != 2 or len(positions) < 2:
                raise ValueError(f"system {number} must have two images or more, as an array of [images, 2]")
            if zs <= self._nearest:
                raise ValueError(f"system {number} has redshift {zs}, which is not behind the lens at {self._nearest}")
            lens_values.refuse_degrees(self.reference, positions)
            for n, (x, y) in enumerate(positions.astype(float).tolist(), 1):
                observed.append(_Observed(len(observed), f"{number}.{n}", b"%d" % number, zs, x, y))
        if not observed:
            raise ValueError("there is no system to check")
        return observed

    def _on_host(
        self, comm: Communicator, columns: tuple[Any, ...], shape: tuple[int, ...], names: Sequence[str]
    ) -> Array:
        rays = lens_values.rays_of(self.reference, columns, shape)
        depth = columns[2]
        unlensed = np.count_nonzero((depth >= 0) & (depth <= self._nearest)) if np.ndim(depth) > 0 else 0
        if unlensed > 0:
            warnings.warn("some sources are behind no halo, and are not lensed", stacklevel=3)
        if rays.size == 0 or unlensed == np.size(depth):
            return np.array([np.full(shape, float(name == "mu")) for name in names])
        values = self._call("quantities", comm, core.points, rays, "potential" in names)
        return _sharing.from_root(comm, values).reshape(len(names), *shape)

    def _on_gpu(
        self, place: _gpu.Place, xy: Sequence[Values], shape: tuple[int, ...], zs: float, potential: bool
    ) -> Values:
        rays, values = (place.empty((planes, *shape), np.float64) for planes in (2, len(MAPS) - (not potential)))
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
        alike = {"model": self._identity(), "arguments": arguments}
        return call(f"lens.{name}", comm, lambda job: function(job, self._model, *arguments), alike)

    def _field_or_own(self, field: ArrayLike | None) -> Field:
        given = self.field if field is None else field
        if given is None:
            raise ValueError("the model has no field: give field=(x_min, x_max, y_min, y_max)")
        return checked_field(given)
