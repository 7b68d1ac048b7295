"""Radar images for tests: the real cases, small files in each format, and the limits of error."""

import contextlib
import json
import struct
import subprocess

import h5py
import numpy as np

OFFSETS = ["--az-offsets", "azimuth.off", "--rg-offsets", "range.off", "--params", "resample.json"]
ALOS = "calib_RSLC_ALPSRP025826990_RIO_BRANCO_CR.h5"
ALOS_OFFSETS = ["--az-offsets", "alos_azimuth.off", "--rg-offsets", "alos_range.off"]
ENVI_TYPES = {"f4": 4, "f8": 5, "c8": 6, "c16": 9}
ISCE_TYPES = {"f4": "FLOAT", "f8": "DOUBLE", "c8": "CFLOAT", "c16": "CDOUBLE"}


def within(folder, *words):
    """Makes paths of the words that name files in the folder."""
    return [folder / word if any(folder.glob(f"{word}*")) and "." in str(word) else word for word in words]


def image(path):
    header = dict(line.split(" = ") for line in path.with_name(path.name + ".hdr").read_text().splitlines()[1:])
    dtype = {"4": "<f4", "6": "<c8"}[header["data type"]]
    return np.fromfile(path, dtype).reshape(int(header["lines"]), int(header["samples"]))


def resampled(startile, *words, **options):
    result = startile.ok("resample", *words, "-o", "out.slc", "--report", "report.json", **options)
    assert result.stderr == ""
    return image(startile.folder / "out.slc")


def report(startile):
    return json.loads((startile.folder / "report.json").read_text())


def assert_close(found, expected):
    """Where the expected image is not filled."""
    miss = np.abs(found - expected)[expected != 0] / np.sqrt(np.mean(np.abs(expected[expected != 0]) ** 2))
    assert np.sqrt(np.mean(miss**2)) <= 1e-4 and miss.max() <= 2e-3


def speckle(lines=37, samples=45, seed=0):
    """Small whole numbers, which every type holds exactly."""
    parts = np.random.default_rng(seed).integers(-900, 900, (2, lines, samples))
    return (parts[0] + 1j * parts[1]).astype(np.complex64)


def pairs(values, dtype):
    return np.stack([values.real, values.imag], axis=-1).astype(dtype)


def write_envi(path, values, offset=0, bands=1, more=""):
    path.write_bytes(b"#" * offset + values.tobytes())
    path.with_name(path.name + ".hdr").write_text(
        f"ENVI\nsamples = {values.shape[1]}\nLines   ={values.shape[0]}\n"
        "description = {\nsamples = 1 # not this one\n}\n"
        f"bands = {bands}\nheader  offset = {offset}\ndata type = {ENVI_TYPES[values.dtype.str[1:]]}\n"
        f"; byte order = 7\nbyte order = {int(values.dtype.str[0] == '>')}\n{more}"
    )
    return path


def write_isce(path, values, **changed):
    path.write_bytes(values.tobytes())
    properties = {
        "WIDTH": values.shape[1],
        "length": values.shape[0],
        "data_type": ISCE_TYPES[values.dtype.str[1:]].lower(),
        "byte_order": "b" if values.dtype.str[0] == ">" else "l",
        "file_name": "/elsewhere/other.slc",
        **changed,
    }
    text = "".join(
        f'<property name="{name}"><value> {value}\n</value></property>' for name, value in properties.items()
    )
    inner = '<component name="coordinate1"><property name="width"><value>1</value></property></component>'
    path.with_name(path.name + ".xml").write_text(f"<imageFile>{inner}{text}</imageFile>")
    return path


def write_tiff(path, values, order="<"):
    """Complex int16, with a strip for each line, as Sentinel-1 has. The strips are stored last to first."""
    lines, samples = values.shape
    strips = [8 + 4 * samples * (lines - 1 - line) for line in range(lines)]
    tables = 8 + 4 * values.size
    tags = [(256, 1, samples), (257, 1, lines), (258, 1, 32), (259, 1, 1), (262, 1, 1), (273, lines, tables)]
    tags += [(277, 1, 1), (278, 1, 1), (279, lines, tables + 4 * lines), (339, 1, 5)]
    path.write_bytes(
        struct.pack(order + "2sHI", b"II" if order == "<" else b"MM", 42, tables + 8 * lines)
        + pairs(values[::-1], order + "i2").tobytes()
        + struct.pack(f"{order}{2 * lines}IH", *strips, *[4 * samples] * lines, len(tags))
        + b"".join(struct.pack(order + "HHII", tag, 4, count, value) for tag, count, value in tags)
        + bytes(4)
    )
    return path


def write_vrt(path, shape, source, taken=None, placed=None, extra=""):
    """Rectangles are x, y, width, height."""
    whole = (0, 0, shape[1], shape[0])
    rectangle = '<{} xOff="{}" yOff="{}" xSize="{}" ySize="{}"/>'.format
    path.write_text(
        f'<VRTDataset rasterXSize="{shape[1]}" rasterYSize="{shape[0]}"><VRTRasterBand dataType="CFloat32" band="1">'
        f'{extra}<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename><SourceBand>1</SourceBand>'
        f"{rectangle('SrcRect', *taken or whole)}{rectangle('DstRect', *placed or whole)}"
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return path


def write_mosaic(path, shape, sources, dtype="CFloat32", extra="", tag="SimpleSource", each=""):
    """Each source is a name and the first line that it fills. It keeps its own size."""
    entries = "".join(
        f'<{tag}><SourceFilename relativeToVRT="1">{name}</SourceFilename><SourceBand>1</SourceBand>{each}'
        f'<SrcRect xOff="0" yOff="0" xSize="{shape[1]}" ySize="{shape[0]}"/>'
        f'<DstRect xOff="0" yOff="{line}" xSize="{shape[1]}" ySize="{shape[0]}"/></{tag}>'
        for name, line in sources
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{shape[1]}" rasterYSize="{shape[0]}">'
        f'<VRTRasterBand dataType="{dtype}" band="1">{extra}{entries}</VRTRasterBand></VRTDataset>'
    )
    return path


def translate(source, name, options=""):
    """Has GDAL copy a raster to a file beside it."""
    subprocess.run(["gdal_translate", "-q", *options.split(), source, source.with_name(name)], check=True)
    return source.with_name(name)


def copied(values):
    """What a resampling without offsets makes of an image."""
    return np.pad(values[4:-4, 4:-4], 4)


@contextlib.contextmanager
def other_complex_names():
    """Keeps h5py from taking pairs named r and i for NumPy's complex types, which have no half precision."""
    config = h5py.get_config()
    usual, config.complex_names = config.complex_names, ("x", "y")
    try:
        yield
    finally:
        config.complex_names = usual


def write_rslc(path, values, part, **storage):
    with h5py.File(path, "w", userblock_size=1024) as file, other_complex_names():
        swaths = file.create_group("science/SSAR/RSLC/swaths")
        swaths["zeroDopplerTime"] = np.arange(len(values), dtype=float)
        swaths["zeroDopplerTimeSpacing"] = 1.0
        swaths["frequencyA/slantRange"] = np.arange(values.shape[1], dtype=float)
        swaths["frequencyA/slantRangeSpacing"] = swaths["frequencyA/processedCenterFrequency"] = 1.0
        stored = pairs(values, part).view([("r", part), ("i", part)])[..., 0]
        dataset = swaths.create_dataset("frequencyA/VV", values.shape, stored.dtype, **storage)
        written = np.flatnonzero(values.any(axis=1))[0]
        dataset[written:] = stored[written:]
    return path
