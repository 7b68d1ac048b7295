"""`startile.resample` and `interferogram`, against the program, whose own tests compare it with ISCE."""

import dataclasses
import json

import h5py
import numpy as np
import pytest


def speckle(lines, samples, seed=0):
    return np.random.default_rng(seed).normal(size=(lines, 2 * samples)).astype(np.float32).view(np.complex64)


def test_it_is_the_programs(on_devices, startile):
    st = on_devices
    slc = speckle(60, 75)
    offsets = np.random.default_rng(1).uniform(-3, 3, (50, 81))
    offsets[20, 30] = -999999
    np.save(startile.folder / "slc.npy", slc)
    np.save(startile.folder / "offsets.npy", offsets)
    polynomials = {
        "range_offset": st.Polynomial([[1.5, 0.7], [0.2, 0]], 3, 50, 7, 81),
        "doppler": st.Polynomial([[0.3, 0.01]]),
        "azimuth_carrier": st.Polynomial([[0], [0], [1e-3]], azimuth_mean=30),
        "range_carrier": st.Polynomial([[0, 0.05]]),
    }
    geometry = {"secondary": st.RangeGeometry(0.055, 8e5, 2.3), "reference": st.RangeGeometry(0.056, 8.1e5, 2.4)}
    startile.write(
        "p.json", json.dumps({key: dataclasses.asdict(value) for key, value in (polynomials | geometry).items()})
    )
    flags = ["--az-offsets", "offsets.npy", "--params", "p.json", "--flatten", "--fill", "nan"]
    startile.ok("resample", "slc.npy", "-o", "out.slc", *flags)
    found = st.resample(
        slc,
        offsets,
        rg_polynomial=polynomials.pop("range_offset"),
        **polynomials,
        flatten=tuple(geometry.values()),
        fill="nan",
    )
    assert 0.1 < np.isnan(found).mean() < 0.5
    np.testing.assert_allclose(found, np.fromfile(startile.folder / "out.slc", np.complex64).reshape(50, 81), atol=1e-4)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda a: np.pad(a, 2)[2:-2, 2:-2],
        lambda a: np.flip(np.flip(a).copy()),
        lambda a: a.astype(a.dtype.newbyteorder()),
    ],
)
def test_whole_pixels_shift_an_image_of_any_strides(st, layout):
    slc = speckle(40, 50)
    found = st.resample(layout(slc), layout(np.full((30, 40), 4, np.float32)), np.broadcast_to(6.0, (30, 40)))
    np.testing.assert_allclose(found, slc[4:34, 6:46], atol=1e-6)
    np.testing.assert_allclose(st.resample(layout(slc), 4, 6, shape=(30, 40)), found, atol=1e-6)


def test_an_interferogram(on_devices):
    first, second = speckle(31, 47), speckle(47, 31, 1).T
    fringes, coherence = on_devices.interferogram(first, second, looks=(3, 5))

    def mean(values):
        return values[:30, :45].reshape(10, 3, 9, 5).mean(axis=(1, 3))

    expected = mean(first * second.conj())
    np.testing.assert_allclose(fringes, expected, atol=1e-5)
    np.testing.assert_allclose(
        coherence, abs(expected) / np.sqrt(mean(abs(first) ** 2) * mean(abs(second) ** 2)), atol=1e-5
    )


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"slc": np.zeros((20, 20))}, TypeError, "slc must be complex"),
        ({"slc": np.zeros(20, complex)}, ValueError, "dimensions"),
        ({"az_offsets": np.zeros(20)}, ValueError, "az_offsets"),
        ({"az_offsets": np.zeros((9, 9)), "rg_offsets": np.zeros((9, 8))}, ValueError, "rg_offsets"),
        ({"shape": (0, 4)}, ValueError, "shape"),
        ({"doppler": np.inf}, ValueError, "doppler"),
        ({"flatten": True}, TypeError, "RangeGeometry"),
        ({"doppler": np.zeros((2, 2))}, TypeError, "Polynomial"),
        ({"fill": 0}, ValueError, "fill"),
    ],
)
def test_bad_input(package, change, error, words):
    with pytest.raises(error, match=words):
        package.resample(**{"slc": speckle(20, 20), **change})


def test_values_that_are_masked_marked_or_scaled_are_refused(st, tmp_path):
    class Variable:
        """Converts to a masked array, as netCDF4's variables do."""

        def __array__(self, *_):
            return masked

    slc, offsets = speckle(20, 30), np.full((20, 30), 0.25, np.float32)
    offsets[9, 20] = -10.1
    masked = np.ma.masked_less(offsets, 0)
    for given in [masked, list(masked), Variable()]:
        with pytest.raises(TypeError, match="rg_offsets has masked values"):
            st.resample(slc, rg_offsets=given)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for key, value in {
            "_FillValue": -10.1,
            "missing_value": [7, -10.1],
            "scale_factor": 2,
            "add_offset": 1,
        }.items():
            file.create_dataset(key, data=offsets).attrs[key] = value
            with pytest.raises(TypeError, match=key):
                st.resample(slc, rg_offsets=file[key])
        file.create_dataset("plain", data=offsets).attrs.update(_FillValue=-9999, scale_factor=1.0)
        np.testing.assert_allclose(st.resample(slc, 0, file["plain"]), st.resample(slc, 0, offsets), atol=1e-5)
