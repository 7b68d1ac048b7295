"""What `lens fit` reads and refuses, and the files that it writes."""

import json

import numpy as np
import pytest
from lens_mocks import IMAGES, QUICK, read_bayes, write_small_fit
from lens_text import halo, potfile, section

CPU = ["--devices", "cpu"]
MEMBERS = "1 14 -9 1 0.8 20 20.5\n2 -15 -12 1 0.6 80 21\n"


def fit(startile, model="in.par", *flags, folder="out"):
    startile.ok("lens", "fit", model, "-o", folder, "--restart", *CPU, *flags)
    return json.loads((startile.folder / folder / "fit.json").read_text())


def best_of(summary):
    return {row["name"]: row["best"] for row in summary["parameters"]}


def test_abell_s1063_gives_the_known_posterior_in_lenstools_files(startile, lens_data):
    summary = fit(startile, lens_data / "as1063" / "input.par", "--starts", 16, "--chains", 16)
    assert summary["converged"] and not summary["resumed"] and (summary["dof"], summary["shared"]) == (51, [])
    assert summary["chi2"] == pytest.approx(46.98, abs=0.01)
    out = startile.folder / "out"
    chain = read_bayes(out / "bayes.dat")
    assert list(chain) == list(read_bayes(lens_data / "as1063" / "bayes.dat"))
    means = [0.505, -35.9, 19.7, 1216, 0.110, 50.5, 285, -24.9, 31.2, 214, 102.4]
    widths = [0.014, 0.51, 1.0, 14, 0.012, 1.2, 23, 4.7, 3.9, 14, 6.7]
    for row, mean, width in zip(summary["parameters"], means, widths, strict=True):
        assert row["ess"] >= 400 and row["rhat"] < 1.05
        assert abs(row["mean"] - mean) < 0.35 * width and 0.8 < row["std"] / width < 1.25, row
        column = chain[row["name"]]
        assert [column.mean(), column.std(), *np.percentile(column, [16, 50, 84])] == pytest.approx(
            [row[key] for key in ["mean", "std", "p16", "p50", "p84"]], rel=1e-6
        )

    for wanted in [10, 50, 100]:  # Evenly spaced rows must come from most chains.
        assert len(set(np.arange(wanted) * summary["rows"] // wanted % 16)) >= min(wanted, 16)
    assert summary["chi2"] <= chain["Chi2"].min()

    assert "#Chi2tot(dof=51): 46.97" in (out / "best.par").read_text()
    checked = startile.json("lens", "check", "out/best.par")
    assert (checked["chi2"], checked["rms_image"]) == pytest.approx((summary["chi2"], summary["rms_image"]))
    again = startile.json("lens", "check", "out/bestopt.par", "--bayes", "out/bayes.dat")
    assert again["chi2"] == pytest.approx(summary["chi2"]) and again["chi2_rows"] == pytest.approx(chain["Chi2"], 1e-5)

    lines = (out / "chires.dat").read_text().splitlines()
    theirs = (lens_data / "macs1149" / "chires.dat").read_text().splitlines()
    assert lines[:2] == theirs[:2] and [len(line) for line in lines[2:6]] == [len(line) for line in theirs[2:6]]
    assert [len(line) for line in lines[-5:]] == [len(line) for line in theirs[-5:]]
    single = {row[1]: row for row in map(str.split, lines[2:-5]) if row[3] == "1"}
    for image in checked["images"]:
        assert [float(cell) for cell in single[image["id"]][10:12]] == pytest.approx(
            [-image["dx"], image["dy"]], abs=0.006
        )
    assert (out / "corner.png").read_bytes().startswith(b"\x89PNG") and not (out / "corner-2.png").exists()


def test_the_best_model_of_smacs_0723_beats_the_published_one(startile, lens_data):
    folder = lens_data / "smacs0723"
    summary = fit(startile, folder / "input.par", "--best-only", "--starts", 16)
    assert summary["chi2"] <= 28.2 and summary["dof"] == 32
    assert list(best_of(summary)) == list(read_bayes(folder / "bayes.dat"))[2:-1]
    assert sorted(path.name for path in (startile.folder / "out").iterdir()) == [
        *["best.par", "bestopt.par", "checkpoint", "chires.dat", "fit.json"]
    ]
    for name in ["best.par", "bestopt.par"]:
        assert startile.json("lens", "check", f"out/{name}")["chi2"] == pytest.approx(summary["chi2"], rel=1e-6)


def test_distinct_images_are_parted(startile, lens_data):
    summary = fit(startile, lens_data / "smacs0723" / "input.par", "--best-only", "--starts", 16, "--distinct")
    assert summary["chi2"] <= 28.2 and summary["shared"] == summary["inexact"] == []


def test_the_best_model_of_macs_j1149(startile, lens_data):
    summary = fit(startile, lens_data / "macs1149" / "input.par", "--best-only", "--starts", 48)
    assert summary["chi2"] < 130 and summary["shared"]
    assert len(startile.json("lens", "check", "out/best.par")["shared"]) == len(summary["shared"])


@pytest.mark.thorough
def test_smacs_0723_converges(startile, lens_data):
    words = ["lens", "fit", lens_data / "smacs0723" / "input.par", "-o", "out", "--chains", 16, "--max-seconds", 250]
    assert any(startile.run(*words).returncode == 0 for _ in range(6))
    summary = json.loads((startile.folder / "out" / "fit.json").read_text())
    assert summary["chi2"] <= 28.2 and summary["rows"] >= 5000
    assert (startile.folder / "out" / "corner-4.png").exists()


def test_every_kind_of_parameter_comes_back_from_the_files(startile):
    startile.write("members.cat", MEMBERS)
    nfw = section("potential", {"profile": 12, "z_lens": 0.5, "x_centre": 40, "m200": 2e13, "v_disp": 1})
    point = section("potential", {"profile": 7, "z_lens": 0.3, "y_centre": 30, "masse": 0.1})
    more = nfw + section("limit", {"c": "1 3 8", "scale_radius_kpc": "3 40 5"})
    more += point + section("limit", {"masse": "1 0.05 0.2"})
    more += halo(v_disp=90, x_centre=-40, cut_radius=0, core_radius=None)
    more += section("limit", {"cut_radius_kpc": "1 0 300", "core_radius": "1 0 40"})
    more += potfile(cut=None, cutkpc="1 0 40", sigma="3 50 10", vdslope="1 3 5", core=None, corekpc=0.2)
    more += section("cosmolimit", {"omegaM": "1 0.1 0.6", "wX": "3 -1 0.1", "wa": "0 0 0"})
    write_small_fit(startile, image={"z_m_limit": "1 1.1 3 1 0.1 3.5 0.1"}, more=more)
    summary = fit(startile, "in.par", *QUICK, folder="far/away")
    assert list(best_of(summary)) == [
        *["O1 : emass", "O1 : theta (deg)", "O1 : sigma (km/s)", "O2 : rs (arcsec)", "O2 : c", "O3 : M200 (Msol)"],
        *["O4 : rc (arcsec)", "O4 : rcut (arcsec)", "omegaM", "wX", "Redshift of 1.2"],
        *["Pot0 rcut (arcsec)", "Pot0 sigma (km/s)", "Pot0 sigma_slope"],
    ]
    chain = read_bayes(startile.folder / "far/away/bayes.dat")
    assert (chain["O4 : rc (arcsec)"] < chain["O4 : rcut (arcsec)"]).all() and chain["Redshift of 1.2"].min() > 0.3
    assert 0.05 <= chain["O3 : M200 (Msol)"].min() < chain["O3 : M200 (Msol)"].max() <= 0.2
    assert startile.json("lens", "check", "far/away/best.par")["chi2"] == pytest.approx(summary["chi2"], abs=1e-6)
    again = startile.json("lens", "check", "far/away/bestopt.par", "--bayes", "far/away/bayes.dat")
    assert again["chi2"] == pytest.approx(summary["chi2"], abs=1e-6)
    assert again["chi2_rows"] == pytest.approx(chain["Chi2"], abs=1e-4)
    assert (startile.folder / "far/away/corner-2.png").exists()
    assert fit(startile, "far/away/bestopt.par", "--best-only", "--starts", 8)["chi2"] <= summary["chi2"] + 0.01


def test_limits_go_by_their_order_and_starting_values_play_no_part(startile):
    write_small_fit(startile)
    expected = fit(startile, "in.par", *QUICK)
    write_small_fit(
        startile, potential={"v_disp": None, "ellipticity": 1, "angle_pos": 99}, limit={"angle_pos": "1 180 0"}
    )
    found = fit(startile, "in.par", *QUICK)
    assert found["files"].pop("bestopt.par") != expected["files"].pop("bestopt.par")
    assert found == expected

    more = halo(v_disp=20, x_centre=50).replace("potential", "potential 1") + section("limit 7", {"v_disp": "1 1 50"})
    write_small_fit(startile, more=more)
    assert "O2 : sigma (km/s)" in best_of(fit(startile, "in.par", "--best-only", "--starts", 4))
    write_small_fit(startile, more=more + "grid\nnlens_opt 1\nend\n")
    result = startile.ok("lens", "fit", "in.par", "-o", "other", "--best-only", "--starts", 4)
    assert "O2" not in result.stdout and "`nlens_opt` is 1" in result.stderr


def test_a_limit_that_seems_misplaced_and_a_best_value_at_its_bound_are_named(startile):
    far = {"v_disp": 20, "x_centre": 50}
    more = halo(**far) + halo(**far).replace("potential", "potential last") + section("limit last", {"v_disp": "1 1 9"})
    write_small_fit(startile, limit={"v_disp": "1 600 690"}, more=more)
    result = startile.ok("lens", "fit", "in.par", "-o", "out", "--best-only", "--starts", 4)
    assert "belongs to potential number 2" in result.stderr and "meant for number 3" in result.stderr
    assert [line.endswith("at a bound") for line in result.stdout.splitlines()[1:4]] == [False, False, True]


def test_inverse_asks_for_rows_or_for_the_best_model(startile):
    write_small_fit(startile, more="runmode\ninverse 3 0.1 300\nend\n")
    assert fit(startile, "in.par", *QUICK)["rows"] >= 3000
    write_small_fit(startile, more="runmode\ninverse 4 0.1 300\nend\n")
    assert fit(startile, "in.par", *QUICK)["rows"] == 0
    assert not any((startile.folder / "out" / name).exists() for name in ["bayes.dat", "corner.png"])


REFUSALS = [
    ({"limit": {"v_disp": "2 1 2"}}, ["in.par:15", "`v_disp`", "code 2"]),
    ({"limit": {"v_disp": "1 700"}}, ["in.par:15", "`v_disp`"]),
    ({"limit": {"v_disp": "1 700 700"}}, ["in.par:15", "O1 : sigma"]),
    ({"limit": {"v_disp": "1 -9 0"}}, ["in.par:15", "no physical value"]),
    ({"limit": {"v_dis": "1 1 2"}}, ["in.par:16", "v_dis", "`v_disp`?"]),
    ({"limit": {"z_lens": "1 0.2 0.4"}}, ["in.par:16", "`z_lens`"]),
    ({"limit": {"cut_radius": "1 2 4"}}, ["in.par:16", "`cut_radius`", "`profile` 1"]),
    ({"limit": dict.fromkeys(["ellipticity", "angle_pos", "v_disp"], "0 1 2")}, ["in.par", "no free parameter"]),
    ({"more": "limit\nv_disp 1 1 2\nend\n"}, ["in.par:17", "only 1 potential"]),
    ({"more": "cosmolimit\nH0 1 60 80\nend\n"}, ["in.par:18", "`H0`"]),
    ({"more": "cleanlens\ncleanset 2 1.5\nend\n"}, ["in.par:18", "cleanset"]),
    ({"more": "grid\nnlens_op 1\nend\n"}, ["in.par:18", "`nlens_opt`?"]),
    *(({"image": {key: "1 2 a.cat"}}, ["in.par:4", key]) for key in ["arcletstat", "critic", "sourcefit", "shearmap"]),
    ({"image": {"time_delays": "1 a.cat"}}, ["in.par:4", "time_delays"]),
    ({"image": {"sigposArcsec": "1 0.1 1"}}, ["in.par:3", "`sigposArcsec`"]),
    ({"image": {"forme": 10}}, ["in.par:4", "`forme` 10"]),
    ({"image": {"forme": 1}}, ["arcs.cat:1", "`forme` 1"]),
    ({"image": {"multfile": "0 arcs.cat"}}, ["in.par", "multfile"]),
    ({"image": {"multfile": "1 absent.cat"}}, ["in.par:2", "absent.cat"]),
    ({"image": {"z_m_limit": "1 2 -1 1 4 0.1"}}, ["in.par:4", "`z_m_limit`", "code -1"]),
    ({"image": {"z_m_limit": "1 2 1 0.1 0.2 0.1"}}, ["in.par:4", "Redshift of 2.2"]),
    ({"images": IMAGES + IMAGES.splitlines(True)[0]}, ["arcs.cat:7", "exactly where"]),
    ({"image": {"z_m_limit": "1 2 1 1 4 0.1\nz_m_limit 1 1 2.2 0 3 0 0"}}, ["in.par:5", "earlier line"]),
    ({"potential": {"profile": 8}, "limit": {"core_radius": "1 1 2", "core_radius_kpc": "1 1 2"}}, "in.par:17"),
    ({"images": IMAGES + "4.1 3 3 0.1 0.1 0 2 25\n"}, ["arcs.cat:7", "only one image"]),
    ({"images": IMAGES.replace(" 3 25", " 0 25")}, ["arcs.cat:3", "z_m_limit"]),
    ({"images": IMAGES.replace(" 3 25", " 0.2 25")}, ["arcs.cat:3", "not behind"]),
]


@pytest.mark.parametrize("changes, naming", REFUSALS)
def test_what_the_fit_would_drop_is_refused_by_file_line_and_key(startile, changes, naming):
    startile.refuses("lens", "fit", write_small_fit(startile, **changes), "-o", "out", naming=naming)
    assert not (startile.folder / "out").exists()


def test_constraints_that_are_turned_off_are_no_fault(startile):
    off = {"arcletstat": "0 1 a.cat", "critic": "0 1 1 1 1 1", "z_m_limit": "0 2 1 1 4 0.1", "newton": 1}
    write_small_fit(startile, image=off, limit={"z_lens": "0 0 0"}, more="cleanlens\ncleanset 0\nend\n")
    assert len(fit(startile, "in.par", "--best-only", "--starts", 4)["parameters"]) == 3


def test_images_that_no_model_gives_are_named(startile):
    # A round lens has at most two images, so two of these three must share one.
    write_small_fit(startile, IMAGES + "1.3 -5.9 13.2 0.2 0.1 0 2 25\n", limit={"ellipticity": "1 0 0.01"})
    assert fit(startile, "in.par", "--best-only", "--starts", 8)["shared"] == [["1.1", "1.3"]]
    words = ["lens", "fit", "in.par", "-o", "apart", "--distinct", "--starts", 8]
    startile.refuses(*words, naming=["1.1, 1.3", "--starts"])
    startile.refuses(*words, "--forme", 0, naming="--distinct")
    assert not (startile.folder / "apart").exists()
