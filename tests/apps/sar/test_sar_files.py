"""Each raster format, and bad input. With no offsets a resampling copies all but a border of 4 pixels."""

import json
import os
import subprocess
import zipfile

import h5py
import numpy as np
import pytest
from conftest import unsanitized
from sar_data import (
    assert_close,
    copied,
    report,
    resampled,
    speckle,
    translate,
    write_envi,
    write_isce,
    write_mosaic,
    write_rslc,
    write_tiff,
    write_vrt,
)

PIXELS = speckle()


def assert_reads(startile, path, expected=PIXELS):
    found = resampled(
        startile, path, "--tile", 5, "--params", startile.write("p.json", '{"doppler": {"coeffs": [[0]]}}')
    )
    assert np.array_equal(np.round(found), copied(expected))


@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16", ">c16"])
def test_flat_images(startile, dtype):
    values, folder = PIXELS.astype(dtype), startile.folder
    np.save(folder / "a.npy", values)
    write_envi(folder / "c.slc", values, offset=13).with_name("c.slc.hdr").rename(folder / "c.hdr")
    for name in ["a.npy", write_isce(folder / "b.slc", values), "c.slc"]:
        assert_reads(startile, name)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_offsets_keep_their_precision(startile, dtype):
    np.save(startile.folder / "s.npy", speckle(20, 1100))
    offsets = np.full((20, 30), 1000.123456789, dtype)
    geometry = {"secondary": {"wavelength": 0.05546576, "range_spacing": 2.329562}}
    startile.write("a.json", json.dumps(geometry))
    startile.write(
        "b.json", json.dumps({**geometry, "samples": 30, "range_offset": {"coeffs": [[float(offsets[0, 0])]]}})
    )
    expected = resampled(startile, "s.npy", "--flatten", "--params", "b.json")
    for path in [write_isce(startile.folder / "a.off", offsets), write_envi(startile.folder / "b.off", offsets)]:
        assert_close(resampled(startile, "s.npy", "--flatten", "--params", "a.json", "--rg-offsets", path), expected)


def test_a_raw_band_of_interleaved_pixels(startile):
    stored = np.pad(np.stack([PIXELS + 1, PIXELS], axis=-1), [(0, 0), (0, 2), (0, 0)]).astype(">c8")
    startile.write("two.bin", stored.tobytes())
    startile.write(
        "a.slc.vrt",
        '<VRTDataset rasterXSize="45" rasterYSize="37"><VRTRasterBand dataType="CFloat32" subClass="VRTRawRasterBand">'
        '<SourceFilename relativeToVRT="1">two.bin</SourceFilename><ByteOrder>MSB</ByteOrder>'
        "<ImageOffset>8</ImageOffset><PixelOffset>16</PixelOffset><LineOffset>752</LineOffset>"
        "</VRTRasterBand></VRTDataset>",
    )
    assert_reads(startile, "a.slc")


@pytest.mark.parametrize("order", "<>")
def test_a_burst_within_a_tiff_within_a_zip(startile, order):
    tiff = write_tiff(startile.folder / "swath.tiff", PIXELS, order)
    assert_reads(startile, tiff)
    with zipfile.ZipFile(startile.folder / "S1.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tiff, "S1.SAFE/measurement/swath.tiff")
    zipped = f"/vsizip/{startile.folder}/S1.zip/S1.SAFE/measurement/swath.tiff"
    expected = np.zeros((40, 60), np.complex64)
    expected[9:29, 12:54] = PIXELS[10:30, 3:]
    for source in ["swath.tiff", zipped]:
        vrt = write_vrt(startile.folder / "burst.slc.vrt", expected.shape, source, (3, 10, 50, 20), (12, 9, 50, 20))
        assert_reads(startile, vrt, expected)
    startile.env["STARTILE_GDAL"] = "/opt/conda/lib/libgdal.so"  # Earlier releases asked for this.
    assert_reads(startile, vrt, expected)
    startile.refuses("resample", vrt, "-o", "S1.zip", naming="is an input")


@pytest.mark.parametrize(
    "options",
    [
        "-co BIGTIFF=YES -co BLOCKYSIZE=5 -ot CInt16",
        "-co BLOCKYSIZE=5 -co ENDIANNESS=BIG",
        "-ot CFloat64",
        "-ot CInt32",
        "-co COMPRESS=LZW",
        "-co TILED=YES",
    ],
)
def test_tiffs_that_gdal_wrote(startile, options):
    assert_reads(startile, translate(write_envi(startile.folder / "a.slc", PIXELS), "b.tif", options))


def test_bursts_merged_by_a_vrt(startile):
    write_envi(startile.folder / "first.slc", PIXELS)
    translate(write_envi(startile.folder / "second.slc", 2 * PIXELS), "second.tif")
    write_mosaic(startile.folder / "merged.slc.full.vrt", (70, 45), [("first.slc", 0), ("second.tif", 30)])
    assert_reads(startile, "merged.slc.full", np.concatenate([PIXELS[:30], 2 * PIXELS, np.zeros((3, 45))]))
    startile.refuses("resample", "merged.slc.full", "-o", "x", "--report", "first.slc.hdr", naming="is an input")
    (startile.folder / "second.tif").unlink()
    startile.refuses("resample", "merged.slc.full", "-o", "x", "--dry-run", naming="second.tif")


def test_other_vrts_go_to_gdal(startile):
    write_tiff(startile.folder / "a.tiff", PIXELS)
    doubled = write_vrt(startile.folder / "b.vrt", (74, 90), "a.tiff", taken=(0, 0, 45, 37))
    assert_reads(startile, doubled, PIXELS.repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize("part", ["<f2", "<f4", ">f2", "<f8"])
def test_an_rslc_however_it_is_stored(startile, part):
    values = np.concatenate([np.zeros((16, 45), np.complex64), PIXELS])
    gzip = {"chunks": (8, 16), "compression": "gzip"}
    for storage in [{}, {"chunks": (8, 16)}, gzip, {**gzip, "shuffle": True}, {**gzip, "fletcher32": True}]:
        assert_reads(startile, write_rslc(startile.folder / "a.h5", values, part, **storage), values)
    startile.refuses("resample", "a.h5", "-o", "x", naming="dopplerCentroid")
    write_rslc(startile.folder / "a.h5", values, part, compression="lzf")
    startile.refuses("resample", "a.h5", "-o", "x", naming="filter 32000")


def test_two_rslcs_are_paired_in_one_polarisation_with_any_memory(startile):
    for name in "ab":
        write_rslc(startile.folder / f"{name}.h5", PIXELS, "<f4", chunks=(8, 16), compression="gzip")
    startile.ok("interferogram", "a.h5", "b.h5", "-o", "x", "--memory", 10**9)
    with h5py.File(startile.folder / "b.h5", "a") as file:
        file["science/SSAR/RSLC/swaths/frequencyA"].move("VV", "HH")
    startile.refuses("interferogram", "a.h5", "b.h5", "-o", "x", naming=["b.h5", "VV"])


def test_a_damaged_chunk_leaves_no_output(startile):
    path = write_rslc(startile.folder / "a.h5", PIXELS, "<f4", chunks=(37, 45), compression="gzip")
    contents = path.read_bytes()
    at = contents.rindex(b"\x78\x5e") + 100
    path.write_bytes(contents[:at] + bytes(50) + contents[at + 50 :])
    startile.refuses("interferogram", "a.h5", "a.h5", "-o", "x", naming=["a.h5", "damaged"])


def test_a_sparse_frame_of_five_billion_pixels(startile):
    with open(startile.folder / "frame.slc", "wb") as file:
        for line, values in enumerate(PIXELS, 90000 - 37):
            file.seek(8 * (line * 53000 + 53000 - 45))
            file.write(values.tobytes())
    startile.write("frame.hdr", "ENVI\nsamples = 53000\nlines = 90000\ndata type = 6\n")
    offsets = {"azimuth_offset": {"coeffs": [[90000 - 37]]}, "range_offset": {"coeffs": [[53000 - 45]]}}
    startile.write("p.json", json.dumps({"lines": 37, "samples": 45, **offsets}))
    for words in [["--params", "p.json"], ["--window", "89963:,52955:53000"]]:
        assert np.array_equal(
            np.round(resampled(startile, "frame.slc", *words))[4:, 4:], np.pad(PIXELS[4:-4, 4:-4], (0, 4))
        )


@pytest.mark.parametrize("write", [write_envi, write_isce])
def test_a_header_that_does_not_fit_its_data_is_refused(startile, write):
    path = write(startile.folder / "a.slc", PIXELS)
    header = "a.slc.hdr" if write is write_envi else "a.slc.xml"
    write_vrt(startile.folder / "one.vrt", PIXELS.shape, "a.slc")
    for stale in [PIXELS.astype("c16"), speckle(38, 45), speckle(37, 46), speckle(36, 45)]:
        path.write_bytes(stale.tobytes())
        for name in ["a.slc", "one.vrt"]:
            startile.refuses("interferogram", name, name, "-o", "x", naming=["a.slc ", header])
    path.write_bytes(PIXELS.tobytes() + bytes(16))
    assert_reads(startile, path)


def test_other_descriptions_that_do_not_fit_are_refused(startile):
    folder = startile.folder
    source = write_envi(folder / "a.slc", PIXELS)
    write_mosaic(folder / "merged.vrt", (74, 45), [("a.slc", 0), ("a.slc", 37)])
    assert_reads(startile, translate(source, "roi.slc", "-of ROI_PAC"))
    for stale in [PIXELS.astype("c16"), PIXELS[:30]]:
        for name, header in [("merged.vrt", "a.slc.hdr"), ("roi.slc", "roi.slc.rsc")]:
            startile.write(header[:-4], stale.tobytes())
            startile.refuses("resample", name, "-o", "x", naming=header)

    startile.ok("resample", write_envi(folder / "whole.slc", PIXELS), "-o", "burst.slc")
    write_mosaic(folder / "bursts.vrt", (74, 45), [("burst.slc.vrt", 0), ("burst.slc.vrt", 37)])
    startile.ok("resample", "bursts.vrt", "-o", "y")
    os.truncate(folder / "burst.slc", PIXELS.nbytes - 1)
    startile.refuses("resample", "bursts.vrt", "-o", "x", naming=["burst.slc", "truncated"])
    write_isce(write_envi(folder / "both.slc", PIXELS.T.copy()), PIXELS)
    startile.refuses("resample", "both.slc", "-o", "x", naming=["both.slc.xml", "both.slc.hdr"])
    with open(folder / "two.npy", "wb") as file:
        np.save(file, PIXELS[:20])
        np.save(file, PIXELS[20:])
    startile.refuses("resample", "two.npy", "-o", "x", naming=["two.npy", "after the array"])
    translate(write_envi(folder / "b.slc", PIXELS), "b.vrt")
    write_envi(folder / "b.slc", PIXELS[:30])
    startile.refuses("resample", "b.vrt", "-o", "x", naming=["b.vrt", "b.slc", "30 x 45"])


def test_flattening_needs_the_geometry_of_both_images(startile):
    write_rslc(startile.folder / "a.h5", PIXELS, "<f4")
    write_isce(startile.folder / "a.slc", PIXELS)

    def flattening(*words, **parameters):
        startile.write("p.json", json.dumps({"doppler": {"coeffs": [[0]]}, **parameters}))
        return ["resample", *words, "-o", "x", "--flatten", "--params", "p.json"]

    for secondary in [["a.h5"], ["a.slc", "--meta", "a.h5"], ["a.h5:/science/SSAR/RSLC/swaths/frequencyA/VV"]]:
        startile.refuses(*flattening(*secondary), naming="--ref-meta")
    startile.refuses(*flattening("a.h5", "--reference", "a.slc"), naming="--ref-meta")
    startile.refuses(*flattening("a.h5", reference={"wavelength": 1}), naming="--ref-meta")
    for flag in ["--ref-meta", "--reference"]:
        assert startile.ok(*flattening("a.h5", flag, "a.h5")).stderr == ""
    assert startile.ok(*flattening("a.h5", reference={"starting_range": 5})).stderr == ""
    partial = {"wavelength": 1, "range_spacing": 1}
    startile.refuses(*flattening("a.slc", "--ref-meta", "a.h5", secondary=partial), naming="starting_range")


def test_ranks_that_read_different_parameters_are_refused(startile):
    np.save(startile.folder / "s.npy", PIXELS)
    command = ["mpirun", "-q", "--oversubscribe"]
    for rank in "01":
        (startile.folder / rank).mkdir()
        startile.write(f"{rank}/p.json", json.dumps({"range_offset": {"coeffs": [[int(rank)]]}}))
        own = startile.command("resample", "../s.npy", "-o", "../x", "--params", "p.json")
        command += ["-n", "1", "-wdir", startile.folder / rank, *own, ":"]
    result = subprocess.run(command[:-1], env=startile.env, capture_output=True, text=True, timeout=300)
    assert result.returncode == 2 and "rank 0" in result.stderr and "x" not in startile.files()


def test_options_that_cannot_act_are_refused(startile):
    np.save(startile.folder / "s.npy", PIXELS)
    write_rslc(startile.folder / "a.h5", PIXELS, "<f4")
    startile.write("p.json", '{"doppler": {"coeffs": [[0]]}}')
    for words, naming in [
        ("resample s.npy --pol HH", "--pol"),
        ("interferogram s.npy s.npy --frequency B", "--frequency"),
        ("resample s.npy --params p.json --meta a.h5 --pol VV", "--pol"),
        ("resample s.npy --params p.json --meta a.h5 --burst 1", "--burst"),
    ]:
        startile.refuses(*words.split(), "-o", "x", naming=naming)
    startile.ok("resample", "s.npy", "-o", "x", "--params", "p.json", "--meta", "a.h5", "--frequency", "A")


@unsanitized
def test_memory_is_bounded(startile):
    def peak_mib(lines, samples):
        np.save(startile.folder / "s.npy", np.ones((lines, samples), np.complex64))
        np.save(startile.folder / "o.npy", np.add.outer(np.zeros(lines), np.arange(samples) * 0.2))
        words = ["s.npy", "--az-offsets", "o.npy", "-o", "a.slc", "--reference", "s.npy", "--interferogram", "a.int"]
        startile.ok("resample", *words, "--memory", 16, "--devices", "cpu", "--report", "report.json")
        return report(startile)["peak_memory_mib"]

    assert peak_mib(2000, 4000) - peak_mib(64, 64) <= 16


def test_bad_images_are_refused(startile):
    folder = startile.folder
    np.save(folder / "s.npy", PIXELS)
    for name, values in {
        "real": PIXELS.real,
        "small": PIXELS.real[1:],
        "fortran": PIXELS.T,
        "cube": PIXELS[None],
    }.items():
        np.save(folder / f"{name}.npy", values)
    np.save(folder / "whole.npy", np.zeros((9, 9), int))
    startile.write("bare.slc", PIXELS.tobytes())
    os.truncate(write_isce(folder / "short.slc", PIXELS), 800)
    os.truncate(write_tiff(folder / "short.tiff", PIXELS), 800)
    write_isce(folder / "bands.slc", PIXELS, number_bands=2)
    write_isce(folder / "bytes.slc", PIXELS, data_type="BYTE")
    write_isce(folder / "vast.slc", PIXELS, length=10**15)
    write_envi(folder / "bands.bin", PIXELS, bands=3)
    write_isce(folder / "good.slc", PIXELS)
    with open(write_envi(folder / "twice.bin", PIXELS).with_name("twice.bin.hdr"), "a") as header:
        header.write("lines = 3\n")
    for name, source in {"lost": "gone.tiff", "cut": "short.slc", "loop": "loop.vrt", "good": "good.slc"}.items():
        write_vrt(folder / f"{name}.vrt", PIXELS.shape, source)
    for words, naming in [
        ("gone.slc", "gone.slc"),
        ("bare.slc", ["bare.slc", "no header"]),
        ("short.slc", ["short.slc", "truncated"]),
        ("short.tiff", ["short.tiff", "truncated"]),
        ("lost.vrt", "gone.tiff"),
        ("cut.vrt", ["short.slc", "truncated"]),
        ("loop.vrt", "limit of 8"),
        ("bands.slc", ["bands.slc", "2 bands"]),
        ("bands.bin", ["bands.bin", "3 bands"]),
        ("bytes.slc", "BYTE"),
        ("twice.bin", "`lines` is given twice"),
        ("vast.slc", "1048576"),
        ("real.npy", ["real.npy", "complex"]),
        ("fortran.npy", "Fortran"),
        ("cube.npy", "3 dimensions"),
        ("whole.npy", "<i8"),
        ("s.npy --az-offsets good.slc", ["good.slc", "real"]),
        ("s.npy --az-offsets real.npy --rg-offsets small.npy", ["real.npy", "small.npy"]),
        ("s.npy --az-offsets small.npy --reference good.slc", ["small.npy", "good.slc"]),
        ("s.npy --flatten", "wavelength"),
        ("s.npy --window 0:38,0:5", "--window"),
        ("s.npy --window 0:3", "--window"),
        ("s.npy --looks 2x2", "--interferogram"),
        ("s.npy --reference s.npy --interferogram x.int --looks 38x1", "--looks"),
        ("s.npy --reference s.npy --interferogram x.slc", "two outputs"),
        ("s.npy -o x.npy", "bare pixels"),
        ("good.vrt -o good.slc", "is an input"),
        ("good.vrt -o good", "good.vrt is an input"),
    ]:
        startile.refuses("resample", "-o", "x.slc", *words.split(), naming=naming)
    np.save(folder / "t.npy", PIXELS[1:])
    startile.refuses("interferogram", "s.npy", "t.npy", "-o", "x.int", naming=["s.npy", "t.npy"], ranks=2)


def test_bad_parameters_are_refused(startile):
    np.save(startile.folder / "s.npy", PIXELS)
    for text, naming in [
        ('{"dopler": {}}', "dopler"),
        ('{"doppler": {"coefs": [[1]]}}', "coefs"),
        ('{"doppler": {"range_norm": 5}}', "no `coeffs`"),
        ('{"secondary": {"lambda": 1}}', "lambda"),
        ('{"doppler": {"coeffs": []}}', ["doppler", "empty"]),
        ('{"range_offset": {"coeffs": [[1, 2], [3]]}}', ["range_offset", "ragged"]),
        ('{"doppler": {"coeffs": [1, 2]}}', "list of rows"),
        ('{"range_carrier": {"coeffs": [[1]], "range_norm": 0}}', "range_norm"),
        ('{"lines": 2.5}', "lines"),
        ('{"lines": 2, "lines": 3}', "twice"),
        ('{"secondary": {"wavelength": "C"}}', "wavelength"),
        ('{"lines": 2,', "not JSON"),
        ("[" * 100000, "limit of 8"),
    ]:
        startile.refuses("resample", "s.npy", "-o", "x.slc", "--params", startile.write("p.json", text), naming=naming)
