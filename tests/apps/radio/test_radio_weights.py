"""Imaging weights against WSClean's, through the PSFs and dirty images that they make."""

import pytest
from conftest import WORKERS, needs
from radio_wsclean import EXACT, FIELD, IMAGE_LIMIT, both, errors, expect_at_most, observed

# WSClean 3.1's rank filter counts empty cells under Briggs weights, which later releases do not.
BRIGGS = "-weighting-rank-filter 0 -weight briggs"
LINES = [
    "-size 200 128 -padding 1.1",  # In doubles, 1.1 · 200 is just above 220.
    "-size 96 250 -padding 2.3 -weighting-rank-filter 1.2",
    "-weighting-rank-filter 0.5",  # A level under 1 turns the filter off.
    "-weight natural -weighting-rank-filter 1 -taper-inner-tukey 900",
    f"{BRIGGS} 0.4 -padding 1 -maxuv-l 2200 -taper-tukey 2000 -minuv-l 150 -taper-inner-tukey 500",
    f"{BRIGGS} -1 -size 256 100 -channels-out 3 -mf-weighting -taper-gaussian 90",
]


@needs("wsclean")
@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("workers", WORKERS[:1], indirect=True)
def test_weights_are_wscleans(startile, workers, line):
    ours, theirs = both(startile, observed(1).path, workers, f"{FIELD} {EXACT} -make-psf {line}")
    expect_at_most(IMAGE_LIMIT, "dirty images and PSFs", errors(ours, theirs, "dirty", "psf"))
