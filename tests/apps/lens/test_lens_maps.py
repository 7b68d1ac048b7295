"""`lens maps`: its files, on every kind of worker and on several ranks."""

import struct

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from conftest import NAMES
from numpy.testing import assert_allclose

ALL_MAPS = ["--maps", "deflection,kappa,gamma,mu,potential"]


def worst_error(values, expected):
    """In the measure of docs/lensing.md. Both have the seven maps on their first axis."""
    q = 1 + abs(expected[2]) + np.hypot(expected[3], expected[4])
    errors = abs(values - expected) / np.array([q**0, q**0, q, q, q, q, 100 * q**0])
    errors[5] = abs(1 / values[5] - 1 / expected[5]) / (4 * q**2)
    return errors.max()


WORKERS = [
    ([], None),
    (["--tile", 7, "--threads", 3], None),
    (["--devices", "opencl", "--memory", 1], None),
    (["--devices", "cpu,opencl", "--tile", 16], None),
    ([], 2),
    (["--tile", 9], [["--devices", "cpu", "--simd", "scalar"], ["--devices", "opencl"], ["--threads", "2"]]),
]


@pytest.mark.parametrize("flags, ranks", WORKERS)
def test_points_of_a_published_model(startile, lens_data, flags, ranks):
    points = lens_data / "as1063" / "points.txt"
    values = startile.points(lens_data / "as1063" / "best.par", points, "--zs", 2, *flags, ranks=ranks)
    assert_allclose(values[:, :2], np.loadtxt(points)[:, :2], rtol=0, atol=0)
    assert worst_error(values.T[2:], np.loadtxt(points).T[2:]) < 1e-7


@pytest.mark.parametrize("precision, tolerance", [("double", 1e-7), ("single", 2e-4)])
@pytest.mark.parametrize("flags, ranks", WORKERS)
def test_each_pixel_holds_the_value_at_its_point(startile, example, flags, ranks, precision, tolerance):
    grid = ["--field", "-60,50,-40,58", "--size", "53x41", "--precision", precision]
    startile.ok("lens", "maps", example, "-o", "m", "--zs", 2, *ALL_MAPS, *grid, *flags, ranks=ranks)
    assert sorted(startile.files()) == sorted(f"m-{name}.fits" for name in NAMES)
    maps = np.array([fits.getdata(startile.folder / f"m-{name}.fits") for name in NAMES])
    assert maps.shape == (7, 41, 53) and maps.itemsize == (8 if precision == "double" else 4)

    x, y = np.meshgrid(np.linspace(-60, 50, 53), np.linspace(-40, 58, 41))
    np.savetxt(startile.folder / "p.txt", np.column_stack([x.ravel(), y.ravel()]))
    expected = startile.points(example, "p.txt", "--zs", 2).T[2:]
    assert worst_error(maps.reshape(7, -1).astype(float), expected) < tolerance


def test_the_header_places_the_map_on_the_sky(startile, lens_data):
    model = lens_data / "as1063" / "best.par"
    startile.ok("lens", "maps", model, "-o", "m", "--zs", 2, "--size", "12x8", "--field", "-6,5,-4,10")
    assert sorted(startile.files()) == sorted(f"m-{name}.fits" for name in NAMES[:6])
    assert all(len(contents) % 2880 == 0 for contents in startile.files().values())
    with fits.open(startile.folder / "m-alphax.fits") as file:
        file.verify("exception")
        header = file[0].header
    assert [header[key] for key in ["BUNIT", "ZSOURCE", "ZLENS", "MODEL"]] == ["arcsec", 2, 0.3475, "best.par"]
    assert header["DLSDS"] == pytest.approx(0.736174085213, abs=1e-12)
    ra, dec = WCS(header).wcs_pix2world(11, 7, 0)
    x = -3600 * (ra - 342.183220) * np.cos(np.radians(-44.530889))
    assert_allclose([x, 3600 * (dec + 44.530889)], [5, 10], atol=1e-3)


def test_without_a_reference_the_axes_are_arcsec_and_any_name_stays_text(startile):
    name = "it's a <very> = long name " * 5 + "é.par"
    startile.write(name, "potential\nprofile 1\nz_lens 0.3\nv_disp 500\nend\nfield\ndmax 30\nxmin -10\nend\n")
    startile.ok("lens", "maps", name, "-o", "m", "--zs", "norm", "--size", 5, "--maps", "kappa")
    with fits.open(startile.folder / "m-kappa.fits") as file:
        file.verify("exception")
        assert file[0].header["MODEL"] == name.replace("é", "%C3%A9")
        assert_allclose(WCS(file[0].header).wcs_pix2world(4, 0, 0), [30, -30])
        assert file[0].data[2, 1] == 0  # The singular centre.
        assert file[0].data[2, 2] == pytest.approx(4 * 7.209970e-6 * 500**2 / (2 * 10))


@pytest.mark.parametrize("png, name, ranks", [(["--png"], "m.png", None), (["--png", "look.png"], "look.png", 2)])
def test_png(startile, example, png, name, ranks):
    startile.ok("lens", "maps", *png, example, "-o", "m", "--zs", 2, "--size", 64, ranks=ranks)
    picture = startile.files()[name]
    assert picture.startswith(b"\x89PNG") and min(struct.unpack(">II", picture[16:24])) > 1024
    assert len(picture) > 20000


@pytest.mark.parametrize(
    "flags, naming",
    [
        (["--zs", 0.4], "--zs"),
        (["--zs", "far"], "--zs"),
        (["--size", 1], "--size"),
        (["--size", "10x"], "--size"),
        (["--size", 2**20 + 1], "--size"),
        (["--field", "1,1,0,2"], "--field"),
        (["--field", "1,2,3"], "--field"),
        (["--maps", "kappa,shear"], "--maps"),
        (["--precision", "half"], "--precision"),
        (["--tile", 0], "--tile"),
        (["--threads", 0], "--threads"),
        (["--memory", -1], "--memory"),
        (["--simd", "mmx"], "--simd"),
        (["--sched", "best"], "--sched"),
        (["--devices", "gpu"], "--devices"),
        (["--devices", "opencl:7"], "opencl:7"),
        (["--devices", "cuda:99"], "cuda"),
        (["--devices", "cuda,opencl"], "mpirun -n 1"),
        (["-o", "absent/m"], "absent/m"),
        (["--report", "absent/r.json"], "absent/r.json"),
        (["--report", "m-mu.fits"], "m-mu.fits"),
        (["--unknown"], "--unknown"),
    ],
)
def test_bad_usage_is_refused(startile, example, flags, naming):
    startile.ok("lens", "maps", example, "-o", "m", "--zs", 3, "--size", 2, "--maps", "kappa", "--devices", "cpu")
    startile.refuses("lens", "maps", example, "-o", "m", "--zs", 2, "--size", 8, *flags, naming=naming)


def test_what_is_missing_is_named(startile, example):
    startile.refuses("lens", "maps", example, "-o", "m", naming="--zs")
    startile.refuses("lens", "maps", "absent.par", "-o", "m", "--zs", 2, naming="absent.par")
    startile.write("m.par", "potential\nprofile 1\nz_lens 0.3\nv_disp 500\nend\n")
    startile.refuses("lens", "maps", "m.par", "-o", "m", "--zs", 2, naming="field")


def test_single_precision_is_the_rounded_value_where_a_float_is_short(startile, example):
    job = ["lens", "maps", example, "--zs", 2, "--size", 40, "--field", "-3000,3000,-3000,3000", "--maps", "potential"]
    assert startile.ok(*job, "-o", "s", "--precision", "single").stderr == ""
    startile.ok(*job, "-o", "d")
    single, double = (fits.getdata(startile.folder / f"{name}-potential.fits") for name in "sd")
    assert double.max() > 3e4 and (abs(single - double) <= 6e-8 * abs(double)).all()
