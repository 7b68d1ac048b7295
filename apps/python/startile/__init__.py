"""Radio imaging, cluster lensing, SAR resampling and exact reductions, on every core and GPU.

wgridder                  ducc0's `vis2dirty` and `dirty2vis`, and a `Plan` for solvers
radio                     Measurement Sets, imaging weights, wide-band CLEAN and prediction
lens                      `Model`: deflections, maps, images, critical curves, checks, masses and posteriors
resample, interferogram   Coregistration and interferograms of SAR images, which `sar` reads from files
reduce                    Exact statistics of an array, or of a snapshot that `fields` reads from files
configure, last_report    The workers, and what the last call did on them
"""

from __future__ import annotations

import importlib

# The names are loaded at their first use, since the `startile` command passes through here and needs none of them.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import fields, lens, radio, sar, wgridder
    from ._fields import reduce
    from ._runtime import configure, last_report
    from ._sar import Polynomial, RangeGeometry, interferogram, resample

    __version__: str

__all__ = [
    "Polynomial",
    "RangeGeometry",
    "configure",
    "fields",
    "interferogram",
    "last_report",
    "lens",
    "radio",
    "reduce",
    "resample",
    "sar",
    "wgridder",
]

_HOMES = {
    "Polynomial": "_sar",
    "RangeGeometry": "_sar",
    "__version__": "_runtime",
    "configure": "_runtime",
    "interferogram": "_sar",
    "last_report": "_runtime",
    "reduce": "_fields",
    "resample": "_sar",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
            return globals()[name]
        if name in __all__:
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module 'startile' has no attribute {name!r}")
