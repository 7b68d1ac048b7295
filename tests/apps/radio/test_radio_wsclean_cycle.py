"""`startile wsclean` against WSClean: the models of one major cycle, and what is made of those models."""

import functools
import itertools
import re
import shutil

import numpy as np
import pytest
from astropy.coordinates import Angle
from astropy.io import fits
from astropy.wcs import WCS
from conftest import needs
from radio_data import error
from radio_sky import FREQUENCIES, SCALE_ARCSEC, SIZE, STOKES, Observation, phases
from radio_wsclean import (
    DEFAULT_EPSILON,
    EXACT,
    FIELD,
    MODEL_LIMIT,
    NO_WRAP,
    SOURCE_LIST_LIMIT,
    Ours,
    both,
    cases,
    errors,
    expect_at_most,
    new_folder,
    observed,
    wsclean,
)

# The cycles are kept short. Among hundreds of point components on a smooth source, rounding decides some ties between
# pixels, and the two models then part by several percent.
ONE_CYCLE = f"{FIELD} -niter 100000 -mgain 0.8 -nmiter 1"
SCALES = f"-multiscale {NO_WRAP} -mgain 0.9"
JOINED = "-channels-out 4 -join-channels"
LINES = {
    "plain": "",
    "niter and gain": "-niter 60 -gain 0.25",
    "threshold": "-threshold 0.1 -mgain 1",
    "separate channels": "-channels-out 4",
    "joined": JOINED,
    "fitted": f"{JOINED} -fit-spectral-pol 2",
    "one term": f"{JOINED} -fit-spectral-pol 1",
    "groups": "-channels-out 5 -join-channels -deconvolution-channels 3 -fit-spectral-pol 2",
    "multiscale": SCALES,
    "fitted multiscale": f"{JOINED} -fit-spectral-pol 2 {SCALES}",
    "joined multiscale": f"{JOINED} {SCALES}",
    "gaussian scales": f"{SCALES} -multiscale-shape gaussian",
    "listed scales": f"{SCALES} -multiscale-scales 0,7,30",
    "two scales": f"{SCALES} -multiscale-max-scales 2",
    "scale bias": f"{SCALES} -multiscale-scale-bias 0.7",
    "scale gain": f"{SCALES} -multiscale-gain 0.5",
    "oblong multiscale": f"{SCALES} -size 256 200",
    "local rms": "-local-rms -mgain 0.6",
    "rms with min": "-pol Q -local-rms -local-rms-window 10 -mgain 0.6 -local-rms-method rms-with-min",
    "small window": "-pol Q -local-rms -local-rms-window 10 -mgain 0.6",
    "joined local rms": f"{JOINED} -local-rms -mgain 0.6",
    "separate polarisations": "-pol IQUV",
    # Only WSClean's slow loop adds the polarisations' squares, and even there -mgain counts from their plain sum.
    # The slow loop lists no pixels, so it differs from the fast one if a pixel rises above the threshold in a cycle.
    "joined polarisations": "-pol IQUV -join-polarizations -no-fast-subminor -mgain 1 -threshold 0.075",
    "joined Q and U": "-pol QU -join-polarizations -no-fast-subminor -mgain 1 -threshold 0.02",
    "linked polarisations": "-pol IQUV -link-polarizations I",
    "linked multiscale": f"-pol IV -link-polarizations I {SCALES} -channels-out 2 -join-channels",
    "mask": "-fits-mask MASK",
    "multiscale mask": f"{SCALES} -fits-mask MASK",
    "border": "-clean-border 22",
    # The largest scales would take over here, and WSClean's convolutions with those wrap round the image.
    "multiscale border": f"{SCALES} -multiscale-max-scales 3 -clean-border 30",
    "Q": "-pol Q",
    "no negative": "-pol Q -no-negative",
    "stop negative": "-pol Q -stop-negative",
}
MAIN = ["fitted multiscale", "linked polarisations"]
THOROUGH = ["niter and gain", "threshold", "separate channels", "one term", "two scales", "scale gain", "Q"]
THOROUGH += ["oblong multiscale", "small window", "joined local rms", "separate polarisations", "linked multiscale"]
THOROUGH += ["multiscale", "joined multiscale", "joined Q and U", "multiscale border"]


@functools.cache
def mask_file(seed):
    """Returns a mask that allows the sources' eastern halves, but for those of the two brightest points."""
    observation = observed(seed)
    x = np.arange(SIZE) - SIZE // 2
    allowed = np.any([source.aperture() & (x < source.x + 1) for source in observation.sources[2:]], axis=0)
    path = new_folder() / "mask.fits"
    header = wsclean(observation.path, line_of("plain", seed)).header("dirty")
    fits.writeto(path, allowed[None, None].astype(np.float32), header)
    return path


def line_of(case, seed):
    line = f"{ONE_CYCLE} {EXACT} {LINES[case]}"
    return line.replace("MASK", str(mask_file(seed))) if "MASK" in line else line


@needs("wsclean")
@cases(main=MAIN, quick=[case for case in LINES if case not in MAIN + THOROUGH], thorough=THOROUGH)
def test_models_after_one_cycle(startile, case, seed, workers):
    ours, theirs = both(startile, observed(seed).path, workers, line_of(case, seed))
    expect_at_most(MODEL_LIMIT, "models", errors(ours, theirs, "model"))
    # In the mean of channels that were not joined, StarTile adds up the counts and WSClean does not.
    counted = [name for name in theirs.names("model") if "MFS" not in name or "-join-channels" in LINES[case]]
    # WSClean also counts a cycle that finds no component.
    for name, key in itertools.product(counted, ["WSCMAJOR", "WSCMINOR"] if theirs[counted[0]].any() else ["WSCMINOR"]):
        assert ours.header(name)[key] == pytest.approx(theirs.header(name)[key], rel=MODEL_LIMIT), (name, key)


@needs("wsclean")
@pytest.mark.thorough
def test_the_limit_tells_the_lines_apart():
    """If two lines gave alike models, a program that ignored an option could pass the comparison."""
    runs = {case: wsclean(observed(1).path, line_of(case, 1)) for case in LINES}
    alike = []
    for (first, one), (second, other) in itertools.combinations(runs.items(), 2):
        name = one.names("model")[0]
        if one.names() == other.names() and one[name].shape == other[name].shape:
            alike += [(first, second)] * bool(max(errors(one, other, "model").values()) <= 2 * MODEL_LIMIT)
    assert not alike


@needs("wsclean")
@cases(quick=["multiscale"], thorough=["plain", "joined", "joined multiscale"], seeds=(1, 2))
def test_joined_polarisations_find_sources_whose_q_is_minus_u(startile, case, seed, workers):
    """WSClean's fast loop seeks peaks in Q + U, which is right only if Q = U. So it gets those data, and we Q = −U."""
    observation = Observation(seed)
    q = (observation.data[..., 0] - observation.data[..., 3]) / 2

    def set_with(sign):
        observation.data = observation.correlations(q[..., None] * [0, 1, sign, 0])
        return observation.write(new_folder() / "sky.ms")

    line = f"{line_of(case, seed)} -pol QU -join-polarizations"
    theirs, ours = wsclean(set_with(1), line), Ours(startile, set_with(-1), workers).run(line)
    found = {name: error(ours[name] * (-1 if "U" in name else 1), theirs[name]) for name in theirs.names("model")}
    expect_at_most(MODEL_LIMIT, "models of Q = −U", found)


@needs("wsclean")
@cases(quick=["plain"], thorough=["fitted", "multiscale", "linked polarisations"])
def test_continue_adds_to_the_model_files_and_ignores_the_column(startile, case, seed, workers):
    from casacore import tables

    lines = [f"{line_of(case, seed)} -mgain 0.7", f"{line_of(case, seed)} -mgain 0.7 -continue"]
    ours = Ours(startile, observed(seed).path, workers).run(lines[0])
    with tables.table(str(ours.set), readonly=False, ack=False) as table:
        table.putcol("MODEL_DATA", table.getcol("MODEL_DATA") + 100)
    theirs = wsclean(observed(seed).path, *lines)
    expect_at_most(MODEL_LIMIT, "continued models", errors(ours.run(lines[1]), theirs, "model"))


def column_error(run, observation, channels_out, pols):
    """Returns the relative error of MODEL_DATA against a direct sum over the model files.

    The sum takes all rows for a sparse model, and evenly spaced rows for a dense one.
    """
    written = run.model_data()
    found, expected = [], []
    for band in range(channels_out):
        channels = slice(band * len(FREQUENCIES) // channels_out, (band + 1) * len(FREQUENCIES) // channels_out)
        models = np.zeros((SIZE, SIZE, 4))
        for pol in pols:
            models[..., STOKES.index(pol)] = run[f"{band:04}-{pol}-model" if len(pols) > 1 else f"{band:04}-model"]
        y, x = np.nonzero(models.any(-1))
        rows = slice(None, None, 1 + len(x) // 200)
        stokes = phases(observation.uvw[rows, channels], x - SIZE // 2, y - SIZE // 2) @ models[y, x]
        expected.append(observation.correlations(stokes).ravel())
        found.append(written[rows, channels].ravel())
    return error(np.concatenate(found), np.concatenate(expected))


COLUMNS = {
    "linear": ("linear", "IQUV", "-join-polarizations -join-channels -mgain 0.7"),
    "circular": ("circular", "IQUV", "-mgain 0.7"),
    "multiscale": ("linear", "I", "-multiscale -join-channels -deconvolution-channels 2 -fit-spectral-pol 2"),
    "two cycles": ("circular", "QU", "-join-polarizations -mgain 0.5 -nmiter 2"),
}


@cases(main=["linear"], quick=["circular", "multiscale"], thorough=["two cycles"], seeds=(1, 2))
def test_model_data_is_the_transform_of_the_model_files(startile, case, seed, workers):
    feeds, pols, options = COLUMNS[case]
    observation = observed(seed, feeds=feeds)
    ours = Ours(startile, observation.path, workers).run(f"{ONE_CYCLE} -channels-out 3 -pol {pols} {options}")
    expect_at_most(DEFAULT_EPSILON, "MODEL_DATA", {case: column_error(ours, observation, 3, pols)})


PREDICTIONS = {"fitted multiscale": "-channels-out 4", "linked polarisations": "-pol IQUV"}


@needs("wsclean")
@cases(quick=list(PREDICTIONS), seeds=(1, 2))
def test_predict_turns_wscleans_models_into_its_column(startile, case, seed, workers):
    theirs = wsclean(observed(seed).path, line_of(case, seed))
    for path in theirs.folder.glob("*-model.fits"):
        shutil.copy(path, startile.folder)
    ours = Ours(startile, observed(seed).path, workers).run(f"{FIELD} -predict {PREDICTIONS[case]}")
    expect_at_most(DEFAULT_EPSILON, "predicted MODEL_DATA", {case: error(ours.model_data(), theirs.model_data())})


class SourceList:
    """A run's `-sources.txt`. Each of `sources` is a scale's index, x, y, a FWHM in pixels and the spectral terms."""

    def __init__(self, run):
        heading, *lines = (run.folder / "wsclean-sources.txt").read_text().splitlines()
        start, hz, end = heading.split("'")
        self.columns, self.reference_hz = start + end, float(hz)
        wcs = WCS(run.header(run.names("model")[0]), fix=False).celestial
        self.sources = []
        for line in lines:
            fields = re.fullmatch(r"s(\d+)c\d+,(\w+),(.+?),(.+?),(.+?),\[(.*)\],false,(.+?),(.*),(.*),(.*)", line)
            scale, kind, ra, dec, flux, terms, own_hz, major, minor, angle = fields.groups()
            assert (kind, minor, angle) == (("GAUSSIAN", major, "0") if major else ("POINT", "", ""))
            assert float(own_hz) == self.reference_hz
            x, y = wcs.wcs_world2pix(Angle(ra, "hour").deg, Angle(dec.replace(".", ":", 2), "deg").deg, 0)
            terms = [float(term) for term in [flux, *filter(None, terms.split(","))]]
            self.sources.append((int(scale), float(x), float(y), float(major or 0) / SCALE_ARCSEC, terms))

    def places(self):
        return sorted((scale, round(x), round(y)) for scale, x, y, _, _ in self.sources)

    def drawn(self, hz):
        image = np.zeros((SIZE, SIZE))
        for _, x, y, fwhm, terms in self.sources:
            flux = np.polynomial.polynomial.polyval(hz / self.reference_hz - 1, terms)
            if fwhm == 0:
                image[round(y), round(x)] += flux
            else:
                down, across = (2 ** -((2 * (np.arange(SIZE) - middle) / fwhm) ** 2) for middle in (y, x))
                image += flux * np.outer(down, across) * 4 * np.log(2) / (np.pi * fwhm**2)
        return image


@needs("wsclean")
@cases(quick=["fitted multiscale"], thorough=["plain", "groups", "listed scales"])
def test_the_source_list_draws_the_models(startile, case, seed, workers):
    ours, theirs = both(startile, observed(seed).path, workers, f"{line_of(case, seed)} -save-source-list")
    expect_at_most(MODEL_LIMIT, "models", errors(ours, theirs, "model"))
    found, expected = SourceList(ours), SourceList(theirs)
    assert found.columns == expected.columns
    assert found.reference_hz == pytest.approx(expected.reference_hz, rel=1e-6)
    assert found.places() == expected.places()
    assert max(max(abs(x - round(x)), abs(y - round(y))) for _, x, y, _, _ in found.sources) <= 0.001
    names = [name for name in ours.names("model") if "MFS" not in name]
    drawn = {name: error(found.drawn(ours.plane(name)[0]), ours[name]) for name in names}
    expect_at_most(SOURCE_LIST_LIMIT, "source lists", drawn)
