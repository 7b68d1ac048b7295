"""Prefixes that are used again, models that are empty, and the advice for a line that is nearly right."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from astropy.io import fits
from casacore import tables
from conftest import needs
from radio_data import error, pixels
from radio_lines import FIELD, HZ, NATIVE_FIELD, SCALE, SIZE, column, run, tiny_sky

CLEAN = f"wsclean -name a {FIELD} -niter 9 -mgain 0.8"
PREDICT = "wsclean -name a -predict -model-column AGAIN"
WRITERS = ["startile", "no history"]


@pytest.fixture
def obs(startile):
    return tiny_sky().write_ms(startile.folder / "obs.ms")


def write_models(startile, writer, options, line=CLEAN, name="obs.ms"):
    if writer == "wsclean":
        words = ["wsclean", "-j", "1", *f"{line} {options} {name}".split()[1:]]
        env = startile.env | {"OPENBLAS_NUM_THREADS": "1"}
        subprocess.run(words, cwd=startile.folder, env=env, check=True, capture_output=True)
        return
    run(startile, f"{line} {options} {name}")
    for path in startile.folder.glob("a-*model.fits") if writer == "no history" else []:
        with fits.open(path, "update") as file:
            file[0].header.remove("HISTORY", ignore_missing=True, remove_all=True)


def refuses(startile, line, naming):
    startile.refuses(*line.split(), naming=naming)


@pytest.mark.parametrize("writer", WRITERS)
def test_leftover_channels_are_ignored_and_never_mixed_in(startile, obs, writer):
    write_models(startile, writer, "-channels-out 4")
    refuses(startile, f"{PREDICT} -channels-out 2 obs.ms", "-channels-out 4")
    write_models(startile, writer, "-channels-out 2")
    run(startile, f"{PREDICT} -channels-out 2 obs.ms")
    assert error(column(obs, "AGAIN"), column(obs)) < 3e-4
    for line in [f"{PREDICT} obs.ms", "predict a obs.ms"]:
        refuses(startile, line, "-channels-out 2")
    for line in [PREDICT, f"{CLEAN} -continue"]:
        refuses(startile, f"{line} -channels-out 4 obs.ms", ["a-0002-model.fits", "-channels-out 2"])
    run(startile, f"{CLEAN} -continue -channels-out 2 obs.ms")


def test_leftovers_from_another_part_of_the_band_are_not_mixed_in(startile, obs):
    write_models(startile, "startile", "-channels-out 4")
    run(startile, f"image obs.ms -o a {NATIVE_FIELD} --niter 9 --channels 0:4 --channels-out=2")
    refuses(startile, "predict a obs.ms --channels-out 4", "--channels-out 2")


@pytest.mark.parametrize("writer", WRITERS)
def test_models_of_other_intervals_are_refused(startile, obs, writer):
    write_models(startile, writer, "-intervals-out 3")
    for line in [PREDICT, f"{CLEAN} -continue"]:
        refuses(startile, f"{line} -intervals-out 2 obs.ms", "-intervals-out")
        refuses(startile, f"{line} obs.ms", ["a-t0000", "`-intervals-out`"])
    refuses(startile, "predict a obs.ms --intervals-out 2", "--intervals-out")


def test_leftover_intervals_and_other_time_steps(startile, obs):
    write_models(startile, "startile", "-intervals-out 3")
    write_models(startile, "startile", "-intervals-out 2")
    run(startile, f"{PREDICT} -intervals-out 2 -interval 0 6 obs.ms")
    assert error(column(obs, "AGAIN"), column(obs)) < 3e-4
    refuses(startile, f"{PREDICT} -intervals-out 3 obs.ms", "-intervals-out 2")
    refuses(startile, f"{PREDICT} -intervals-out 2 -interval 2 6 obs.ms", ["time step 3", "step 4"])
    tiny_sky(steps=4).write_ms(startile.folder / "short.ms")
    refuses(startile, f"{PREDICT} -intervals-out 2 short.ms", "`-interval`")
    run(startile, f"{PREDICT} -intervals-out 2 -interval 0 6 short.ms")


@needs("wsclean")
def test_wscleans_runs_are_told_apart(startile, real_sets):
    shutil.copytree(real_sets / "vla.ms", startile.folder / "obs.ms")
    line = "wsclean -name a -size 32 32 -scale 0.5asec -niter 1"
    write_models(startile, "wsclean", "-channels-out 4 -intervals-out 3", line)
    refuses(startile, f"{PREDICT} -channels-out 4 -intervals-out 2 obs.ms", "-intervals-out 3")
    write_models(startile, "wsclean", "-channels-out 2 -intervals-out 2 -interval 0 4", line)
    run(startile, f"{PREDICT} -channels-out 2 -intervals-out 2 -interval 0 4 obs.ms")
    refuses(startile, f"{PREDICT} -channels-out 4 -intervals-out 2 -interval 0 4 obs.ms", "-channels-out 2")
    refuses(startile, f"{PREDICT} -channels-out 2 -intervals-out 2 obs.ms", "time step 2")


def test_an_empty_model_is_told_of(startile, obs):
    fits.writeto(startile.folder / "empty.fits", np.zeros((SIZE, SIZE)))
    for options, cause in [("-fits-mask empty.fits", "empty.fits allows no pixel"), ("-threshold 9", "the threshold")]:
        said = run(startile, f"{CLEAN} {options} obs.ms").stderr
        lines = [line for line in said.splitlines() if "no components" in line and cause in line]
        assert len(lines) == 2 and "warning" in lines[1] and "MODEL_DATA" in lines[1] and "stopped at" not in said
        assert not column(obs).any()
    native = f"image obs.ms -o b {NATIVE_FIELD} --niter 9"
    assert "no components" in run(startile, f"{native} --mask empty.fits").stderr
    assert run(startile, f"{native} --threshold 9").stderr == ""


def test_continuing_tells_of_the_old_list_and_of_the_added_flux(startile, obs):
    assert "a-sources.txt" not in run(startile, f"{CLEAN} -save-source-list obs.ms").stderr
    before = pixels(startile.folder / "a-model.fits").sum()
    said = run(startile, f"{CLEAN} -continue obs.ms").stderr
    added = float(said.split("added flux ")[-1].split()[0])
    assert added == pytest.approx(pixels(startile.folder / "a-model.fits").sum() - before, rel=1e-3)
    assert "a-sources.txt is from an earlier run" in said


def test_predict_names_its_column_in_two_ways_and_sees_swapped_arguments(startile, obs):
    run(startile, f"{CLEAN} obs.ms")
    refuses(startile, "predict obs.ms a-model.fits", "swapped")
    for flag, name in [("--model-column", "MINE"), ("--column", "DATA")]:
        run(startile, f"predict a-model.fits obs.ms {flag} {name}")
        assert error(column(obs, name), column(obs)) < 3e-4
    assert "every plane" in " ".join(startile.ok("predict", "--help").stdout.split())


def test_a_figure_names_its_interval(startile, obs):
    run(startile, f"image obs.ms -o a {NATIVE_FIELD} --intervals-out 2 --svg")
    assert "interval t0000 of 2" in (startile.folder / "a.svg").read_text()


def test_a_figure_keeps_an_oblong_images_proportions(startile, obs):
    def height_over_width(size):
        run(startile, f"image obs.ms -o a --size {size} --scale {SCALE}rad --svg")
        box = ElementTree.parse(startile.folder / "a.svg").getroot().get("viewBox").split()
        return float(box[3]) / float(box[2])

    assert height_over_width("64x32") < 0.8 * height_over_width("64x64")


def test_a_flagged_polarisation_and_an_empty_interval(startile, obs, package):
    with tables.table(str(obs), readonly=False, ack=False) as table:
        flags, times = table.getcol("FLAG"), table.getcol("TIME")
        flags[:, :, 1:3] = flags[times > np.median(np.unique(times))] = True
        table.putcol("FLAG", flags)
    said = run(startile, f"{CLEAN} -pol IU -intervals-out 2 -save-source-list obs.ms").stderr
    assert "interval 0, Stokes U is 0" in said
    reference = (startile.folder / "a-t0001-sources.txt").read_text().split("'")[1]
    assert float(reference) == pytest.approx(HZ.mean())
    with pytest.warns(RuntimeWarning, match="Stokes U of output channel 0 has no usable samples"):
        package.radio.image(package.radio.read(obs, pol="IU"), size=SIZE, scale=SCALE)


@pytest.mark.parametrize(("program", "text"), [("observe", "RICK directory"), ("simulate", "spiral-4k-wideband")])
def test_the_simulators_have_help(startile, program, text):
    path = Path(startile.path).with_name(f"startile_{program}")
    done = subprocess.run([path, "--help"], cwd=startile.folder, capture_output=True, text=True, check=True)
    assert text in done.stdout and not (startile.folder / "--help").exists()


def test_python_takes_the_arrays_of_fits_files_and_explains_itself(startile, obs, package):
    radio = package.radio
    run(startile, f"{CLEAN} obs.ms")
    model, psf, residual = (fits.getdata(startile.folder / f"a-{kind}.fits") for kind in ["model", "psf", "residual"])
    data, field = radio.read(obs), {"size": SIZE, "scale": SCALE, "niter": 9}
    assert error(*(radio.predict(own, data, scale=SCALE)[0] for own in [model, model[0, 0]])) < 3e-5
    assert radio.restore(model, residual, radio.fit_beam(psf)).shape == (SIZE, SIZE)
    found = radio.clean(data, **field, mask=model, continue_from=model, multiscale=radio.Multiscale([0]))
    assert np.array_equal(found.model != 0, model[0, 0] != 0)
    with pytest.raises(ValueError, match="continue_from do not keep its scales"):
        found.sources.text()
    with pytest.raises(ValueError, match=r"has the shape \(2, 3, 32, 32\)"):
        radio.predict(np.zeros((2, 3, SIZE, SIZE)), data, scale=SCALE)
    with pytest.raises(TypeError, match=r"'10asec'.*radians"):
        radio.image(data, size=SIZE, scale="10asec")
    with pytest.warns(RuntimeWarning, match="mask allows no pixel"):
        radio.clean(data, **field, mask=0 * model)
