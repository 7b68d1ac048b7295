"""`startile.reduce` against exact sums."""

import math
import tracemalloc

import numpy as np
import pytest

VIEWS = {
    "whole": lambda a: a,
    "interior": lambda a: a[3:-3, 3:-3, 3:-3],
    "turned": lambda a: a.transpose(1, 2, 0),
    "skipping": lambda a: a[::-2, 1::3, ::-1],
    "plane": lambda a: a[:, 4],
    "line": lambda a: a[2, :, 5],
    "repeated": lambda a: np.broadcast_to(a[0, :, :1], (5, 14, 9)),
    "swapped": lambda a: a.astype(">f4"),
    "integers": lambda a: a.astype(np.int64) % 1000,
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_strides(on_devices, view):
    random = np.random.default_rng(0)
    cells = view(random.normal(size=(11, 14, 37)) * 10.0 ** random.integers(-9, 9, (11, 14, 37)))
    found = on_devices.reduce(cells, ops=["sum", "min", "max", "count", "argmin", "argmax", "std"])
    assert found.pop("std") == pytest.approx(cells.std(dtype=float), rel=1e-13)
    assert found == {
        "sum": math.fsum(cells.flat),
        "min": cells.min(),
        "max": cells.max(),
        "count": cells.size,
        "argmin": np.unravel_index(cells.argmin(), cells.shape),
        "argmax": np.unravel_index(cells.argmax(), cells.shape),
    }
    for axis in range(-1, cells.ndim):
        expected = [math.fsum(plane.flat) for plane in np.moveaxis(cells[..., None], axis % cells.ndim, 0)]
        assert on_devices.reduce(cells, "sum", profile=axis)["sum"].tolist() == expected


def test_a_view_is_not_copied(st):
    cells = np.ones((100, 100, 100))[::-1, 3:, ::2].T
    tracemalloc.start()
    assert st.reduce(cells) == {"min": 1, "max": 1, "mean": 1, "rms": 1}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cells.nbytes / 10


def test_a_vector_and_nans(st):
    field = np.random.default_rng(0).normal(size=(3, 5, 6, 7))
    field[1, 2, 3, 4] = np.nan
    length = np.linalg.norm(field, axis=0)
    assert math.isnan(st.reduce(field, vector=True)["rms"])
    found = st.reduce(tuple(field), ["max", "rms", "nan"], vector=True, skip_nan=True)
    assert found == pytest.approx(
        {"max": np.nanmax(length), "rms": np.sqrt(np.nanmean(length**2)), "nan": 1}, rel=1e-14
    )
    assert st.reduce([np.nan], "argmax") == {"argmax": None}


class OnGpu:
    def __dlpack_device__(self):
        return 8, 0  # Metal.


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_dlpack_on_the_host(st):
    assert st.reduce(OnlyDlpack(np.arange(5.0)), "sum") == {"sum": 10}


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"array": np.zeros((2, 2, 2, 2))}, ValueError, "1 to 3 dimensions"),
        ({"array": []}, ValueError, "some cells"),
        ({"array": [1j]}, TypeError, "must be real"),
        ({"array": ["1"]}, TypeError, "must be real"),
        ({"array": [2**53 + 1]}, TypeError, "exactly"),
        ({"array": OnGpu()}, TypeError, "GPU"),
        ({"ops": ["median"]}, ValueError, "median"),
        ({"profile": 2}, ValueError, "profile"),
        ({"profile": True}, TypeError, "profile"),
        ({"vector": True}, ValueError, "three components"),
    ],
)
def test_bad_input(package, change, error, words):
    with pytest.raises(error, match=words):
        package.reduce(**{"array": np.zeros((2, 2)), **change})


def test_volumes_and_curls_on_a_sphere(on_devices):
    phi, theta, r = np.arange(-3, 11) * np.pi / 4, np.linspace(0.2, 2.9, 40), np.geomspace(1, 2, 50)
    _, thetas, radii = np.meshgrid(phi, theta, r, indexing="ij")
    grid = {"coordinates": [np.pi / 4, theta, r], "system": "spherical", "periodic": [True, False, False]}
    # A rigid rotation, whose curl has the length 2 everywhere.
    rotation = np.array([0 * radii, 0 * radii, radii * np.sin(thetas)])
    found = on_devices.reduce(rotation, ["min", "max", "count"], curl=True, ghost=3, **grid)
    assert found == pytest.approx({"min": 2, "max": 2, "count": 8 * 34 * 44}, rel=1e-8)

    volumes = radii**3 * np.log(2) / 49 * np.sin(thetas) * 2.7 / 39 * np.pi / 4
    volumes[:, [0, -1]] /= 2
    volumes[:, :, [0, -1]] /= 2
    expected = {"mean": np.average(radii, weights=volumes), "integral": (radii * volumes).sum()}
    assert on_devices.reduce(radii, list(expected), **grid) == pytest.approx(expected, rel=1e-10)
    own = [None, None, 49 / np.log(2) / r]
    assert on_devices.reduce(radii, list(expected), inverse_spacing=own, **grid) == pytest.approx(expected, rel=1e-14)
    assert on_devices.reduce(radii, "mean", weights="cells", **grid) == on_devices.reduce(radii, "mean")
    assert on_devices.reduce(np.ones((3, 4)), "integral", coordinates=[2, np.arange(4)]) == {"integral": 24}
    for wrong in [{}, {"coordinates": [1, 1]}, {"coordinates": [1, 1, r[::-1]]}, {"coordinates": 1, "system": "polar"}]:
        with pytest.raises(ValueError, match=r"coordinates|system"):
            on_devices.reduce(radii, "integral", **wrong)
