from collections.abc import Sequence
from typing import Any

from ._core import Job, _Array, _Numbers, _Values

class Question:
    def __init__(
        self,
        size: Sequence[int],
        components: int,
        ops: Sequence[str],
        profile: int | None,
        skip_nan: bool,
        where: bool,
        curl: bool,
        system: str,
        weights: str | None,
        axes: Sequence[tuple[int, float, Sequence[float], Sequence[float], bool]],
        /,
    ) -> None: ...

class GpuReducer:
    def __init__(self, question: Question, device: int, /) -> None: ...
    def reduce(self, components: Sequence[_Values], /) -> list[dict[str, Any]]: ...


def reduce(job: Job, question: Question, components: Sequence[_Values], /) -> list[dict[str, Any]]: ...
