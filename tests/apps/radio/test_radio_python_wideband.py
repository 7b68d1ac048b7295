"""`startile.radio` against the program, for several channels, polarisations and scales."""

import dataclasses
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from casacore import tables
from conftest import ROOT, unsanitized
from radio_data import CENTRE, C, Data, error, phases, pixels

NX, NY, SCALE = 64, 48, 0.003
FIELD = {"size": (NX, NY), "scale": SCALE, "epsilon": 1e-9}
JOINED = {"channels_out": 4, "join_channels": True, "fit_spectral_pol": 2}
JOINING = "--channels-out 4 --join-channels --fit-spectral-pol 2"


@pytest.fixture(scope="module")
def sky(tmp_path_factory):
    """A polarised point and a Gaussian with unlike spectra, in noise. Fields 0 and 1 share their centre."""
    windows = [([1.0e9, 1.05e9, 1.1e9], "XX XY YX YY"), ([1.3e9, 1.25e9, 1.2e9, 1.15e9], "XX XY YX YY")]
    data = Data.random(windows, steps=9, antennas=8, fields=(0, 0, 1))
    for row in data.rows:
        hz = data.windows[row.window][0]
        samples = np.outer(hz / C, row.uvw)
        point, blob = phases(samples, NX, SCALE, [40, 24], [20, 37])
        point *= 2 * (hz / 1e9) ** -1
        blob *= 3 * (hz / 1e9) ** 0.5 * np.exp(-(samples[:, :2] ** 2).sum(axis=1) / 30**2)
        values = np.outer(point, [1.3, -0.2 + 0.1j, -0.2 - 0.1j, 0.7]) + np.outer(blob, [1, 0, 0, 1])
        row.data = (0.1 * row.data + values).astype(np.complex64)
    data.path = data.write_ms(tmp_path_factory.mktemp("wide") / "sky.ms")
    with tables.table(str(data.path / "FIELD"), readonly=False, ack=False) as fields:
        fields.putcell("PHASE_DIR", 1, fields.getcell("PHASE_DIR", 0))
    return data


def run_program(startile, path, flags):
    field = ["--size", f"{NX}x{NY}", "--scale", f"{SCALE}rad", "--epsilon", 1e-9]
    startile.ok("image", path, "-o", "our", *field, *flags.split())


def assert_same_files(startile, found):
    names = [*(f"-{k:04}" for k in range(len(found.channels))), "-MFS" if found.channels else ""]
    kinds = [kind for kind in ["dirty", "model", "residual", "image"] if hasattr(found, kind)]
    for name, own in zip(names, [*found.channels, found], strict=True):
        path = startile.folder / f"our{name}-psf.fits"
        header = fits.getheader(path)
        assert error(own.psf, pixels(path)) < 1e-6
        assert (np.mean(own.band), np.ptp(own.band)) == pytest.approx((header["CRVAL3"], header["CDELT3"]))
        assert own.weight == pytest.approx(header["WSCIMGWG"])
        assert own.beam[:2] == pytest.approx([header[key] / header["CDELT2"] for key in ["BMAJ", "BMIN"]], rel=1e-4)
        for kind in kinds:
            for pol, plane in zip(own.pol, getattr(own, kind).reshape(-1, NY, NX), strict=True):
                expected = pixels(startile.folder / f"our{name}{f'-{pol}' * (len(own.pol) > 1)}-{kind}.fits")
                assert np.abs(plane - expected).max() < 1e-4, (name, pol, kind)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--field 0,1 --even-timesteps", {"field": [0, 1], "timesteps": "even"}),
        ("--field all --interval 1:7 --odd-timesteps", {"field": "all", "interval": (1, 7), "timesteps": "odd"}),
        ("--field 1 --pol QV --minuvw-m 15 --maxuvw-m 25", {"field": 1, "pol": "QV", "minuvw_m": 15, "maxuvw_m": 25}),
    ],
)
def test_a_selection_gives_the_programs_images(st, startile, sky, flags, keywords):
    run_program(startile, sky.path, f"{flags} --channels-out 2 --weight uniform --mf-weighting")
    weighting = st.radio.Weighting("uniform", mf_weighting=True)
    found = st.radio.image(st.radio.read(sky.path, **keywords), **FIELD, channels_out=2, weighting=weighting)
    assert_same_files(startile, found)


def cases(radio):
    scales = radio.Multiscale([0, 6, 12], scale_bias=0.7, gain=0.3, shape="gaussian")
    return {
        "joined": (
            f"{JOINING} --deconvolution-channels 3 --weight briggs --multiscale --multiscale-max-scales 2",
            {
                **JOINED,
                "deconvolution_channels": 3,
                "weighting": "briggs",
                "multiscale": radio.Multiscale(max_scales=2),
            },
        ),
        "scales": (
            "--multiscale --multiscale-scales 0,6,12 --multiscale-scale-bias 0.7 --multiscale-gain 0.3 "
            "--multiscale-shape gaussian --auto-mask 5 --auto-threshold 1 --auto-mask-nmiter 1 --no-negative",
            {"multiscale": scales, "auto_mask": 5, "auto_threshold": 1, "auto_mask_nmiter": 1, "no_negative": True},
        ),
        "local": (
            "--local-rms --local-rms-window 4 --local-rms-method rms-with-min --local-rms-strength 0.5 "
            "--auto-threshold 3 --clean-border 20 --stop-negative --beam-size 0.012rad",
            {
                "local_rms": radio.LocalRms(window=4, method="rms-with-min", strength=0.5),
                "auto_threshold": 3,
                "clean_border": 20,
                "stop_negative": True,
                "beam": 4,
            },
        ),
        "polarised": (f"--pol IQUV --join-polarizations {JOINING}", {**JOINED, "join_polarizations": True}),
        "linked": ("--pol IQU --link-polarizations QU", {"link_polarizations": "QU"}),
        "apart": ("--pol IU --channels-out 2", {"channels_out": 2}),
    }


@pytest.mark.parametrize("case", ["joined", "scales", "local", "polarised", "linked", "apart"])
def test_clean_gives_the_programs_files(st, startile, sky, case):
    flags, keywords = cases(st.radio)[case]
    run_program(startile, sky.path, f"{flags} --niter 120 --nmiter 4 --gain 0.2 --report r.json")
    data = st.radio.read(sky.path, pol=(re.findall(r"--pol (\w+)", flags) or ["I"])[0])
    found = st.radio.clean(data, **FIELD, niter=120, nmiter=4, gain=0.2, **keywords)
    assert_same_files(startile, found)
    report = json.loads(startile.files()["r.json"])
    assert (found.components, found.major_cycles) == (report["components"], report["major_cycles"])
    assert found.model.any() and found.rounds >= found.major_cycles > 0


def test_sources_and_visibilities_are_the_programs(st, startile, sky):
    copy = shutil.copytree(sky.path, startile.folder / "copy.ms")
    flags = f"{JOINING} --pol IQ --niter 80 --multiscale --save-source-list --update-model"
    run_program(startile, copy, flags)
    data = st.radio.read(sky.path, pol="IQ")
    found = st.radio.clean(data, **FIELD, **JOINED, niter=80, multiscale=st.radio.Multiscale(shape="gaussian"))
    ours, theirs = (
        re.split(r"[,\n\[\]]", text)
        for text in [found.sources.text(), (startile.folder / "our-sources.txt").read_text()]
    )
    assert len(ours) == len(theirs) and {"POINT", "GAUSSIAN"} <= set(ours)
    for own, other in zip(ours, theirs, strict=True):
        assert own == other or float(own) == pytest.approx(float(other), abs=1e-4)

    sources, top = found.sources, found.channels[-1]
    fluxes = sources.terms @ (np.mean(top.band) / sources.reference_freq - 1) ** np.arange(2)
    assert len(sources) == found.sources.text().count("\n") - 1
    assert fluxes.sum() == pytest.approx(top.model[0].sum(), rel=0.01)
    brightest = np.argmax(fluxes * (sources.scale == 0))
    assert (sources.x[brightest], sources.y[brightest]) == (40, 20 - (NX - NY) // 2)

    cube = np.stack([own.model for own in found.channels])
    for predicted in [st.radio.predict(found, data), st.radio.predict(cube, data, scale=SCALE)]:
        for values, stored in zip(predicted, st.radio.read(copy, pol="IQ", column="MODEL_DATA"), strict=True):
            assert error(values[stored.weights > 0], stored.vis[stored.weights > 0]) < 1e-4


def test_predict_follows_the_formula(st, sky):
    window = st.radio.read(sky.path, spw=1)[0]
    model = np.zeros((NX, NX))
    model[20, 40] = 2
    samples = (window.uvw[:, None] * window.freq[:, None] / C).reshape(-1, 3)
    [found] = st.radio.predict(model, window, scale=SCALE)
    assert found.shape == window.vis.shape and error(found.ravel(), 2 * phases(samples, NX, SCALE, 40, 20)[0]) < 1e-5
    cleaned = st.radio.clean(window, **FIELD, niter=5)
    [both] = st.radio.predict(cleaned, st.radio.read(sky.path, spw=1, pol="IV"))
    assert error(both[0], st.radio.predict(cleaned, window)[0]) < 2e-5 and not both[1].any()


def test_clean_continues_as_the_program_does(st, startile, sky):
    run_program(startile, sky.path, f"{JOINING} --niter 20")
    run_program(startile, sky.path, f"{JOINING} --niter 30 --continue")
    data = st.radio.read(sky.path)
    first = st.radio.clean(data, **FIELD, **JOINED, niter=20)
    for earlier in [first, [own.model for own in first.channels]]:
        second = st.radio.clean(data, **FIELD, **JOINED, niter=30, continue_from=earlier)
        assert_same_files(startile, second)
    assert second.model.sum() > first.model.sum() and error(second.dirty, first.residual) < 1e-5


def test_each_channel_has_its_own_mask(st, sky):
    mask = np.zeros((2, NY, NX), bool)
    mask[0, :20], mask[1, 20:] = True, True
    found = st.radio.clean(st.radio.read(sky.path), **FIELD, niter=20, channels_out=2, mask=mask)
    for own, allowed in zip(found.channels, mask, strict=True):
        assert own.model[allowed].any() and not own.model[~allowed].any()
    with pytest.raises(ValueError, match="no source list"):
        len(found.sources)


def test_progress_hears_of_each_cycle_and_can_end_clean(st, sky):
    data, cycles = st.radio.read(sky.path), []
    found = st.radio.clean(data, **FIELD, **JOINED, niter=300, mgain=0.5, nmiter=3, progress=cycles.append)
    assert [(own.cycle, own.channel, own.pol) for own in cycles] == [(k, None, "I") for k in (1, 2, 3)]
    assert cycles[-1].components == found.components and cycles[0].peak > cycles[-1].peak == found.peak
    assert cycles[-1].flux == pytest.approx(found.model.sum(), rel=1e-4)
    with pytest.raises(ZeroDivisionError):
        st.radio.clean(data, **FIELD, niter=300, progress=lambda _: 1 / 0)
    cycles.clear()
    st.radio.clean(st.radio.read(sky.path, pol="IQ"), **FIELD, niter=2, channels_out=2, progress=cycles.append)
    assert {(own.channel, own.pol) for own in cycles} == {(0, "I"), (0, "Q"), (1, "I"), (1, "Q")}


def test_refusals(st, sky):
    radio = st.radio
    data, polarised = radio.read(sky.path), radio.read(sky.path, pol="IQ")
    nowhere = [dataclasses.replace(window, centre=None) for window in data]
    moved = [dataclasses.replace(window, centre=(CENTRE[0] + 1, CENTRE[1], 0)) for window in data]

    def clean(data=data, **keywords):
        return radio.clean(data, **{**FIELD, "niter": 3, **keywords})

    earlier = clean(channels_out=2)
    for naming, step in [
        ("in that order", lambda: radio.read(sky.path, pol="QI")),
        ("field", lambda: radio.read(sky.path, field="0")),
        ("timesteps", lambda: radio.read(sky.path, timesteps="both")),
        ("minuvw_m", lambda: radio.read(sky.path, minuvw_m=9, maxuvw_m=3)),
        ("same pol", lambda: clean([*data, *polarised])),
        ("pol names 3", lambda: clean(dataclasses.replace(polarised[0], pol="IQU"))),
        ("widths", lambda: clean(dataclasses.replace(data[0], widths=[1e6]))),
        ("weigh takes one", lambda: radio.weigh(polarised, "uniform", size=32, scale=SCALE)),
        ("must be even", lambda: clean(size=(32, 33))),
        ("taper_tukey", lambda: clean(weighting=radio.Weighting(taper_tukey=5))),
        ("fit_spectral_pol", lambda: clean(channels_out=4, fit_spectral_pol=2)),
        ("fit_spectral_pol", lambda: clean(channels_out=4, join_channels=True, deconvolution_channels=2)),
        ("needs auto_mask", lambda: clean(auto_mask_nmiter=2)),
        ("link_polarizations", lambda: clean(polarised, link_polarizations="V")),
        ("max_scales", lambda: clean(multiscale=radio.Multiscale([0, 4], max_scales=2))),
        ("scales", lambda: clean(multiscale=radio.Multiscale([0, -4]))),
        ("method", lambda: clean(local_rms=radio.LocalRms(method="mad"))),
        ("percentage", lambda: clean(clean_border=50)),
        ("mask", lambda: clean(channels_out=2, mask=np.ones((3, NY, NX)))),
        ("circular_beam", lambda: clean(beam=3, circular_beam=True)),
        ("beam", lambda: clean(beam=(2, 3, 0))),
        ("has 2 channels of I", lambda: clean(continue_from=earlier)),
        ("has pixels of", lambda: clean(channels_out=2, scale=SCALE / 2, continue_from=earlier)),
        ("phase centre", lambda: clean(moved, channels_out=2, continue_from=earlier)),
        ("shape", lambda: clean(continue_from=np.zeros((NX, NY)))),
        ("not finite", lambda: clean(continue_from=np.full((NY, NX), np.nan))),
        ("needs scale", lambda: radio.predict(earlier.model, data)),
        ("only 7 distinct", lambda: radio.predict(np.ones((8, NY, NX)), data, scale=SCALE)),
        ("far from", lambda: radio.predict(earlier, dataclasses.replace(data[0], freq=2 * data[0].freq))),
        ("gaussian", lambda: clean(multiscale=radio.Multiscale([8])).sources.text()),
        ("centre must be given", lambda: clean(nowhere).sources.text()),
    ]:
        with pytest.raises(ValueError, match=naming):
            step()
    for keywords in [{"multiscale": [0, 4]}, {"join_channels": "no"}, {"progress": 1}, {"weighting": None}]:
        with pytest.raises(TypeError, match=next(iter(keywords))):
            clean(**keywords)
    assert clean(nowhere).sources.text(centre=CENTRE) == clean().sources.text()


@unsanitized
def test_the_examples_of_the_docs_run(startile):
    subprocess.run([Path(startile.path).with_name("startile_observe"), startile.folder / "galaxy.rick"], check=True)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "radio-library.md").read_text(), re.DOTALL)
    assert len(blocks) >= 3
    startile.python("\n".join(blocks))
