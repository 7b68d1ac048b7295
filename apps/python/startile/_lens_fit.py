"""A whole fit of a lens model: its best model, and samples of its posterior."""

from __future__ import annotations

import dataclasses
import json
import math
import os
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _checks
from . import _lens_values as lens_values
from ._checks import Array
from ._lens_likelihood import Likelihood
from ._lens_model import Model
from ._lens_posterior import Posterior
from ._runtime import Communicator, call, core


class Marginal(NamedTuple):
    """One parameter's best value and posterior, with its effective sample size and its split R-hat.

    After `best_only`, `std` is that of the Gaussian approximation, and the other figures but `best` are NaN.
    """

    best: float
    mean: float
    std: float
    p16: float
    p50: float
    p84: float
    ess: float
    rhat: float


class Progress(NamedTuple):
    """Where a fit stands after a round. The last three figures are from its last test of convergence, or NaN."""

    warming_up: bool
    best_chi2: float
    rhat: float
    ess: float
    seconds_left: float


@dataclasses.dataclass(frozen=True, repr=False)
class Fit:
    """The result of `fit`.

    model, chi2, rms_image: The best model, its chi2, and the rms of its images' residuals in arcsec.
    dof: Twice the number of images less the number of systems, and less the number of parameters.
    shared: The pairs of observed images for which the best model predicts one image.
    parameters: A `Marginal` for each parameter, by the name of its column in bayes.dat.
    samples: An array of [rows, parameters]. The chains take turns, so row n is of chain n % chains.
    sample_chi2, sample_ln_likelihood: One value for each row.
    """

    converged: bool
    model: Model
    chi2: float
    dof: int
    rms_image: float
    shared: list[tuple[str, str]]
    parameters: dict[str, Marginal]
    samples: Array
    sample_chi2: Array
    sample_ln_likelihood: Array
    likelihood: Likelihood

    def __repr__(self) -> str:
        state = "with no chain" if len(self.samples) == 0 else "converged" if self.converged else "NOT converged"
        return f"<startile.lens.Fit of {len(self.parameters)} parameters, {state}, best chi2 {self.chi2:.2f}>"

    def posterior(self, samples: int = 500) -> Posterior:
        """Returns at most this many evenly spaced samples, for error bars on maps, images and masses."""
        if not self.converged or len(self.samples) == 0:
            raise ValueError("this fit has no converged chain, so it has no posterior")
        count = min(_checks.whole("samples", samples, 1, 1_000_000), len(self.samples))
        rows = self.samples[np.arange(count) * len(self.samples) // count]
        posterior = Posterior(map(self.likelihood.model, rows))
        posterior._model = self.model
        return posterior


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _fit_of(likelihood: Likelihood, summary: dict[str, Any], rows: Array) -> Fit:
    marginals = [Marginal(*(_or_nan(each[key]) for key in Marginal._fields)) for each in summary["parameters"]]
    rows = rows.reshape(-1, len(marginals) + 2)
    return Fit(
        converged=summary["converged"],
        model=likelihood.model([marginal.best for marginal in marginals]),
        chi2=summary["chi2"],
        dof=summary["dof"],
        rms_image=_or_nan(summary["rms_image"]),
        shared=[(first, second) for first, second in summary["shared"]],
        parameters=dict(zip(likelihood.names, marginals, strict=True)),
        samples=rows[:, 1:-1],
        sample_chi2=rows[:, -1],
        sample_ln_likelihood=rows[:, 0],
        likelihood=likelihood,
    )


def fit(
    par: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    seed: int = 1,
    starts: int = 256,
    chains: int = 64,
    ess: float = 400,
    best_only: bool = False,
    forme: int | None = None,
    sigpos: float | None = None,
    distinct: bool = False,
    max_seconds: float = 3600,
    checkpoint_seconds: float = 60,
    restart: bool = False,
    progress: Callable[[Progress], object] | None = None,
    comm: Communicator = None,
) -> Fit:
    """Fits a Lenstool input file, as `startile lens fit` does. The keywords are that command's flags.

    output: A folder for the command's files and its checkpoint, from which the same call resumes. Without it, nothing
        is written.
    progress: Called on rank 0 after each round.

    A fit that has not converged within `max_seconds` issues a RuntimeWarning, and refuses to give a `posterior`.
    """
    comm = _checks.communicator(comm)
    settings = {
        "seed": _checks.whole("seed", seed, 0, 1 << 53),
        "starts": _checks.whole("starts", starts, 1, 100_000),
        "chains": _checks.whole("chains", chains, 4, 4096),
        "ess": _checks.number("ess", ess),
        "best_only": bool(best_only),
        "max_seconds": _checks.number("max_seconds", max_seconds, may_be_infinite=True),
        "checkpoint_seconds": _checks.number("checkpoint_seconds", checkpoint_seconds),
        "restart": bool(restart),
    }
    likelihood = Likelihood(par, forme=forme, sigpos=sigpos, distinct=distinct)
    folder = None if output is None else os.fsencode(output)

    def tell(*figures: Any) -> None:
        if progress is not None:
            progress(Progress(*figures))

    alike = {"likelihood": likelihood._identity, "arguments": (settings, folder)}
    answer = call(
        "lens.fit",
        comm,
        lambda job: core.fit(job, likelihood._file, settings, folder, None if progress is None else tell),
        alike,
    )
    summary, doubts, rows = answer if comm is None else comm.bcast(answer)
    for doubt in doubts:
        warnings.warn(lens_values.decoded(doubt), RuntimeWarning, stacklevel=2)
    return _fit_of(likelihood, json.loads(summary), rows)
