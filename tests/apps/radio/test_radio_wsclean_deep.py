"""`startile wsclean` after a deep CLEAN, against WSClean and against the true sky."""

import numpy as np
from conftest import needs
from radio_wsclean import (
    EMPTY_SKY_LIMIT,
    FIELD,
    FLUX_LIMIT,
    RESTORED_LIMIT,
    RMS_LIMIT,
    Ours,
    absolute,
    both,
    cases,
    expect_at_most,
    flux_errors,
    observed,
    on_empty_sky,
    rms,
    rms_excess,
    wsclean,
)

# The beam is given, since WSClean fits its own to one quadrant of the PSF.
DEEP = f"{FIELD} -niter 100000 -mgain 0.8 -beam-shape 75 55 80"
FITTED = "-channels-out 4 -join-channels -fit-spectral-pol 3"
LINES = {
    "fitted multiscale": f"{FITTED} -multiscale -threshold 0.002",
    "plain": "-threshold 0.002",
    "multiscale": "-multiscale -auto-threshold 3",
    "joined": "-channels-out 4 -join-channels -threshold 0.002",
    "groups": "-channels-out 8 -join-channels -deconvolution-channels 4 -fit-spectral-pol 3 -threshold 0.002",
    "separate channels": "-channels-out 2 -multiscale -threshold 0.003",
    "linked polarisations": "-pol IQUV -link-polarizations I -multiscale -threshold 0.002",
    "briggs": f"{FITTED} -multiscale -auto-threshold 3 -weight briggs 0 -weighting-rank-filter 0",
}
# The rank filter is turned off, since WSClean 3.1's counts empty cells under Briggs weights.
OXKAT = (
    "-log-time -abs-mem 40 -parallel-reordering 8 -save-source-list -data-column DATA -field 0 "
    f"{FIELD} -use-wgridder -weight briggs -0.3 -parallel-deconvolution 2560 -niter 80000 -gain 0.15 -mgain 0.9 "
    "-channels-out 8 -fit-spectral-pol 4 -join-channels -circular-beam -auto-mask 4.0 -auto-threshold 1.0 -local-rms "
    "-threshold 1e-06 -weighting-rank-filter 0"
)
MASKED = {
    "fitted multiscale": f"{DEEP} {FITTED} -multiscale -auto-mask 5 -auto-threshold 0.5",
    "plain": f"{DEEP} -auto-mask 5 -auto-threshold 0.5",
    "local rms": f"{DEEP} {FITTED} -auto-mask 5 -auto-threshold 1 -local-rms",
    # WSClean 3.1 ignores -local-rms under -parallel-deconvolution.
    "oxkat": OXKAT.replace("-parallel-deconvolution 2560", ""),
    "oxkat multiscale": OXKAT.replace("-local-rms", "-multiscale"),
}


@needs("wsclean")
@cases(main=["fitted multiscale"], thorough=list(LINES)[1:])
def test_fluxes_residuals_and_restored_images(startile, case, seed, workers):
    observation = observed(seed)
    ours, theirs = both(startile, observation.path, workers, f"{DEEP} {LINES[case]}")
    found, expected = flux_errors(ours, observation), flux_errors(theirs, observation)
    expect_at_most(FLUX_LIMIT, "fluxes", {key: abs(found[key] - expected[key]) for key in expected})
    expect_at_most(RMS_LIMIT, "residual rms", absolute(rms_excess(ours, theirs)))
    restored = {
        name: rms(ours[name] - theirs[name]) / rms(theirs[name.replace("image", "residual")])
        for name in theirs.names("image")
    }
    expect_at_most(RESTORED_LIMIT, "restored images", restored)


def expect_no_worse_residuals_and_empty_sky(ours, theirs, observation):
    expect_at_most(RMS_LIMIT, "masked residual rms", rms_excess(ours, theirs))
    found, expected = on_empty_sky(ours, observation), on_empty_sky(theirs, observation)
    expect_at_most(EMPTY_SKY_LIMIT, "flux on empty sky", {key: found[key] - expected[key] for key in expected})


@needs("wsclean")
@cases(main=["plain"], thorough=["oxkat", "local rms", "fitted multiscale", "oxkat multiscale"])
def test_an_automatic_mask_does_no_worse_than_wscleans(startile, case, seed, workers):
    """StarTile fixes its mask later than WSClean, so the limits hold on one side only, against the true sky."""
    observation = observed(seed)
    ours, theirs = both(startile, observation.path, workers, MASKED[case])
    found, expected = (absolute(flux_errors(run, observation)) for run in (ours, theirs))
    expect_at_most(FLUX_LIMIT, "masked fluxes", {key: found[key] - expected[key] for key in expected})
    expect_no_worse_residuals_and_empty_sky(ours, theirs, observation)


@needs("wsclean")
@cases(quick=["-multiscale"])
def test_oxkats_line_with_scales_comes_as_near_to_the_true_sky(startile, case, seed, workers):
    """WSClean 3.1 cannot use scales with local rms, so its run without local rms sets the standard.

    These are different algorithms, and the errors of each change sign across the band. So each source's worst error
    is compared, in whichever channel it lies.
    """
    observation = observed(seed)
    theirs = wsclean(observation.path, MASKED["oxkat multiscale"])
    ours = Ours(startile, observation.path, workers).run(f"{OXKAT} {case}")
    assert ours.names() == theirs.names()
    found, expected = (
        np.abs(list(flux_errors(run, observation).values())).reshape(-1, len(observation.sources)).max(axis=0)
        for run in (ours, theirs)
    )
    expect_at_most(FLUX_LIMIT, "oxkat's fluxes", dict(enumerate(found - expected)))
    expect_no_worse_residuals_and_empty_sky(ours, theirs, observation)


@cases(quick=["-clean-border 22"], seeds=[1])
def test_scales_reach_the_threshold_where_a_border_cuts_a_source(startile, case, seed, workers):
    """Here the scales raise each other's peaks, which must not be taken for divergence."""
    line = f"{DEEP} -multiscale -mgain 0.9 -threshold 0.008 {case}"
    ours = Ours(startile, observed(seed).path, workers).run(line)
    assert ours.header("model")["WSCMAJOR"] < 12
    assert np.abs(ours["residual"][56:-56, 56:-56]).max() <= 0.008


@cases(quick=["-fit-spectral-pol 3"], thorough=["-fit-spectral-pol 4", "-fit-spectral-pol 3 -deconvolution-channels 3"])
def test_a_wholly_flagged_channel_takes_its_model_from_the_fit(startile, case, seed, workers):
    """WSClean's models are NaN here."""
    observation = observed(seed, flagged_channels=(4, 5, 6, 7))
    line = f"{DEEP} -channels-out 4 -join-channels -multiscale -weight briggs 0.5 -auto-threshold 3 {case}"
    ours = Ours(startile, observation.path, workers).run(line)
    assert all(np.isfinite(ours[name]).all() for name in ours.names())
    assert not any(ours[f"0001-{kind}"].any() for kind in ["dirty", "psf", "residual"])
    assert ours.header("0001-dirty")["WSCIMGWG"] == 0
    expect_at_most(FLUX_LIMIT, "true fluxes", absolute(flux_errors(ours, observation)))
