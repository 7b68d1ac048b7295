"""The chi2 of `lens check`, against Lenstool's published figures."""

import numpy as np
import pytest
from lens_mocks import read_bayes, small_fit, write_small_fit

CATALOGUES = {"as1063": "mul_gold.cat", "smacs0723": "arcs.dat", "macs1149": "imawcs_spiral_secured.mul"}
SIGPOS = {"as1063": 0.5, "smacs0723": 0.44271887242357316, "macs1149": 0.5}
# chi2 and ln L of best.par, as Lenstool 6.8 gives them for each `forme`.
LENSTOOL = {
    "as1063": {-1: (61.5212, -53.3397), 0: (41.40469, 52.39632), 4: (42.32511, 56.75962), 7: (45.38420, 55.23007)},
    "smacs0723": {
        -1: (28.1422, -26.5653),
        0: (28.57312, 102.48106),
        4: (30.38556, 109.33026),
        7: (34.09801, 107.47403),
    },
    "macs1149": {0: (403.4614, 11.32426), 4: (470.6614, 10.96076), 7: (892.2664, -199.8417)},
}


def check_best(startile, folder, forme, *flags, **options):
    words = [folder / "best.par", folder / CATALOGUES[folder.name], "--forme", forme, "--sigpos", SIGPOS[folder.name]]
    return startile.json("lens", "check", *words, *flags, **options)


@pytest.mark.parametrize("cluster", LENSTOOL)
def test_best_models_have_lenstools_chi2(startile, lens_data, cluster):
    for forme, (chi2, ln_likelihood) in LENSTOOL[cluster].items():
        found = check_best(startile, lens_data / cluster, forme)
        limit = chi2 * (1e-4 if forme < 0 else 1e-5)
        assert (found["chi2"], found["ln_likelihood"]) == pytest.approx((chi2, ln_likelihood), abs=limit), forme


def test_a_lost_image_leaves_no_chi2(startile, lens_data):
    found = check_best(startile, lens_data / "macs1149", -1)
    assert (found["chi2"], found["ln_likelihood"]) == (None, None)


def test_the_published_chain_of_smacs_0723_row_by_row(startile, lens_data, workers):
    folder = lens_data / "smacs0723"
    words = [folder / "input.par", "--bayes", folder / "bayes.dat", *workers.flags]
    found = np.array(startile.json("lens", "check", *words, ranks=workers.ranks)["chi2_rows"], float)
    chain = read_bayes(folder / "bayes.dat")
    is_behind = np.minimum(chain["Redshift of 9.2"], chain["Redshift of 25.3"]) > 0.39
    assert is_behind.sum() == 70 and np.isnan(found[~is_behind]).all()
    errors = np.abs(found / chain["Chi2"] - 1)[is_behind]
    assert errors.max() <= 1.3e-3 and np.median(errors) < 1.5e-6


def test_the_published_rows_of_abell_s1063(startile, lens_data):
    folder = lens_data / "as1063"
    found = startile.json("lens", "check", folder / "input.par", "--bayes", folder / "bayes.dat")["chi2_rows"]
    assert found == pytest.approx(read_bayes(folder / "bayes.dat")["Chi2"], rel=3e-3)


def test_the_model_gives_the_catalogue_and_the_error_unless_flags_do(startile):
    def chi2(*flags, **image):
        return startile.json("lens", "check", write_small_fit(startile, image=image), *flags)["chi2"]

    plain = chi2()
    assert chi2(sigposArcsec=None) == pytest.approx(plain * (0.3 / 0.2) ** 2)
    assert chi2(sigposArcsec=None, sigpos=0.09) == chi2(sigposArcsec="0 0.3 1") == pytest.approx(plain)
    assert chi2("--sigpos", 0.6, sigposArcsec="1 0.1 1") == pytest.approx(plain / 4)
    assert chi2("--forme", 4) == chi2(forme=4) != plain
    rows = startile.json("lens", "check", write_small_fit(startile, image={"forme": -10}))
    squares = [row["dx"] ** 2 + row["dy"] ** 2 for row in rows["images"]]
    assert rows["chi2"] == pytest.approx(sum(squares / np.repeat([0.02, 0.01, 0.03], 2)), rel=1e-4)


def test_a_likelihood_that_we_lack_costs_check_only_its_chi2(startile):
    result = startile.ok("lens", "check", write_small_fit(startile, image={"forme": 6}), "--json")
    assert '"chi2": null' in result.stdout.replace('":n', '": n') and "`forme` 6" in result.stderr
    startile.write("bare.csv", "id,x,y,z\n1.1,-5.66,13.34,2\n1.2,0.41,-8.17,2\n")
    startile.write("axes.par", small_fit(image={"forme": -10}))
    assert startile.json("lens", "check", "axes.par", "bare.csv")["chi2"] is None
    startile.refuses("lens", "check", "in.par", "--sigpos", 1, naming=["in.par:4", "`forme` 6"])
    startile.refuses("lens", "check", write_small_fit(startile, image={"multfile": None}), naming="`multfile`")
