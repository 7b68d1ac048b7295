"""The likelihood and the priors of a Lenstool input file, for many sets of parameters at once."""

from __future__ import annotations

import math
import os
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from . import _lens_values as lens_values
from ._checks import Array
from ._lens_model import FitSettings, Model
from ._lens_types import Cosmology
from ._runtime import Communicator, call, core


class Prior(NamedTuple):
    """One parameter's prior, in the unit that its name gives.

    kind: "flat" between `a` and `b`, or "gaussian" with the mean `a` and the standard deviation `b`.
    least, most: The prior's bounds, once it is cut to what is physical and to eight standard deviations.
    """

    name: str
    kind: Literal["flat", "gaussian"]
    a: float
    b: float
    least: float
    most: float


class Likelihood:
    """The likelihood that `startile lens fit` uses for a Lenstool file, whose `multfile` names the images.

    forme, sigpos: These replace the file's `forme` and `sigposArcsec`.
    distinct: If true, a model that predicts one image where two are seen has a likelihood of 0.

    Every method takes `values` as an array of [..., parameters], in the order of `names`, and evaluates all its rows in
    one job. So give it many rows at once. A row that loses an image, or that is not physical, has a likelihood of 0.
    """

    def __init__(
        self,
        par: str | os.PathLike[str],
        *,
        forme: int | None = None,
        sigpos: float | None = None,
        distinct: bool = False,
    ) -> None:
        self._arguments = (
            os.path.abspath(os.fsencode(par)),
            None if forme is None else _checks.whole("forme", forme, -1000, 1000),
            None if sigpos is None else _checks.number("sigpos", sigpos),
            bool(distinct),
        )
        self._read(os.fsencode(par))

    def _read(self, path: bytes) -> None:
        self._file = core.FitFile(path, *self._arguments[1:])
        self._identity = self._file.identity()
        par = self._file.par()
        _, self._field, self._reference, doubts = par.contents()
        lens_values.warn_of(doubts)
        self._mu_power = par.mu_power(self._file.forme())
        self._priors = tuple(
            Prior(lens_values.decoded(name), "gaussian" if is_gaussian else "flat", *numbers)
            for name, is_gaussian, *numbers in self._file.parameters()
        )

    def __getstate__(self) -> tuple[Any, ...]:
        return self._arguments, self._identity

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._arguments, identity = state
        self._read(self._arguments[0])
        if identity != self._identity:
            raise ValueError(f"{os.fsdecode(self._arguments[0])} or a catalogue has changed since it was pickled")

    def __repr__(self) -> str:
        return f"<startile.lens.Likelihood of {len(self._priors)} parameters>"

    @property
    def priors(self) -> tuple[Prior, ...]:
        return self._priors

    @property
    def names(self) -> list[str]:
        """The parameters' names, which are those of their columns in bayes.dat."""
        return [prior.name for prior in self._priors]

    def chi2(self, values: ArrayLike, *, comm: Communicator = None) -> Array:
        """Returns each row's chi2, or NaN where the likelihood is 0."""
        return self._scores(values, False, comm)[..., 0]

    def ln_likelihood(self, values: ArrayLike, *, comm: Communicator = None) -> Array:
        """Returns each row's log-likelihood, or -inf."""
        return self._scores(values, False, comm)[..., 1]

    def with_gradient(self, values: ArrayLike, *, comm: Communicator = None) -> tuple[Array, Array]:
        """Returns each row's log-likelihood, and its gradient in the shape of `values`, which is NaN beside -inf."""
        scores = self._scores(values, True, comm)
        return scores[..., 1], scores[..., 2:]

    def ln_prior(self, values: ArrayLike) -> Array:
        """Returns the logarithm of each row's prior density, but for a constant. It is -inf outside the bounds."""
        rows = self._rows(values)
        total = np.zeros(rows.shape[:-1])
        for prior, column in zip(self._priors, np.moveaxis(rows, -1, 0), strict=True):
            inside = -0.5 * ((column - prior.a) / prior.b) ** 2 if prior.kind == "gaussian" else 0.0
            total += np.where((column >= prior.least) & (column <= prior.most), inside, -math.inf)
        return total

    def model(self, values: ArrayLike) -> Model:
        """Returns the model of one row. Its `check` uses the row's redshifts."""
        row = self._rows(values)
        if row.ndim != 1:
            raise ValueError(f"values has the shape {row.shape}, and must be one row")
        (halos, cosmology), redshifts = self._file.sample(row.tolist())
        model = Model(
            lens_values.halos_of(halos),
            Cosmology(*cosmology),
            field=self._field or None,
            reference=self._reference or None,
        )
        model._fit = FitSettings(redshifts, self._mu_power)
        return model

    def _rows(self, values: ArrayLike) -> Array:
        rows = _checks.array("values", values, "fiu").astype(np.float64, order="C")
        if rows.shape[-1:] != (len(self._priors),):
            raise ValueError(f"values has the shape {rows.shape}, and must end with the {len(self._priors)} parameters")
        return rows

    def _scores(self, values: ArrayLike, with_gradient: bool, comm: Communicator) -> Array:
        comm = _checks.communicator(comm)
        given = self._rows(values)
        rows = given.reshape(math.prod(given.shape[:-1]), len(self._priors))
        alike = {"likelihood": self._identity, "arguments": (given.shape, with_gradient)}
        scores = call("lens.Likelihood", comm, lambda job: core.scores(job, self._file, rows, with_gradient), alike)
        return scores.reshape(*given.shape[:-1], 2 + with_gradient * len(self._priors))
