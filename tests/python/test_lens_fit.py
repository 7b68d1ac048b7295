"""Fits and likelihoods in Python, and the calibration of posteriors on mock clusters."""

import json
import pickle

import numpy as np
import pytest
from conftest import ROOT
from scipy import stats

QUICK = {"starts": 16, "chains": 8, "ess": 100}


@pytest.fixture
def par(example):
    return example.with_name("fit.par")


def test_a_fit_gives_the_commands_files_and_a_posterior(st, startile, par):
    rounds = []
    fit = st.lens.fit(par, startile.folder / "a", **QUICK, progress=rounds.append)
    startile.ok("lens", "fit", par, "-o", "b", "--devices", "cpu", *(f"--{key}={n}" for key, n in QUICK.items()))
    for path in (startile.folder / "b").iterdir():
        assert (startile.folder / "a" / path.name).read_bytes() == path.read_bytes(), path.name
    assert rounds[0].warming_up and rounds[-1].rhat < 1.05 and rounds[-1].ess >= 100

    summary = json.loads((startile.folder / "a" / "fit.json").read_text())
    assert fit.converged and fit.chi2 == summary["chi2"] and list(fit.parameters) == fit.likelihood.names
    rows = np.loadtxt(startile.folder / "a" / "bayes.dat")
    assert np.column_stack([fit.sample_ln_likelihood, fit.samples, fit.sample_chi2]) == pytest.approx(rows[:, 1:], 1e-8)
    assert fit.model.check(par.with_name("fit-images.cat")).rms_image == pytest.approx(fit.rms_image)
    truth = st.lens.Model.from_par(par.with_name("cluster.par")).mass(30)
    low, middle, high = fit.posterior(100).mass(30)
    assert abs(middle - truth) < 3 * (high - low) < 0.1 * truth
    assert st.lens.Likelihood(startile.folder / "a" / "best.par").chi2([]) == pytest.approx(fit.chi2)
    assert np.array_equal(st.lens.fit(par, **QUICK).samples, fit.samples)


def test_an_unconverged_fit_warns_and_has_no_posterior(st, par):
    with pytest.warns(RuntimeWarning, match="not converged"):
        fit = st.lens.fit(par, **QUICK, max_seconds=0)
    with pytest.raises(ValueError, match="no converged chain"):
        fit.posterior()
    with pytest.raises(ValueError, match="forme=3"):
        st.lens.fit(par, forme=3)
    with pytest.raises(ZeroDivisionError):
        st.lens.fit(par, **QUICK, progress=lambda _: 1 / 0)
    assert st.lens.fit(par, **QUICK, best_only=True).samples.shape == (0, 9)


@pytest.mark.filterwarnings("ignore:.*nlens")
def test_the_likelihood_takes_any_batch_and_has_its_gradient(on_devices, lens_data):
    likelihood = on_devices.lens.Likelihood(lens_data / "smacs0723" / "input.par")
    published = np.loadtxt(lens_data / "smacs0723" / "bayes.dat")[:6].reshape(2, 3, -1)
    values = published[..., 2:-1]
    is_possible = np.isfinite(likelihood.ln_prior(values))
    assert is_possible.tolist() == [[True, False, False], [True, True, False]]
    assert likelihood.chi2(values)[is_possible] == pytest.approx(published[is_possible][:, -1], rel=1.3e-3)
    assert (likelihood.ln_likelihood(values)[~is_possible] == -np.inf).all()

    ln_likelihood, gradient = likelihood.with_gradient(values[0, 0])
    assert ln_likelihood == pytest.approx(published[0, 0, 1], abs=1e-3)
    widths = np.array([prior.b if prior.kind == "gaussian" else prior.b - prior.a for prior in likelihood.priors])
    above, below = likelihood.ln_likelihood(values[0, 0] + [np.diag(1e-5 * widths), np.diag(-1e-5 * widths)])
    assert gradient * widths == pytest.approx((above - below) / 2e-5, rel=1e-3, abs=1e-3)
    assert pickle.loads(pickle.dumps(likelihood)).chi2(values[0, 0]) == likelihood.chi2(values[0, 0])
    assert likelihood.chi2(np.empty((0, 46))).shape == (0,)
    with pytest.raises(ValueError, match="46 parameters"):
        likelihood.chi2([1, 2])


def test_the_manuals_example(st, startile):
    (startile.folder / "apps").symlink_to(ROOT / "apps")
    code = (ROOT / "docs" / "lens-fit.md").read_text().split("```python\n")[1].split("```")[0]
    assert startile.python(code).startswith("True ")


def test_all_ranks_get_the_fit(st, startile, par):
    code = f"""
from mpi4py import MPI
import startile
startile.configure(devices="cpu")
fit = startile.lens.fit({str(par)!r}, "out", **{QUICK}, comm=MPI.COMM_WORLD)
chi2 = fit.likelihood.chi2(fit.samples[:9], comm=MPI.COMM_WORLD)
assert abs(chi2 - fit.sample_chi2[:9]).max() < 1e-6
try:
    startile.lens.fit({str(par)!r}, **{QUICK}, progress=lambda _: 1 / 0, comm=MPI.COMM_WORLD)
except RuntimeError as error:
    assert "ZeroDivisionError" in str(error)
if MPI.COMM_WORLD.rank == 1:
    print(repr(float(fit.samples.sum())))
"""
    assert float(startile.python(code, ranks=2)) == st.lens.fit(par, **QUICK).samples.sum()


MOCK = """image
 multfile 1 mock.cat
 sigposArcsec 0.15
 z_m_limit 1 1.1 1 1.5 4 0.1
 end
potential
 profile 81
 z_lens 0.4
 cut_radius 300
 end
limit
 x_centre 3 0 2
 ellipticity 1 0.2 0.6
 angle_pos 1 0 180
 core_radius 1 3 8
 v_disp 1 900 1200
 end
potfile
 filein 1 members.cat
 zlens 0.4
 mag0 20
 core 0.05
 cut 1 3 15
 sigma 3 150 30
 end
cosmology
 H0 70
 omegaM 0.3
 omegaX 0.7
 end
"""


def draw(prior, random):
    if prior.kind == "flat":
        return random.uniform(prior.least, prior.most)
    bounds = [(bound - prior.a) / prior.b for bound in (prior.least, prior.most)]
    return stats.truncnorm(*bounds, prior.a, prior.b).ppf(random.uniform())


def observe(model, zs, random):
    """Returns the images of a source, with errors for which Lenstool's likelihood is the true one.

    That likelihood takes the mean of a system's rays for its source, so the errors must leave that mean where it is.
    """
    while True:
        found = model.images(*random.uniform(-5, 5, 2), zs, field=(-60, 60, -60, 60))
        places = np.array([(image.x, image.y) for image in found if 0.5 < abs(image.mu) < 10])
        if len(places) >= 3:
            break
    there = model.quantities(*places.T, zs)
    kappa, gamma1, gamma2 = (there[name] for name in ["kappa", "gamma1", "gamma2"])
    moves = np.array([[1 - kappa - gamma1, -gamma2], [-gamma2, 1 - kappa + gamma1]]).transpose(0, 2, 1).reshape(2, -1)
    errors = random.normal(0, 0.15, places.size)
    return places + (errors - np.linalg.pinv(moves) @ moves @ errors).reshape(-1, 2)


def ranks_of_truths(st, folder, mocks):
    """Returns the share of each posterior that lies under the truth, as an array of [mocks, parameters]."""
    (folder / "mock.par").write_text(MOCK)
    (folder / "mock.cat").write_text("1.1 1 1 0 0 0 2\n1.2 2 2 0 0 0 2\n")
    (folder / "members.cat").write_text(
        "".join(f"{n} {40 * np.cos(n)} {36 * np.sin(n)} 1 0.8 0 19.5\n" for n in range(1, 7))
    )
    family = st.lens.Likelihood(folder / "mock.par")
    ranks = []
    for seed in range(mocks):
        random = np.random.default_rng(seed)
        truth = np.array([draw(prior, random) for prior in family.priors])
        model = family.model(truth)
        rows = [
            f"{system}.{n} {x} {y} 0 0 0 {zs}\n"
            for system, zs in enumerate([truth[5], 1.5, 2, 3, 4], 1)
            for n, (x, y) in enumerate(observe(model, zs, random), 1)
        ]
        (folder / "mock.cat").write_text("".join(rows))
        fit = st.lens.fit(folder / "mock.par", seed=seed, starts=32, chains=8, ess=200, max_seconds=60)
        gaps = fit.samples - truth
        gaps[:, 2] = (gaps[:, 2] + 90) % 180 - 90
        ranks.append((gaps < 0).mean(axis=0))
    return np.array(ranks)


@pytest.mark.parametrize("mocks", [15, pytest.param(100, marks=pytest.mark.thorough)])
def test_the_truths_ranks_in_the_posteriors_are_uniform(st, tmp_path, mocks):
    ranks = ranks_of_truths(st, tmp_path, mocks)
    assert min(stats.kstest(column, "uniform").pvalue for column in ranks.T) > 0.001
    # Posteriors that are too narrow or too wide change the ranks' spread, which the test above is slow to see.
    assert stats.norm.ppf(ranks.clip(0.001, 0.999)).std() == pytest.approx(1, abs=1.2 / np.sqrt(mocks))
