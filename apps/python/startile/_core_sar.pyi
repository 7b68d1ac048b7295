from collections.abc import Sequence
from typing import Any

from ._core import Job, _Array, _Numbers, _Values

_Polynomial = tuple[list[list[float]], float, float, float, float]

def resample(
    job: Job,
    secondary: _Values,
    azimuth: _Values | None,
    range: _Values | None,
    polynomials: Sequence[_Polynomial],
    flattening: _Numbers | None,
    fills_with_nan: bool,
    out: _Values,
    /,
) -> None: ...
def interferogram(
    job: Job, reference: _Values, secondary: _Values, lines: int, samples: int, fringes: _Values, coherence: _Values, /
) -> None: ...
