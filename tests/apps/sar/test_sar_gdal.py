"""Geocoded SLCs and GDAL's names for datasets, when GDAL is loaded, and what a VRT may not do."""

import functools
import http.server
import threading
import zipfile

import h5py
import numpy as np
import pytest
from conftest import data_folder, unsanitized
from sar_data import (
    assert_close,
    copied,
    image,
    resampled,
    speckle,
    translate,
    write_envi,
    write_mosaic,
    write_tiff,
    write_vrt,
)

PIXELS = speckle()
GSLC = "science/LSAR/GSLC/grids/frequencyA"


def write_geocoded(path, group, east=500000.0):
    """VV holds the pixels, with NaN around them. HH is empty, and VH is another image."""
    values = PIXELS.copy()
    values[:5] = complex(np.nan, np.nan)
    ending = "Coordinates" if group == GSLC else "_coordinates"
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset(f"{group}/VV", data=values, chunks=(16, 16), compression="gzip", shuffle=True)
        dataset.attrs["_FillValue"] = values[0, 0]
        file[f"{group}/VH"], file[f"{group}/HH"] = speckle(seed=1), np.zeros((0, 45), "c8")
        file[f"{group}/x{ending}"], file[f"{group}/y{ending}"] = east + 5 * np.arange(45), 4e6 - 10 * np.arange(37)
    return values


@pytest.mark.parametrize("group", ["data", GSLC])
def test_geocoded_slcs_under_each_name(startile, group):
    (startile.folder / "sub").mkdir()
    np.save(startile.folder / "a.npy", write_geocoded(startile.folder / "sub/a.h5", group))
    write_vrt(startile.folder / "sub/a.vrt", PIXELS.shape, f'NETCDF:"a.h5":/{group}/VV')
    write_mosaic(startile.folder / "sub/b.vrt", PIXELS.shape, [(f'HDF5:"a.h5"://{group}/VV', 0)] * 2)
    names = [f'HDF5:"sub/a.h5"://{group}/VV', f"NETCDF:sub/a.h5:/{group}/VV", f"sub/a.h5:/{group}/VV"]
    for words in [["sub/a.h5", "--pol", "VV"], *([name] for name in ["sub/a.h5", "sub/a.vrt", "sub/b.vrt", *names])]:
        startile.ok("interferogram", "a.npy", *words, "-o", "x", "--coherence", "x.cor", "--looks", "37x45")
        assert image(startile.folder / "x.cor") == pytest.approx(1, abs=1e-6), words
    startile.ok(
        "interferogram", f"sub/a.h5:/{group}/VH", "sub/a.h5", "-o", "x", "--coherence", "x.cor", "--looks", "37x45"
    )
    assert image(startile.folder / "x.cor") == pytest.approx(1, abs=1e-6)
    for words, naming in [
        (["sub/a.h5", "--pol", "HH"], ["a.h5", "HH"]),
        (["sub/a.h5", "--frequency", "B"], "frequency"),
        ([names[0], "--pol", "VH"], "--pol"),
        ([f"sub/a.h5:/{group}"], "group"),
        (['HDF5:"sub/a.h5"://absent/VV'], "absent"),
        (['HDF5:"gone.h5"://data/VV'], "gone.h5"),
        ([names[0], "--report", "sub/a.h5"], "is an input"),
    ]:
        startile.refuses("interferogram", "a.npy", *words, "-o", "y", naming=naming)


def test_images_on_different_map_grids_are_refused(startile):
    write_geocoded(startile.folder / "a.h5", "data")
    write_geocoded(startile.folder / "b.h5", GSLC, east=500005)
    corners = "-a_srs EPSG:32611 -a_ullr 499997.5 4000005 500222.5 3999635"
    translate(write_envi(startile.folder / "c.slc", PIXELS), "c.tif", corners)
    startile.ok("interferogram", "a.h5", "c.tif", "-o", "x")
    for first in ["a.h5", "c.tif"]:
        startile.refuses("interferogram", first, "b.h5", "-o", "y", naming=[first, "b.h5", "one grid"])


def test_a_real_burst_within_a_zip(startile):
    tops = data_folder("sar") / "tops"
    with zipfile.ZipFile(startile.folder / "S1.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tops / "measurement/strip.tiff", "S1.SAFE/measurement/strip.tiff")
    text = (tops / "IW2/burst_02.slc.vrt").read_text()
    startile.write("zipped.slc.vrt", text.replace("../", f"/vsizip/{startile.folder}/S1.zip/S1.SAFE/"))
    found = resampled(startile, "zipped.slc", "--params", tops / "resample.json")
    assert_close(found, np.load(tops / "expected_isce2.npy"))


def test_a_vrt_takes_one_band_of_several(startile):
    two = translate(write_envi(startile.folder / "a.slc", PIXELS), "two.slc", "-of ENVI -b 1 -b 1")
    assert np.array_equal(np.round(resampled(startile, translate(two, "one.vrt", "-b 1"))), copied(PIXELS))


@unsanitized
def test_only_a_raster_that_needs_gdal_loads_it(startile):
    """A damaged library that GDAL needs stands in for one that does not suit the system."""
    (startile.folder / "lib").mkdir()
    for version in range(10, 40):
        startile.write(f"lib/libproj.so.{version}", "damaged")
    paths = [startile.folder / "lib", *filter(None, [startile.env.get("LD_LIBRARY_PATH")])]
    env = {"LD_LIBRARY_PATH": ":".join(map(str, paths))}
    write_tiff(startile.folder / "swath.tiff", PIXELS)
    flat = write_envi(startile.folder / "a.slc", PIXELS)
    for name in [flat, write_vrt(startile.folder / "burst.vrt", PIXELS.shape, "swath.tiff")]:
        resampled(startile, name, env=env)
    packed = translate(flat, "b.tif", "-co COMPRESS=LZW")
    startile.refuses("resample", packed, "-o", "x", naming=["libproj.so", "file too short"], code=1, env=env)


@pytest.fixture
def server(startile):
    """Serves the test's folder on the loopback interface, and counts the connections."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def setup(self):
            self.server.connections += 1
            super().setup()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=startile.folder)
    ) as own:
        own.connections, own.url = 0, f"http://127.0.0.1:{own.server_port}"
        startile.env.update(no_proxy="127.0.0.1", NO_PROXY="127.0.0.1")
        threading.Thread(target=own.serve_forever, args=[0.01], daemon=True).start()
        yield own
        own.shutdown()


def test_a_vrt_does_not_reach_the_network_unless_that_is_allowed(startile, server):
    translate(write_envi(startile.folder / "a.slc", PIXELS), "a.tif")
    url = server.url
    for source in [
        f"/vsicurl/{url}/a.tif",
        f"/vsicurl?url={url}/a.tif",
        f"/vsicurl_streaming/{url}/a.tif",
        f"/vsizip//vsicurl/{url}/a.zip/a.tif",
        f"{url}/a.tif",
        f"WMS:{url}/wms",
        f'NETCDF:"{url}/a.nc":VV',
    ]:
        vrt = write_vrt(startile.folder / "remote.vrt", PIXELS.shape, source)
        vrt.write_text(vrt.read_text().replace('relativeToVRT="1"', 'relativeToVRT="0"'))
        with zipfile.ZipFile(startile.folder / "held.zip", "w") as archive:
            archive.write(vrt, "remote.vrt")
        for name in ["remote.vrt", "/vsizip/held.zip/remote.vrt"]:
            startile.refuses("resample", name, "-o", "x", naming=[])
            assert server.connections == 0, (source, name)

    write_vrt(startile.folder / "remote.vrt", PIXELS.shape, f"/vsicurl/{url}/a.tif")
    startile.refuses("resample", "remote.vrt", "-o", "x", naming="STARTILE_GDAL_UNRESTRICTED")
    startile.run("resample", "remote.vrt", "-o", "x", env={"STARTILE_GDAL_UNRESTRICTED": "1"})
    assert server.connections > 0


def test_a_vrt_does_not_run_python(startile):
    write_envi(startile.folder / "a.slc", PIXELS)
    code = (
        "<PixelFunctionType>f</PixelFunctionType><PixelFunctionLanguage>Python</PixelFunctionLanguage>"
        "<PixelFunctionCode>def f(*given, **named): open('ran', 'w')</PixelFunctionCode>"
    )
    vrt = write_vrt(startile.folder / "a.vrt", PIXELS.shape, "a.slc", extra=code)
    vrt.write_text(vrt.read_text().replace('band="1"', 'band="1" subClass="VRTDerivedRasterBand"'))
    startile.refuses("resample", "a.vrt", "-o", "x", naming=["a.vrt", "Python"], env={"GDAL_VRT_ENABLE_PYTHON": "YES"})


def test_vrts_that_lead_to_too_many_sources_are_refused(startile):
    source = write_envi(startile.folder / "a.slc", PIXELS)
    for level in range(6):
        source = write_mosaic(startile.folder / f"{level}.vrt", PIXELS.shape, [(source.name, 0)] * 20)
    startile.refuses("resample", source, "-o", "x", naming="100000 sources")


def test_products_in_different_projections_are_refused(startile):
    for name, epsg in [("a.h5", 32611), ("b.h5", 32612)]:
        write_geocoded(startile.folder / name, "data")
        with h5py.File(startile.folder / name, "a") as file:
            file["data/projection"] = np.int32(epsg)
    words = ["--pol", "VV", "-o", "out.int"]
    startile.refuses("interferogram", "a.h5", "b.h5", *words, naming=["32611", "32612"])
    startile.ok("interferogram", "a.h5", "a.h5", *words)
