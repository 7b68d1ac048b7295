"""Rasters that declare a no-data value, a mask or a scale, in each format that can."""

import h5py
import numpy as np
import pytest
from sar_data import copied, image, resampled, speckle, translate, write_envi, write_isce, write_mosaic

PIXELS = speckle()
HOLE = np.s_[10:20, 25:30]
MARK = -10.1  # As an offset it points into the image, and float32 does not hold it exactly.


def with_hole(values, mark):
    values = values.copy()
    values[HOLE] = mark
    return values


def declared_by_gdal(name, options=""):
    return lambda folder, values, mark: translate(
        write_envi(folder / "plain.bin", values), name, f"-a_nodata {mark} {options}"
    )


def in_envi(folder, values, mark):
    return write_envi(folder / "a.bin", values, more=f"Data Ignore Value = {mark:.8e}\n")


def in_a_second_header(folder, values, mark):
    return write_isce(in_envi(folder, values, mark), values)


def in_a_raw_vrt(folder, values, mark):
    path = write_isce(folder / "a.bin", values)
    (folder / "a.bin.vrt").write_text(
        f'<VRTDataset rasterXSize="45" rasterYSize="37"><VRTRasterBand dataType="{type_of(values)}" '
        f'subClass="VRTRawRasterBand"><NoDataValue>{mark}</NoDataValue><SourceFilename>a.bin</SourceFilename>'
        "</VRTRasterBand></VRTDataset>"
    )
    return path


def in_the_sources(count):
    def write(folder, values, mark):
        sources = [(in_envi(folder, values, mark).name, 0)] * count
        return write_mosaic(folder / "all.vrt", values.shape, sources, type_of(values))

    return write


def in_hdf5(folder, values, mark):
    with h5py.File(folder / "a.h5", "w") as file:
        dataset = file.create_dataset("grids/a", data=values, chunks=(8, 8), compression="gzip")
        dataset.attrs["_FillValue"] = complex(mark) if np.iscomplexobj(values) else mark
    return "a.h5:/grids/a"


def type_of(values):
    return "CFloat32" if np.iscomplexobj(values) else "Float32"


FORMATS = {
    "envi": in_envi,
    "second header": in_a_second_header,
    "raw vrt beside": in_a_raw_vrt,
    "raw vrt": lambda *given: f"{in_a_raw_vrt(*given)}.vrt",
    "tiff": declared_by_gdal("a.tif"),
    "packed tiff": declared_by_gdal("a.tif", "-co COMPRESS=DEFLATE"),
    "aux.xml": declared_by_gdal("a.bin", "-of ISCE"),
    "vrt": declared_by_gdal("a.vrt"),
    "one source": in_the_sources(1),
    "two sources": in_the_sources(2),
    "hdf5": in_hdf5,
}


def assert_gives_offsets(startile, name, offsets):
    np.save(startile.folder / "s.npy", PIXELS)
    np.save(startile.folder / "expected.npy", offsets)
    found, expected = (
        resampled(startile, "s.npy", "--rg-offsets", each, "--fill", "nan") for each in [name, "expected.npy"]
    )
    assert np.isnan(found[HOLE]).all()
    np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("form", FORMATS)
def test_a_declared_value_is_no_offset(startile, form):
    offsets = np.full(PIXELS.shape, 0.25, np.float32)
    name = FORMATS[form](startile.folder, with_hole(offsets, MARK), MARK)
    assert_gives_offsets(startile, name, with_hole(offsets, np.nan))


@pytest.mark.parametrize("form", FORMATS)
def test_a_declared_value_is_an_empty_pixel(startile, form):
    name = FORMATS[form](startile.folder, with_hole(PIXELS, -9999), -9999)
    startile.ok("interferogram", name, name, "-o", "x")
    np.testing.assert_allclose(image(startile.folder / "x"), abs(with_hole(PIXELS, 0)) ** 2, rtol=1e-6)


@pytest.mark.parametrize("mark", [0, -9999])
def test_a_pixel_with_only_its_real_part_at_the_declared_value_is_kept(startile, mark):
    values = with_hole(PIXELS, mark)
    values[5, 5] = mark + 7j
    expected = copied(with_hole(values, 0))
    tiff = declared_by_gdal("a.tif", "-ot CInt16")(startile.folder, values, mark)
    assert np.array_equal(np.round(resampled(startile, tiff)), expected)


@pytest.mark.parametrize("mark", [0, MARK])
def test_lines_that_a_vrt_leaves_empty_have_no_offset(startile, mark):
    offsets = np.full(PIXELS.shape, 0.25, np.float32)
    write_envi(startile.folder / "a.off", offsets[20:])
    declared = f"<NoDataValue>{mark}</NoDataValue>"
    vrt = write_mosaic(startile.folder / "all.vrt", offsets.shape, [("a.off", 20)], "Float32", declared)
    offsets[:20] = np.nan
    assert_gives_offsets(startile, vrt, offsets)


def test_scaled_and_masked_offsets(startile):
    folder = startile.folder
    stored = with_hole(np.arange(PIXELS.size, dtype="f4").reshape(PIXELS.shape) % 50, -99)
    offsets = with_hole(stored * 0.125 - 2, np.nan)
    scaled = "data ignore value = -99\ndata gain values = {\n 0.125}\ndata offset values = {-2}\n"
    envi = write_envi(folder / "a.off", stored, more=scaled)
    tiff = translate(envi, "a.tif", "-ot Int16")
    with h5py.File(folder / "a.h5", "w") as file:
        file["a"] = stored.astype("i2")
        file["a"].attrs.update(scale_factor=0.125, add_offset=-2, missing_value=-99)
    declared = write_envi(folder / "b.off", with_hole(offsets, MARK), more=f"data ignore value = {MARK}\n")
    masked = translate(declared, "masked.tif", "-mask mask,1 -a_nodata none --config GDAL_TIFF_INTERNAL_MASK YES")
    netcdf = [translate(tiff, f"{kind}.nc", f"-co FORMAT={kind}") for kind in ["NC", "NC4"]]
    for name in [envi, tiff, translate(envi, "a.vrt"), "a.h5:a", masked, *netcdf]:
        assert_gives_offsets(startile, name, offsets)


def test_a_vrt_that_would_turn_no_data_into_offsets_is_refused(startile):
    np.save(startile.folder / "s.npy", PIXELS)
    in_envi(startile.folder, with_hole(PIXELS.real, -9), -9)
    for each, naming in [("<NODATA>-9</NODATA>", "NoDataValue"), ("<ScaleRatio>2</ScaleRatio>", "NODATA")]:
        write_mosaic(startile.folder / "a.vrt", PIXELS.shape, [("a.bin", 0)], "Float32", tag="ComplexSource", each=each)
        startile.refuses("resample", "s.npy", "-o", "x", "--rg-offsets", "a.vrt", naming=["a.vrt", "a.bin", naming])
    write_envi(startile.folder / "b.bin", PIXELS.real, more="data ignore value = -9,5\n")
    startile.refuses("resample", "s.npy", "-o", "x", "--rg-offsets", "b.bin", naming=["b.bin.hdr", "data ignore value"])


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_hdf5_chunks_that_were_never_written(startile, compression):
    offsets = np.full(PIXELS.shape, 0.25)
    with h5py.File(startile.folder / "a.h5", "w") as file:
        for name, values in {"offsets": offsets, "pixels": PIXELS}.items():
            settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            settings.set_chunk((10, 45))
            settings.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            if compression:
                settings.set_deflate(1)
            space, dtype = h5py.h5s.create_simple(values.shape), h5py.h5t.py_create(values.dtype)
            dataset = h5py.Dataset(h5py.h5d.create(file.id, name.encode(), dtype, space, settings))
            dataset[:10], dataset[20:] = values[:10], values[20:]
    offsets[10:20] = np.nan
    assert_gives_offsets(startile, "a.h5:/offsets", offsets)
    expected = copied(np.where(np.isnan(offsets), 0, PIXELS))
    assert np.array_equal(np.round(resampled(startile, "a.h5:/pixels", "--tile", 3)), expected)
