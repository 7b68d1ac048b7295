"""Past each limit the refusal comes at once, in little memory."""

import re
import resource
import struct

import h5py
import numpy as np
import pytest
from conftest import IS_SANITIZED
from samples import write_samples
from sar_data import write_vrt


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


@pytest.fixture
def samples(startile, example):
    return {sample.file: sample for sample in write_samples(startile.folder, example.parent)}


def refuses(startile, *words, naming, code=2):
    own = [] if "--machine" in words else ["--devices", "cpu", "--threads", 2]
    result = startile.run(*words, *own, preexec_fn=cap)
    # CFITSIO asks for what a header says, and takes a refusal. The sanitizer remarks on that.
    result.stderr = re.sub(r"==\d+==WARNING: AddressSanitizer failed to allocate \w+ bytes\n", "", result.stderr)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (code, "", 1), result
    assert naming in result.stderr and not list(startile.folder.glob(".startile-*"))
    return result.stderr


def test_absurd_sizes(startile, samples):
    maps = ["lens", "maps", "cluster.par", "--zs", 2, "-o", "out"]
    sky = ["image", "a.uvfits", "--scale", "0.1asec", "-o", "out"]
    for size in ["1048578", "1e18", "1e300", "-4"]:
        refuses(startile, *maps, "--size", size, naming="--size")
        refuses(startile, *sky, "--size", size, naming="--size")
    refuses(startile, *maps, "--size", 2**20, naming="no space", code=1)
    refuses(startile, *sky, "--size", 2**20, naming="--memory")
    refuses(startile, *sky, "--size", 30000, "--niter", 1, naming="23000")
    refuses(startile, "lens", "curves", "cluster.par", "--zs", 2, "--step", 1e-9, naming="step")
    refuses(startile, "reduce", "rho.npy", "--histogram", 10**9, naming="--histogram")
    refuses(startile, "reduce", "rho.npy", "--shape", "1e6,1e6,1e6", "--dtype", "f64", naming="2^44")
    refuses(
        startile,
        "resample",
        "slc.npy",
        "-o",
        "out",
        "--params",
        startile.write("p.json", '{"lines": 1e12}'),
        naming="lines",
    )


@pytest.mark.parametrize(
    "file, old, new, naming",
    [
        ("rho.npy", b"(3, 4, 5), }         ", b"(9999, 9999, 9999), }", "truncated"),
        ("envi.slc.hdr", b"=37", b"=1000000", "truncated"),
        ("envi.slc.hdr", b"=37", b"=1000000000000", "1048576"),
        ("isce.slc.xml", b" 45\n", b" 1000000\n", "truncated"),
        ("raw.vrt", b">360<", b">9000000000000000<", "truncated"),
        ("slc.tif", struct.pack("<HHII", 256, 4, 1, 6), struct.pack("<HHII", 256, 4, 1, 10**6), "truncated"),
        ("a.uvfits", b"GCOUNT  =                   12", b"GCOUNT  =           2000000000", "truncated"),
        (
            "rick/meta.txt",
            b"6\n24\n2\n2\n1\n1\n1\n6\n0\n20\n-9\n9\n6",
            b"1e11 4e11 2 2 1 1 1 6 0 20 -9 9 1e11",
            "truncated",
        ),
        ("a.uvfits", b"TFIELDS =                    3", b"TFIELDS =      140000000000000", "a.uvfits"),
        ("a.uvfits", b"TFIELDS", b"\xffFIELDS", "a.uvfits"),
        ("data/dim.dat", b"    2     1     1", b" 1000000 1000000 1000000", "dim.dat"),
        ("meshes/mesh_info.list", b"8 7 7", b"20000 20001 20001", "truncated"),
    ],
)
def test_a_header_that_claims_more_than_its_file_holds(startile, samples, file, old, new, naming):
    contents = (startile.folder / file).read_bytes()
    assert old in contents
    startile.write(file, contents.replace(old, new, 1))
    refuses(startile, *samples[file].words, naming=naming)


def test_an_hdf5_array_beyond_the_limit(startile):
    with h5py.File(startile.folder / "a.h5", "w") as file:
        file.create_dataset("a", (2**20,) * 3, "f8", chunks=(8, 8, 8))
    refuses(startile, "reduce", "a.h5", naming="2^44")


def test_virtual_datasets_nest_four_deep(startile):
    with h5py.File(startile.folder / "a.h5", "w") as file:
        file["0"] = np.full((2, 2, 2), 7.0)
        for depth in range(1, 6):
            layout = h5py.VirtualLayout((2, 2, 2), "f8")
            layout[:] = h5py.VirtualSource(".", str(depth - 1), (2, 2, 2))
            file.create_virtual_dataset(str(depth), layout)
    assert startile.json("reduce", "a.h5:/4")["snapshots"][0]["fields"]["4"]["min"] == 7
    refuses(startile, "reduce", "a.h5:/5", naming="4 deep")


def test_too_many_rows_halos_and_tags(startile, samples):
    startile.write("jobs.txt", "reduce rho.npy\n" * 100001)
    refuses(startile, *samples["jobs.txt"].words, naming="100000")
    startile.write("images.cat", "#REFERENCE 3 39.97 -1.58\n" + "1.1 1 2 1 1 0 2 0\n" * 100001)
    refuses(startile, *samples["images.cat"].words, naming="100000")
    startile.write("bayes.dat", "#Nsample\n#ln(Lhood)\n#O1 : x (arcsec)\n" + "1 -5 0.1\n" * 40000)
    refuses(startile, *samples["bayes.dat"].words, naming="--samples")
    startile.write("slc.tif", b"II*\0" + struct.pack("<IH", 8, 4097) + bytes(12 * 4097 + 4))
    refuses(startile, *samples["slc.tif"].words, naming="4096")


def test_deep_nesting(startile, samples):
    for name in ["resample.json", "machine.json"]:
        startile.write(name, "[" * 300000)
        refuses(startile, *samples[name].words, naming="nested")
    startile.write("resample.json", "{}")
    for name in ["isce.slc.xml", "crop.vrt", "IW1.xml"]:
        startile.write(name, "<a>" * 10**6 + "</a>" * 10**6)
        refuses(startile, *samples[name].words, naming=name)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    bomb = f'<!DOCTYPE a [<!ENTITY e0 "9">{entities}]><VRTDataset rasterXSize="&e12;"><VRTRasterBand/></VRTDataset>'
    refuses(startile, "resample", startile.write("bomb.vrt", bomb), "-o", "out", naming="bomb.vrt")


@pytest.mark.parametrize("extra", ["", "<NoDataValue>7</NoDataValue>"], ids=["ours", "gdal's"])
def test_vrts_that_name_themselves(startile, extra):
    for name, source in [("a", "a"), ("b", "c"), ("c", "b")]:
        write_vrt(startile.folder / f"{name}.vrt", (20, 30), f"{source}.vrt", extra=extra)
    for name in ["a.vrt", "b.vrt"]:
        refuses(startile, "resample", name, "-o", "out", naming=name)


def test_text_without_an_end(startile, samples):
    for sample in filter(lambda sample: sample.is_text, samples.values()):
        path = startile.folder / sample.file
        contents = path.read_bytes()
        with open(path, "r+b") as file:
            file.truncate(1 << 36)
        assert re.search(r"\d+ [KMG]iB", refuses(startile, *sample.words, naming=path.name)), sample
        path.write_bytes(contents)
