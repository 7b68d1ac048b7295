"""Error bars from Lenstool's chains, and from several models."""

import json

import numpy as np
import pytest
from astropy.io import fits
from conftest import NAMES
from numpy.testing import assert_allclose

MODEL = """field
 dmax 20
 end
image
 z_m_limit 1 4.0 3 {z} 0.1 0.1
 end
potential 9
 profile 14
 z_lens 0.3
 gamma 0.05
 end
potential
 profile 81
 z_lens 0.3
 x_centre {}
 y_centre {}
 ellipticity {}
 angle_pos {}
 core_radius {}
 cut_radius {}
 v_disp {}
 end
potfile
 filein 1 members.cat
 zlens 0.3
 core 0.05
 vdslope 0 3
 cut {flag} {}
 sigma {flag} {}
 end
"""
HEADINGS = ["x (arcsec)", "y (arcsec)", "emass", "theta (deg)", "rc (arcsec)", "rcut (arcsec)", "sigma (km/s)"]
HEADINGS = [f"O2 : {name}" for name in HEADINGS] + ["Pot0 rcut (arcsec)", "Pot0 sigma (km/s)", "Redshift of 4.3"]
PERCENTILES = [16, 50, 84]


@pytest.fixture
def chain(startile):
    """The words for a chain, and the names of the same samples as models."""
    best = np.array([1, -1, 0.3, 40, 1.5, 200, 800, 10, 180, 2])
    samples = best * np.random.default_rng(1).normal(1, 0.02, (6, len(best)))
    startile.write("members.cat", "1 6 7 1 0.8 20 17.5\n2 -9 2 1 1 0 19\n")
    startile.write("opt.par", MODEL.format(*best, z=2, flag=3))
    lines = [f"#{name}" for name in ["Nsample", "ln(Lhood)", *HEADINGS, "Chi2"]]
    startile.write("bayes.dat", "\r\n".join(lines + [f"1 -3 {' '.join(map(str, row))} 7" for row in samples]))
    names = [startile.write(f"{n}.par", MODEL.format(*row, z=row[-1], flag=0)) for n, row in enumerate(samples)]
    return ["opt.par", "--bayes", "bayes.dat"], names


def test_maps_sum_up_the_samples(startile, chain, workers):
    flags = ["--zs", 2, "--size", "70x41", "--maps", "alphax,mu,potential,mass"]
    for name in chain[1]:
        startile.ok("lens", "maps", name, "-o", name, *flags)
    for models in chain:
        words = ["lens", "maps", *models, "-o", "all", *flags, "--tolerance", 1e-7, "--report", "r.json", "--png"]
        assert startile.ok(*words, *workers.flags, ranks=workers.ranks).stderr == ""
        assert len([name for name in startile.files() if name.startswith("all-")]) == 9
        for kind in ["alphax", "mu", "potential", "mass"]:
            each = np.array([fits.getdata(startile.folder / f"{name}-{kind}.fits") for name in chain[1]])
            expected = {"mean": each.mean(0), "std": each.std(0)}
            if kind == "mu":
                expected = {f"p{p}": np.percentile(abs(each), p, axis=0) for p in PERCENTILES}
            for summary, values in expected.items():
                found, header = fits.getdata(startile.folder / f"all-{kind}-{summary}.fits", header=True)
                assert_allclose(found, values, rtol=1e-5, atol=1e-7)
        assert header["NSAMPLES"] == json.loads(startile.files()["r.json"])["samples"] == 6


def test_points_and_masses_have_percentiles(startile, chain):
    startile.write("p.txt", "3 4\n-8 1\n")
    each = np.array([startile.points(name, "p.txt", "--zs", 2)[:, 2:] for name in chain[1]])
    each[..., 5] = abs(each[..., 5])
    for words, taken, ranks in [
        (chain[0], each, 3),
        (chain[1], each, None),
        ([*chain[0], "--samples", 3], each[::2], None),
    ]:
        rows = startile.json("lens", "points", *words, "p.txt", "--zs", 2, ranks=ranks)["points"]
        found = [[[row[f"{name}_p{p}"] for name in NAMES] for row in rows] for p in PERCENTILES]
        assert_allclose(found, np.percentile(taken, PERCENTILES, axis=0), rtol=1e-9)

    masses = [startile.json("lens", "mass", name, "--radii", "1,9")["masses"][1]["mass"] for name in chain[1]]
    row = startile.json("lens", "mass", *chain[0], "--radii", "1,9", ranks=2)["masses"][1]
    assert_allclose([row[f"mass_p{p}"] for p in PERCENTILES], np.percentile(masses, PERCENTILES), rtol=1e-9)


def test_images_follow_the_sampled_redshift(startile, chain, workers):
    startile.write("seen.cat", "4.1 15 3 1 1 0 0\n")
    each = [startile.json("lens", "images", name, "--images", "seen.cat")["images"] for name in chain[1]]
    words = ["lens", "images", *chain[0], "--images", "seen.cat", *workers.flags]
    found = startile.json(*words, ranks=workers.ranks)["images"]
    assert len(found) > 1 and [len(images) for images in each] == [len(found)] * 6
    for n, row in enumerate(found):
        assert row["n_found"] == 6
        for name in ["x", "y", "mu", "delay_days"]:
            values = [abs(images[n][name]) if name == "mu" else images[n][name] for images in each]
            assert_allclose([row[f"{name}_p{p}"] for p in PERCENTILES], np.percentile(values, PERCENTILES), rtol=1e-6)


def test_the_first_sample_of_a_published_chain_is_its_best_model(startile, lens_data):
    folder = lens_data / "macs1149"
    np.savetxt(startile.folder / "p.txt", np.random.default_rng(1).uniform(-40, 40, (200, 2)))
    best = startile.points(folder / "best.par", "p.txt", "--zs", 2)[:, 2:4]
    words = ["lens", "points", folder / "bestopt.par", "p.txt", "--zs", 2, "--bayes", folder / "bayes.dat"]
    rows = startile.json(*words, "--samples", 1)["points"]
    assert_allclose([[row["alphax_p50"], row["alphay_p50"]] for row in rows], best, rtol=0, atol=0.025)
    assert all(0.01 < row["alphax_p84"] - row["alphax_p16"] < 2 for row in startile.json(*words)["points"])
    startile.refuses(*words[:2], folder / "best.par", *words[3:], naming=["Pot0", "bestopt.par"])


@pytest.mark.parametrize(
    "text, naming",
    [
        ("#O2 : z_lens\n0.3\n", ["bayes.dat:1", "z_lens"]),
        ("#O2 : rc (kpc)\n3\n", "rc (kpc)"),
        ("#O3 : emass\n0.1\n", "no `potential`"),
        ("#9 : sigma (km/s)\n100\n", "`profile` 14"),
        ("#Pot1 sigma (km/s)\n100\n", "no `potfile`"),
        ("#O2 : emass\n0.1\n1.5\n", ["bayes.dat:3", "ellipticity"]),
        ("#O2 : emass\n#Chi2\n0.1 4\n0.1", ["bayes.dat:4", "2 columns"]),
        ("#O2 : emass\nnan\n", "bayes.dat:2"),
        ("#O2 : emass\n", "no sample"),
    ],
)
def test_bad_chains(startile, chain, text, naming):
    startile.write("bayes.dat", text)
    startile.refuses("lens", "mass", *chain[0], "--radii", 1, naming=naming)


def test_bad_sets_of_models(startile, chain):
    mass = ["lens", "mass", "--radii", 1]
    startile.refuses(*mass, "0.par", "--samples", 2, naming="--bayes")
    startile.refuses(*mass, "0.par", *chain[0], naming="one model")
    startile.write("moved.par", "runmode\n reference 3 1 2\n end\n" + startile.files()["1.par"].decode())
    startile.refuses(*mass, "0.par", "moved.par", naming=["moved.par", "reference"])
    startile.refuses(*mass, *chain[0], "-o", "bayes.dat", naming="bayes.dat")
