"""Strong lensing by galaxy clusters, with Lenstool's profiles.

A `Model` gives deflections, maps, images, critical curves and masses, and checks itself against observed images. A
`Posterior` gives the error bars of those results, from many samples of a model. `fit` finds a model and its posterior
from a Lenstool input file, and `Likelihood` gives that file's likelihood and gradient to any other sampler.

Angles are arcsec from the model's reference, with x to the West and y to the North. `zs` is the sources' redshift, or
"norm" for distance ratios of 1. With `comm`, an mpi4py communicator, all ranks give the same arguments, share the work,
and get the whole result.
"""

from ._lens_fit import Fit, Marginal, Progress, fit
from ._lens_likelihood import Likelihood, Prior
from ._lens_model import Model
from ._lens_posterior import Posterior
from ._lens_types import Check, Cosmology, Curve, Halo, Image, ImageSpread, Residual, Ring, System

__all__ = [
    "Check",
    "Cosmology",
    "Curve",
    "Fit",
    "Halo",
    "Image",
    "ImageSpread",
    "Likelihood",
    "Marginal",
    "Model",
    "Posterior",
    "Prior",
    "Progress",
    "Residual",
    "Ring",
    "System",
    "fit",
]
