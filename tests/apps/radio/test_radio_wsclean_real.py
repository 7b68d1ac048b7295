"""`startile wsclean` against WSClean, on real observations."""

import functools

import numpy as np
from astropy.io import fits
from conftest import needs
from radio_data import C
from radio_sky import write_set
from radio_wsclean import (
    DEFAULT_EPSILON,
    FLUX_LIMIT,
    IMAGE_LIMIT,
    NO_WRAP,
    RMS_LIMIT,
    absolute,
    both,
    cases,
    errors,
    expect_at_most,
    new_folder,
    rms_excess,
)

VLA = "-size 128 128 -scale 0.5asec"
LWA = "-size 128 128 -scale 2160asec"
M87 = "-size 256 256 -scale 0.2masec -weight briggs 0 -weighting-rank-filter 0"
FITTED = "-channels-out 4 -join-channels -fit-spectral-pol 2"
LINES = {
    "vla": f"{VLA} {FITTED} -niter 150 -mgain 0.8",
    "ovro-lwa": f"{LWA} {FITTED} -niter 150 -mgain 0.8",
    "m87": f"{M87} -channels-out 2 -join-channels -niter 20000 -mgain 0.8 -threshold 0.002",
    "vla multiscale": f"{VLA} -multiscale {NO_WRAP} -niter 150 -mgain 0.5",
    "ovro-lwa multiscale": f"{LWA} -multiscale {NO_WRAP} -niter 150 -mgain 0.5",
    "m87 multiscale": f"{M87} -multiscale {NO_WRAP} -multiscale-scales 0,12,24 -niter 9000 -mgain 0.6 -threshold 0.003",
}


@functools.cache
def m87_as_a_set(radio_data):
    """WSClean reads no UVFITS. The file's two IFs become two channels."""
    with fits.open(radio_data / "m87.uvfits") as units:
        groups, header = units[0].data, units[0].header
        numbers = groups.data.reshape(-1, 2, 4, 3).astype(float)
        columns = {
            "TIME": (groups.par("DATE") - 2400000.5) * 86400,
            "UVW": C * np.stack([groups.par(name) for name in ["UU--", "VV--", "WW--"]], axis=1).astype(float),
            "DATA": numbers[..., :2] @ [1, 1j],
            "FLAG": numbers[..., 2] <= 0,
            "WEIGHT_SPECTRUM": numbers[..., 2].clip(0),
        }
        antennas = np.array(divmod(groups.par("BASELINE").astype(int), 256)) - 1
        frequencies = header["CRVAL4"] + units["AIPS FQ"].data["IF FREQ"][0]
        centre = np.radians([header["CRVAL6"], header["CRVAL7"]])
    return write_set(new_folder() / "m87.ms", columns, antennas, frequencies, ["RR", "LL", "RL", "LR"], centre)


@needs("wsclean")
@cases(quick=list(LINES)[:3], thorough=list(LINES)[3:], seeds=[None])
def test_the_real_sets_give_wscleans_fluxes(startile, radio_data, real_sets, case, seed, workers):
    """The sources are not known, so each model's sum is compared, as a share of the absolute sum of WSClean's."""
    name = case.split()[0]
    path = m87_as_a_set(radio_data) if name == "m87" else real_sets / f"{name}.ms"
    ours, theirs = both(startile, path, workers, LINES[case])
    expect_at_most(DEFAULT_EPSILON + IMAGE_LIMIT, "real dirty images and PSFs", errors(ours, theirs, "dirty", "psf"))
    fluxes = {name: (ours[name] - theirs[name]).sum() / np.abs(theirs[name]).sum() for name in theirs.names("model")}
    expect_at_most(FLUX_LIMIT, "real fluxes", absolute(fluxes))
    expect_at_most(RMS_LIMIT, "real residual rms", absolute(rms_excess(ours, theirs)))
