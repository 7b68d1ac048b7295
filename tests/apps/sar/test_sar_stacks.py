"""The scripts for ISCE2's topsStack and stripmapStack, with stand-ins for the parts of ISCE2 that they touch."""

import json
import os
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from conftest import ROOT, data_folder

FILES = {
    "site/isce/__init__.py": """
import os, sys
sys.path.append(os.path.join(os.path.dirname(__file__), "components"))
""",
    "site/isce/components/isceobj.py": """
class Fields:
    '''getName() and setName() stand for the attribute `name`.'''

    def __init__(self, **fields):
        vars(self).update(fields)

    def __getattr__(self, method):
        name = method[3:4].lower() + method[4:]
        if method.startswith("get"):
            return lambda: vars(self)[name]
        if method.startswith("set"):
            return lambda value: setattr(self, name, value)
        raise AttributeError(method)


class createSlcImage(Fields):
    def renderHdr(self):
        values = {"file_name": self.filename, "width": self.width, "length": self.length}
        properties = "".join(f'<property name="{key}"><value>{values[key]}</value></property>' for key in values)
        with open(self.filename + ".xml", "w") as file:
            file.write(f"<imageFile>{properties}</imageFile>")


def poly2d(coeffs, azimuth_mean=0, azimuth_norm=1, range_mean=0, range_norm=1):
    return Fields(
        coeffs=coeffs, meanAzimuth=azimuth_mean, normAzimuth=azimuth_norm, meanRange=range_mean, normRange=range_norm
    )


def frame(wavelength, starting_range, range_spacing, prf, **fields):
    instrument = Fields(radarWavelength=wavelength, rangePixelSize=range_spacing, pulseRepetitionFrequency=prf)
    return Fields(instrument=instrument, startingRange=starting_range, **fields)
""",
    "topsStack/SentinelWrapper.py": """
import importlib, sys
if __name__ == "__main__":
    assert sys.argv[1] == "-c"
    importlib.import_module("resamp_withCarrier").main(sys.argv[2])
""",
    "topsStack/resamp_withCarrier.py": """
import json
import isce
from isceobj import Fields, poly2d

def resampSecondary(ref, sec, rdict, outname, flatten):
    raise AssertionError("the stack's own resampler ran")

def main(config):
    job = json.load(open(config))
    ref = Fields(numberOfLines=job["lines"], numberOfSamples=job["samples"], startingRange=845000.0)
    sec = Fields(
        image=Fields(filename=job["burst"]),
        radarWavelength=job["secondary"]["wavelength"],
        rangePixelSize=job["secondary"]["range_spacing"],
        startingRange=job["secondary"]["starting_range"],
    )
    names = {"azpoly": "azimuth_offset", "rgpoly": "range_offset", "carrPoly": "azimuth_carrier", "doppPoly": "doppler"}
    rdict = {key: job[name] and poly2d(**job[name]) for key, name in names.items()}
    rdict.update(azimuthOff="-azimuth.off", rangeOff="-range.off")
    print(resampSecondary(ref, sec, rdict, job["output"], job["flatten"]).filename)
""",
}
PRF = 1652.4


class Isce:
    """Runs Python where ISCE2 would be installed, in the program's folder."""

    def __init__(self, startile):
        self.startile = startile
        self.base = startile.folder.parent
        for name, text in FILES.items():
            (self.base / name).parent.mkdir(parents=True, exist_ok=True)
            (self.base / name).write_text(text)
        self.env = {
            **startile.env,
            "PYTHONPATH": str(self.base / "site"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PATH": f"{self.base / 'topsStack'}{os.pathsep}{os.environ['PATH']}",
            "STARTILE": startile.path,
            "STARTILE_FLAGS": "--devices cpu --quiet",
        }

    def python(self, *words, **env):
        options = {"cwd": self.startile.folder, "env": {**self.env, **env}, "timeout": 300}
        return subprocess.run([sys.executable, *words], capture_output=True, text=True, **options)

    def script(self, stack, *words, **env):
        return self.python(ROOT / "apps" / "python" / f"startile_{stack}.py", *words, **env)

    def shelve(self, path, **expressions):
        (self.startile.folder / path).parent.mkdir(exist_ok=True)
        entries = "; ".join(f"db[{key!r}] = {expression}" for key, expression in expressions.items())
        imports = "import isce, shelve; from isceobj import *"
        succeeded(self.python("-c", f"{imports}; db = shelve.open({path!r}); {entries}; db.close()"))


@pytest.fixture
def isce(startile):
    return Isce(startile)


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result


def assert_refused(result, *names):
    assert result.returncode == 2 and len(result.stderr.splitlines()) == 1, result.stderr
    assert all(name in result.stderr for name in names), result.stderr


def assert_matches(path, expected):
    computed = expected != 0
    values = np.fromfile(path, "<c8").reshape(expected.shape)
    errors = abs(values - expected)[computed] / np.sqrt(np.mean(abs(expected[computed]) ** 2))
    assert np.sqrt(np.mean(errors**2)) < 1e-4 and errors.max() < 2e-3


@pytest.fixture
def tops():
    return data_folder("sar") / "tops"


def write_burst_job(startile, tops, **changes):
    """The sample's offsets, split between polynomials and rasters. Returns the whole range offset."""
    job = json.loads((tops / "resample.json").read_text())
    lines, samples = job["lines"], job["samples"]
    i, j = np.mgrid[1 : lines + 1, 1 : samples + 1]
    range_offset = np.polynomial.polynomial.polyval2d(i / lines, j / samples, job["range_offset"]["coeffs"])
    for axis, constant in [("azimuth", 0.25), ("range", -3.5)]:
        job[f"{axis}_offset"]["coeffs"][0][0] -= constant
        startile.write(f"-{axis}.off", np.full((lines, samples), constant, "<f4").tobytes())
        values = {"width": samples, "length": lines, "number_bands": 1, "data_type": "FLOAT", "byte_order": "l"}
        properties = "".join(f'<property name="{key}"><value>{values[key]}</value></property>' for key in values)
        startile.write(f"-{axis}.off.xml", f"<imageFile>{properties}</imageFile>")
    job.update({"burst": str(tops / "IW2" / "burst_02.slc"), "output": "out.slc", "flatten": False, **changes})
    startile.write("config", json.dumps(job))
    return range_offset


@pytest.mark.parametrize("flatten", [False, True])
def test_a_tops_step_gives_isce2s_burst(startile, isce, tops, flatten):
    output = startile.folder / "burst_02.slc"
    range_offset = write_burst_job(startile, tops, output=str(output), flatten=flatten)
    assert succeeded(isce.script("tops", "-c", "config")).stdout == f"{output}\n"
    phase = 4 * np.pi * range_offset * 2.329562114715323 / 0.05546576 if flatten else 0
    assert_matches(output, np.load(tops / "expected_isce2.npy") * np.exp(1j * phase))
    header = {entry.get("name"): entry.findtext("value") for entry in ET.parse(f"{output}.xml").getroot()}
    assert header == {"file_name": str(output), "width": "40", "length": "1510"}


def test_a_tops_step_takes_any_names_and_flags_and_can_run_again(startile, isce, tops):
    (startile.folder / "-date").symlink_to(tops)
    write_burst_job(startile, tops, burst="-date/IW2/burst_02.slc", output="-it's $a; burst.slc")
    env = {"STARTILE": "", "PATH": f"{os.path.dirname(startile.path)}{os.pathsep}{isce.env['PATH']}"}
    for _ in range(2):
        succeeded(isce.script("tops", "-c", "config", STARTILE_FLAGS="--devices cpu --report 'a report.json'", **env))
    assert_matches(startile.folder / "-it's $a; burst.slc", np.load(tops / "expected_isce2.npy"))
    assert json.loads(startile.files()["a report.json"])["lines"] == 1510


def test_a_tops_step_replaces_isce2s_own_burst_only_if_it_succeeds(startile, isce, tops):
    startile.write("out.slc", b"\1" * 64)
    startile.write("out.slc.xml", "<imageFile/>")
    write_burst_job(startile, tops, samples=41)
    before = startile.files()
    assert_refused(isce.script("tops", "-c", "config"), ".off")
    assert startile.files() == before
    write_burst_job(startile, tops)
    for _ in range(2):
        succeeded(isce.script("tops", "-c", "config"))
    assert_matches(startile.folder / "out.slc", np.load(tops / "expected_isce2.npy"))
    assert not list(startile.folder.glob(".startile*"))


def test_a_polynomial_that_is_none_counts_as_zero(startile, isce, tops):
    for output, doppler in [("none.slc", None), ("zero.slc", {"coeffs": [[0]]})]:
        write_burst_job(startile, tops, output=output, doppler=doppler)
        succeeded(isce.script("tops", "-c", "config"))
    assert_matches(startile.folder / "none.slc", np.fromfile(startile.folder / "zero.slc", "<c8"))


@pytest.mark.parametrize(
    "changes, env, naming",
    [
        ({"burst": "absent.slc"}, {}, ["startile: ", "absent.slc"]),
        ({"samples": 41}, {}, ["startile: ", ".off"]),
        ({}, {"STARTILE_FLAGS": "--unknown"}, ["--unknown"]),
        ({}, {"STARTILE_FLAGS": "--report 'open"}, ["STARTILE_FLAGS"]),
        ({}, {"STARTILE": "./absent"}, ["./absent", "STARTILE"]),
        ({}, {"PATH": "."}, ["SentinelWrapper.py"]),
        ({}, {"PYTHONPATH": ""}, ["ISCE2's Python"]),
    ],
)
def test_a_tops_step_fails_in_one_line(startile, isce, tops, changes, env, naming):
    write_burst_job(startile, tops, **changes)
    before = startile.files()
    assert_refused(isce.script("tops", "-c", "config", **env), *naming)
    assert startile.files() == before


@pytest.mark.parametrize("name, replaced", [("resampSecondaryGPU", True), ("resampSlave", False)])
def test_the_stacks_own_resampler_never_runs(startile, isce, tops, name, replaced):
    step = isce.base / "topsStack" / "resamp_withCarrier.py"
    step.write_text(step.read_text().replace("resampSecondary", name))
    write_burst_job(startile, tops)
    result = isce.script("tops", "-c", "config")
    if replaced:
        succeeded(result)
    else:
        assert_refused(result, "resamp_withCarrier.py", "resampSecondary")


def frame(starting_range=826988.69, wavelength=0.0562356424, doppler=None):
    return f"frame({wavelength}, {starting_range}, 7.80397367, {PRF}, _dopplerVsPixel={doppler})"


HERTZ = [1.11 * PRF / (2 * np.pi), -0.035 / 240 * PRF / (2 * np.pi)]


@pytest.mark.parametrize(
    "entries",
    [
        {"frame": frame(doppler=[99.0]), "doppler": HERTZ},
        {"frame": frame(), "doppler": f"Fields(_coeffs={HERTZ})"},
        {
            "frame": frame(),
            "doppler": f"Fields(_coeffs={[HERTZ[0] + 900 * HERTZ[1], 4 * HERTZ[1]]}, _mean=900, _norm=4)",
        },
        {"frame": frame(doppler=HERTZ)},
    ],
    ids=["list", "polynomial", "polynomial about a mean", "frame"],
)
def test_stripmap_shelves_give_isce2s_image(startile, isce, entries):
    envisat = data_folder("sar") / "envisat"
    sample = json.loads((envisat / "resample.json").read_text())
    isce.shelve("secondary/data", **entries)
    isce.shelve("reference/data", frame=frame(starting_range=826965.31))
    isce.shelve("misreg", azpoly=f"poly2d(**{sample['azimuth_offset']})", rgpoly=f"poly2d(**{sample['range_offset']})")
    succeeded(isce.script("stripmap", "-s", "secondary", "-m", "reference/data", "--poly", "misreg"))
    offsets = ["--az-offsets", envisat / "azimuth.off", "--rg-offsets", envisat / "range.off"]
    startile.ok(
        "resample", envisat / "secondary.slc", "-o", "out.slc", *offsets, "--params", "resample.json", "--flatten"
    )
    assert_matches(startile.folder / "out.slc", np.load(envisat / "expected_isce2_flattened.npy"))


def test_zero_doppler_needs_none_in_the_shelve(startile, isce):
    isce.shelve("date/data", frame=frame())
    succeeded(isce.script("stripmap", "-s", "date", "-m", "date", "--zero-doppler", "-o", "p.json"))
    assert sorted(json.loads(startile.files()["p.json"])) == ["reference", "secondary"]


@pytest.mark.parametrize(
    "entries, flags, env, naming",
    [
        ({"frame": frame()}, [], {}, ["Doppler", "None", "date/data"]),
        ({"frame": frame(), "doppler": None}, [], {}, ["Doppler", "None", "date/data"]),
        ({"frame": frame(wavelength=None)}, [], {}, ["wavelength", "date/data"]),
        ({"doppler": HERTZ}, [], {}, ["`frame`", "date/data"]),
        ({"frame": frame()}, ["-z", "-m", "absent"], {}, ["absent"]),
        ({"frame": frame()}, ["-z", "--poly", "date/data"], {}, ["`azpoly`", "date/data"]),
        ({"frame": frame()}, ["-z", "--poly", "text"], {}, ["text"]),
        ({"frame": frame()}, ["-z", "-o", "absent/p.json"], {}, ["absent/p.json"]),
        ({"frame": frame()}, ["-z"], {"PYTHONPATH": ""}, ["ISCE2's Python"]),
    ],
)
def test_bad_shelves_are_refused(startile, isce, entries, flags, env, naming):
    isce.shelve("date/data", **entries)
    startile.write("text", "not a shelve")
    assert_refused(isce.script("stripmap", "-s", "date", "-m", "date", *flags, **env), *naming)
    assert list(startile.files()) == ["text"]
