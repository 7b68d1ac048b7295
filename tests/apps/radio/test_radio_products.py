"""The files, headers and model columns of wide-band imaging, and the rows and channels that go into them."""

import json
import re
import resource
import shutil
import signal
import subprocess
from functools import partial

import numpy as np
import pytest
from astropy.io import fits
from casacore import tables
from conftest import needs, unsanitized
from faults import paused, started, tree
from radio_data import CENTRE, Data, direct_image, error, pixels
from radio_lines import (
    CIRCULAR,
    FIELD,
    HZ,
    KINDS,
    LINEAR,
    NATIVE_FIELD,
    SCALE,
    SIZE,
    column,
    correlations,
    outputs,
    run,
    tiny_sky,
)

NATURAL = f"{FIELD} -weight natural -wgridder-accuracy 1e-5"


@pytest.fixture
def data(startile):
    made = tiny_sky()
    made.path = made.write_ms(startile.folder / "obs.ms")
    return made


def expect_image(startile, name, samples):
    assert error(pixels(startile.folder / f"{name}.fits"), direct_image(samples, SIZE, SCALE)) < 2e-5
    assert fits.getval(startile.folder / f"{name}.fits", "WSCIMGWG") == pytest.approx(samples[:, 4].real.sum(), 1e-5)


def visibilities_of(data, models):
    """`models(row)` gives each channel's images of I, Q, U and V, or None where the column must be 0."""
    found = np.zeros((len(data.rows), *data.rows[0].data.shape), complex)
    for n, row in enumerate(data.rows):
        hz, names = data.windows[row.window]
        for c, images in enumerate(models(row)):
            sources = {} if images is None else {(x, y): images[:, y, x] for y, x in np.argwhere(images.any(0))}
            found[n, c] = correlations(row.uvw, hz[c : c + 1], names, sources)[0] if sources else 0
    return found


def stokes_images(startile, pattern, letters):
    zeros = np.zeros((SIZE, SIZE))
    return np.array([pixels(startile.folder / pattern.format(p)) if p in letters else zeros for p in "IQUV"])


@needs("wsclean")
@pytest.mark.parametrize(
    "options",
    [
        "",
        "-no-dirty -make-psf -pol v",
        "-make-psf-only -channels-out 2",
        "-niter 5 -mgain 0.8 -pol IQ -join-polarizations -channels-out 2 -intervals-out 2 -weight briggs -0.3",
        "-niter 5 -save-source-list -channel-range 3 30 -interval 2 9 -even-timesteps -minuvw-m 150 -maxuvw-m 700",
    ],
)
def test_names_and_headers_are_wscleans(startile, real_sets, tmp_path, options):
    path = shutil.copytree(real_sets / "vla.ms", tmp_path / "a.ms")
    line = f"-size 32 48 -scale 0.5asec -weighting-rank-filter 0 {options} {path}"
    (theirs := tmp_path / "theirs").mkdir()
    env = {**startile.env, "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(f"wsclean -j 1 -quiet -use-wgridder {line}".split(), cwd=theirs, env=env, check=True)
    run(startile, f"wsclean {line}")
    assert outputs(startile) == {file.name for file in theirs.iterdir()}
    # The keys in `own` describe the program, its gridder, its beam fit and its counts, so the two programs differ.
    # WSClean also mislabels its mean of the models.
    own = "ORIGIN|EXTEND|COMMENT|HISTORY|BMAJ|BMIN|BPA|WSC(VERSI|VDATE|GKRNL|NWLAY|E?NVIS|VWSUM|MAJOR|MINOR|NORMF)"
    for file in theirs.glob("*.fits"):
        ours, expected = fits.getheader(startile.folder / file.name), dict(fits.getheader(file))
        if "MFS" in file.name and "model" in file.name:
            expected["BUNIT"] = "JY/PIXEL"
        date = np.datetime64(expected.pop("DATE-OBS"))  # WSClean cuts the tenths off, and misdates some PSFs.
        assert "psf" in file.name or abs(np.datetime64(ours["DATE-OBS"]) - date) <= np.timedelta64(100, "ms")
        if "-I-" in file.name and "dirty" not in file.name:  # After CLEAN, it gives each the last polarisation's.
            expected.pop("WSCIMGWG", None)
        if "briggs" in options and "WSCIMGWG" in expected:  # Its samples weigh four times as much as ours.
            expected["WSCIMGWG"] /= 4
        for key in [key for key in expected if not re.fullmatch(own, key)]:
            close = pytest.approx(expected[key], rel=1e-5 if key == "WSCIMGWG" else 1e-12)
            assert ours[key] == close, (file.name, key)


def test_counts_and_weights_in_the_headers(startile, data):
    run(startile, f"wsclean {NATURAL} -name a -niter 7 -channels-out 2 -pol IQ obs.ms")
    run(startile, f"wsclean {NATURAL} -name b -niter 7 -channels-out 2 -join-channels obs.ms")
    expect_image(startile, "a-0001-I-dirty", data.samples("I", lambda row, c, hz: c >= 4))
    expect_image(startile, "b-MFS-dirty", data.samples())
    for name, counts in {"a-0001-Q": (1, 7), "a-MFS-Q": (2, 14), "b-0001": (1, 7), "b-MFS": (1, 7)}.items():
        header = fits.getheader(startile.folder / f"{name}-model.fits")
        assert (header["WSCMAJOR"], header["WSCMINOR"], header["BUNIT"]) == (*counts, "JY/PIXEL")


@pytest.mark.parametrize("form", ["ms", "uvfits"])
def test_rows_are_chosen_by_time_and_length(startile, form):
    data = tiny_sky([(HZ, "XX YY")], steps=9)
    getattr(data, f"write_{form}")(startile.folder / "obs")
    run(startile, f"wsclean {NATURAL} -interval 1 9 -intervals-out 3 -even-timesteps -minuvw-m 9 -maxuvw-m 17 obs")
    for t, steps in enumerate([[2], [4], [6, 8]]):
        chosen = data.samples("I", lambda row, *_, own=steps: row.step in own and 9 <= np.linalg.norm(row.uvw) <= 17)
        expect_image(startile, f"wsclean-t{t:04}-dirty", chosen)
    run(startile, f"image obs -o a {NATIVE_FIELD} --odd-timesteps --intervals-out 2")
    expect_image(startile, "a-t0001-dirty", data.samples("I", lambda row, *_: row.step in [5, 7]))


def test_ricks_rows_are_chosen_too(startile, radio_data):
    def weighted(flags):
        run(startile, f"image {radio_data / 'vla-snapshot.binMS'} -o a --size 32 --scale 0.5asec {flags}")
        return pixels(startile.folder / "a-dirty.fits") * fits.getval(startile.folder / "a-dirty.fits", "WSCIMGWG")

    whole, short, long = weighted(""), weighted("--maxuvw-m 400"), weighted("--minuvw-m 400")
    assert error(short + long, whole) < 3e-5 and min(error(short, whole), error(long, whole)) > 0.1


def test_a_channel_range_counts_in_the_sorted_frequencies(startile):
    first, second = tiny_sky([(HZ[:3:-1], LINEAR)]), tiny_sky([(HZ[:4], LINEAR)], seed=2)
    paths = [first.write_ms(startile.folder / "a.ms"), second.write_ms(startile.folder / "b.ms")]
    run(startile, f"wsclean {NATURAL} -channel-range 1 6 -channels-out 2 -niter 5 -mgain 0.8 a.ms b.ms")
    for k, own in enumerate([HZ[1:3], HZ[3:6]]):
        parts = [data.samples("I", lambda row, c, hz, own=own: hz in own) for data in [first, second]]
        expect_image(startile, f"wsclean-{k:04}-dirty", np.concatenate([part for part in parts if len(part)]))
    assert [list(np.abs(column(path)).max((0, 2)) > 0) for path in paths] == [[0, 0, 1, 1], [0, 1, 1, 1]]


def test_fields_must_share_a_centre(startile):
    data = tiny_sky(fields=(1, 2, 3))
    path = data.write_ms(startile.folder / "obs.ms")
    words = f"image obs.ms -o a {NATIVE_FIELD} --field".split()
    startile.refuses(*words, "1,2", naming=["fields 1 and 2", "`--field`"])
    startile.refuses("wsclean", *FIELD.split(), "obs.ms", naming=["field 0", "`-field`"])
    data.write_uvfits(startile.folder / "obs.uvfits")
    startile.refuses("wsclean", *FIELD.split(), "-field", "1,2", "obs.uvfits", naming="fields 1 and 2")
    with tables.table(str(path / "FIELD"), readonly=False, ack=False) as fields:
        for k in range(4):
            fields.putcell("PHASE_DIR", k, np.radians([CENTRE]) + 1e-9 * k)
    run(startile, " ".join([*words, "1,3 --niter 5 --update-model"]))
    expect_image(startile, "a-dirty", data.samples("I", lambda row, *_: row.field != 2))
    assert (np.abs(column(path)).max((1, 2)) > 0).tolist() == [row.field != 2 for row in data.rows]
    run(startile, f"wsclean {NATURAL} -field all obs.ms")
    expect_image(startile, "wsclean-image", data.samples("I", lambda *_: True))


def test_an_interval_without_samples_gives_zeros(startile):
    data = tiny_sky(fields=(0, 0, 1, 1, 0, 0))
    for row in data.rows:
        row.flag_row = row.step < 2
    path = data.write_ms(startile.folder / "obs.ms")
    line = f"wsclean {NATURAL} -intervals-out 3 -channels-out 2 -niter 5 -mgain 0.8"
    for more in ["--png", "-continue"]:
        said = run(startile, f"{line} {more} obs.ms").stderr
        assert "interval 0 has no usable samples" in said and "interval 1 has no usable samples" in said
        assert not any(pixels(file).any() for file in startile.folder.glob("wsclean-t000[01]*"))
        assert (np.abs(column(path)).max((1, 2)) > 0).tolist() == [row.step >= 4 for row in data.rows]
    startile.refuses(*f"{line} -quiet -interval 0 3 obs.ms".split(), naming="no usable samples")


@pytest.mark.parametrize(("feeds", "letters"), [(LINEAR, "IQUV"), (CIRCULAR, "IQUV"), (LINEAR, "V"), (CIRCULAR, "QV")])
def test_the_column_holds_the_polarised_models(startile, feeds, letters):
    data = tiny_sky([(HZ[:4], feeds)], steps=4)
    path = data.write_ms(startile.folder / "obs.ms")
    parts = f"--pol {letters} --channels-out 2 --intervals-out 2"
    run(startile, f"image obs.ms -o a {NATIVE_FIELD} {parts} --niter 4 --update-model --png")
    ending = "-{}-model.fits" if len(letters) > 1 else "-model.fits"
    models = [[stokes_images(startile, f"a-t{t:04}-{k:04}{ending}", letters) for k in (0, 0, 1, 1)] for t in (0, 1)]
    expected = visibilities_of(data, lambda row: models[row.step // 2])
    assert error(column(path), expected) < 1e-5
    copy = shutil.copytree(path, startile.folder / "copy.ms")
    run(startile, f"predict a obs.ms copy.ms {parts} --column NATIVE")
    run(startile, f"wsclean -predict -name a {parts} -model-column THEIRS -channel-range 1 4 obs.ms")
    assert max(error(column(where, "NATIVE"), expected) for where in [path, copy]) < 1e-5
    assert error(column(path, "THEIRS"), expected * np.array([0, 1, 1, 1])[:, None]) < 1e-4


def test_predict_refuses_models_and_sets_that_do_not_belong_together(startile, data):
    run(startile, f"image obs.ms -o a {NATIVE_FIELD} --pol IQ --niter 2")
    startile.refuses("predict", "a", "obs.ms", naming="--pol")
    startile.refuses("predict", "a", "obs.ms", "--pol", "IU", naming="a-U-model.fits")
    startile.refuses("predict", "a-I-model.fits", "obs.ms", "--pol", "Q", naming="Stokes Q")
    Data.random([(HZ, LINEAR)], fields=(1,)).write_ms(startile.folder / "other.ms")
    startile.refuses("predict", "a-I-model.fits", "obs.ms", "other.ms", naming="share a phase centre")
    fits.setval(startile.folder / "a-Q-model.fits", "CRPIX1", value=3)
    startile.refuses("predict", "a", "obs.ms", "--pol", "IQ", naming=["a-Q-model.fits", "pixels"])


def test_a_model_of_scaled_integers(startile, data):
    run(startile, f"image obs.ms -o a {NATIVE_FIELD} --niter 2")
    with fits.open(startile.folder / "a-model.fits") as model:
        model[0].data[:] = 0
        model[0].data[0, 0, SIZE // 2, SIZE // 2] = 1.5
        model[0].scale("int16", bscale=0.25, bzero=2)
        model.writeto(startile.folder / "short.fits")
    run(startile, "predict short.fits obs.ms")
    assert np.abs(column(data.path) - [1.5, 0, 0, 1.5]).max() < 1e-4


def test_continuing_adds_to_the_earlier_models(startile, data):
    line = f"wsclean {NATURAL} -mgain 0.8 -channels-out 2 -pol IV"
    run(startile, f"{line} -niter 4 obs.ms")
    first = {kind: pixels(startile.folder / f"wsclean-0001-V-{kind}.fits") for kind in ["model", "residual", "image"]}
    with tables.table(str(data.path), readonly=False, ack=False) as table:
        table.putcol("MODEL_DATA", table.getcol("MODEL_DATA") + 50)
    run(startile, f"{line} -continue obs.ms")
    for kind, now in {"model": "model", "residual": "dirty", "image": "image"}.items():
        assert error(pixels(startile.folder / f"wsclean-0001-V-{now}.fits"), first[kind]) < 1e-4
    run(startile, f"{line} -continue -niter 30 obs.ms")
    assert pixels(startile.folder / "wsclean-0001-V-model.fits").sum() > 1.5 * first["model"].sum()
    models = [stokes_images(startile, f"wsclean-{c // 4:04}-{{}}-model.fits", "IV") for c in range(8)]
    assert error(column(data.path), visibilities_of(data, lambda row: models)) < 1e-5
    for change, naming in [("-size 48 32", "`-size`"), ("-scale 0.3", "`-scale`"), ("-channels-out 3", "0002")]:
        startile.refuses(*f"{line} -continue {change} obs.ms".split(), naming=naming)


@needs("wsclean")
def test_wscleans_own_models_are_predicted_and_continued(startile, real_sets):
    path = shutil.copytree(real_sets / "vla.ms", startile.folder / "a.ms")
    line = "-size 64 48 -scale 0.5asec -channels-out 2 -pol IQ -join-polarizations -mgain 0.8"
    command = f"wsclean -j 1 -quiet -use-wgridder -no-small-inversion -wgridder-accuracy 1e-6 {line} -niter 20 a.ms"
    subprocess.run(command.split(), cwd=startile.folder, env={**startile.env, "OPENBLAS_NUM_THREADS": "1"}, check=True)
    theirs = {kind: pixels(startile.folder / f"wsclean-0001-Q-{kind}.fits") for kind in ["model", "residual"]}
    run(startile, "wsclean -predict -channels-out 2 -pol IQ -model-column OURS a.ms")
    assert error(column(path, "OURS"), column(path)) < 2e-4
    run(startile, f"wsclean {line} -continue a.ms")
    assert error(pixels(startile.folder / "wsclean-0001-Q-model.fits"), theirs["model"]) < 1e-6
    assert error(pixels(startile.folder / "wsclean-0001-Q-dirty.fits"), theirs["residual"]) < 1e-3


def test_another_programs_image_is_not_replaced(startile, data):
    fits.writeto(startile.folder / "wsclean-image.fits", np.ones((2, 2)))
    startile.refuses("wsclean", *FIELD.split(), "obs.ms", naming="wsclean-image.fits exists")


def test_a_signal_in_any_cycle_or_interval_changes_nothing(startile, data):
    line = f"wsclean {FIELD} -quiet -niter 30 -mgain 0.5 -nmiter 2 -intervals-out 2 -channels-out 2 -join-channels"
    run(startile, f"{line} obs.ms --report r.json")
    tasks = sum(worker["tasks"] for worker in json.loads(startile.files()["r.json"])["workers"])
    before, model = tree(startile.folder), column(data.path)
    words = f"{line} -continue obs.ms --devices cpu".split()
    for task in range(1, tasks, tasks // 6):
        with paused(startile, words, fault=f"pause {task}") as job:
            job.process.terminate()
            assert job.end(60).code == -signal.SIGTERM
        assert tree(startile.folder) == before
    # This column is so small that its first write is in the last step, which the signal must then wait for.
    with started(startile, "write 1", words) as job:
        assert job.end(60).code == -signal.SIGTERM
    after = tree(startile.folder)
    is_old = {after[name] == before[name] for name in before if name.endswith(".fits")}
    assert is_old == {np.array_equal(column(data.path), model)}


@unsanitized
def test_hundreds_of_files_need_few_descriptors(startile):
    data = tiny_sky()
    for row in data.rows:
        row.flag[:] = row.flag.any(1, keepdims=True)  # Or Stokes V would lose the cells in which I is flagged.
    path = data.write_ms(startile.folder / "obs.ms")
    few = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (100, 100))
    line = f"wsclean {NATURAL} -pol IQUV -channels-out 8 -intervals-out 3"
    run(startile, f"{line} -niter 1 obs.ms", preexec_fn=few)
    assert len(outputs(startile)) == 3 * 9 * (4 * (len(KINDS) - 1) + 1)
    last = data.samples("V", lambda row, c, hz: row.step >= 4 and c == 7)
    assert error(pixels(startile.folder / "wsclean-t0002-0007-V-dirty.fits"), direct_image(last, SIZE, SCALE)) < 2e-5
    run(startile, f"{line} -predict obs.ms", preexec_fn=few)
    assert np.abs(column(path)).max((1, 2)).min() > 0


def test_an_oblong_image_is_the_middle_of_a_square_one(startile, data):
    run(startile, f"image obs.ms -o a --size 32x16 --scale {SCALE}rad --niter 3 --png")
    assert error(pixels(startile.folder / "a-dirty.fits"), direct_image(data.samples(), SIZE, SCALE)[8:24]) < 2e-5
    assert (startile.folder / "a.png").read_bytes().startswith(b"\x89PNG")
