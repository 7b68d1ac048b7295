"""Runs one command line through WSClean and through `startile wsclean`, and measures how their files differ."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from conftest import WORKERS
from radio_data import error, pixels
from radio_sky import SCALE_ARCSEC, SIZE, STOKES, Observation

FIELD = f"-size {SIZE} {SIZE} -scale {SCALE_ARCSEC}asec"
# WSClean's default gridder and grid are some percent from the exact image, so it always gets these options.
EXACT = "-use-wgridder -wgridder-accuracy 1e-6 -no-small-inversion"
# Without this option, WSClean's multiscale rounds let the PSF wrap round the image. StarTile does not get the option.
NO_WRAP = "-multiscale-convolution-padding 1.5"
DEFAULT_EPSILON = 1e-4

# The limits, of which all but the last two are relative errors.
IMAGE_LIMIT = 3e-5  # Of dirty images and PSFs, on top of ε.
MODEL_LIMIT = 0.01  # Of models after one cycle.
FLUX_LIMIT = 0.04
RMS_LIMIT = 0.1
SOURCE_LIST_LIMIT = 0.005
EMPTY_SKY_LIMIT = 0.02  # Of the model's flux away from all sources, as a share of the sky's flux.
RESTORED_LIMIT = 0.25  # Of the rms difference of restored images, over the residual's rms.
BEAM_LIMIT = 0.01  # Of the difference of two beams of peak 1, at any pixel.


@functools.cache
def scratch():
    """Returns the folder for what the tests share. It is removed when Python exits."""
    return tempfile.TemporaryDirectory(prefix="startile-wsclean-")


def new_folder():
    return Path(tempfile.mkdtemp(dir=scratch().name))


@functools.cache
def observed(seed, **options):
    """Returns an `Observation`, whose `path` is its Measurement Set. Tests must not change that set."""
    observation = Observation(seed, **options)
    observation.path = observation.write(new_folder() / "sky.ms")
    return observation


class Run:
    """A folder with a copy of a Measurement Set, and the files that one of the programs wrote there.

    A file's name here is what stands between `wsclean-` and `.fits`, such as `0001-Q-model`.
    """

    def __init__(self, folder, measurement_set):
        self.folder = folder
        self.set = shutil.copytree(measurement_set, folder / "copy.ms")

    def names(self, *kinds):
        """Returns the names of the FITS files of these kinds, or of all kinds."""
        names = sorted(path.stem.removeprefix("wsclean-") for path in self.folder.glob("wsclean-*.fits"))
        names = [name for name in names if not kinds or name.split("-")[-1] in kinds]
        assert names
        return names

    def header(self, name):
        return fits.getheader(self.folder / f"wsclean-{name}.fits")

    def __getitem__(self, name):
        return pixels(self.folder / f"wsclean-{name}.fits")

    def plane(self, name):
        """Returns a file's frequency in Hz and its Stokes parameter."""
        header = self.header(name)
        return header["CRVAL3"], STOKES[int(header["CRVAL4"]) - 1]

    def model_data(self):
        from casacore import tables

        with tables.table(str(self.set), ack=False) as table:
            return table.getcol("MODEL_DATA")


class Ours(Run):
    def __init__(self, startile, measurement_set, workers):
        super().__init__(startile.folder, measurement_set)
        self.startile, self.workers = startile, workers

    def run(self, line):
        words = line.replace(NO_WRAP, "").split()
        self.startile.ok("wsclean", *self.workers.flags, *words, self.set, ranks=self.workers.ranks)
        return self


@functools.cache
def wsclean(measurement_set, *lines):
    """Returns the `Run` of WSClean on these lines, one after another. All tests share that run."""
    run = Run(new_folder(), measurement_set)
    for line in lines:
        command = ["wsclean", "-j", "1", *EXACT.split(), *line.split(), run.set]
        env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
        result = subprocess.run(command, cwd=run.folder, env=env, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stdout[-1000:] + result.stderr
    return run


def expect_the_same_header(ours, theirs, name):
    found, expected = ours.header(name), theirs.header(name)
    axes = [f"{key}{axis}" for key in ["NAXIS", "CTYPE", "CUNIT", "CRPIX", "CRVAL", "CDELT"] for axis in "1234"]
    for header in (found, expected):
        header["CRVAL1"] %= 360
    if "MFS" in name and name.endswith("model"):
        expected["BUNIT"] = "JY/PIXEL"  # WSClean writes JY/BEAM here by mistake.
    for key in [*axes, "BITPIX", "NAXIS", "BUNIT", "BTYPE", "EQUINOX", "TELESCOP", "OBJECT"]:
        value = expected[key]
        assert found[key] == (value if isinstance(value, str) else pytest.approx(value, rel=1e-11)), (name, key)
    assert {"WSCIMGWG", "WSCMAJOR", "WSCMINOR"} & set(expected) <= set(found), name
    if "WSCIMGWG" in expected:
        # WSClean counts each sample's weight four times, which cancels only under uniform weights.
        factor = 1 if expected["WSCWEIGH"] == "uniform" else 4
        assert factor * found["WSCIMGWG"] == pytest.approx(expected["WSCIMGWG"], rel=IMAGE_LIMIT), name


def both(startile, measurement_set, workers, line):
    """Returns our run of a line and WSClean's, which must have written files with the same names and axes."""
    theirs = wsclean(measurement_set, line)
    ours = Ours(startile, measurement_set, workers).run(line)
    assert ours.names() == theirs.names()
    for name in theirs.names():
        expect_the_same_header(ours, theirs, name)
    return ours, theirs


def cases(main=(), quick=(), thorough=(), seeds=(1, 2, 3)):
    """Returns a mark that gives a test each `case`, `seed` and `workers`.

    With the first seed, the `main` cases run on all workers and the `quick` ones on the first workers. The other
    combinations are marked `thorough`. The further seeds run only on the first workers.
    """
    made = []
    for case in [*main, *quick, *thorough]:
        for seed, workers in [(seeds[0], own) for own in WORKERS] + [(own, WORKERS[0]) for own in seeds[1:]]:
            is_quick = seed == seeds[0] and (case in main or (case in quick and workers == WORKERS[0]))
            made.append(pytest.param(case, seed, workers, marks=[] if is_quick else [pytest.mark.thorough]))
    return pytest.mark.parametrize(("case", "seed", "workers"), made, indirect=["workers"])


def expect_at_most(limit, what, figures):
    """Checks a dictionary of figures, and prints the worst, which `pytest -rP` shows."""
    worst = max(figures, key=lambda key: np.nan_to_num(figures[key], nan=np.inf))
    message = f"{what}: {figures[worst]:.3g} in {worst}, against a limit of {limit:.3g}"
    print(message)
    assert figures[worst] <= limit, message


def errors(ours, theirs, *kinds):
    """Returns the relative error of each file of these kinds. Two images of zeros have no error."""
    return {
        name: error(ours[name], theirs[name]) if (ours[name] != theirs[name]).any() else 0
        for name in theirs.names(*kinds)
    }


def flux_errors(run, observation):
    """Returns by how much each source's flux in each model exceeds the truth, as a share of that plus 0.2 Jy."""
    found = {}
    for name in run.names("model"):
        if "MFS" not in name:
            model, plane = run[name], run.plane(name)
            for number, source in enumerate(observation.sources):
                flux = source.flux(*plane)
                found[name, number] = (model[source.aperture()].sum() - flux) / (abs(flux) + 0.2)
    return found


def on_empty_sky(run, observation):
    """Returns each model's absolute flux outside all apertures, as a share of the sky's flux."""
    empty = ~np.any([source.aperture() for source in observation.sources], axis=0)

    def total(name):
        return sum(abs(source.flux(*run.plane(name))) for source in observation.sources)

    return {name: np.abs(run[name][empty]).sum() / total(name) for name in run.names("model")}


def rms(image):
    return np.sqrt(np.mean(image**2))


def rms_excess(ours, theirs):
    """Returns by what share the rms of each of our residuals exceeds that of WSClean's."""
    return {name: rms(ours[name]) / rms(theirs[name]) - 1 for name in theirs.names("residual")}


def absolute(figures):
    return {key: abs(figure) for key, figure in figures.items()}
