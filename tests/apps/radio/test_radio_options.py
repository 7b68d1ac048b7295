"""The syntax, defaults and refusals of `startile wsclean`, and the same options as flags of `image`."""

import csv
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from conftest import ROOT
from radio_data import error, pixels
from radio_lines import FIELD, KINDS, NATIVE_FIELD, SCALE, SIZE, column, outputs, run, tiny_sky

DEFAULTS = "--weight uniform --rank-filter 3 --epsilon 1e-4"


@pytest.fixture
def obs(startile):
    return tiny_sky().write_ms(startile.folder / "obs.ms")


def header(startile, name):
    return fits.getheader(startile.folder / f"{name}.fits")


@pytest.mark.parametrize(
    ("theirs", "ours", "image"),
    [
        ("", "", "dirty"),
        ("-niter 40", "--niter 40 --mgain 1", "model"),
        ("-weight briggs -1 -weighting-rank-filter 0 -padding 2", "--robust -1 --rank-filter 0 --padding 2", "dirty"),
        ("-taper-gaussian 5000", "--taper-gaussian 5000asec", "dirty"),
        (
            "-maxuv-l 50 -taper-tukey 20 -taper-inner-tukey 9",
            "--maxuv-l 50 --taper-tukey 20 --taper-inner-tukey 9",
            "dirty",
        ),
        ("-channels-out 2 -mfs-weighting", "--channels-out 2 --mf-weighting", "0001-dirty"),
        ("-channels-out 2 -join-channels", "--channels-out 2 --mf-weighting", "0001-dirty"),
        ("-channels-out 2 -join-channels -no-mf-weighting", "--channels-out 2", "0001-dirty"),
        (
            "-niter 20 -mgain 0.5 -nmiter 2 -clean-border 30 -no-negative",
            "--niter 20 --mgain 0.5 --nmiter 2 --clean-border 30 --no-negative",
            "model",
        ),
        (
            "-niter 20 -mgain 0.8 -multiscale -multiscale-scales 0,4 -multiscale-shape gaussian -multiscale-gain 0.3",
            "--niter 20 --multiscale --multiscale-scales 0,4 --multiscale-shape gaussian --multiscale-gain 0.3",
            "model",
        ),
        ("-niter 20 -mgain 0.8 -local-rms-window 2", "--niter 20 --local-rms --local-rms-window 2", "model"),
        ("-niter 20 -mgain 0.8 -pol qi -link-polarizations I", "--niter 20 --pol IQ --link-polarizations I", "Q-model"),
        ("-niter 9 -beam-shape 2deg 3600 30", "--niter 9 --mgain 1 --beam-shape 2deg,1deg,30", "image"),
    ],
)
def test_both_front_ends_make_the_same_image(startile, obs, theirs, ours, image):
    run(startile, f"wsclean -name a {FIELD} {theirs} obs.ms")
    defaults = DEFAULTS.replace("uniform", "briggs") if "--robust" in ours else DEFAULTS
    run(startile, f"image obs.ms -o b {NATIVE_FIELD} {defaults} {ours}")
    assert error(*(pixels(startile.folder / f"{name}-{image}.fits") for name in "ab")) < 3e-4


def test_dashes_units_and_the_last_use(startile, obs):
    line = "--name first -name a -size 8 8 --size 31 47 -scale 0.3 -pol xx -pol I -niter 1k -threshold 500mJy"
    run(startile, f"wsclean {line} -beam-size 3600 -weight natural -super-weight 2 -super-weight 1.0 obs.ms")
    assert outputs(startile) == {f"a-{kind}.fits" for kind in KINDS}
    expected = {"NAXIS1": 32, "NAXIS2": 48, "CRPIX2": 25, "CDELT2": 0.3, "BMAJ": 1, "WSCNITER": 1024, "WSCTHRES": 0.5}
    assert {key: header(startile, "a-image")[key] for key in expected} == pytest.approx(expected)


def test_options_that_cannot_act_are_passed_over(startile, obs):
    idle = "-multiscale-scale-bias 0.7 -fit-spectral-pol 3 -join-channels -deconvolution-channels 4 -join-polarizations"
    idle += " -taper-tukey 5 -auto-mask-nmiter 1 -local-rms-strength 0.5 -channel-range 0 0 -beam-shape 0 0 0"
    run(startile, f"wsclean -name a {FIELD} -niter 9 obs.ms")
    assert run(startile, f"wsclean -quiet -name b {FIELD} -niter 9 {idle} obs.ms").stderr == ""
    assert error(*(pixels(startile.folder / f"{name}-image.fits") for name in "ab")) < 3e-4
    run(startile, f"wsclean -name c {FIELD} -mgain 0.5 -fits-mask absent.fits -multiscale obs.ms")
    assert column(obs) is None


def listed_options(startile):
    """Returns the names and the values of each option in the help, under the titles."""
    groups = {}
    for part in startile.ok("wsclean", "-help").stdout.split("\n\n")[2:-1]:
        usages = [line[2:].split("  ")[0].split() for line in part.splitlines() if line.startswith("  -")]
        groups[part.split(":")[0]] = [
            (name.rstrip(","), [word for word in words if word[0] != "-"])
            for words in usages
            for name in words
            if name[0] == "-"
        ]
    return groups


def test_every_accepted_option_leaves_the_image_as_it_is(startile, obs):
    accepted = listed_options(startile)["Accepted, with no effect"]
    words = [f"{name} {' '.join(word if word.isdigit() else '7' for word in values)}" for name, values in accepted]
    assert len(words) == 34
    run(startile, f"wsclean -name a {FIELD} obs.ms")
    run(startile, f"wsclean -name b {FIELD} {' '.join(words)} obs.ms")
    assert error(*(pixels(startile.folder / f"{name}-image.fits") for name in "ab")) < 3e-4


def test_the_docs_list_every_option(startile):
    page = (ROOT / "docs" / "wsclean.md").read_text()
    names = [name for group in listed_options(startile).values() for name, _ in group]
    assert len(names) > 100
    assert [name for name in names if not re.search(f"`{re.escape(name)}[` ]", page)] == []


@pytest.mark.parametrize(
    ("options", "naming"),
    [
        *[(name, name) for name in ["-apply-primary-beam", "--grid-with-beam", "-iuwt", "-squared-channel-joining"]],
        ("-apply-facet-solutions a.h5 phase000", "-apply-facet-solutions"),
        ("-restore-list a b c", "-restore-list"),
        ("-shift 1h 2d", "-shift"),
        ("-save-weights", "-save-weights"),
        ("-pol XX", "`-pol`"),
        ("-dd-psf-grid 3 3", "`-dd-psf-grid`"),
        ("--super-weight 2", "`--super-weight`"),
        ("-weighting-rank-filter-size 8", "`-weighting-rank-filter-size`"),
        ("-parallel-gridding -niter", "`-parallel-gridding`"),
        ("-weight briggs", "`-weight`"),
        ("-scale 1furlong", "`-scale`"),
        ("-size 8 8", "`-size`"),
        ("-niter many", "`-niter`"),
        ("-abs-threshold -1", "`-abs-threshold`"),
        ("-interval 3 3", "`-interval`"),
        ("-intervals-out 7", ["`-intervals-out`", "6 time steps"]),
        ("-channel-range 2 9", ["`-channel-range`", "8 distinct"]),
        ("-channels-out 9", "`-channels-out`"),
        ("-field 0,3", ["`-field`", "3"]),
        ("-spws 2", "`-spws`"),
        ("-minuvw-m 9 -maxuvw-m 5", "`-maxuvw-m`"),
        ("-niter 9 -auto-mask 1 -auto-threshold 3", ["`-auto-mask`", "`-auto-threshold`"]),
        ("-niter 9 -channels-out 4 -join-channels -deconvolution-channels 2", "`-fit-spectral-pol`"),
        ("-niter 9 -channels-out 4 -join-channels -save-source-list", ["`-save-source-list`", "`-fit-spectral-pol`"]),
        ("-niter 9 -continue -multiscale -save-source-list", ["`-save-source-list`", "`-continue`"]),
        ("-niter 9 -continue -multiscale -save-source-list", "drop `-multiscale`"),
        ("-niter 9 -channels-out 4 -fit-spectral-pol 2", ["`-fit-spectral-pol`", "`-join-channels`"]),
        ("-niter 9 -channels-out 4 -deconvolution-channels 2", ["`-deconvolution-channels`", "`-join-channels`"]),
        ("-niter 9 -link-polarizations Q", "`-link-polarizations`"),
        ("-save-source-list", "`-niter`"),
        ("-size 128 -scale 1asec", "`-size` needs two numbers"),
        ("-size 14 14", "from 16"),
        ("-weight briggs", "robustness"),
        ("-scale 50 -minuvw-m 5", "read as degrees"),
        ("-scale 50 -minuvw-m 5 -intervals-out 2", "read as degrees"),
        ("-niter 9 -pol Q -save-source-list", ["`-save-source-list`", "`-pol`"]),
        ("-niter 9 -mgain 0.8 -model-column DATA", "`-model-column`"),
        ("-niter 9 -fits-mask absent.fits", "absent.fits"),
        ("-niter 9 -continue", "wsclean-model.fits"),
        ("-predict", "wsclean-model.fits"),
        ("-abs-mem 0.001", "`-abs-mem "),
        ("obs.ms -niter 9", ["`-niter`", "first"]),
    ],
)
def test_wsclean_refuses(startile, obs, options, naming):
    startile.refuses("wsclean", *f"{FIELD} {options} obs.ms".split(), naming=naming)
    assert column(obs) is None


def test_an_incomplete_line_is_refused(startile):
    startile.refuses("wsclean", "-scale", 1, "obs.ms", naming="`-size`")
    startile.refuses("wsclean", *FIELD.split(), naming="no Measurement Set")
    startile.refuses("wsclean", "-size", 32, naming="`-size` lacks a value")


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        ("--multiscale", "--niter"),
        ("--niter 9 --multiscale-scale-bias 0.7", ["--multiscale-scale-bias", "`--multiscale`"]),
        ("--niter 9 --multiscale --multiscale-scales 0,4 --multiscale-max-scales 2", "--multiscale-max-scales"),
        ("--niter 9 --multiscale --multiscale-shape tapered-quadratic --save-source-list", "--multiscale-shape"),
        ("--niter 9 --local-rms-window 9", "`--local-rms`"),
        ("--niter 9 --auto-mask-nmiter 2", "`--auto-mask`"),
        ("--niter 9 --join-channels", "--channels-out"),
        ("--niter 9 --channels-out 2 --fit-spectral-pol 2", "--join-channels"),
        ("--niter 9 --join-polarizations", "--pol"),
        ("--niter 9 --pol QU --link-polarizations I", "--link-polarizations"),
        ("--niter 9 --model-column MINE", "--update-model"),
        ("--taper-tukey 5", "--maxuv-l"),
        ("--padding 2", "--padding"),
        ("--channels-out 2 --mf-weighting", "--weight"),
        ("--even-timesteps --odd-timesteps", "--odd-timesteps"),
        ("--beam-size 1deg --circular-beam", "--circular-beam"),
        ("--beam-shape 1deg,2deg", "--beam-shape"),
        ("--no-dirty", "--make-psf-only"),
        ("--size 32x33", "odd"),
        ("--size 128 128", "`--size 128x128`"),
        ("--weight briggs -0.5", "`--weight briggs --robust -0.5`"),
        ("--niter 9 --fits-mask m.fits", "`--mask`"),
        ("-data-column DATA", "`--column`"),
        ("-niter 9", "`--niter`"),
        ("--name b", "`-o`"),
        ("--size 32x32x32", "--size"),
    ],
)
def test_image_refuses_a_flag_that_cannot_act(startile, obs, flags, naming):
    startile.refuses("image", "obs.ms", "-o", "a", *f"{NATIVE_FIELD} {flags}".split(), naming=naming)


def test_progress_and_the_report(startile, obs):
    line = f"{FIELD} -niter 200 -mgain 0.5 -nmiter 3 -channels-out 2 -join-channels obs.ms"
    said = run(startile, f"wsclean {line} --report r.json").stderr
    cycles = np.array(re.findall(r"major cycle (\d+): peak (\S+) Jy, flux (\S+) Jy, (\d+) components", said), float)
    report = json.loads((startile.folder / "r.json").read_text())
    assert list(cycles[:, 0]) == [1, 2, 3] and (np.diff(cycles[:, 1]) < 0).all() and "`-nmiter`" in said
    assert (report["major_cycles"], report["components"]) == (3, cycles[-1, 3]) and report["rounds"] >= 3
    assert cycles[-1, 1] == pytest.approx(pixels(startile.folder / "wsclean-MFS-residual.fits").max(), rel=0.01)
    assert cycles[-1, 2] == pytest.approx(pixels(startile.folder / "wsclean-MFS-model.fits").sum(), rel=0.001)
    assert run(startile, f"wsclean -quiet {line}").stderr == ""
    assert "started the workers" in run(startile, f"wsclean -v {line}").stderr
    native = f"image obs.ms -o a {NATIVE_FIELD} --niter 9 --pol IV"
    assert run(startile, native).stderr == ""
    assert "major cycle 1 of Stokes V: peak" in run(startile, f"{native} --log").stderr


def test_the_program_with_wscleans_name(startile, obs):
    program = Path(startile.path).with_name("startile-wsclean")
    words = [program, "-j", "1", "--devices", "cpu", "--report", "r.json", "--png", *FIELD.split(), "obs.ms"]
    subprocess.run(words, cwd=startile.folder, env=startile.env, check=True)
    assert outputs(startile) == {"wsclean-dirty.fits", "wsclean-image.fits", "wsclean.png", "r.json"}
    assert len(json.loads((startile.folder / "r.json").read_text())["workers"]) == 1
    assert "WSClean version 3.6" in subprocess.run([program, "--version"], capture_output=True, text=True).stdout


def test_a_dry_run_a_batch_and_a_sweep(startile, obs):
    line = f"wsclean -j 1 -abs-mem 2 -quiet {FIELD} -niter 9 -intervals-out 2"
    assert "limited by" in run(startile, f"{line} -mgain 0.8 -dry-run obs.ms").stdout
    assert outputs(startile) == set() and column(obs) is None
    run(startile, "batch " + startile.write("jobs.txt", f"{line} -name a obs.ms\n{line} -name b -pol Q obs.ms\n"))
    fluxes = [pixels(startile.folder / f"{name}-t0001-dirty.fits")[10, 20] for name in "ab"]
    assert fluxes == pytest.approx([2, 0.5], abs=0.15)
    bad = startile.write("bad.txt", f"{line} -channels-out 9 obs.ms")
    startile.refuses("batch", bad, naming=["bad.txt", "`-channels-out`"])
    startile.ok(*f"sweep --threads 1,2 --devices cpu --repeat 1 -o study -- {line} obs.ms".split())
    with open(startile.folder / "study" / "results.csv") as table:
        assert [row["status"] for row in csv.DictReader(table)] == ["ok", "ok"]


def test_ranks_share_a_mask_and_must_agree(startile, obs):
    mask = np.zeros((2, SIZE, SIZE))
    mask[0, :16], mask[1, 16:] = 1, 1
    fits.writeto(startile.folder / "mask.fits", mask)
    run(startile, f"wsclean {FIELD} -niter 20 -mgain 0.8 -channels-out 2 -fits-mask mask.fits obs.ms", ranks=2)
    for k, allowed in enumerate(mask):
        model = pixels(startile.folder / f"wsclean-{k:04}-model.fits")
        assert model.sum() > 0.5 and not model[allowed == 0].any()
    assert np.abs(column(obs)).max() > 0.5
    words = f"wsclean -size {SIZE} {SIZE} -scale {SCALE}rad".split()
    startile.refuses(*words, ranks=[["-j", "1", "obs.ms"], ["-niter", "5", "obs.ms"]], naming="-niter 5")
