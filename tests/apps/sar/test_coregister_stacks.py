"""`coregister` on simulated Sentinel-1 stacks."""

import dataclasses
import json
import shutil
import zipfile

import numpy as np
import pytest
from conftest import module
from sar_stacks import (
    DR,
    DT,
    NEAR,
    Date,
    Track,
    coherence,
    earth_fixed,
    geodetic,
    hills,
    raster,
    slc,
    write_hills,
    write_isce_dem,
    write_small_stack,
)

DATES = [
    Date(13),
    Date(1, Track(baseline=-70), (-0.02, -0.6), 0.3, 14.4, 0.92),
    Date(19, Track(baseline=60), (0.013, 0.25), -0.4, -12.3, 0.92),
    Date(25, Track(baseline=110), (0.03, 1.4), 0.2, -26, 0.92),
]
FLAGS = ["--dem", "hills.dem", "--orbits", "annotation"]


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    """Two swaths of three bursts for each date. The first two dates come in slices that share a burst."""
    folder = tmp_path_factory.mktemp("stack")
    write_hills(folder / "hills.dem")
    for n, date in enumerate(DATES):
        for name, bursts in [("b", [1, 2]), ("a", [0, 1])] if n < 2 else [("a", [0, 1, 2])]:
            date.write(folder / f"{n}{name}.SAFE", (1, 2), bursts)
    return folder


@pytest.fixture
def linked(startile, products):
    for path in products.iterdir():
        (startile.folder / path.name).symlink_to(path)
    return ["coregister", "0b.SAFE", "1b.SAFE", "0a.SAFE", "1a.SAFE", "2a.SAFE"]


def summary_of(folder):
    return json.loads((folder / "coregister.json").read_text())


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_coregistered(folder, date, reference="20210313"):
    name = f"202103{date.day:02}"
    found = summary_of(folder)["dates"][name]
    assert found["azimuth_shift"] == pytest.approx(date.shift[0], abs=0.001)
    assert found["range_shift"] == pytest.approx(date.shift[1], abs=0.05)
    first, second = slc(folder, reference), slc(folder, name)
    assert found["filled_pixels"] == np.sum(second == 0) < 0.3 * second.size
    # No part has a phase of its own, at a seam or elsewhere.
    for line in range(40, len(first) - 80, 40):
        for part in np.array_split(np.arange(first.shape[1]), first.shape[1] // 120):
            assert coherence(first[line : line + 40, part], second[line : line + 40, part]) == pytest.approx(
                date.coherence, abs=0.05
            )


def test_slices_and_swaths_are_merged_and_a_date_is_added(startile, linked):
    out = startile.folder / "out"
    startile.ok(*linked, *FLAGS, "-o", "out")
    summary, before = summary_of(out), contents(out / "SLC")
    assert (summary["lines"], summary["samples"]) == (1020, 270)
    assert summary["dates"]["20210301"]["products"] == ["1a.SAFE", "1b.SAFE"]
    # The radar looks 32 degrees from the nadir, and a path to the right sees the ground more steeply.
    assert summary["dates"]["20210319"]["perpendicular_baseline"] == pytest.approx(-60 * np.cos(np.radians(32)), abs=1)
    merged = slc(out, "20210313")
    assert np.array_equal(merged[6:350, 3:135], DATES[0].pixels(1, 0)[6:350, 3:135])
    assert np.array_equal(merged[670:1015, 135:268], DATES[0].pixels(2, 2)[50:395, 15:148])
    assert not merged[:26, 135:].any() and not merged[995:, :135].any() and not merged[:, :3].any()

    inodes = [path.stat().st_ino for path in sorted(out.rglob("*.slc"))]
    startile.ok(*linked, "3a.SAFE", *FLAGS, "-o", "out", "--report", "report.json", "--svg")
    assert json.loads(startile.files()["report.json"])["new_dates"] == ["20210325"]
    assert before.items() <= contents(out / "SLC").items()
    assert inodes == [path.stat().st_ino for path in sorted(out.rglob("*.slc"))][:3]
    assert summary["dates"].items() <= summary_of(out)["dates"].items()
    for date in DATES[1:]:
        assert_coregistered(out, date)

    whole = contents(out)
    write_isce_dem(startile.folder / "flat.dem", np.zeros((99, 99)), (20, 45), (0.1, -0.1))
    for more, naming in [
        (["--refine", "none"], "refine"),
        (["--swaths", "1"], "another"),
        (["--dem", "flat.dem"], "DEM"),
    ]:
        startile.refuses(*linked, *FLAGS, "-o", "out", *more, naming=["coregister.json", naming])
    startile.refuses(*linked, *FLAGS, "-o", "out", "--offsets", naming="without `--offsets`")
    startile.refuses(*linked[:4], *FLAGS, "-o", "out", naming=["20210301.slc", "bursts"])
    assert contents(out) == whole
    shutil.rmtree(out / "SLC/20210325")
    startile.ok(*linked, *FLAGS, "-o", "out")
    assert summary_of(out) == summary
    (out / "coregister.json").unlink()
    startile.refuses(*linked, *FLAGS, "-o", "out", naming="no coregister.json")


def test_another_slice_of_a_kept_date_is_refused(startile, linked):
    startile.ok("coregister", "0a.SAFE", "1b.SAFE", *FLAGS, "-o", "out")
    startile.refuses("coregister", "0a.SAFE", "1a.SAFE", *FLAGS, "-o", "out", naming=["20210301.slc", "bursts"])


@pytest.mark.parametrize("keeps_file", [True, False])
def test_a_later_orbit_of_a_kept_date_does_not_mislead_a_new_date(startile, linked, keeps_file):
    orbits, words = startile.folder / "orbits", ["coregister", "0a.SAFE", "0b.SAFE", "2a.SAFE"]
    flags = ["--dem", "hills.dem", "--orbits", "orbits", "-o", "out"]
    DATES[0].write_orbit(orbits)
    rough = dataclasses.replace(DATES[2], track=Track(lat=40 + 2e-6, baseline=60)).write_orbit(orbits, "RESORB")
    startile.ok(*words, *flags)
    assert abs(summary_of(startile.folder / "out")["dates"]["20210319"]["azimuth_shift"] - DATES[2].shift[0]) > 0.005
    for date in DATES[2:]:
        date.write_orbit(orbits)
    if not keeps_file:
        rough.unlink()
    startile.ok(*words, "3a.SAFE", *flags)
    assert_coregistered(startile.folder / "out", DATES[3])


def test_a_shift_of_several_cycles_of_spectral_diversity_comes_back(startile, linked):
    late = Date(7, Track(baseline=20), (1.3, -0.2), 1, -4, 0.92)
    late.write(startile.folder / "late.SAFE", (1, 2), [0, 1, 2])
    startile.ok("coregister", "0a.SAFE", "0b.SAFE", "late.SAFE", *FLAGS, "-o", "out")
    assert_coregistered(startile.folder / "out", late)


def test_tiles_ranks_memory_and_the_window_change_no_byte_in_layover(startile, linked):
    rough = np.random.default_rng(1).normal(600, 25, (900, 400))
    lon, lat, _ = geodetic(Track().ground(np.array(500 * DT), np.array(NEAR + 130 * DR)))
    write_isce_dem(startile.folder / "rough.dem", rough, (lon - 0.06, lat + 0.135), (3e-4, -3e-4))
    words = [*linked, *FLAGS, "--dem", "rough.dem", "--geometry", "--offsets", "--devices", "cpu"]
    startile.ok(*words, "-o", "plain", "--threads", 1)
    expected = contents(startile.folder / "plain")
    assert np.abs(np.diff(raster(startile.folder / "plain/geom_reference/hgt.rdr")[50:900, 10:250])).max() > 20
    for name, flags, ranks in [("tiled", ["--tile", 37], None), ("shared", [], 3), ("tight", ["--memory", 16], None)]:
        startile.ok(*words, "-o", name, *flags, ranks=ranks)
        assert contents(startile.folder / name) == expected
    startile.ok(*words, "-o", "cut", "--window", "301:777,45:191")
    for name in ["SLC/20210319/20210319.slc", "geom_reference/hgt.rdr", "offsets/20210301/range.off"]:
        assert np.array_equal(
            raster(startile.folder / "cut" / name), raster(startile.folder / "plain" / name)[301:777, 45:191]
        )


def write_polar_hills(path, track):
    gdal, osr = module("osgeo.gdal"), module("osgeo.osr")
    polar, degrees = osr.SpatialReference(), osr.SpatialReference()
    polar.ImportFromEPSG(3413)
    degrees.SetFromUserInput("OGC:CRS84")
    lon, lat, _ = geodetic(track.ground(np.array(350 * DT), np.array(NEAR + 75 * DR)))
    x, y, _ = osr.CoordinateTransformation(degrees, polar).TransformPoint(float(lon), float(lat))
    steps = 50.0 * np.arange(-130, 130)
    posts = np.stack(np.meshgrid(x + steps, y - steps), -1).reshape(-1, 2)
    places = np.array(osr.CoordinateTransformation(polar, degrees).TransformPoints(posts))
    file = gdal.GetDriverByName("GTiff").Create(str(path), 260, 260, 1, gdal.GDT_Float32)
    file.SetSpatialRef(polar)
    file.SetGeoTransform([x + steps[0] - 25, 50, 0, y - steps[0] + 25, 0, -50])
    file.GetRasterBand(1).WriteArray(hills(places[:, 0], places[:, 1]).reshape(260, 260) - 30)
    file.FlushCache()


@pytest.mark.parametrize("place", ["date line", "pole"])
def test_scenes_at_the_date_line_and_near_the_pole(startile, place):
    track = Track(10, 81, -70) if place == "pole" else Track(0, -17)
    middle = geodetic(track.ground(np.array(350 * DT), np.array(NEAR + 75 * DR)))
    track = dataclasses.replace(track, lon=track.lon + 180 - float(middle[0]))
    later = Date(25, dataclasses.replace(track, baseline=40), (0.01, 0.4), 0.2, -9, 0.95)
    Date(13, track).write(startile.folder / "a.SAFE")
    later.write(startile.folder / "b.SAFE")
    dem = ["--dem", "hills.dem"]
    if place == "pole":
        write_polar_hills(startile.folder / "hills.tif", track)
        write_isce_dem(startile.folder / "geoid", np.full((181, 360), 30), (-180, 90), (1, -1))
        dem = ["--dem", "hills.tif", "--geoid", "geoid"]
    else:
        write_hills(startile.folder / "hills.dem", track)
    startile.ok("coregister", "a.SAFE", "b.SAFE", *dem, "--orbits", "annotation", "-o", "out", "--geometry")
    assert_coregistered(startile.folder / "out", later)

    lines, samples = np.arange(10, 690, 17)[:, None], np.arange(5, 145, 9)
    lon, lat, height, sight = (
        raster(startile.folder / f"out/geom_reference/{name}.rdr") for name in ["lon", "lat", "hgt", "los"]
    )
    assert -180 <= lon.min() < -179 and 179 < lon.max() <= 180 and (place != "pole" or lat.max() > 75)
    expected = track.ground(lines * DT, NEAR + samples * DR)
    found = earth_fixed(lon[lines, samples], lat[lines, samples], height[lines, samples])
    assert np.linalg.norm(found - expected, axis=-1).max() < 0.3
    to_radar = track.state(lines * DT)[0] - expected
    north, west = (
        earth_fixed(*(np.add(geodetic(expected), np.reshape(step, (3, 1, 1))))) - expected
        for step in [(0, 1e-6, 0), (-1e-6, 0, 0)]
    )
    parts = [(to_radar * way).sum(-1) / np.linalg.norm(way, axis=-1) for way in (west, north)]
    assert sight[lines, 1, samples] == pytest.approx(np.degrees(np.arctan2(*parts)), abs=0.01)


def test_a_missing_burst_and_an_incoherent_date_are_named(startile, linked):
    Date(7).write(startile.folder / "noise.SAFE", (1, 2), [0, 1, 2], is_noise=True)
    result = startile.ok("coregister", "0a.SAFE", "0b.SAFE", "1b.SAFE", "noise.SAFE", *FLAGS, "-o", "out", "--offsets")
    assert (
        "20210301 does not cover 3" in result.stderr
        and "20210307 keeps a shift of 0 in azimuth and range" in result.stderr
    )
    dates = summary_of(startile.folder / "out")["dates"]
    assert dates["20210301"]["refined"] and not dates["20210307"]["refined"] and dates["20210307"]["range_shift"] == 0
    image, offsets = (
        slc(startile.folder / "out", "20210301"),
        raster(startile.folder / "out/offsets/20210301/range.off"),
    )
    assert not image[:350].any() and image[380:900, 20:120].all() and (offsets[:350] == -999999).all()


def test_products_as_users_keep_them(startile):
    words, folder = write_small_stack(startile.folder), startile.folder
    startile.ok(*words, "-o", "plain")
    for name, method in [("stored.zip", zipfile.ZIP_STORED), ("packed {1}.ZIP", zipfile.ZIP_DEFLATED)]:
        with zipfile.ZipFile(folder / name, "w", method) as archive:
            for path in (folder / "second.SAFE").rglob("*.*"):
                archive.write(path, path.relative_to(folder))
                archive.writestr(f"__MACOSX/{path.relative_to(folder)}", "a resource fork")
    # A precise orbit wins over a later restituted one, and over an earlier precise one.
    for kind, made in [("RESORB", "20210501T000000"), ("POEORB", "20210320T000000")]:
        Date(13, Track(baseline=9)).write_orbit(folder / "orbits", kind, made)
    for n, product in enumerate(["stored.zip", "packed {1}.ZIP", "second.SAFE/"]):
        startile.ok(
            *words[:2],
            product,
            "first.SAFE/",
            *words[3:],
            "--dem",
            "hills.dem.xml",
            "--swaths",
            "IW1",
            "-o",
            f"out{n}/",
        )
        assert contents(folder / f"out{n}/SLC") == contents(folder / "plain/SLC")


def test_wrong_orbits_tracks_and_products_are_refused(startile):
    words, folder = write_small_stack(startile.folder), startile.folder
    small = {"lines": 48, "samples": 40}
    Date(14, Track(lon=22), **small).write(folder / "beside.SAFE", is_noise=True)
    Date(15, **small).write(folder / "later.SAFE", bursts=[200], is_noise=True)
    Date(1, Track(baseline=9000)).write_orbit(folder / "wrong")
    (folder / "cut.zip").write_bytes(b"PK\3\4 and no more")
    old = shutil.copytree(folder / "second.SAFE", folder / "old.SAFE")
    (old / "manifest.safe").write_text('<a><safe:software name="Sentinel-1 IPF" version="002.36"/></a>')
    wide = shutil.copytree(folder / "second.SAFE", folder / "wide.SAFE")
    (wide / "annotation/s1a-iw1-slc-vv-001.xml").rename(wide / "annotation/s1a-ew1-slc-vv-001.xml")
    for product, orbits, naming in [
        ("beside.SAFE", "annotation", ["beside.SAFE", "another track"]),
        ("later.SAFE", "annotation", ["later.SAFE", "none of the ground"]),
        ("second.SAFE", "wrong", [".EOF", "not the orbit of first.SAFE"]),
        ("cut.zip", "orbits", ["cut.zip", "cut short"]),
        ("old.SAFE", "orbits", ["manifest.safe", "2.36"]),
        ("wide.SAFE", "orbits", ["wide.SAFE", "IW mode"]),
        ("orbits", "orbits", "not a Sentinel-1 product"),
    ]:
        startile.refuses(*words[:2], product, *words[3:-1], orbits, "-o", "out", naming=naming)
        assert not (folder / "out").exists()


def test_python_gives_the_commands_files_and_their_geometry(st, startile):
    words, folder = write_small_stack(startile.folder), startile.folder
    startile.ok(*words, "-o", "out", "--geometry", "--window", "2:70,:", "--devices", "cpu")
    files = folder / "first.SAFE", [folder / "second.SAFE"], folder / "hills.dem", folder / "own"
    with pytest.warns(RuntimeWarning, match="20210313"):
        summary = st.sar.coregister(*files, orbits=folder / "orbits", geometry=True, window=((2, 70), (0, 40)))
    assert summary == summary_of(folder / "out") and contents(folder / "own") == contents(folder / "out")

    scene = st.sar.Scene(files[0], orbits="annotation")
    assert (scene.shape, scene.bursts, scene.first_time) == ((84, 40), 2, np.datetime64("2021-03-01T12:00"))
    ground = st.sar.rdr2geo(scene, files[2])
    assert np.isnan(ground.height[:6]).all() and ground.height[6:79, 3:38] == pytest.approx(
        hills(ground.lon, ground.lat)[6:79, 3:38], abs=0.05
    )
    places = np.array(st.sar.geo2rdr(scene, ground.lon, ground.lat, ground.height))
    assert places[:, 6:79, 3:38] == pytest.approx(np.mgrid[6:79, 3:38], abs=0.002)
    assert np.isnan(scene.ground(0, 0, -300e3)[0]) and np.isnan(st.sar.geo2rdr(scene, 15, 40, 0)[0])
    with pytest.raises(ValueError, match="orbits"):
        st.sar.Scene(files[0])
