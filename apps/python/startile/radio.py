"""Radio imaging as the `startile image` and `predict` commands do it: reading, weighting, CLEAN and prediction.

    data = radio.read("obs.ms")
    images = radio.clean(data, size=1024, scale=pixel, weighting=radio.Weighting("briggs", -0.5), niter=10000,
                         auto_threshold=3, multiscale=True, channels_out=8, join_channels=True, fit_spectral_pol=3)
    model_data = radio.predict(images, data)

The keywords are the commands' flags. Images are indexed [y, x], as in the commands' FITS files: north is up, east is on
the left, and the phase centre is at [ny // 2, nx // 2]. Arrays are in the host's memory, and calls use one process.
"""

from ._radio_data import Window, read, weigh
from ._radio_imaging import clean, image
from ._radio_models import fit_beam, predict, restore
from ._radio_results import Beam, Cleaned, Cycle, Images, Sources
from ._radio_settings import LocalRms, Multiscale, Weighting

__all__ = [
    "Beam",
    "Cleaned",
    "Cycle",
    "Images",
    "LocalRms",
    "Multiscale",
    "Sources",
    "Weighting",
    "Window",
    "clean",
    "fit_beam",
    "image",
    "predict",
    "read",
    "restore",
    "weigh",
]
