"""`startile wsclean` against WSClean: dirty images, PSFs, headers and beams."""

import numpy as np
from conftest import needs
from radio_sky import SCALE_ARCSEC, SIZE
from radio_wsclean import (
    BEAM_LIMIT,
    DEFAULT_EPSILON,
    EXACT,
    FIELD,
    IMAGE_LIMIT,
    Ours,
    both,
    cases,
    errors,
    expect_at_most,
    observed,
)

# WSClean 3.1's rank filter counts empty cells under Briggs weights, which later releases do not.
BRIGGS = "-weight briggs -0.3 -weighting-rank-filter 0"
LINES = {
    "cube": "-channels-out 3 -pol IQUV",
    "exact": f"{EXACT} -channels-out 3 -pol iq -mf-weighting {BRIGGS}",
    "oblong": "-size 256 180 -padding 1.5",
    "intervals": "-intervals-out 3 -interval 2 9 -channels-out 2 -channel-range 3 14 -pol Q,V",
    "selection": "-even-timesteps -minuvw-m 60 -maxuvw-m 500 -weight natural",
    "tukey": "-minuv-l 200 -maxuv-l 2500 -taper-tukey 800 -taper-inner-tukey 300",
    "gaussian": f"-taper-gaussian 120 -channels-out 2 {BRIGGS}",
    "circular feeds": "-pol IQUV",
    "tall": f"-size 150 256 -odd-timesteps {BRIGGS}",
    "odd size": "-size 201 255",
    "rank filter": "-weighting-rank-filter 1.5 -channels-out 2 -mf-weighting",
    "joined": "-channels-out 5 -join-channels",
    "joined, own weights": "-channels-out 5 -join-channels -no-mf-weighting",
    "every channel": "-channels-out 16 -weight natural",
}


@needs("wsclean")
@cases(
    main=["cube"],
    quick=["exact", "oblong", "intervals", "selection", "tukey", "gaussian", "circular feeds"],
    thorough=["tall", "odd size", "rank filter", "joined", "joined, own weights", "every channel"],
    seeds=(1, 2),
)
def test_dirty_images_and_psfs(startile, case, seed, workers):
    observation = observed(seed, feeds="circular") if case == "circular feeds" else observed(seed)
    ours, theirs = both(startile, observation.path, workers, f"{FIELD} -make-psf {LINES[case]}")
    epsilon = 1e-6 if case == "exact" else DEFAULT_EPSILON
    expect_at_most(epsilon + IMAGE_LIMIT, "dirty images and PSFs", errors(ours, theirs, "dirty", "psf", "image"))


def beam(major, minor, angle):
    """Returns a beam on the image's pixels. The widths are in pixels, and the angle in radians east of north."""
    north, west = np.indices((SIZE, SIZE)) - SIZE // 2
    along, across = north * np.cos(angle) - west * np.sin(angle), -west * np.cos(angle) - north * np.sin(angle)
    return 2 ** -((2 * along / major) ** 2 + (2 * across / minor) ** 2)


def fitted_beam(psf, width, is_circular):
    """Returns the beam that best fits all pixels within five beams of the centre, from a circle of `width` pixels."""
    from scipy.optimize import least_squares

    def shaped(numbers):
        return beam(numbers[0], numbers[0], 0) if is_circular else beam(*numbers)

    numbers = [width] if is_circular else [width, width, 0]
    for _ in range(2):  # The second fit takes the size of its region from the first.
        near = np.hypot(*(np.indices(psf.shape) - SIZE // 2)) <= 5 * max(numbers[:2])
        numbers = least_squares(lambda own, near=near: (shaped(own) - psf)[near], numbers).x
    return shaped(numbers)


BEAMS = {
    "uniform": "",
    "natural": "-weight natural",
    "circular": f"-circular-beam {BRIGGS}",
    "snapshot": "-interval 0 3",
    "tapered": "-taper-gaussian 200",
}


@cases(quick=["natural", "circular", "snapshot"], thorough=["uniform", "tapered"])
def test_the_beam_is_the_least_squares_fit(startile, case, seed, workers):
    observation = observed(seed)
    ours = Ours(startile, observation.path, workers).run(f"{FIELD} -make-psf -channels-out 2 {BEAMS[case]}")
    differences = {}
    for part, channels in {"0000": slice(0, 8), "0001": slice(8, 16), "MFS": slice(0, 16)}.items():
        start = 200 / SCALE_ARCSEC if case == "tapered" else observation.fringe(channels)
        expected = fitted_beam(ours[f"{part}-psf"], start, case == "circular")
        for name in [f"{part}-psf", f"{part}-image"]:
            header = ours.header(name)
            major, minor = (header[key] / header["CDELT2"] for key in ["BMAJ", "BMIN"])
            assert major >= minor
            differences[name] = np.abs(beam(major, minor, np.radians(header["BPA"])) - expected).max()
    expect_at_most(BEAM_LIMIT, "beams", differences)
