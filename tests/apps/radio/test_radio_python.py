"""`startile.radio` against the program and against direct sums."""

import dataclasses
import math

import numpy as np
import pytest
from astropy.io import fits
from radio_data import CENTRE, C, Data, error, phases, pixels

SIZE, SCALE = 64, 0.003
FIELD = {"size": SIZE, "scale": SCALE}
KINDS = ["dirty", "psf", "model", "residual", "image"]


@pytest.fixture(scope="module")
def sky(tmp_path_factory):
    """Two sources in noise, in two windows of unlike shapes."""
    data = Data.random([([1.0e9, 1.1e9, 1.2e9], "XX XY YX YY"), ([1.3e9, 1.25e9], "RR LL")], steps=8, antennas=7)
    for row in data.rows:
        samples = np.outer(data.windows[row.window][0] / C, row.uvw)
        values = [2, 1] @ phases(samples, SIZE, SCALE, [40, 18], [20, 37])
        row.data = (0.1 * row.data + values[:, None]).astype(np.complex64)
    data.path = data.write_ms(tmp_path_factory.mktemp("sky") / "sky.ms")
    return data


def run_program(startile, sky, flags):
    startile.ok("image", sky.path, "-o", "our", "--size", SIZE, "--scale", f"{SCALE}rad", *flags.split())


def usable_samples(windows):
    found = []
    for window in windows:
        row, channel = np.nonzero(window.weights)
        uvw = window.uvw[row] * window.freq[channel, None] / C
        found.append(np.column_stack([uvw, window.vis[row, channel], window.weights[row, channel]]))
    return np.concatenate(found)


def assert_same_samples(windows, expected):
    found = usable_samples(windows)
    np.testing.assert_allclose(*(own[np.argsort(own[:, 0].real)] for own in [found, expected]), rtol=1e-5)


def test_a_set_is_read_with_its_selection(package, sky):
    windows = package.radio.read(sky.path)
    assert [(w.number, w.vis.shape, w.vis.dtype) for w in windows] == [(k, (224, 3 - k), np.complex64) for k in (0, 1)]
    assert windows[0].centre == pytest.approx((*CENTRE, 0))
    assert_same_samples(windows, sky.samples())
    chosen = package.radio.read(sky.path, pol="U", spw=[0], channels=(1, 3), interval=(2, 5))
    assert_same_samples(chosen, sky.samples("U", lambda row, c, _: row.window == 0 and c > 0 and 2 <= row.step < 5))


def test_uvfits_is_read(package, tmp_path):
    data = Data.random([([1.0e9, 1.1e9], "XX YY"), ([1.2e9, 1.3e9], "XX YY")])
    assert_same_samples(package.radio.read(data.write_uvfits(tmp_path / "a.uvfits")), data.samples())


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("", {}),
        ("--weight uniform --rank-filter 2", {"weight": "uniform", "rank_filter": 2}),
        ("--robust -0.5 --maxuv-l 70", {"weight": "briggs", "robust": -0.5, "maxuv_l": 70}),
        ("--taper-gaussian 0.02rad --minuv-l 20", {"taper_gaussian": 0.02, "minuv_l": 20}),
        (
            "--weight uniform --padding 2 --minuv-l 10 --taper-inner-tukey 20 --maxuv-l 80 --taper-tukey 30",
            {
                "weight": "uniform",
                "padding": 2,
                "minuv_l": 10,
                "taper_inner_tukey": 20,
                "maxuv_l": 80,
                "taper_tukey": 30,
            },
        ),
    ],
)
def test_weights_give_the_programs_images(st, startile, sky, flags, keywords):
    run_program(startile, sky, flags)
    data, weighting = st.radio.read(sky.path), st.radio.Weighting(**keywords)
    in_one_step = st.radio.image(data, **FIELD, weighting=weighting)
    for found in [in_one_step, st.radio.image(st.radio.weigh(data, weighting, **FIELD), **FIELD)]:
        for kind in ["dirty", "psf"]:
            assert error(getattr(found, kind), pixels(startile.folder / f"our-{kind}.fits")) < 2e-5


def test_uniform_weights_over_many_chunks(st):
    random = np.random.default_rng(1)
    uvw, weights = random.uniform(-200, 200, (150_000, 3)), random.uniform(1, 2, (150_000, 2))
    window = st.radio.Window(uvw, np.array([C, C]), np.ones(weights.shape, complex), weights)
    empty = st.radio.Window(uvw[:0], window.freq, window.vis[:0])
    kept = np.abs(uvw[:, :2]).max(axis=1) * SCALE < 0.5
    with pytest.warns(RuntimeWarning, match=f"dropped {4 * np.sum(~kept)} samples"):
        halves = st.radio.weigh([window, empty, window], "uniform", **FIELD)
    u, v = (uvw[kept, :2] * np.sign(uvw[kept, 1:2]) * 80 * SCALE).T  # The grid is 1.2 times the image.
    cells = (np.floor(v) * 80 + np.floor(u + 40)).astype(int)
    expected = np.zeros(weights.shape)
    expected[kept] = weights[kept] / np.bincount(cells, 2 * weights[kept].sum(axis=1))[cells, None]
    for half in halves[::2]:
        np.testing.assert_allclose(half.weights, expected, rtol=1e-12)


def test_clean_gives_the_programs_pixels(st, startile, sky):
    run_program(startile, sky, "--weight briggs --niter 60 --gain 0.2 --mgain 0.7")
    found = st.radio.clean(st.radio.read(sky.path), **FIELD, weighting="briggs", niter=60, gain=0.2, mgain=0.7)
    for kind in KINDS:
        expected = pixels(startile.folder / f"our-{kind}.fits")
        assert np.abs(getattr(found, kind) - expected).max() < 1e-4, kind
    assert np.array_equal(found.model != 0, pixels(startile.folder / "our-model.fits") != 0)
    header = fits.getheader(startile.folder / "our-image.fits")
    beam = (header["BMAJ"] / header["CDELT2"], header["BMIN"] / header["CDELT2"], header["BPA"])
    assert found.beam == pytest.approx(beam, rel=1e-3)
    assert (found.components, found.ending, found.channels) == (60, "niter", [])
    assert st.radio.fit_beam(found.psf) == pytest.approx(found.beam, rel=1e-3)
    np.testing.assert_allclose(st.radio.restore(found.model, found.residual, found.beam), found.image, atol=1e-5)


def test_groups_of_channels_and_a_mask(st, startile, sky):
    mask = np.zeros((SIZE, SIZE))
    mask[30:45, 10:25], mask[20, 40] = 1, np.nan
    fits.writeto(startile.folder / "mask.fits", mask)
    run_program(startile, sky, "--niter 15 --mask mask.fits --channels-out 2 --circular-beam --epsilon 1e-9")
    keywords = {"niter": 15, "mask": mask, "channels_out": 2, "circular_beam": True, "epsilon": 1e-9}
    found = st.radio.clean(st.radio.read(sky.path), **FIELD, **keywords)
    for name, own in zip(["0000", "0001", "MFS"], [*found.channels, found], strict=True):
        for kind in KINDS:
            assert error(getattr(own, kind), pixels(startile.folder / f"our-{name}-{kind}.fits")) < 1e-6
    assert found.image.dtype == np.float64 and found.model[37, 18] > 0.5 and not found.model[mask != 1].any()


def test_restoring_follows_the_formula_to_the_edges(st):
    model, residual = np.zeros((41, 30)), np.random.default_rng(2).normal(size=(41, 30))
    model[0, 1], model[25, 12] = 2, -1
    expected, (y, x), angle = residual.copy(), np.indices(model.shape), math.radians(25)
    for y0, x0 in np.argwhere(model):
        along = (y - y0) * math.cos(angle) + (x0 - x) * math.sin(angle)
        across = (x0 - x) * math.cos(angle) - (y - y0) * math.sin(angle)
        expected += model[y0, x0] * 2 ** -((2 * along / 6) ** 2 + (2 * across / 3) ** 2)
    np.testing.assert_allclose(st.radio.restore(model, residual, (6, 3, 25)), expected, atol=1e-7)


def test_long_baselines_are_dropped_with_a_warning(st, sky):
    with pytest.warns(RuntimeWarning, match="dropped"):
        st.radio.image(st.radio.read(sky.path), size=32, scale=0.01)


def test_refusals(st, sky, tmp_path):
    radio = st.radio
    data = radio.read(sky.path)
    moved = dataclasses.replace(data[0], centre=(0.0, 0.0, 0.0))
    weighted = radio.weigh(data[1], "uniform", **FIELD)
    for naming, step in [
        ("absent.ms", lambda: radio.read(tmp_path / "absent.ms")),
        ("Stokes Q", lambda: radio.read(sky.path, pol="Q")),
        ("window 5", lambda: radio.read(sky.path, spw=[5])),
        ("robust", lambda: radio.weigh(data, radio.Weighting(robust=1), **FIELD)),
        ("`rank_filter` needs `weight=uniform`", lambda: radio.weigh(data, radio.Weighting(rank_filter=3), **FIELD)),
        ("phase centre", lambda: radio.image([*data, moved], **FIELD)),
        ("visibilities", lambda: radio.image(dataclasses.replace(data[0], uvw=data[0].uvw[1:], weights=None), **FIELD)),
        ("no usable samples", lambda: radio.image([], **FIELD)),
        ("already has imaging weights", lambda: radio.weigh([data[0], *weighted], "natural", **FIELD)),
        ("already has imaging weights", lambda: radio.image(weighted, **FIELD, weighting="uniform")),
        ("too long for this `scale`, which is in radians", lambda: radio.image(data, size=16, scale=1)),
        ("no usable samples.*in radians", lambda: radio.weigh(data, "natural", size=16, scale=1)),
        ("no usable samples.*uv range", lambda: radio.weigh(data, radio.Weighting(minuv_l=1e9), **FIELD)),
        ("scale is 4.*in radians", lambda: radio.image(data, size=16, scale=4)),
        ("channels_out", lambda: radio.image(data, **FIELD, channels_out=6)),
        ("`gain`", lambda: radio.clean(data, **FIELD, niter=5, gain=2)),
        ("mask", lambda: radio.clean(data, **FIELD, niter=5, mask=np.ones((32, 128)))),
        ("peak of 1", lambda: radio.fit_beam(np.zeros((9, 9)))),
        ("not finite", lambda: radio.restore(np.full((4, 4), np.nan), np.ones((4, 4)), (1, 1, 0))),
        ("beam", lambda: radio.restore(np.ones((4, 4)), np.ones((4, 4)), (0, 0, 0))),
    ]:
        with pytest.raises(ValueError, match=naming):
            step()
