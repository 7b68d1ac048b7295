"""Real pipelines' command lines run under `startile wsclean`. Only their numbers are changed, to suit a tiny sky."""

import re

import numpy as np
import pytest
from astropy.io import fits
from radio_data import pixels
from radio_lines import FIELD, SIZE, SOURCES, column, outputs, run, tiny_sky

OXKAT = f"""-log-time -abs-mem 40 -parallel-reordering 8 -name img -save-source-list -data-column DATA -field 0 {FIELD}
    -use-wgridder -weight briggs -0.3 -parallel-deconvolution 2560 -niter 300 -gain 0.15 -mgain 0.9 -channels-out 8
    -fit-spectral-pol 4 -join-channels -circular-beam -auto-mask 4.0 -auto-threshold 1.0 -local-rms -threshold 1e-06"""
OXKAT_PREDICT = "-log-time -predict -field 0 -nwlayers-factor 3 -channels-out 8 -name img -mem 90"
# Stimela, which starts WSClean for CARACal, adds these to every line.
STIMELA = """-mem 100 -super-weight 1.0 -weighting-rank-filter-size 16 -grid-mode kb -kernel-size 7 -oversampling 63
    -field 0 -gain 0.1 -multiscale-scale-bias 0.6 -elliptical-beam -fit-beam"""

LINES = {
    "oxkat": OXKAT,
    "oxkat with scales": f"{OXKAT} -multiscale -multiscale-scales 0,3,9",
    "oxkat with a mask": f"""-log-time -mem 90 -make-psf -name img -data-column DATA -field 0 -minuv-l 0.0 {FIELD}
        -gridder wgridder -parallel-gridding 8 -no-update-model-required -weight briggs -0.3 -taper-gaussian 20
        -no-mf-weighting -taper-inner-tukey 5 -niter 300 -gain 0.15 -mgain 0.9 --deconvolution-channels 4 -join-channels
        -circular-beam -fits-mask mask.fits -threshold 1e-06 -channels-out 8 -pol I -fit-spectral-pol 3""",
    "CARACal's selfcal": f"""-name img -j 8 -abs-mem 100.0 {STIMELA} -weight briggs 0.0 -no-mfs-weighting {FIELD}
        -padding 1.3 -channels-out 3 -nwlayers-factor 3 -pol I -data-column DATA -niter 300 -nmiter 0 -mgain 0.9
        -auto-threshold 0.5 -auto-mask 10.0 -local-rms -local-rms-window 31 -join-channels -fit-spectral-pol 2
        -save-source-list -parallel-gridding 1 -use-wgridder -minuvw-m 0.5 -maxuv-l 200 -taper-tukey 20""",
    "CARACal's lines": f"""-name img {STIMELA} -weight briggs 0 -taper-gaussian 0 -pol I {FIELD} -padding 1.2
        -channels-out 8 -channel-range 0 8 -niter 300 -mgain 1.0 -auto-threshold 0.5 -auto-mask 5
        -no-update-model-required -multiscale -beam-shape 4000 3000 20""",
    "Rapthor": f"""-no-update-model-required -local-rms -join-channels -log-time -gridder wgridder
        -major-iteration-mode single -temp-dir /nowhere -parallel-deconvolution 2048 -multiscale-scale-bias 0.8
        -auto-threshold 1.0 -mgain-boosting 1.3 -auto-mask 5.0 -auto-mask-nmiter 2 -channels-out 4 -dd-psf-grid 1 1
        -deconvolution-channels 2 -fit-spectral-pol 2 -idg-mode cpu -local-rms-method rms-with-min
        -local-rms-strength 0.8 -local-rms-window 50 -fits-mask mask.fits -maxuv-l 1000000.0 -mgain 0.8 -minuv-l 0.0
        -name img -deconvolution-threads 2 -parallel-gridding 2 -j 4 -pol I -save-source-list -skip-final-iteration
        -taper-gaussian 0.0 {FIELD} -abs-mem 20 -niter 300 -nmiter 8 -weight briggs -0.5""",
    "LOFAR-VLBI": f"""-update-model-required -minuv-l 2.0 {FIELD} -weighting-rank-filter 3 -reorder -weight briggs -1.5
        -parallel-reordering 6 -mgain 0.65 -data-column DATA -auto-mask 3 -auto-threshold 1.0 -pol i -name img
        -taper-gaussian 1.2asec -niter 300 -log-time -multiscale-scale-bias 0.6 -parallel-deconvolution 2600 -multiscale
        -multiscale-max-scales 9 -nmiter 12 -channels-out 6 -join-channels -fit-spectral-pol 3
        -deconvolution-channels 3 -use-idg""",
}


@pytest.fixture
def obs(startile):
    fits.writeto(startile.folder / "mask.fits", np.ones((SIZE, SIZE)))
    return tiny_sky().write_ms(startile.folder / "obs.ms")


@pytest.mark.parametrize("pipeline", LINES)
def test_a_pipelines_line_finds_the_sources(startile, obs, pipeline):
    line = LINES[pipeline]
    run(startile, f"wsclean {line} obs.ms")
    channels = [f"{k:04}" for k in range(int(re.search(r"-channels-out (\d+)", line)[1]))]
    kinds = ["dirty", "psf", "model", "residual", "image"]
    expected = {f"img-{channel}-{kind}.fits" for channel in [*channels, "MFS"] for kind in kinds}
    assert outputs(startile) == expected | {"mask.fits"} | ({"img-sources.txt"} if "-save-source" in line else set())
    model = pixels(startile.folder / "img-MFS-model.fits")
    for (x, y), stokes in SOURCES.items():
        assert model[y - 3 : y + 4, x - 3 : x + 4].sum() == pytest.approx(stokes[0], rel=0.1)
    assert (column(obs) is None) == ("-no-update-model-required" in line)


def test_oxkats_prediction_repeats_the_column_of_its_imaging(startile, obs):
    run(startile, f"wsclean {OXKAT} obs.ms")
    run(startile, f"wsclean {OXKAT_PREDICT} -model-column AGAIN obs.ms")
    assert np.abs(column(obs)).max() > 2
    assert np.abs(column(obs, "AGAIN") - column(obs)).max() < 1e-3


def test_caracals_psf(startile, obs):
    line = LINES["CARACal's lines"]
    run(startile, f"wsclean {line} -niter 1 -make-psf-only -channels-out 2 obs.ms")
    assert outputs(startile) == {"mask.fits", "img-0000-psf.fits", "img-0001-psf.fits", "img-MFS-psf.fits"}
    assert pixels(startile.folder / "img-MFS-psf.fits")[SIZE // 2, SIZE // 2] == pytest.approx(1, abs=1e-3)
