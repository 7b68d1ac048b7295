"""Source lists against WSClean's, line by line."""

import re

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from conftest import WORKERS, needs
from radio_sky import SCALE_ARCSEC
from radio_wsclean import EXACT, FIELD, MODEL_LIMIT, both, observed

LINE = re.compile(
    r"s(\d+)c\d+,(POINT|GAUSSIAN),([\d:.]+),(-?\d+)\.(\d+)\.([\d.]+),([^,]+),\[(.*)\],false,([\d.]+),(.*),(.*),(0?)"
)


def read_list(run):
    """Returns the first line without its frequency, and the sources' names, positions and other numbers."""
    first, *lines = (run.folder / "wsclean-sources.txt").read_text().splitlines()
    rows = [LINE.fullmatch(line).groups() for line in lines]
    assert {float(row[8]) for row in rows} == {float(first.split("'")[1])}
    return {
        "format": first.split("'")[::2],
        "names": [line.split(",")[:2] for line in lines],
        "positions": SkyCoord([row[2] for row in rows], [":".join(row[3:6]) for row in rows], unit=("hour", "deg")),
        "terms": np.array([[row[6], *filter(None, row[7].split(","))] for row in rows], float),
        "shapes": np.array([[own or 0 for own in row[8:]] for row in rows], float),
    }


@needs("wsclean")
@pytest.mark.parametrize("more", ["-size 256 200", "-multiscale -channels-out 4 -join-channels -fit-spectral-pol 3"])
@pytest.mark.parametrize("workers", WORKERS[:1], indirect=True)
def test_a_short_clean_gives_wscleans_list(startile, workers, more):
    line = f"{FIELD} {EXACT} -niter 30 -mgain 0.8 -nmiter 1 -save-source-list {more}"
    ours, theirs = map(read_list, both(startile, observed(1).path, workers, line))
    assert ours["format"] == theirs["format"]
    assert ours["names"] == theirs["names"]
    assert ours["positions"].separation(theirs["positions"]).arcsec.max() <= 1e-3 * SCALE_ARCSEC
    assert np.abs(ours["terms"] - theirs["terms"]).max() <= MODEL_LIMIT * np.abs(theirs["terms"]).max()
    assert ours["shapes"] == pytest.approx(theirs["shapes"], rel=1e-5)
