"""`coregister` on real orbits, annotations and DEMs, against ISCE3's geometry."""

import json
import shutil

import h5py
import numpy as np
import pytest
from conftest import data_folder, module
from sar_stacks import coherence, earth_fixed, raster, slc

CASES = {
    "sanand": ("../nisar/SanAnd_129.h5", "../nisar/SanAnd_138.h5", "--dem", "../nisar/SanAnd_dem.tif", "--geoid=none"),
    "stripmap": ("stripmap/ref*", "stripmap/sec*", "--dem", "stripmap/dem.tif", "--geoid", "stripmap/egm96.tif"),
    "tops": ("tops/S1B*.SAFE", "tops/S1A*.zip", "--dem", "tops/dem.tif", "--orbits", "tops/orbits"),
}


@pytest.fixture
def data():
    return data_folder("sar") / "coregister"


def words_of(data, case):
    return ["coregister", *(word if word.startswith("-") else next(data.glob(word)) for word in CASES[case])]


def stack(startile, *words, output="out", **options):
    """Returns the summary, the secondary's entry in it, and both images."""
    startile.ok(*words, "-o", output, **options)
    summary = json.loads((startile.folder / output / "coregister.json").read_text())
    first, second = summary["dates"]
    return summary, summary["dates"][second], *(slc(startile.folder / output, date) for date in (first, second))


@pytest.mark.parametrize(
    ("case", "table", "shifts", "limits", "coherent"),
    [
        ("sanand", "sanand_isce3.csv", (0, 0), (0.05, 0.05), 0.786),
        ("stripmap", "stripmap/isce3.csv", (1.3, -0.7), (0.05, 0.05), 0.796),
        ("tops", "tops/isce3.csv", (0.012, 0.3), (0.001, 0.05), 0.80),
    ],
)
def test_geometry_shifts_and_coherence(startile, data, workers, case, table, shifts, limits, coherent):
    words = [*words_of(data, case), "--geometry", "--offsets", *workers.flags]
    summary, date, first, second = stack(startile, *words, ranks=workers.ranks)
    out, expected = startile.folder / "out", np.genfromtxt(data / table, delimiter=",", names=True)
    at = expected["line"].astype(int), expected["sample"].astype(int)
    lon, lat, height = (raster(out / "geom_reference" / f"{name}.rdr")[at] for name in ["lon", "lat", "hgt"])
    assert height == pytest.approx(expected["hgt"], abs=0.1)
    assert (
        np.linalg.norm(earth_fixed(lon, lat, 0) - earth_fixed(expected["lon"], expected["lat"], 0), axis=-1).max() < 0.3
    )
    assert raster(out / "geom_reference/los.rdr")[at[0], 0, at[1]] == pytest.approx(expected["incidence"], abs=0.01)

    offsets = out / "offsets" / list(summary["dates"])[1]
    assert raster(offsets / "azimuth.off")[at] == pytest.approx(expected["azimuth_offset"], abs=1e-4)
    radians_per_sample = 4 * np.pi * summary["range_spacing"] / summary["wavelength"]
    assert raster(offsets / "range.off")[at] == pytest.approx(expected["range_offset"], abs=0.02 / radians_per_sample)

    # The flight's image has room for only two chips, and the correlation needs three.
    assert date["refined"] == (case != "sanand") and date["filled_pixels"] == np.sum(second == 0)
    assert (np.abs(np.subtract((date["azimuth_shift"], date["range_shift"]), shifts)) < limits).all()
    assert abs(coherence(first, second)) == pytest.approx(coherent, abs=0.006)


def test_refinement_takes_the_step_out_of_the_seam(startile, data):
    def step(first, second):
        return abs(
            np.angle(coherence(first[1400:1430], second[1400:1430]) / coherence(first[1430:1460], second[1430:1460]))
        )

    summary, date, first, second = stack(startile, *words_of(data, "tops"), "--png")
    assert (summary["lines"], summary["samples"], summary["reference"]) == (2859, 128, "20190803")
    assert date["orbit"].startswith("S1A_OPER_AUX_POEORB") and step(first, second) < 0.06
    assert (startile.folder / "out/coregister.png").exists()
    _, date, *images = stack(startile, *words_of(data, "tops"), "--refine", "none", output="raw")
    assert not date["refined"] and step(*images) == pytest.approx(0.6, abs=0.15)
    assert abs(coherence(*images)) == pytest.approx(0.72, abs=0.01)


def test_a_pair_is_refined_in_either_order(startile, data):
    command, first, second, *flags = words_of(data, "stripmap")
    summary, *_, one, other = stack(startile, command, second, first, *flags)
    date = next(date for name, date in summary["dates"].items() if name != summary["reference"])
    assert (date["azimuth_shift"], date["range_shift"]) == pytest.approx((-1.3, 0.7), abs=0.05)
    assert abs(coherence(one, other)) > 0.78


@pytest.mark.parametrize(
    ("driver", "name", "flag"),
    [("netCDF", "a.nc", "--dem"), ("ISCE", "a.dem", "--dem"), ("GPKG", "a.gpkg", "--dem"), ("GTX", "a.gtx", "--geoid")],
)
def test_other_formats_give_the_same_heights(startile, data, driver, name, flag):
    words = [*words_of(data, "sanand" if flag == "--dem" else "stripmap"), "--geometry", "--refine", "none"]
    module("osgeo.gdal").Translate(str(startile.folder / name), str(words[words.index(flag) + 1]), format=driver)
    startile.ok(*words, "-o", "plain")
    startile.ok(*words, flag, name, "-o", "other")
    expected, found = (raster(startile.folder / out / "geom_reference/hgt.rdr") for out in ["plain", "other"])
    assert np.abs(found - expected).max() < 0.03 and expected.min() > 100


def test_the_image_is_what_resample_makes_of_the_offsets(startile, data):
    words = words_of(data, "stripmap")
    summary, date, _, second = stack(startile, *words, "--refine", "none", "--offsets")
    assert abs(date["perpendicular_baseline"]) < 412
    folder = f"out/offsets/{list(summary['dates'])[1]}"
    offsets = ["--az-offsets", f"{folder}/azimuth.off", "--rg-offsets", f"{folder}/range.off"]
    startile.ok("resample", words[2], "-o", "again.slc", *offsets, "--ref-meta", words[1], "--flatten")
    assert raster(startile.folder / "again.slc") == pytest.approx(second, abs=1e-3 * second.std())


def test_gdal_opens_every_raster_by_each_header(startile, data):
    gdal = module("osgeo.gdal")
    stack(startile, *words_of(data, "sanand"), "--geometry", "--offsets")
    headers = list((startile.folder / "out").rglob("*.hdr"))
    assert len(headers) == 8
    for path in [header.with_suffix("") for header in headers]:
        for name, driver in [(f"{path}.vrt", "VRT"), (str(path), "ISCE"), (str(path), "ENVI")]:
            values = gdal.OpenEx(name, allowed_drivers=[driver]).ReadAsArray()
            assert np.array_equal(values if values.ndim == 2 else values.swapaxes(0, 1), raster(path))


def test_each_time_axis_of_an_rslc_has_its_own_epoch(startile, data):
    words = words_of(data, "stripmap")
    with h5py.File(shutil.copyfile(words[2], startile.folder / "moved.h5"), "r+") as file:
        metadata = file["science/LSAR/RSLC/metadata"]
        doppler = metadata["processingInformation/parameters/frequencyA/dopplerCentroid"]
        doppler[...] += 40 * np.arange(len(doppler))[:, None] - 480
    *_, expected = stack(startile, *words[:2], "moved.h5", *words[3:], output="plain")
    with h5py.File(startile.folder / "moved.h5", "r+") as file:
        for axis in ["orbit/time", "processingInformation/parameters/zeroDopplerTime"]:
            times = file["science/LSAR/RSLC/metadata"][axis]
            times[...] += 3600
            times.attrs["units"] = "seconds since 2006-09-03T23:00:00"
    assert stack(startile, *words[:2], "moved.h5", *words[3:])[3] == pytest.approx(expected, abs=1e-3 * expected.std())


def test_whole_annotations_give_isce3s_points(st, tmp_path, data):
    gdal, scenes = module("osgeo.gdal"), []
    for path in sorted((data / "annotations").glob("*.xml"), reverse=True):
        safe, text = tmp_path / f"{path.stem}.SAFE", path.read_text()
        for folder in ["annotation", "measurement"]:
            (safe / folder).mkdir(parents=True)
        (safe / "annotation" / path.name).write_text(text)
        sides = (int(text.split(f"<numberOf{side}>")[1].split("<")[0]) for side in ["Samples", "Lines"])
        tiff = str(safe / "measurement" / f"{path.stem}.tiff")
        gdal.GetDriverByName("GTiff").Create(tiff, *sides, 1, gdal.GDT_CInt16, ["SPARSE_OK=YES"]).FlushCache()
        scenes.append(st.sar.Scene(safe, orbits="annotation"))
    assert [(scene.date, scene.bursts) for scene in scenes] == [("20190803", 9), ("20190809", 9)]
    for row in np.genfromtxt(data / "annotations/isce3.csv", delimiter=",", names=True):
        lon, lat = scenes[0].ground(row["line"], row["sample"], row["hgt"], burst=int(row["burst"]))
        assert np.linalg.norm(earth_fixed(lon, lat, 0) - earth_fixed(row["lon"], row["lat"], 0)) < 0.02
        line, sample = st.sar.geo2rdr(scenes[1], lon, lat, row["hgt"], burst=int(row["burst"]))
        assert line - row["line"] == pytest.approx(row["azimuth_offset"], abs=1e-4)
        assert sample - row["sample"] == pytest.approx(row["range_offset"], abs=4e-5)


def test_wrong_inputs_are_refused_by_name(startile, data):
    strip, tops, flight = (words_of(data, case) for case in ["stripmap", "tops", "sanand"])
    for words, naming in [
        (flight[:-1], ["SanAnd_dem.tif", "--geoid"]),
        (strip[:-2], ["dem.tif", "above a geoid"]),
        ([*strip[:-1], "none"], ["dem.tif", "above a geoid"]),
        ([*tops, "--geoid", strip[-1]], ["dem.tif", "--geoid"]),
        ([*flight[:-1], "--geoid", strip[-1]], ["egm96.tif", "does not cover"]),
        ([*strip[:3], "--dem", tops[4]], ["tops/dem.tif", "covers none"]),
        (tops[:-2], "--orbits"),
        ([*tops[:-1], data / "annotations"], ["annotations", "S1B_OPER_AUX_POEORB"]),
        ([*tops[:-1], next(data.glob("annotations/*.EOF"))], [".EOF", "does not span"]),
        ([*tops, "--swaths", "2"], "IW2"),
        ([*tops, "--pol", "VH"], "VH"),
        ([*tops, "--frequency", "B"], "--frequency"),
        ([*strip, "--orbits", "annotation"], "--orbits"),
        ([*tops[:2], *strip[2:]], "different kinds"),
        ([*strip[:2], flight[2], *strip[3:]], "different sides"),
        ([*strip[:2], strip[1], *strip[3:]], "another date"),
        ([*strip[:2], strip[4], *strip[3:]], ["dem.tif", "neither"]),
        ([*strip, "--window", "0:999,:"], "--window"),
    ]:
        startile.refuses(*words, "-o", "out", naming=naming)
        assert not (startile.folder / "out").exists()
