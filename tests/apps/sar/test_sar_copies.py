"""Ranks that see unlike copies of any input of `resample` or `interferogram` are refused."""

import json
import os
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from conftest import data_folder
from sar_data import copied, image, speckle, write_envi, write_isce, write_mosaic, write_rslc, write_vrt

MASK = """<MaskBand><VRTRasterBand dataType="Byte" subClass="VRTRawRasterBand">
<SourceFilename relativeToVRT="1">shown.bin</SourceFilename></VRTRasterBand></MaskBand>"""
RESAMPLE = ["resample", "a.vrt", "--az-offsets", "a.off", "--params", "p.json", "--reference", "b.npy"]
TOPS = ["resample", "tops/IW2/burst_02.slc", "--meta", "tops/IW2.xml", "--burst", 2, "--window", "0:20,:"]


@pytest.fixture
def nodes(startile):
    """Two folders with equal files, which stand for two hosts' own disks."""
    first, second = startile.folder / "a", startile.folder / "b"
    first.mkdir()
    values = speckle()
    write_isce(first / "a.slc", values)
    write_vrt(first / "a.vrt", values.shape, "a.slc")
    write_mosaic(first / "masked.vrt", values.shape, [("b.slc", 0)], extra=MASK)
    write_envi(first / "b.slc", values)
    write_envi(first / "a.off", np.zeros(values.shape, np.float32))
    write_rslc(first / "a.h5", values, "f4")
    np.save(first / "b.npy", values)
    (first / "shown.bin").write_bytes(b"\xff" * values.size)
    (first / "a.off.aux.xml").write_text('<PAMDataset><PAMRasterBand band="1"></PAMRasterBand></PAMDataset>')
    (first / "p.json").write_text(json.dumps({"range_offset": {"coeffs": [[0]]}}))
    shutil.copytree(first, second)
    for path in second.iterdir():
        os.utime(path, (1e9, 1e9))
    return first, second


def on_both(startile, nodes, words):
    own = startile.command(*words, "-o", startile.folder / "out", "--devices", "cpu", "--threads", 1)
    command = ["mpirun", "-q", "--oversubscribe", "-n", "1", "-wdir", nodes[0], *own]
    command += [":", "-n", "1", "-wdir", nodes[1], *own]
    return subprocess.run(command, env=startile.env, capture_output=True, text=True, timeout=120)


def assert_refused(startile, nodes, words, name, old, new):
    contents = (nodes[1] / name).read_bytes()
    assert old in contents
    (nodes[1] / name).write_bytes(contents.replace(old, new, 1))
    startile.write("out", "")
    result = on_both(startile, nodes, words)
    assert result.returncode == 2, result.stderr
    assert result.stderr == f"startile: rank 1: {name} is not what rank 0 read: every rank must see the same file\n"
    assert startile.files() == {"out": b""}


PIXEL = speckle()[20, 20].tobytes(), bytes(8)


@pytest.mark.parametrize(
    ("words", "name", "change"),
    [
        (RESAMPLE, "a.vrt", (b'xOff="0"', b'xOff="1"')),
        (RESAMPLE, "a.slc", PIXEL),
        (RESAMPLE, "a.slc.xml", (b"> l\n", b"> b\n")),
        (RESAMPLE, "a.off", (bytes(4), np.float32(1).tobytes())),
        (RESAMPLE, "a.off.hdr", (b"byte order = 0", b"byte order = 1")),
        (RESAMPLE, "a.off.aux.xml", (b"></PAMRasterBand", b"><Offset>1</Offset></PAMRasterBand")),
        (RESAMPLE, "p.json", (b"[[0]]", b"[[9]]")),
        (RESAMPLE, "b.npy", PIXEL),
        (["interferogram", "a.h5", "masked.vrt"], "a.h5", PIXEL),
        (["interferogram", "a.h5", "masked.vrt"], "b.slc", PIXEL),
        (["interferogram", "a.h5", "masked.vrt"], "shown.bin", (b"\xff", b"\0")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unlike_copies_are_refused(startile, nodes, words, name, change):
    assert_refused(startile, nodes, words, name, *change)


def test_unlike_swaths_are_refused(startile, nodes):
    for node in nodes:
        shutil.copytree(data_folder("sar") / "tops", node / "tops", copy_function=shutil.copyfile)
    assert_refused(startile, nodes, TOPS, "tops/IW2.xml", b"<value>0.0", b"<value>0.1")


def test_an_unlike_doppler_table_is_refused_however_large_the_rslc(startile, nodes):
    for node in nodes:
        with h5py.File(node / "a.h5", "a") as file:
            file["before"] = np.zeros(200_000, np.uint8)
            table = file.create_group("science/SSAR/RSLC/metadata/processingInformation/parameters/frequencyA")
            table.update({"zeroDopplerTime": [0.0, 99], "slantRange": [0.0, 99]})
            table["dopplerCentroid"] = np.full((2, 2), 0.125 if node == nodes[0] else 0.25)
        os.truncate(node / "a.h5", 64 << 20)  # The ranks' samples now skip most of the first MiB.
    result = on_both(startile, nodes, ["resample", "a.h5"])
    assert result.returncode == 2
    assert result.stderr == "startile: rank 1: a.h5 is not what rank 0 read: every rank must see the same file\n"


def test_equal_copies_of_other_dates_run(startile, nodes):
    values = speckle()
    for words, expected in [(RESAMPLE, copied(values)), (["interferogram", "a.h5", "masked.vrt"], abs(values) ** 2)]:
        result = on_both(startile, nodes, words)
        assert (result.returncode, result.stderr) == (0, "")
        np.testing.assert_allclose(image(startile.folder / "out"), expected, rtol=1e-6, atol=1e-3)
