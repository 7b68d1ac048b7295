"""Radio imaging, cluster lensing, SAR resampling and exact reductions, on every core and GPU.

wgridder                  ducc0's `vis2dirty` and `dirty2vis`, and a `Plan` for solvers
lens                      `Model`: deflections, maps, images and critical curves
resample, interferogram   SAR images
reduce                    Exact statistics of an array
configure, last_report    The workers, and what the last call did on them
"""

from __future__ import annotations

import importlib

# The names are loaded at their first use, since the `startile` command passes through here and needs none of them.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import lens, wgridder
    from ._fields import reduce
    from ._runtime import configure, last_report
    from ._sar import Polynomial, RangeGeometry, interferogram, resample

    __version__: str

__all__ = [
    "Polynomial",
    "RangeGeometry",
    "configure",
    "interferogram",
    "last_report",
    "lens",
    "reduce",
    "resample",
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
