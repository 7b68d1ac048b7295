"""Strong lensing by galaxy clusters, with Lenstool's profiles.

A `Model` gives deflections, maps, images, critical curves and masses, and checks itself against observed images. A
`Posterior` gives the error bars of those results, from many samples of a model.

Angles are arcsec from the model's reference, with x to the West and y to the North. `zs` is the sources' redshift, or
"norm" for distance ratios of 1. With `comm`, an mpi4py communicator, all ranks give the same arguments, share the work,
and get the whole result.
"""

from ._lens_model import Model
from ._lens_posterior import Posterior
from ._lens_types import Check, Cosmology, Curve, Halo, Image, ImageSpread, Residual, Ring, System

__all__ = [
    "Check",
    "Cosmology",
    "Curve",
    "Halo",
    "Image",
    "ImageSpread",
    "Model",
    "Posterior",
    "Residual",
    "Ring",
    "System",
]
