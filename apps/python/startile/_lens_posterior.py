"""Many samples of a lens model, and the error bars that they give."""

from __future__ import annotations

import functools
import hashlib
import operator
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _checks, _sharing
from . import _lens_values as lens_values
from ._checks import Array
from ._lens_model import Model, needed
from ._lens_types import Cosmology, ImageSpread
from ._lens_values import EVERYWHERE, MAPS, Centres, Planes, Redshift, checked_field, redshift
from ._runtime import Communicator, Result, call, core

_MOST_SAMPLES = 1_000_000


class _Sample(NamedTuple):
    halos: Array
    cosmology: list[float]
    redshifts: dict[bytes, float]


class Posterior:
    """Samples of a model, such as the rows of a Markov chain. `len` counts them, and an index gives one as a `Model`.

    models: The samples, which must share their reference, `planes` and `centres`. The first is also the `model`,
        whose field is the default for maps and whose images `images` follows.

    An array of percentiles has the 16th, 50th and 84th along its first axis.
    """

    def __init__(self, models: Iterable[Model]) -> None:
        samples = None if isinstance(models, str | os.PathLike | Model) else list(models)
        if samples is None or not all(isinstance(model, Model) for model in samples):
            raise TypeError("Posterior takes a list of Models, and Posterior.from_bayes a chain's files")
        if not samples:
            raise ValueError("a posterior needs a sample")
        self._model = samples[0]
        if any((model.reference, model._tracing) != (self._model.reference, self._model._tracing) for model in samples):
            raise ValueError("all samples must have the same reference, planes and centres")
        self._samples = [
            _Sample(model._rows, np.array(model.cosmology).tolist(), needed(model._fit.redshifts)) for model in samples
        ]

    @classmethod
    def from_bayes(
        cls,
        par: str | os.PathLike[str],
        bayes: str | os.PathLike[str],
        *,
        samples: int | None = None,
        planes: Planes = "traced",
        centres: Centres = "plane",
    ) -> Posterior:
        """Reads a Lenstool chain, as `--bayes` does. `planes` and `centres` are as for `Model`.

        par: The chain's bestopt.par or its input file, which becomes the `model`.
        bayes: The chain's bayes.dat.
        samples: Takes this many rows, evenly spaced from the first. The default is all rows.
        """
        wanted = _MOST_SAMPLES if samples is None else _checks.whole("samples", samples, 1, _MOST_SAMPLES)
        file = core.ParFile(os.fsencode(par))
        rows = file.read_bayes(os.fsencode(bayes), wanted)
        if samples is not None and len(rows) < wanted:
            warnings.warn(f"samples is {wanted}, and there are only {len(rows)}", stacklevel=2)
        posterior = cls.__new__(cls)
        posterior._model = Model._from_file(file, planes, centres)
        posterior._samples = [_Sample(halos.reshape(-1, 12), cosmology, fitted) for (halos, cosmology), fitted in rows]
        return posterior

    @property
    def model(self) -> Model:
        """The model of the chain's .par file, or the first of a list."""
        return self._model

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Model:
        sample, base = self._samples[operator.index(index)], self._model
        model = Model(
            lens_values.halos_of(sample.halos),
            Cosmology(*sample.cosmology),
            field=base.field,
            reference=base.reference,
            planes=base._tracing[0],
            centres=base._tracing[1],
        )
        fitted = base._fit.redshifts
        model._fit = base._fit._replace(redshifts=fitted | sample.redshifts if isinstance(fitted, dict) else fitted)
        return model

    def __iter__(self) -> Iterator[Model]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<startile.lens.Posterior of {len(self)} samples>"

    def __getstate__(self) -> dict[str, Any]:
        return {"_model": self._model, "_samples": self._samples}

    def quantities(self, x: ArrayLike, y: ArrayLike, zs: ArrayLike, *, comm: Communicator = None) -> dict[str, Array]:
        """Returns the percentiles of each of `Model.quantities` and the potential, by name. Those of "mu" are of |mu|.

        `x` and `y`, in arcsec, and `zs` are broadcast to one shape, and each result is an array of [3, *shape].
        """
        comm = _checks.communicator(comm)
        depth = redshift(zs) if isinstance(zs, str) else _checks.array("zs", zs, "fiu")
        columns = (_checks.array("x", x, "fiu"), _checks.array("y", y, "fiu"), depth)
        shape = np.broadcast_shapes(*map(np.shape, columns))
        rays = lens_values.rays_of(self._model.reference, columns, shape)
        if np.ndim(depth) > 0 and (rays[:, 2] <= self._model._nearest).any():
            warnings.warn("some sources are behind no halo, and are not lensed", stacklevel=2)
        values = self._call("quantities", comm, core.posterior_points, (self._for_rays,), rays)
        values = (values if comm is None else comm.bcast(values)).reshape(len(rays), len(MAPS), 3)
        return {name: values[:, n].T.reshape(3, *shape) for n, name in enumerate(MAPS)}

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
        """Returns each map's mean and standard deviation as arrays of [ny, nx], named like "kappa-mean", "kappa-std".

        The magnification instead gives "mu-p16", "mu-p50" and "mu-p84", the percentiles of |mu|. The arguments are
        those of `Model.maps`, and `tolerance` saves most of the time.
        """
        comm = _checks.communicator(comm)
        which = lens_values.chosen_maps(maps)
        names = [
            f"{MAPS[n]}-{summary}"
            for n in which
            for summary in (("p16", "p50", "p84") if MAPS[n] == "mu" else ("mean", "std"))
        ]
        planes = _sharing.blank(comm, None, lens_values.map_shape(len(names), size, dtype), dtype)
        arguments = (self._model._field_or_own(field), redshift(zs), which, _checks.number("tolerance", tolerance))
        self._call("maps", comm, core.posterior_maps, (self._for_rays,), *arguments, result=planes)
        return dict(zip(names, _sharing.from_owners(comm, planes), strict=True))

    def images(
        self,
        x: float,
        y: float,
        zs: float,
        *,
        seen: bool = False,
        field: ArrayLike | None = None,
        system: str | None = None,
        comm: Communicator = None,
    ) -> list[ImageSpread]:
        """Returns the images of `model`, each followed to the nearest image of the same parity in every sample.

        The arguments are those of `Model.images`. For an observed object give `seen`, since a fit moves the source
        with the model. `system` names a system whose redshift was fitted: each sample then uses its own redshift, and
        `zs` serves `model`.
        """
        comm = _checks.communicator(comm)
        source = lens_values.source_of(self._model.reference, x, y, zs)
        key = None if system is None else _checks.text("system", system).encode()
        if key is not None and not any(key in sample.redshifts for sample in self._samples):
            raise ValueError(f"system is {system!r}, and no sample has a redshift for it")
        redshifts = [source[2] if key is None else sample.redshifts.get(key, source[2]) for sample in self._samples]
        arguments = (EVERYWHERE if field is None else checked_field(field), *source, bool(seen), redshifts)
        answer = self._call("images", comm, core.posterior_images, (self._model._model, self._for_rays), *arguments)
        images, spreads = answer if comm is None else comm.bcast(answer)
        return [
            ImageSpread(lens_values.image_of(*image), found, *map(np.array, percentiles))
            for image, (found, *percentiles) in zip(images, spreads, strict=True)
        ]

    def mass(self, radii: ArrayLike, *, centre: ArrayLike = (0, 0), comm: Communicator = None) -> Array:
        """Returns the percentiles of `Model.mass` in solar masses, as an array of [3, *radii.shape].

        `radii`, and the circles' `centre` (x, y), are in arcsec.
        """
        comm = _checks.communicator(comm)
        middle, sizes = lens_values.circles_of(self._model.reference, centre, radii)
        _, spreads = self._call("mass", comm, core.masses, (self._for_masses,), middle.tolist(), sizes.ravel().tolist())
        return np.transpose(spreads if comm is None else comm.bcast(spreads)).reshape(3, *sizes.shape)

    def mass_map(
        self,
        size: int | tuple[int, int] = 1000,
        *,
        field: ArrayLike | None = None,
        tolerance: float = 0.0,
        dtype: DTypeLike = np.float64,
        comm: Communicator = None,
    ) -> dict[str, Array]:
        """Returns "mass-mean" and "mass-std": the mean and standard deviation of `Model.mass_map` over the samples.

        Both are arrays of [ny, nx], in solar masses per square arcsec. The arguments are those of `Model.mass_map`.
        """
        comm = _checks.communicator(comm)
        planes = _sharing.blank(comm, None, lens_values.map_shape(2, size, dtype), dtype)
        arguments = (self._model._field_or_own(field), _checks.number("tolerance", tolerance))
        self._call(
            "mass_map", comm, core.mass_map, (self._model._unmoved(), self._for_masses), *arguments, result=planes
        )
        return dict(zip(("mass-mean", "mass-std"), _sharing.from_owners(comm, planes), strict=True))

    @functools.cached_property
    def _for_rays(self) -> list[core.LensModel]:
        planes, centres = self._model._tracing
        return [core.LensModel(s.halos, s.cosmology, planes == "summed", centres == "seen") for s in self._samples]

    @functools.cached_property
    def _for_masses(self) -> list[core.LensModel]:
        return [core.LensModel(sample.halos, sample.cosmology, True, False) for sample in self._samples]

    def _call(
        self,
        name: str,
        comm: Communicator,
        function: Callable[..., Result],
        models: tuple[object, ...],
        *arguments: object,
        result: Array | None = None,
    ) -> Result:
        """Returns `function(job, *models, *arguments)`. `result` is a last argument, which the function fills."""
        digest = hashlib.sha256()
        for sample in self._samples if comm is not None else []:
            digest.update(sample.halos.tobytes() + repr(sample.cosmology).encode())
        filled = () if result is None else (result,)
        alike = {
            "posterior": (self._model._identity(), digest.digest()),
            "arguments": (arguments, [(each.shape, each.dtype) for each in filled]),
        }
        return call(f"lens.posterior.{name}", comm, lambda job: function(job, *models, *arguments, *filled), alike)
