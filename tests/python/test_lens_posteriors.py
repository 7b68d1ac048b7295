"""Python's checks, masses and posteriors give the program's numbers."""

import json
import pickle

import numpy as np
import pytest
from astropy.io import fits
from conftest import module
from numpy.testing import assert_allclose

MODEL = """field
 dmax 20
 end
image
 forme {forme}
 z_m_limit 1 4.0 3 2 0.1 0.1
 end
potential
 profile 81
 z_lens 0.3
 ellipticity 0.3
 angle_pos 40
 core_radius 1.5
 cut_radius 200
 v_disp 800
 end
potential
 profile 1
 z_lens 0.6
 x_centre 6
 y_centre 7
 v_disp 150
 end
"""
CHAIN = "#Nsample\n#O1 : x (arcsec)\n#O1 : sigma (km/s)\n#Redshift of 4.0\n"
CHAIN += "1 0.1 790 1.9\n2 -0.2 805 2.1\n3 0.3 812 2.05\n4 0 797 1.97\n"
PERCENTILES = ["p16", "p50", "p84"]


@pytest.fixture
def chain(startile):
    """The words that give the program a chain."""
    return [startile.write("opt.par", MODEL.format(forme=-2)), "--bayes", startile.write("bayes.dat", CHAIN)]


@pytest.fixture
def posterior(st, startile, chain):
    return st.lens.Posterior.from_bayes(startile.folder / "opt.par", startile.folder / "bayes.dat", centres="seen")


def assert_same_check(check, expected):
    assert check.n_matched == expected["n_matched"]
    for key in ["rms_image", "rms_matched", "rms_source"]:
        assert_allclose(getattr(check, key), np.array(expected[key], float), rtol=1e-9)
    assert [(each.id, each.system, each.zs) for each in check.images] == [
        (row["id"], row["system"], row["z"]) for row in expected["images"]
    ]
    for key in ["x", "y", "mu", "dx", "dy"]:
        wanted = np.array([row[key] for row in expected["images"]], float)
        assert_allclose([getattr(each, key) for each in check.images], wanted, rtol=1e-9, atol=1e-8)


def test_check_of_a_catalogue_and_of_arrays(st, startile, example):
    catalogue = example.with_name("images.cat")
    model = st.lens.Model.from_par(example)
    check = model.check(catalogue, barycentre="mu")
    assert_same_check(check, startile.json("lens", "check", example, catalogue, "--barycentre", "mu"))
    assert 0.01 < check.rms_image < 1
    groups = [[each for each in check.images if each.system == name] for name in "123"]
    systems = [st.lens.System([(each.x, each.y) for each in group], group[0].zs) for group in groups]
    assert model.check(systems, barycentre="mu") == check


def test_check_takes_the_fitted_redshift_and_the_forme(st, startile, chain):
    model = pickle.loads(pickle.dumps(st.lens.Model.from_par(startile.folder / "opt.par")))
    rows = [
        f"{name}.{n} {image.x + 0.05 * n} {image.y} 1 1 0 {listed}"
        for n in (1, 0)
        for name, zs, listed in [(4, 2, 0), (10, 1.5, 1.5)]
        for image in [model.images(0.5, 0.3, zs)[n]]
    ]
    startile.write("arcs.cat", "\n".join([*rows, "7.1 3 3 1 1 0 2", ""]))
    with pytest.warns(UserWarning, match="left out 1 system with only one image: 7") as caught:
        check = model.check(startile.folder / "arcs.cat")
    assert caught[0].filename == __file__
    assert_same_check(check, startile.json("lens", "check", "opt.par", "arcs.cat"))

    odd = st.lens.Model.from_par(startile.folder / startile.write("odd.par", MODEL.format(forme=-7)))
    systems = [st.lens.System([(9, 1), (-8, 0)], 2)]
    with pytest.raises(ValueError, match="give `barycentre`"):
        odd.check(systems)
    assert odd.check(systems, barycentre="mean").rms_source > 0


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_masses_ignore_seen_centres(st, startile, chain, dtype):
    model = st.lens.Model.from_par(startile.folder / "opt.par", centres="seen")
    rows = startile.json("lens", "mass", "opt.par", "--radii", "3,10", "--centre", "5,6")["masses"]
    assert_allclose(model.mass([3, 10], centre=(5, 6)), [row["mass"] for row in rows], rtol=1e-12)
    assert model.mass(3).shape == ()
    precision = "double" if dtype is np.float64 else "single"
    startile.ok("lens", "maps", "opt.par", "-o", "m", "--maps", "mass", "--size", "30x20", "--precision", precision)
    density = model.mass_map((30, 20), dtype=dtype)
    assert density.dtype == dtype
    assert_allclose(density, fits.getdata(startile.folder / "m-mass.fits"), rtol=100 * np.finfo(dtype).eps)


def test_posterior_maps_and_masses(startile, chain, posterior):
    words = [*chain, "--centres", "seen"]
    startile.ok("lens", "maps", *words, "-o", "m", "--zs", 2, "--size", "30x20", "--maps", "kappa,mu,mass")
    maps = posterior.maps(2, (30, 20), maps=["kappa", "mu"]) | posterior.mass_map((30, 20))
    assert sorted(f"m-{name}.fits" for name in maps) == sorted(name for name in startile.files() if "fits" in name)
    for name, values in maps.items():
        assert_allclose(values, fits.getdata(startile.folder / f"m-{name}.fits"), rtol=1e-9)
    rows = startile.json("lens", "mass", *words, "--radii", "3,10")["masses"]
    masses = posterior.mass([3, 10])
    assert_allclose(masses, [[row[f"mass_{p}"] for row in rows] for p in PERCENTILES], rtol=1e-12)
    assert_allclose(masses, np.percentile([model.mass([3, 10]) for model in posterior], [16, 50, 84], axis=0))


def test_posterior_points_and_images(st, startile, chain, posterior):
    words = [*chain, "--centres", "seen"]
    rows = startile.json("lens", "points", *words, startile.write("p.txt", "10 7\n-20.5 7\n"), "--zs", 2)["points"]
    for each in [posterior, pickle.loads(pickle.dumps(posterior)), st.lens.Posterior(posterior)]:
        for name, values in each.quantities([10, -20.5], 7, 2).items():
            wanted = np.array([[row[f"{name}_{p}"] for row in rows] for p in PERCENTILES], float)
            assert_allclose(values, wanted, rtol=1e-12, atol=1e-14)

    seen = posterior.model.images(0.5, 0.3, 2)[0]
    startile.write("arcs.cat", f"4.1 {seen.x} {seen.y} 1 1 0 0\n")
    rows = startile.json("lens", "images", *words, "--images", "arcs.cat")["images"]
    spreads = posterior.images(seen.x, seen.y, 2, seen=True, system="4")
    assert len(spreads) == len(rows) > 1
    for spread, row in zip(spreads, rows, strict=True):
        assert (spread.n_found, spread.image.kind) == (row["n_found"], row["kind"])
        for name, key in [("x", "x"), ("y", "y"), ("mu", "mu"), ("delay", "delay_days")]:
            wanted = np.array([row[f"{key}_{p}"] for p in PERCENTILES], float)
            assert_allclose(getattr(spread, name), wanted, rtol=1e-7, atol=1e-7)


def test_bad_arguments(st, startile, posterior):
    lens, best = st.lens, posterior.model
    bad_chain = startile.folder / startile.write("bad.dat", "#Nsample\n#O1 : nonsense\n1 2\n")
    for error, naming, step in [
        (ValueError, "`radii` has -1", lambda: best.mass([-1])),
        (ValueError, "centre", lambda: best.mass(1, centre=(1, 2, 3))),
        (ValueError, "barycentre", lambda: best.check([], barycentre="median")),
        (ValueError, "no system", lambda: best.check([])),
        (ValueError, "two images", lambda: best.check([lens.System([(1, 2)], 2)])),
        (ValueError, "not behind", lambda: best.check([lens.System([(1, 2), (3, 4)], 0.1)])),
        (ValueError, "no sample has", lambda: posterior.images(1, 1, 2, system="5")),
        (ValueError, "`planes=summed`", lambda: posterior.maps(2, 8, maps="potential")),
        (ValueError, "bad.dat:2", lambda: lens.Posterior.from_bayes(startile.folder / "opt.par", bad_chain)),
        (ValueError, "same reference", lambda: lens.Posterior([best, lens.Model(best.halos)])),
        (ValueError, "needs a sample", lambda: lens.Posterior([])),
        (TypeError, "from_bayes", lambda: lens.Posterior("bayes.dat")),
    ]:
        with pytest.raises(error, match=naming):
            step()


def test_every_rank_gets_the_whole_result(package, startile, chain):
    module("mpi4py")
    script = """
import json
import numpy as np
import startile
from mpi4py import MPI

startile.configure(devices="cpu", threads=1)
posterior = startile.lens.Posterior.from_bayes("opt.par", "bayes.dat", samples=3)
best = posterior.model
systems = [startile.lens.System([(9, 1), (-8, 0)], zs) for zs in (1.5, 2, 3)]
steps = [
    lambda **comm: best.check(systems, **comm).rms_source,
    lambda **comm: best.mass([3, 10, 20], **comm),
    lambda **comm: best.mass_map(70, **comm),
    lambda **comm: posterior.mass([3, 10], **comm),
    lambda **comm: posterior.mass_map(70, **comm)["mass-std"],
    lambda **comm: posterior.maps(2, 70, **comm)["kappa-mean"],
    lambda **comm: posterior.quantities(np.arange(9), 7, 2, **comm)["kappa"],
    lambda **comm: [spread.x for spread in posterior.images(0.5, 0.3, 2, **comm)],
]
for step in steps:
    np.testing.assert_allclose(step(comm=MPI.COMM_WORLD), step(), rtol=1e-7)
if MPI.COMM_WORLD.rank == 0:
    print(json.dumps(len(posterior)))
"""
    assert json.loads(startile.python(script, ranks=2)) == 3
