from collections.abc import Sequence
from typing import Any

from ._core import Job, _Array, _Numbers, _Values

_Polynomial = tuple[list[list[float]], float, float, float, float]
_DopplerTable = tuple[int, int, list[float], float, float, float, float]

def resample(
    job: Job,
    secondary: _Values,
    azimuth: _Values | None,
    range: _Values | None,
    polynomials: Sequence[_Polynomial],
    table: _DopplerTable | None,
    flattening: _Numbers | None,
    fills_with_nan: bool,
    out: _Values,
    /,
) -> None: ...
def interferogram(
    job: Job, reference: _Values, secondary: _Values, lines: int, samples: int, fringes: _Values, coherence: _Values, /
) -> None: ...
def coregister(job: Job, products: Sequence[str], settings: dict[str, Any], /) -> str | None: ...

class SarScene:
    def __init__(
        self, products: Sequence[str], orbits: str, swaths: set[int], frequency: str, polarisation: str, /
    ) -> None: ...
    def layout(self) -> tuple[str, str, int, int, int]: ...
    def to_ground(self, burst: int, values: _Array, /) -> None: ...
    def to_radar(self, burst: int, values: _Array, /) -> None: ...
    def solve_ground(self, job: Job, dem: str, geoid: str, window: Sequence[int], out: _Array, /) -> None: ...

class SarImage:
    def __init__(self, path: str, frequency: str, polarisation: str, /) -> None: ...
    def layout(self) -> tuple[int, int, int, tuple[float, float, float, float, float] | None]: ...
    def read(self, line: int, sample: int, stored_bytes: _Array, /) -> None: ...
    def parameters(
        self,
        params: str | None,
        meta: str | None,
        burst: int,
        reference: str | None,
        ref_meta: str | None,
        ref_burst: int,
        flatten: bool,
        /,
    ) -> tuple[list[int] | None, list[_Polynomial], _DopplerTable | None, list[float] | None]: ...
