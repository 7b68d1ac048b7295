from collections.abc import Sequence
from typing import Any

from ._core import Job, _Array, _Numbers, _Values

_ModelValues = tuple[_Array, list[float]]
_ImageRow = tuple[float, float, float, int, float, float]
_Spread = list[float]

class LensModel:
    def __init__(self, halos: _Array, cosmology: _Numbers, is_summed: bool, has_seen_centres: bool, /) -> None: ...

class ParFile:
    def __init__(self, path: bytes, /) -> None: ...
    def contents(self) -> tuple[_ModelValues, Any, Any, list[bytes]]: ...
    def redshifts(self) -> dict[bytes, float]: ...
    def mu_power(self) -> float: ...
    def read_bayes(self, path: bytes, samples: int, /) -> list[tuple[_ModelValues, dict[bytes, float]]]: ...

def read_systems(
    path: bytes, model: LensModel, reference: _Numbers | None, fitted: dict[bytes, float], /
) -> tuple[list[tuple[int, bytes, bytes, float, float, float]], list[bytes]]: ...
def points(job: Job, model: LensModel, rays: _Array, with_potential: bool, /) -> _Array: ...
def rays(job: Job, model: LensModel, zs: float, rays: _Values, maps: _Values, with_potential: bool, /) -> None: ...
def is_ra_and_dec(reference_ra: float, reference_dec: float, x: float, y: float, /) -> bool: ...
def widest_angle() -> float: ...
def maps(
    job: Job, model: LensModel, field: _Numbers, zs: float, which: Sequence[int], tolerance: float, planes: _Array, /
) -> None: ...
def images(
    job: Job, model: LensModel, field: _Numbers, x: float, y: float, zs: float, is_seen: bool, /
) -> list[_ImageRow]: ...
def curves(
    job: Job, model: LensModel, field: _Numbers, zs: float, step: float, /
) -> list[tuple[_Array, _Array, bool]]: ...
def check(
    job: Job, model: LensModel, systems: Sequence[tuple[Sequence[_Numbers], float]], mu_power: float, /
) -> tuple[list[tuple[float, float, float, float, float]], tuple[int, float, float, float]]: ...
def masses(
    job: Job, models: Sequence[LensModel], centre: _Numbers, radii: _Numbers, /
) -> tuple[list[float], list[_Spread]]: ...
def mass_map(
    job: Job, model: LensModel, samples: Sequence[LensModel], field: _Numbers, tolerance: float, planes: _Array, /
) -> None: ...
def posterior_maps(
    job: Job,
    samples: Sequence[LensModel],
    field: _Numbers,
    zs: float,
    which: Sequence[int],
    tolerance: float,
    planes: _Array,
    /,
) -> None: ...
def posterior_points(job: Job, samples: Sequence[LensModel], rays: _Array, /) -> _Array: ...
def posterior_images(
    job: Job,
    best: LensModel,
    samples: Sequence[LensModel],
    field: _Numbers,
    x: float,
    y: float,
    zs: float,
    is_seen: bool,
    redshifts: _Numbers,
    /,
) -> tuple[list[_ImageRow], list[tuple[int, _Spread, _Spread, _Spread, _Spread]]]: ...
