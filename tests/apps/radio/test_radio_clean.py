"""`image --niter`, and `--method wproj`, as users run them."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from conftest import needs
from radio_data import C, Data, direct_image, error, phases, pixels

SIZE, SCALE = 64, 0.003
FIELD = ["--size", SIZE, "--scale", f"{SCALE}rad"]
SOURCES = {(40, 20): 2.0, (18, 37): 1.0, (47, 50): 0.5}
KINDS = ["dirty", "psf", "model", "residual", "image"]


def predicted(samples, model):
    y, x = np.nonzero(model)
    return model[y, x] @ phases(samples, SIZE, SCALE, x, y)


@pytest.fixture(scope="module")
def sky(tmp_path_factory):
    """Three sources in noise, under an elongated beam."""
    data = Data.random([([1.0e9, 1.1e9, 1.2e9, 1.3e9], "XX YY")], steps=14, antennas=9)
    data.truth = np.zeros((SIZE, SIZE))
    for (x, y), flux in SOURCES.items():
        data.truth[y, x] = flux
    for row in data.rows:
        row.uvw = row.uvw @ [[0.8, 0.4, 0], [0, 0.6, 0], [0, 0, 1]]
        values = predicted(np.outer(data.windows[0][0] / C, row.uvw), data.truth)
        row.data = (0.1 * row.data + values[:, None]).astype(np.complex64)
    data.path = data.write_ms(tmp_path_factory.mktemp("sky") / "sky.ms")
    return data


def clean(startile, source, flags, workers=None, prefix="our"):
    more = {"ranks": workers.ranks} if workers else {}
    words = ["image", source, "-o", "our", *FIELD, "--report", "r.json", *flags.split()]
    result = startile.ok(*words, *(workers.flags if workers else []), **more)
    images = {kind: pixels(startile.folder / f"{prefix}-{kind}.fits") for kind in KINDS}
    return images, json.loads((startile.folder / "r.json").read_text()), result.stderr


def restored(path):
    header, model = fits.getheader(path), pixels(str(path).replace("-image", "-model"))
    y, x = np.indices(model.shape)
    angle, image = np.radians(header["BPA"]), pixels(str(path).replace("-image", "-residual"))
    for y0, x0 in np.argwhere(model):
        east, north = (x0 - x) * header["CDELT2"], (y - y0) * header["CDELT2"]
        along, across = north * np.cos(angle) + east * np.sin(angle), east * np.cos(angle) - north * np.sin(angle)
        image += model[y0, x0] * 2 ** -((2 * along / header["BMAJ"]) ** 2 + (2 * across / header["BMIN"]) ** 2)
    return image


def expect_the_models_residual(images, samples):
    samples[:, 3] -= predicted(samples, images["model"])
    missed = images["residual"] - direct_image(samples, SIZE, SCALE)
    assert np.linalg.norm(missed) <= 3e-5 * np.linalg.norm(images["dirty"])


def test_fluxes_come_back(startile, sky, workers):
    images, report, messages = clean(startile, sky.path, "--niter 5000 --auto-threshold 3 --png", workers)
    assert messages == ""
    assert error(images["dirty"], direct_image(sky.samples(), SIZE, SCALE)) <= 1e-5
    expect_the_models_residual(images, sky.samples())
    for (x, y), flux in SOURCES.items():
        assert images["model"][y - 2 : y + 3, x - 2 : x + 3].sum() == pytest.approx(flux, abs=0.02)
        assert images["image"][y, x] == pytest.approx(flux, abs=0.02)
    assert np.abs(images["image"] - restored(startile.folder / "our-image.fits")).max() < 1e-6
    units = [fits.getval(startile.folder / f"our-{kind}.fits", "BUNIT") for kind in KINDS]
    assert units == ["JY/BEAM", "JY/BEAM", "JY/PIXEL", "JY/BEAM", "JY/BEAM"]
    assert 0 < report["components"] < 5000 and 2 < report["major_cycles"] <= 20


def test_masks_and_the_circular_beam(startile, sky):
    mask = np.zeros((SIZE, SIZE))
    mask[30:45, 10:25], mask[20, 40] = 1, np.nan
    fits.writeto(startile.folder / "mask.fits", mask)
    images, _, _ = clean(startile, sky.path, "--niter 200 --mask mask.fits --threshold 50mJy --circular-beam")
    assert images["model"][37, 18] > 0.5 and not images["model"][mask != 1].any()
    header = fits.getheader(startile.folder / "our-image.fits")
    assert header["BMAJ"] == header["BMIN"]
    assert np.abs(images["image"] - restored(startile.folder / "our-image.fits")).max() < 1e-6

    deep, _, _ = clean(startile, sky.path, "--niter 3000 --auto-threshold 0.3 --auto-mask 5")
    ellipse = fits.getheader(startile.folder / "our-image.fits")
    assert ellipse["BMIN"] < header["BMAJ"] < ellipse["BMAJ"]
    for y, x in np.argwhere(deep["model"]):
        assert min(np.hypot(x - x0, y - y0) for x0, y0 in SOURCES) < 2
    assert np.abs(deep["residual"][deep["model"] != 0]).max() < 0.35 * deep["residual"].std()


@pytest.mark.parametrize("ranks", [None, 2])
def test_each_run_of_channels_is_cleaned_and_written_back(startile, sky, ranks):
    from casacore import tables

    copy = shutil.copytree(sky.path, startile.folder / "copy.ms")
    flags = "--niter 300 --threshold 0.02 --channels 1:4 --interval 0:12 --channels-out 2 --update-model"
    startile.ok("image", copy, "-o", "our", *FIELD, *flags.split(), ranks=ranks)
    runs = [{kind: pixels(startile.folder / f"our-{run}-{kind}.fits") for kind in KINDS} for run in ["0000", "0001"]]
    chosen = [sky.samples(keep=lambda row, c, _, own=own: row.step < 12 and c in own) for own in [[1], [2, 3]]]
    weights = [samples[:, 4].real.sum() for samples in chosen]
    for images, samples in zip(runs, chosen, strict=True):
        expect_the_models_residual(images, samples)
    for kind in ["model", "residual"]:
        mean = np.average([images[kind] for images in runs], axis=0, weights=weights)
        assert error(pixels(startile.folder / f"our-MFS-{kind}.fits"), mean) < 1e-6
    mean = startile.folder / "our-MFS-image.fits"
    assert np.abs(pixels(mean) - restored(mean)).max() < 1e-6

    with tables.table(str(copy), ack=False) as table:
        written = table.getcol("MODEL_DATA")
    expected = np.zeros(written.shape, complex)
    uvw = np.array([row.uvw for row in sky.rows if row.step < 12])
    for channel, run in [(1, 0), (2, 1), (3, 1)]:
        expected[: len(uvw), channel] = predicted(uvw * sky.windows[0][0][channel] / C, runs[run]["model"])[:, None]
    assert error(written, expected) <= 1e-5


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        ("--niter -1", "--niter"),
        ("--niter 5 --gain 0", "--gain"),
        ("--niter 5 --mgain 1.5", "--mgain"),
        ("--niter 5 --threshold 3sigma", "--threshold"),
        ("--niter 5 --mask small.fits", ["small.fits", "32 x 32"]),
        ("--niter 5 --mask absent.fits", "absent.fits"),
        ("--niter 5 --size 30000", "23000"),
        ("--update-model", "--niter"),
        ("--auto-threshold 3", ["--auto-threshold", "--niter"]),
        ("--mask small.fits", ["--mask", "--niter"]),
        ("--niter 5 --auto-mask 2 --auto-threshold 3", "--auto-mask"),
        ("--weight uniform --robust 1", "--robust"),
        ("--rank-filter 3", "--rank-filter"),
        ("--method wproj --epsilon 1e-8", ["--epsilon", "wstack"]),
        ("--method wproj --kernel gauss", ["--kernel", "wstack"]),
        ("--niter 5 --update-model --model-column DATA", ["DATA", "--model-column"]),
        ("--w-planes 32", ["--w-planes", "wproj"]),
        ("--oversample 8", ["--oversample", "wproj"]),
        ("--method wproj --scale 1deg", "too wide"),
        ("--method wproj --w-planes 2000 --memory 100", ["tables", "--memory"]),
        ("--method wproj --oversample 256 --w-planes 5000", "tables"),
    ],
)
def test_refusals(startile, sky, flags, naming):
    fits.writeto(startile.folder / "small.fits", np.ones((32, 32)))
    startile.refuses("image", sky.path, "-o", "our", *FIELD, *flags.split(), naming=naming)


def test_projection_both_ways(startile, sky, workers):
    from casacore import tables

    copy = shutil.copytree(sky.path, startile.folder / "copy.ms")
    method = "--method wproj --w-planes 40 --oversample 32"
    images, report, _ = clean(startile, copy, f"{method} --niter 100", workers)
    assert error(images["dirty"], direct_image(sky.samples(), SIZE, SCALE)) <= 0.015
    assert [report[key] for key in ["method", "w_planes", "grid_size", "precision"]] == ["wproj", 40, 96, "single"]
    startile.ok("predict", "our-model.fits", copy, *method.split(), *workers.flags, ranks=workers.ranks)
    with tables.table(str(copy), ack=False) as table:
        uvw, written = table.getcol("UVW"), table.getcol("MODEL_DATA")[:, 3, 0]
    assert error(written, predicted(uvw * 1.3e9 / C, images["model"])) <= 0.015


@needs("wsclean")
@pytest.mark.parametrize("flags", ["-niter 150", "-niter 5000 -auto-threshold 1 -auto-mask 5"])
def test_the_residual_is_as_low_as_wscleans(startile, real_sets, flags):
    from casacore import tables

    copy = shutil.copytree(real_sets / "vla.ms", startile.folder / "copy.ms")
    field = ["--size", 128, "--scale", "0.5asec"]
    startile.ok("image", copy, "-o", "our", *field)
    with fits.open(startile.folder / "our-dirty.fits") as model:
        model[0].data[:] = 0
        model[0].data[0, 0, [40, 70, 90], [80, 30, 66]] = 0.2, 0.1, 0.03
        model.writeto(startile.folder / "truth.fits")
    startile.ok("predict", "truth.fits", copy, "--model-unit", "Jy/pixel")
    with tables.table(str(copy), readonly=False, ack=False) as table:
        table.putcol("DATA", table.getcol("DATA") + table.getcol("MODEL_DATA"))
    startile.ok("image", copy, "-o", "our", *field, *f" {flags}".replace(" -", " --").split())
    fixed = "-j 1 -use-wgridder -no-small-inversion -weighting-rank-filter 0 -weight natural -mgain 0.8"
    command = f"wsclean {fixed} -name their -size 128 128 -scale 0.5asec {flags} copy.ms"
    env = {**startile.env, "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(command.split(), cwd=startile.folder, env=env, check=True, capture_output=True)
    ours, theirs = (pixels(startile.folder / f"{who}-residual.fits").std() for who in ["our", "their"])
    assert ours <= 1.1 * theirs


def test_cycles_that_diverge_are_undone(startile, real_sets, workers):
    """This PSF has sidelobes of 0.66, and the plain cycles take the peak from 0.5 mJy to hundreds of Jy."""
    flags = ["--size", 128, "--scale", "0.5asec", "--niter", 10000, "--log", *workers.flags]
    messages = startile.ok("image", real_sets / "vla.ms", "-o", "our", *flags, ranks=workers.ranks).stderr
    assert "of which 0 were undone" not in messages and "were undone" in messages
    dirty, residual = (np.abs(pixels(startile.folder / f"our-{kind}.fits")).max() for kind in ["dirty", "residual"])
    assert residual < 0.7 * dirty


def test_m87s_jet(startile, radio_data, workers):
    flags = "--size 256 --scale 0.2mas --weight briggs --robust 0 --niter 2000 --threshold 0.002"
    startile.ok("image", radio_data / "m87.uvfits", "-o", "our", *flags.split(), *workers.flags, ranks=workers.ranks)
    model, header = pixels(startile.folder / "our-model.fits"), fits.getheader(startile.folder / "our-image.fits")
    assert model.sum() == pytest.approx(2.7, abs=0.1)
    assert pixels(startile.folder / "our-residual.fits").std() < 0.8e-3
    # SciPy's least-squares fit to all of this PSF's pixels gives these widths, in milliarcseconds.
    assert [header["BMAJ"] * 3.6e6, header["BMIN"] * 3.6e6] == pytest.approx([2.1882, 1.1383], abs=1e-3)
    y, x = np.indices(model.shape) - 128
    jet = model * (np.hypot(x, y) > 15)
    assert np.degrees(np.arctan2(-(jet * x).sum(), (jet * y).sum())) == pytest.approx(-71, abs=8)
