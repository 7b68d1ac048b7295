"""The `lens` commands on halos at several redshifts, and searches that must be complete."""

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose

COSMOLOGY = "cosmology\n H0 70\n omegaM 0.3\n omegaX 0.7\n end\n"
# profile 81: x, y, ellipticity, angle, core, cut, v_disp, z
CLUSTER = (0, 0, 0.4, 30, 8, 200, 1000, 0.4)
GROUP = (6, -4, 0.2, 0, 2, 60, 450, 0.9)


def par(*halos, more="field\n dmax 70\n end\n"):
    keys = ["x_centre", "y_centre", "ellipticity", "angle_pos", "core_radius", "cut_radius", "v_disp", "z_lens"]
    rows = ["".join(f" {key} {value!r}\n" for key, value in zip(keys, halo, strict=True)) for halo in halos]
    return "".join(f"potential\n profile 81\n{row} end\n" for row in rows) + COSMOLOGY + more + "finish\n"


def columns(rows, *names):
    return np.array([[row[name] for name in names] for row in rows])


def test_the_images_of_two_planes(startile, workers):
    expected = [
        (-7.3964695, 27.2039471, 4.5313604, 0),
        (19.7803055, -19.6609532, 89.6056969, 6919.1055606),
        (21.5835195, -17.5504634, -103.6751500, 6920.9629548),
        (-13.5429244, -12.6076256, -5.3257126, 10551.6884066),
        (-0.7492742, -3.0005923, 1.6003862, 12147.4620983),
    ]
    words = ["lens", "images", startile.write("m.par", par(CLUSTER, GROUP)), "--source", "2,1,3"]
    found = startile.json(*words, *workers.flags, ranks=workers.ranks)["images"]
    assert_allclose(columns(found, "x", "y"), np.array(expected)[:, :2], rtol=0, atol=1e-6)
    assert_allclose(columns(found, "mu", "delay_days"), np.array(expected)[:, 2:], rtol=1e-6, atol=0)
    assert [row["kind"] for row in found] == ["minimum", "minimum", "saddle", "saddle", "maximum"]

    rows = [f"1.{n} {x} {y} 1 1 0 3\n" for n, (x, y, _, _) in enumerate(expected)]
    check = ["lens", "check", "m.par", startile.write("i.cat", "".join(rows))]
    assert startile.json(*check)["rms_image"] < 1e-5
    assert startile.json(*check, "--planes", "summed")["rms_source"] > 0.5


def test_points_maps_and_curves_agree(startile):
    startile.write("m.par", par(CLUSTER, GROUP))
    names = ["alphax", "alphay", "kappa", "gamma1", "gamma2", "mu", "rotation"]
    startile.ok("lens", "maps", "m.par", "-o", "m", "--zs", 3, "--size", 5, "--maps", ",".join(names), "--png")
    np.savetxt(startile.folder / "p.txt", np.reshape(np.meshgrid(*[np.linspace(-70, 70, 5)] * 2), (2, -1)).T)
    words = ["lens", "points", "m.par", "p.txt", "--zs", 3]
    rows = startile.json(*words)["points"]
    for name in names:
        pixels, header = fits.getdata(startile.folder / f"m-{name}.fits", header=True)
        assert_allclose(pixels.ravel(), columns(rows, name)[:, 0], rtol=1e-9, atol=1e-10)
    assert header["PLANES"] == "traced" and abs(pixels).max() > 1e-3
    assert {row["potential"] for row in rows} == {None}
    table = startile.ok(*words).stdout.splitlines()
    assert table[0] == "# x y alphax alphay kappa gamma1 gamma2 mu potential rotation"
    assert np.isnan(np.loadtxt(table)[:, 8]).all()

    (curve, *_) = startile.json("lens", "curves", "m.par", "--zs", 3, "--step", 0.5)["curves"]
    np.savetxt(startile.folder / "p.txt", curve["critical"])
    rows = startile.json(*words)["points"]
    assert abs(columns(rows, "mu")).min() > 1e6
    assert_allclose(columns(rows, "x", "y") - columns(rows, "alphax", "alphay"), curve["caustic"], atol=1e-8)


def test_the_plain_sum_has_a_potential_and_masses_are_always_summed(startile):
    files = [startile.write(f"{n}.par", par(*halos)) for n, halos in enumerate([[CLUSTER, GROUP], [CLUSTER], [GROUP]])]
    startile.write("p.txt", "3 4\n-20 11\n")
    both, first, second = (startile.points(name, "p.txt", "--zs", 3, "--planes", "summed") for name in files)
    additive = [2, 3, 4, 5, 6, 8]
    assert_allclose(both[:, additive], (first + second)[:, additive], rtol=1e-12)
    assert_allclose(startile.points("0.par", "p.txt", "--zs", 0.8), startile.points("1.par", "p.txt", "--zs", 0.8))
    startile.refuses("lens", "maps", "0.par", "-o", "m", "--zs", 3, "--maps", "potential", naming="--planes summed")
    both, first, second = (startile.json("lens", "mass", name, "--radii", 20)["masses"][0]["mass"] for name in files)
    assert both == pytest.approx(first + second, rel=1e-8)
    for name in files:
        startile.ok("lens", "maps", name, "-o", name[0], "--maps", "mass", "--size", 9, "--centres", "seen")
    both, first, second = (fits.getdata(startile.folder / f"{n}-mass.fits") for n in range(3))
    assert_allclose(both, first + second, rtol=1e-9)


def test_a_seen_centre_is_traced_to_its_plane(startile):
    startile.write("p.txt", "6 -4\n30 2\n")
    (x, y, alpha_x, alpha_y, *_), _ = startile.points(startile.write("near.par", par(CLUSTER)), "p.txt", "--zs", 0.9)
    startile.write("placed.par", par(CLUSTER, (float(x - alpha_x), float(y - alpha_y), *GROUP[2:])))
    startile.write("seen.par", par(CLUSTER, GROUP))

    def rays(*words):
        return columns(startile.json("lens", "points", *words, "p.txt", "--zs", 3)["points"], "alphax", "kappa")

    assert_allclose(rays("seen.par", "--centres", "seen"), rays("placed.par"), atol=1e-9)
    words = ["lens", "points", "seen.par", "p.txt", "--zs", 3]
    startile.refuses(*words, "--centres", "seen", "--planes", "summed", naming=["--centres", "--planes"])
    startile.refuses(*words, "--planes", "one", naming="--planes")


def test_samples_are_traced_too(startile):
    names = [startile.write(f"{v}.par", par(CLUSTER, (*GROUP[:6], v, 0.9))) for v in [400, 450, 500]]
    startile.write("p.txt", "-70 -70\n")
    each = [startile.json("lens", "points", name, "p.txt", "--zs", 3)["points"][0] for name in names]
    (spread,) = startile.json("lens", "points", *names, "p.txt", "--zs", 3)["points"]
    assert spread["rotation_p50"] == pytest.approx(each[1]["rotation"]) and spread["potential_p50"] is None
    startile.ok("lens", "maps", *names, "-o", "m", "--zs", 3, "--size", 3, "--maps", "alphax")
    mean = fits.getdata(startile.folder / "m-alphax-mean.fits")[0, 0]
    assert mean == pytest.approx(columns(each, "alphax").mean(), abs=1e-9)


def test_a_source_behind_a_round_lens(startile):
    startile.write("m.par", par((0, 0, 0, 0, 2, 200, 700, 0.4), more=""))
    ring, centre = startile.json("lens", "images", "m.par", "--source", "0,0,2", "--png")["images"]
    assert (ring["kind"], ring["mu"], ring["parity"], centre["kind"]) == ("ring", None, None, "maximum")
    assert ring["radius"] == pytest.approx(12.29483, abs=1e-5) and centre["radius"] is None
    (cut,) = startile.json("lens", "images", "m.par", "--source", "0,0,2", "--field", "10,20,1,5")["images"]
    assert cut["kind"] == "ring" and cut["radius"] == pytest.approx(ring["radius"])
    (sliver,) = startile.json("lens", "images", "m.par", "--source", "0,0,2", "--field", "12,13,-0.1,0.1")["images"]
    assert sliver["radius"] == pytest.approx(ring["radius"], abs=1e-6)
    result = startile.ok("lens", "images", "m.par", "--source", "1e-6,0,2")
    table = np.genfromtxt(result.stdout.splitlines(), names=True, dtype=None, encoding="utf-8")
    assert result.stderr == "" and sorted(table["kind"]) == ["maximum", "minimum", "saddle"]
    assert_allclose(table["y"], 0, atol=1e-4)


def test_images_outside_the_models_field_are_listed(startile, example):
    startile.write("members.cat", example.with_name("members.cat").read_text())
    startile.write("small.par", example.read_text().replace("dmax 80", "dmax 25"))
    source = ["--source", "4,3,1.5"]
    whole = startile.json("lens", "images", example, *source, "--field", "-300,300,-300,300")["images"]
    found = startile.json("lens", "images", "small.par", *source, "--png")["images"]
    whole, found = ([row for row in rows if abs(row["mu"]) >= 0.01] for rows in (whole, found))
    assert len(whole) == 5 and abs(columns(whole, "x", "y")).max() > 25
    assert_allclose(columns(found, "x", "y", "delay_days"), columns(whole, "x", "y", "delay_days"), atol=1e-5)
    assert len(startile.json("lens", "images", "small.par", *source, "--field", "-25,25,-25,25")["images"]) == 3
