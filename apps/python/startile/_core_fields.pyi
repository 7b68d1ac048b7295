from collections.abc import Sequence
from typing import Any

from ._core import Job, _Array, _Values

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

class ReduceRequest: ...

def reduce_request(
    ops: Sequence[str],
    fields: Sequence[str] | None,
    derived: Sequence[tuple[str, str, Sequence[str]]],
    first: Sequence[int],
    end: Sequence[int],
    profile: int | None,
    bins: int,
    range: Sequence[float] | None,
    log_bins: bool,
    skip_nan: bool,
    where: bool,
    spacing: Sequence[float] | None,
    weights: str | None,
) -> ReduceRequest: ...

class SnapshotReader:
    def header(self) -> dict[str, Any]: ...
    def read(self, field: int, first: Sequence[int], out: _Array) -> None: ...
    def reduce(self, job: Job, request: ReduceRequest, /) -> tuple[str, list[float], dict[str, dict[str, Any]]]: ...

def open_snapshots(
    paths: Sequence[str],
    ghosts: Sequence[int] | None,
    x_comes_first: bool,
    raw: tuple[Sequence[int], int, bool, int] | None,
    merge: bool,
    name: str,
    system: str | None,
) -> tuple[list[SnapshotReader], list[str]]: ...
