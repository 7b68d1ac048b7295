from collections.abc import Sequence

from ._core import Job, _Array, _Numbers, _Values

_Request = tuple[int, int, float, float, float, float, float, bool]
_Triple = tuple[float, float, float]

def swap_u_and_v(uvw: _Values, u_factor: float, v_factor: float, w_factor: float, out: _Array, /) -> None: ...
def image(
    job: Job, request: _Request, uvw: _Array, freq: _Array, weights: _Values, vis: _Values, dirty: _Values, /
) -> None: ...
def predict(
    job: Job, request: _Request, uvw: _Array, freq: _Array, weights: _Values, model: _Values, vis: _Values, /
) -> None: ...
def sort(job: Job, request: _Request, uvw: _Array, freq: _Array, weights: _Values, /) -> None: ...
def image_sorted(job: Job, vis: _Values, dirty: _Values, /) -> None: ...
def predict_sorted(job: Job, model: _Values, vis: _Values, /) -> None: ...

class RadioBand:
    def header(self) -> tuple[int, int, list[float], bool]: ...

def radio_open(
    path: bytes,
    stokes: int,
    field: int | None,
    column: str,
    windows: Sequence[int],
    channels: tuple[int, int],
    interval: tuple[int, int] | None,
    /,
) -> tuple[list[RadioBand], _Triple | None]: ...
def radio_read(band: RadioBand, first_row: int, uvw: _Array, vis: _Array, weights: _Array, /) -> None: ...
def radio_band(uvw: _Values, freq: _Values, vis: _Values, weights: _Values, /) -> RadioBand: ...
def radio_check_centre(first: _Triple, other: _Triple, size: int, scale: float, /) -> None: ...
def radio_weigh(
    job: Job,
    bands: Sequence[RadioBand],
    size: int,
    scale: float,
    scheme: int,
    settings: _Numbers,
    weights: Sequence[_Array],
    /,
) -> int: ...
def radio_image(
    job: Job,
    bands: Sequence[RadioBand],
    size: int,
    scale: float,
    epsilon: float,
    channels_out: int,
    limits: tuple[int, float, float, int, float, float, float],
    mask: bytes,
    circular_beam: bool,
    sets: Sequence[Sequence[_Array]],
    /,
) -> list[tuple[_Triple, int, int, int, int, int, int]]: ...
def radio_fit_beam(psf: _Values, is_circular: bool, /) -> _Triple | None: ...
def radio_restore(job: Job, model: _Values, beam: _Triple, residual: _Values, restored: _Array, /) -> None: ...
