"""`startile.sar`, against known pixels and against the program."""

import json
import tracemalloc

import h5py
import numpy as np
import pytest
from conftest import data_folder, needs
from sar_data import ALOS, image, speckle, translate, write_envi, write_isce, write_rslc, write_tiff, write_vrt


def saved(path, values):
    np.save(path, values)
    return path


WRITERS = {
    "isce": lambda folder, values: write_isce(folder / "a.slc", values.astype(">c16")),
    "envi": lambda folder, values: write_envi(folder / "a.slc", values, offset=5),
    "npy": lambda folder, values: saved(folder / "a.npy", values),
    "sentinel": lambda folder, values: write_tiff(folder / "a.tiff", values),
    "vrt": lambda folder, values: write_vrt(folder / "a.vrt", values.shape, write_tiff(folder / "a.tiff", values).name),
    "rslc": lambda folder, values: write_rslc(folder / "a.h5", values, "f2", chunks=(8, 16), compression="gzip"),
    "dataset": lambda folder, values: (
        f"{write_rslc(folder / 'a.h5', values, 'f4')}:/science/SSAR/RSLC/swaths/frequencyA/VV"
    ),
    "gdal": lambda folder, values: translate(write_envi(folder / "a.slc", values), "a.tif", "-co COMPRESS=DEFLATE"),
}


@pytest.mark.parametrize("kind", [pytest.param(k, marks=[needs("gdal_translate")] * (k == "gdal")) for k in WRITERS])
def test_windows_of_every_format(package, tmp_path, kind):
    values = speckle()
    opened = package.sar.Image(WRITERS[kind](tmp_path, values))
    assert (opened.shape, opened.dtype, opened.grid) == (values.shape, np.complex64, None)
    np.testing.assert_array_equal(np.asarray(opened), values, strict=True)
    for window in np.s_[3:9], np.s_[-5:, 7:99], np.s_[::4, 2:40:3], np.s_[::-1, 30:4:-7], np.s_[5:5], np.s_[:, 9:2]:
        np.testing.assert_array_equal(opened[window], values[window], strict=True)


def test_declared_marks_and_scales_are_applied(package, tmp_path):
    stored = np.array([[1, -10000, 3], [4, 5, 6]], np.float32)
    np.testing.assert_array_equal(package.sar.Image(write_envi(tmp_path / "a", stored))[:], stored, strict=True)
    coded = write_envi(tmp_path / "b", stored, more="data ignore value = -10000\ndata gain values = {0.5}\n")
    np.testing.assert_array_equal(package.sar.Image(coded)[:1], np.array([[0.5, np.nan, 1.5]]), strict=True)


def test_a_window_of_a_huge_image_takes_little_memory(package, tmp_path):
    with open(tmp_path / "a.slc", "wb") as file:
        file.seek(8 * (90000 * 53000 - 1))
        file.write(np.complex64(3j).tobytes())
    (tmp_path / "a.hdr").write_text("ENVI\nsamples = 53000\nlines = 90000\ndata type = 6\n")
    opened = package.sar.Image(tmp_path / "a.slc")
    tracemalloc.start()
    corner, overview = opened[-2:, -2:], opened[::9000, ::5300]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert corner.tolist() == [[0, 0], [0, 3j]] and overview.shape == (10, 10) and peak < 2e6


def test_a_geocoded_product_has_its_grid(package, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data/VV"], file["data/VH"], file["data/projection"] = speckle(3, 4), speckle(3, 4, 1), 32611
        file["data/x_coordinates"], file["data/y_coordinates"] = 500 + 5.0 * np.arange(4), 900 - 10.0 * np.arange(3)
    opened = package.sar.Image(tmp_path / "a.h5", pol="vh")
    assert opened.grid == package.sar.MapGrid(500, 900, 5, -10, 32611)
    np.testing.assert_array_equal(opened[:], speckle(3, 4, 1))


@pytest.mark.parametrize(
    ("folder", "name", "given"),
    [
        (
            "envisat",
            "secondary.slc",
            {"az_offsets": "azimuth.off", "rg_offsets": "range.off", "params": "resample.json", "flatten": True},
        ),
        ("tops", "IW2/burst_02.slc", {"meta": "IW2.xml", "burst": 2, "params": "offsets.json", "flatten": True}),
        ("nisar", "SanAnd_138.h5", {"params": "sanand.json", "ref_meta": "SanAnd_129.h5", "flatten": True}),
        ("nisar", ALOS, {"pol": "HV", "az_offsets": "alos_azimuth.off", "rg_offsets": "alos_range.off"}),
        ("nisar", "SanAnd_138.h5", {"params": "sanand.json", "reference": "SanAnd_129.h5", "flatten": True}),
    ],
)
def test_parameters_give_the_programs_pixels(st, startile, folder, name, given):
    folder = data_folder("sar") / folder
    given = {key: folder / value if "." in str(value) else value for key, value in given.items()}
    flags = [word for key, value in given.items() for word in ("--" + key.replace("_", "-"), value) if word is not True]
    startile.ok("resample", folder / name, "-o", "out.slc", "--devices", "cpu", *flags)
    secondary = st.sar.Image(folder / name, pol=given.pop("pol", None))
    offsets = [st.sar.Image(given.pop(key)) if key in given else 0 for key in ("az_offsets", "rg_offsets")]
    found = st.resample(secondary, *offsets, **secondary.parameters(**given))
    expected = image(startile.folder / "out.slc")
    assert found.shape == expected.shape and np.abs(found - expected).max() < 1e-5 * np.abs(expected).max()


def test_bad_input_names_keywords_and_no_flags(package, tmp_path):
    tops, plain = data_folder("sar") / "tops", package.sar.Image(saved(tmp_path / "a.npy", speckle()))
    burst = package.sar.Image(tops / "IW2/burst_02.slc")
    (tmp_path / "p.json").write_text(json.dumps({"lines": 9}))
    for call, words in [
        (lambda: package.sar.Image(tmp_path / "absent"), "absent"),
        (lambda: package.sar.Image(plain.path, pol="HH"), "`pol` cannot act"),
        (lambda: package.sar.Image(plain.path, frequency="C"), "frequency"),
        (burst.parameters, "`meta=.*IW2.xml` with `burst=N`"),
        (lambda: burst.parameters(meta=tops / "IW2.xml"), "choose one with `burst`"),
        (lambda: plain.parameters(burst=1), "burst needs meta"),
        (lambda: plain.parameters(flatten=True), "`flatten` needs .* `params`"),
        (lambda: plain.parameters(params=tmp_path / "p.json", reference=plain.path), "has 9 lines"),
        (lambda: package.resample(plain, doppler=package.sar.DopplerTable([[np.nan]])), "not finite"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    with pytest.raises(TypeError, match="slices"):
        plain[3, 4]
