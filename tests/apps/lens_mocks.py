"""Small fits as Lenstool files, with images that a model of known values makes."""

import numpy as np
from lens_text import COSMOLOGY, section

# A singular isothermal ellipsoid's images, at redshifts 2 and 3 behind it, with errors of about 0.05 arcsec.
IMAGES = """\
1.1 -5.66 13.34 0.2 0.1 0 2 25
1.2 0.41 -8.17 0.2 0.1 0 2 25
2.1 14.72 -0.09 0.1 0.1 0 3 25
2.2 -6.75 -2.72 0.1 0.1 0 3 25
3.1 5.61 -13.42 0.1 0.3 0 2 25
3.2 -0.33 8.08 0.1 0.3 0 2 25
"""
POTENTIAL = {"profile": 1, "z_lens": 0.3, "ellipticity": 0.3, "angle_pos": 30, "v_disp": 700}
LIMIT = {"ellipticity": "1 0 0.7 0.01", "angle_pos": "1 0 180 0.1", "v_disp": "3 680 50"}
IMAGE = {"multfile": "1 arcs.cat", "sigposArcsec": 0.3}
QUICK = ["--starts", 8, "--chains", 6, "--ess", 60]


def small_fit(potential=None, limit=None, image=None, more=""):
    """Each argument changes the keys of one section, and None removes a key."""
    parts = [("image", IMAGE, image), ("potential", POTENTIAL, potential), ("limit", LIMIT, limit)]
    return "".join(section(name, keys, **(changes or {})) for name, keys, changes in parts) + more + COSMOLOGY


def write_small_fit(startile, images=IMAGES, **changes):
    startile.write("arcs.cat", images)
    return startile.write("in.par", small_fit(**changes))


def read_bayes(path):
    """Returns the columns by name."""
    names = [line[1:].strip() for line in path.read_text().splitlines() if line.startswith("#")]
    return dict(zip(names, np.loadtxt(path, ndmin=2).T, strict=True))
