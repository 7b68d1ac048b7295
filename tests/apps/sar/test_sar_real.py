"""`resample` and `interferogram` against ISCE2 and ISCE3, on real products."""

import json
import subprocess

import numpy as np
import pytest
from conftest import data_folder
from sar_data import (
    ALOS,
    ALOS_OFFSETS,
    OFFSETS,
    assert_close,
    image,
    report,
    resampled,
    speckle,
    within,
    write_tiff,
    write_vrt,
)

TOPS = ["IW2/burst_02.slc", "--meta", "IW2.xml", "--burst", 2, "--params", "offsets.json"]


@pytest.fixture(params=[[], ["--tile", 7], ["--memory", 3]], ids=["planned", "thin", "cramped"])
def run(request, startile, workers):
    def in_folder(folder, *words):
        paths = within(data_folder("sar") / folder, *words)
        return resampled(startile, *paths, *request.param, *workers.flags, ranks=workers.ranks)

    return in_folder


def expected(name):
    return np.load(data_folder("sar") / name)


def test_envisat(startile, run):
    found = run("envisat", "secondary.slc", *OFFSETS)
    assert_close(found, expected("envisat/expected_isce3.npy"))
    assert np.array_equal(found == 0, expected("envisat/expected_isce3.npy") == 0)
    assert [report(startile)[key] for key in ["lines", "samples", "filled_pixels"]] == [224, 236, 1120]
    flattened = run("envisat", "secondary.slc.xml", *OFFSETS, "--flatten", "--fill", "nan")
    assert_close(flattened, expected("envisat/expected_isce2_flattened.npy"))
    assert np.array_equal(np.isnan(flattened.real) & np.isnan(flattened.imag), found == 0)


@pytest.mark.parametrize("words", [TOPS, ["IW2/burst_02.slc", "--params", "resample.json"]], ids=["product", "fitted"])
def test_a_tops_burst(run, words):
    found = run("tops", *words)
    assert_close(found, expected("tops/expected_isce2.npy"))
    ours, truth = found[16:-16], expected("tops/truth.npy")[16:-16]
    correlation = np.vdot(truth, ours) / np.linalg.norm(ours) / np.linalg.norm(truth)
    assert abs(correlation) > 0.9994 and abs(np.angle(correlation)) < 1e-4


def test_an_rslc_in_half_floats(run):
    found = run("nisar", ALOS, "--pol", "hv", *ALOS_OFFSETS)
    assert_close(found, expected("nisar/alos_HV_expected_isce3.npy"))
    assert np.array_equal(found == 0, expected("nisar/alos_HV_expected_isce3.npy") == 0)


def test_two_wavelengths_flatten_to_one_phase(startile, run):
    pair = [
        "--reference",
        "SanAnd_129.h5",
        "--interferogram",
        "out.int",
        "--coherence",
        "out.cor",
        "--looks",
        "150x200",
    ]
    run("nisar", "SanAnd_138.h5", "--params", "sanand.json", "--flatten", *pair)
    assert image(startile.folder / "out.cor") == pytest.approx(0.751, abs=5e-4)


@pytest.mark.parametrize("burst", [1, 2])
def test_the_carrier_and_doppler_of_a_swath_are_isces(startile, burst):
    """A lone pixel, seen from one line before it and half a line back, shows the step of the carrier over that line."""
    folder = data_folder("sar") / "tops"
    table = np.loadtxt(folder / "carrier_isce2.csv", delimiter=",", skiprows=1)
    rows = table[(table[:, 0] == burst) & (table[:, 2] == 12000)]
    carrier = np.polynomial.Polynomial.fit(rows[:, 1], rows[:, 3], 2)
    with open(startile.folder / "lone.slc", "wb") as file:
        file.truncate(8 * 1510 * 25448)
        file.seek(8 * (400 * 25448 + 12000))
        file.write(np.complex64(1).tobytes())
    startile.write("lone.hdr", "ENVI\nsamples = 25448\nlines = 1510\ndata type = 6\n")
    startile.write("p.json", json.dumps({"azimuth_offset": {"coeffs": [[0.5]]}}))
    words = ["--meta", folder / "IW2.xml", "--burst", burst, "--params", "p.json", "--window", "400:401,12000:12001"]
    found = resampled(startile, "lone.slc", *words)[0, 0]
    assert abs(np.angle(found * np.exp(-1j * (carrier(400.5) - carrier(400) + 0.5 * rows[0, 4])))) < 2e-6


def test_a_window_is_a_crop_and_pairing_later_gives_the_same(startile, workers):
    folder = data_folder("sar") / "envisat"
    reference = folder / "expected_isce2_flattened.npy"
    words = [*within(folder, "secondary.slc", *OFFSETS), *workers.flags, "--fill", "nan", "--reference", reference]
    words += ["--interferogram", "a.int", "--coherence", "a.cor", "--looks", "3x5"]
    crop = resampled(startile, *words, "--window", "30:224,100:207", ranks=workers.ranks)
    cropped_fringes = image(startile.folder / "a.int")
    whole = np.nan_to_num(resampled(startile, *words, "--png", ranks=workers.ranks))
    assert_close(np.nan_to_num(crop), whole[30:, 100:207])
    assert (startile.folder / "out.slc.png").read_bytes().startswith(b"\x89PNG")

    def looked(values):
        return values[:222, :235].reshape(74, 3, 47, 5).mean(axis=(1, 3))

    first = np.load(reference)
    fringes = looked(first * whole.conj())
    powers = np.sqrt(looked(abs(first) ** 2) * looked(abs(whole) ** 2))
    later = [reference, "out.slc", "-o", "b.int", "--coherence", "b.cor", "--looks", "3x5", "--png", *workers.flags]
    startile.ok("interferogram", *later, ranks=workers.ranks)
    assert_close(cropped_fringes, fringes[10:, 20:41])
    for name in "ab":
        assert_close(image(startile.folder / f"{name}.int"), fringes)
        assert np.allclose(image(startile.folder / f"{name}.cor"), abs(fringes) / np.maximum(powers, 1e-30), atol=1e-5)


def test_gdal_opens_the_outputs_after_a_move(startile):
    folder = data_folder("sar") / "envisat"
    (startile.folder / "made").mkdir()
    names = ["a <b> & 'c' é.slc", "x.int", "x.cor"]
    words = [*within(folder, "secondary.slc", *OFFSETS), "--reference", folder / "expected_isce3.npy", "--looks", "2x3"]
    for flag, name in zip(["-o", "--interferogram", "--coherence"], names, strict=True):
        words += [flag, f"made/{name}"]
    startile.ok("resample", *words)
    moved = (startile.folder / "made").rename(startile.folder / "moved")
    for name in names:
        for driver, ending in [("ISCE", ""), ("ENVI", ""), ("VRT", ".vrt")]:
            copy = startile.folder / "copy.bin"
            subprocess.run(
                ["gdal_translate", "-q", "-if", driver, "-of", "ENVI", moved / (name + ending), copy], check=True
            )
            assert copy.read_bytes() == (moved / name).read_bytes()


def test_a_tops_burst_without_its_carrier_is_refused(startile):
    tops = data_folder("sar") / "tops"
    (startile.folder / "linked.vrt").symlink_to(tops / "IW2/burst_02.slc.vrt")
    for name in [tops / "IW2/burst_02.slc", tops / "IW2/burst_02.slc.vrt", "linked.vrt"]:
        words = [name, "-o", "out.slc", "--params", tops / "offsets.json"]
        startile.refuses("resample", *words, naming=["--meta", "IW2.xml"])
    measurement = write_tiff(startile.folder / "s1a-iw2-slc-vv-20200604t022312-005.tiff", speckle())
    startile.refuses("resample", measurement, "-o", "out.slc", naming="--meta")
    resampled(startile, measurement, "--params", startile.write("p.json", '{"azimuth_carrier": {"coeffs": [[0]]}}'))


def test_an_rslc_keeps_its_doppler_under_any_name(startile):
    nisar = data_folder("sar") / "nisar"
    name = f'HDF5:"{nisar / ALOS}"://science/LSAR/RSLC/swaths/frequencyA/HV'
    shape = resampled(startile, name).shape
    for secondary in [name, write_vrt(startile.folder / "whole.vrt", shape, name)]:
        found = resampled(startile, secondary, *within(nisar, *ALOS_OFFSETS))
        assert_close(found, expected("nisar/alos_HV_expected_isce3.npy"))
    crop = write_vrt(startile.folder / "crop.vrt", (20, 30), name, taken=(5, 5, 30, 20))
    startile.refuses("resample", crop, "-o", "x", naming=[ALOS, "doppler"])


def test_bad_products_are_refused(startile):
    tops, nisar, envisat = (data_folder("sar") / name for name in ["tops", "nisar", "envisat"])
    burst = [tops / "IW2/burst_02.slc", "--meta", tops / "IW2.xml"]
    startile.write("cut.h5", (nisar / ALOS).read_bytes()[:90000])
    startile.write("slow.xml", (tops / "IW2.xml").read_text().replace("azimuthsteeringrate", "other"))
    startile.write("data.dat", b"\x80\x03}q")
    for words, naming in [
        (burst, "--burst"),
        ([burst[0], "--ref-meta", burst[2]], "--ref-burst"),
        ([*burst, "--burst", 1], ["burst_02.slc", "burst2", "--burst"]),
        ([*burst, "--burst", 3], ["IW2.xml", "burst 3"]),
        ([burst[0], "--meta", "slow.xml", "--burst", 1], ["slow.xml", "azimuthsteeringrate"]),
        ([burst[0], "--meta", "data"], "shelve"),
        ([burst[0], "--meta", envisat / "secondary.slc.xml"], "not a TOPS swath"),
        ([envisat / "secondary.slc", *burst[1:], "--burst", 1], ["secondary.slc", "IW2.xml"]),
        (
            [*burst, "--burst", 2, "--ref-meta", burst[2], "--rg-offsets", envisat / "range.off"],
            ["range.off", "IW2.xml"],
        ),
        ([nisar / ALOS, "--frequency", "B"], [ALOS, "frequencyB"]),
        ([nisar / ALOS, "--pol", "RV"], [ALOS, "RV"]),
        (["cut.h5"], "cut.h5"),
    ]:
        startile.refuses("resample", *words, "-o", "out.slc", naming=naming)
