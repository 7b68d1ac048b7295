"""`lens images`, `curves`, `check` and `mass`."""

import json
import re

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose

SPHERE = """runmode
 reference 3 0.001 -30
 end
cosmology
 H0 70
 omegaM 0.3
 omegaX 0.7
 end
field
 dmax 30
 end
potential
 profile 1
 z_lens 0.3
 v_disp 800
 end
"""


def columns(rows, *names):
    return np.array([[row[name] for name in names] for row in rows])


def test_the_images_of_a_published_model(startile, lens_data, workers):
    model = lens_data / "as1063" / "best.par"
    expected = np.loadtxt(lens_data / "as1063" / "images.txt")
    asked = ["--source", "-11.2311,10.2073,1.2279", "--image", f"{expected[2, 0]},{expected[2, 1]},1.2279"]
    found = startile.json("lens", "images", model, *asked, *workers.flags, ranks=workers.ranks)["images"]
    for source in [0, 1]:
        rows = [row for row in found if row["source"] == source and abs(row["mu"]) >= 0.01]
        assert_allclose(columns(rows, "x", "y"), expected[:, :2], rtol=0, atol=1e-6)
        assert_allclose(columns(rows, "mu", "delay_days"), expected[:, 2:], rtol=1e-6, atol=0)
        assert [(row["kind"], row["parity"]) for row in rows] == [("minimum", 1), ("minimum", 1), ("saddle", -1)]
    observed = np.loadtxt(lens_data / "as1063" / "mul_gold.cat")[2::-1, 1:3]
    assert_allclose(columns(rows, "ra", "dec"), observed, rtol=0, atol=1 / 3600)


def test_images_planted_in_a_published_model_come_back(startile, lens_data):
    model = lens_data / "macs1149" / "best.par"
    random = np.random.default_rng(1)
    curves = startile.json("lens", "curves", model, "--zs", 3, "--field", "-60,60,-60,60", "--step", 0.1)["curves"]
    vertices = np.vstack([curve["critical"] for curve in curves])
    centres = np.array(re.findall(r"x_centre\s+(\S+)\s+y_centre\s+(\S+)", model.read_text()), float)
    places = np.vstack([random.choice(vertices, 250), centres[abs(centres).max(1) < 59]])
    reach = np.where(np.arange(len(places)) < 250, 0.02, 10 ** random.uniform(-1.7, 0, len(places)))
    turn = random.uniform(0, 2 * np.pi, len(places))
    np.savetxt(startile.folder / "p.txt", places + (reach * [np.cos(turn), np.sin(turn)]).T)
    rays = startile.points(model, "p.txt", "--zs", 3)
    rays = rays[abs(rays[:, 7]) >= 0.01]
    rows = [f"s{n} {x - ax:.17g} {y - ay:.17g} 1 1 0 3\n" for n, (x, y, ax, ay) in enumerate(rays[:, :4])]
    startile.write("sources.cat", "#REFERENCE 3 177.398730 22.398529\n" + "".join(rows))
    found = startile.json("lens", "images", model, "--sources", "sources.cat", "--field", "-61,61,-61,61")["images"]
    assert len(rays) > 300 and found[-1]["id"] == f"s{len(rays) - 1}"
    source, x, y = columns(found, "source", "x", "y").T
    back = source[np.hypot(x - rays[source.astype(int), 0], y - rays[source.astype(int), 1]) < 1e-4]
    assert list(back) == list(range(len(rays)))


def test_checks_give_the_published_figures(startile, lens_data, workers):
    def check(model, catalogue, *flags):
        words = ["lens", "check", lens_data / model / "best.par", lens_data / model / catalogue, *flags]
        return startile.json(*words, *workers.flags, ranks=workers.ranks)

    for barycentre, rms in [("mu", 0.4947), ("mean", 0.5546)]:
        found = check("as1063", "mul_gold.cat", "--barycentre", barycentre)
        assert (found["n_systems"], found["n_images"], found["n_matched"]) == (19, 50, 50)
        assert found["rms_image"] == pytest.approx(rms, abs=5e-5)

    found = check("macs1149", "imawcs_spiral_secured.mul")
    assert (found["n_systems"], found["n_matched"], round(found["rms_image"], 3)) == (47, 152, 0.809)
    lines = [line.split() for line in (lens_data / "macs1149" / "chires.dat").read_text().splitlines()]
    theirs = {row[1]: (-float(row[10]), float(row[11])) for row in lines if len(row) == 13 and row[3] == "1"}
    apart = {row["id"]: np.hypot(*np.subtract((row["dx"], row["dy"]), theirs[row["id"]])) for row in found["images"]}
    assert (np.percentile(list(apart.values()), [50, 90]) < [0.03, 0.06]).all()
    assert {name for name, distance in apart.items() if distance > 1} == {"21.2", "1006.3"}
    rest = [row for row in found["images"] if apart[row["id"]] < 1]
    assert np.sqrt((columns(rest, "dx", "dy") ** 2).sum(1).mean()) == pytest.approx(0.739, abs=5e-4)


def test_systems_their_redshifts_and_what_is_left_out(startile):
    limits = "image\n z_m_limit 1 A.0 C1 3 2.5 0.1 0.1\n z_m_limit 2 7 1 1 4 0.1\n end\n"
    startile.write("m.par", SPHERE + limits)
    rows = [("A.1", 20, 1), ("C1a", 19, 0), ("A.2", -11, 1), ("C1b", -12, 0), ("alone", 5, 2), ("7.1", 3, 0)]
    rows += [("7.2", 9, 0), ('"x.1', 60, 0), ('"x.2', 40, 2)]
    lines = [f"{name} {x} 0 1 1 0 {z}" for name, x, z in rows]
    text = "\r\n".join(["\ufeff#REFERENCE 3 0.001 -30", "ID X Y a b angle z", *lines])
    result = startile.ok("lens", "check", "m.par", startile.write("i.cat", text), "--png")
    assert "only one image: alone" in result.stderr and "behind the lens: 7" in result.stderr
    assert "# n_systems 3, n_images 6, n_matched 4, n_left_out 3, rms_image nan," in result.stdout
    assert startile.files()["check.png"].startswith(b"\x89PNG")
    found = startile.json("lens", "check", "m.par", "i.cat")["images"]
    assert [(row["system"], row["z"]) for row in found] == [("A", 2.5), ("C1", 2.5)] * 2 + [('"x', 2)] * 2
    assert found[-1]["dx"] is None and found[0]["dy"] == pytest.approx(0, abs=1e-9)

    seen = startile.json("lens", "images", "m.par", "--images", "i.cat", "--field", "-70,70,-9,9")["images"]
    assert {row["z"] for row in seen if row["id"] == "A.1"} == {2.5} and len({row["source"] for row in seen}) == 7
    sources = startile.json("lens", "images", "m.par", "--sources", "i.cat")["images"]
    assert {row["z"] for row in sources if row["id"] == "A.2"} == {1}
    assert {row["z"] for row in sources if row["id"] == "C1b"} == {2.5}


def test_a_heading_names_a_catalogues_columns(startile):
    startile.write("m.par", SPHERE)
    plain = startile.write("a.cat", "1.1 0.006 -30 1 1 0 2\n1.2 359.997 -30.0001 1 1 0 0\n")
    named = startile.write("b.csv", 'z,Dec,"ID",RA\r\n2,-30,1.1,0.006\r\n,-30.0001,1.2,359.997\r\n')
    assert startile.json("lens", "check", "m.par", named) == startile.json("lens", "check", "m.par", plain)
    startile.write("c.cat", "# id RA Dec z a b mag\n1.1 0.006 -30 2 1 1 24\n1.2 359.997 -30 2 1 1 24\n")
    assert [row["z"] for row in startile.json("lens", "check", "m.par", "c.cat")["images"]] == [2, 2]
    startile.refuses("lens", "check", "m.par", startile.write("d.csv", "id,RA,Dec\n1.1,0,-30\n"), naming="heading")


def test_a_position_in_the_wrong_frame_is_refused(startile):
    startile.write("m.par", SPHERE)
    startile.refuses("lens", "images", "m.par", "--source", "0.002,-30.001,2", naming="add `--sky`")
    startile.refuses("lens", "images", "m.par", "--image", "4,3,2", "--sky", naming="over a degree")
    startile.refuses("lens", "mass", "m.par", "--radii", 5, "--centre", "0.002,-30.001", naming="add `--sky`")
    startile.refuses("lens", "mass", "m.par", "--radii", 5, "--sky", naming="--centre")


def test_the_models_forme_chooses_the_barycentre(startile, lens_data):
    words = ["lens", "check", lens_data / "as1063" / "bestopt.par", lens_data / "as1063" / "mul_gold.cat"]
    found = startile.json(*words)
    assert found["rms_image"] == found["rms_matched"] == pytest.approx(0.4947, abs=1e-4)
    assert startile.json(*words, "--barycentre", "mean")["rms_image"] == pytest.approx(0.5546, abs=1e-4)

    startile.write("i.cat", "#REFERENCE 3 0.001 -30\n1.1 19 0 1 1 0 2\n1.2 -13 0 1 1 0 2\n")
    check = ["lens", "check", "m.par", "i.cat"]
    startile.write("m.par", SPHERE + "image\n forme 4\n end\n")
    first, second = startile.json(*check)["images"]
    assert first["dx"] * abs(first["mu"]) ** 0.5 == pytest.approx(-second["dx"] * abs(second["mu"]) ** 0.5)
    startile.write("m.par", SPHERE + "image\n forme 8\n end\n")
    assert startile.json(*check) == startile.json(*check, "--barycentre", "mean")
    startile.write("m.par", SPHERE + "image\n forme -3\n end\n")
    startile.refuses(*check, naming=["forme", "--barycentre"])


def test_a_lost_image_leaves_no_rms(startile, lens_data):
    folder = lens_data / "as1063"
    found = startile.json("lens", "check", folder / "input.par", folder / "mul_gold.cat", "--barycentre", "mu")
    assert (found["n_matched"], found["rms_image"], round(found["rms_matched"], 1)) == (16, None, 2.7)


def test_a_sample_with_its_source_in_front_has_no_images(startile, lens_data):
    folder = lens_data / "smacs0723"
    rows = [line for line in (folder / "arcs.dat").read_text().splitlines(True) if line.startswith("9.1")]
    words = ["lens", "images", folder / "input.par", "--bayes", folder / "bayes.dat", "--json"]
    result = startile.ok(*words, "--images", startile.write("nine.cat", "".join(rows)))
    assert "30 of the 100 samples" in result.stderr
    assert max(row["n_found"] for row in json.loads(result.stdout)["images"]) == 70


def test_a_singular_centre_in_a_corner_is_no_curve(startile):
    startile.write("m.par", SPHERE)
    startile.ok("lens", "curves", "m.par", "--zs", 2, "--field", "0,30,0,30", "-o", "c.JSON")
    (curve,) = json.loads(startile.files()["c.JSON"])["curves"]
    assert not curve["closed"] and np.ptp(np.hypot(*np.transpose(curve["critical"]))) < 1e-5


def test_a_source_on_the_sky_and_the_table(startile):
    startile.write("m.par", SPHERE)
    first, second = startile.json("lens", "images", "m.par", "--source", "2,1,2")["images"]
    assert first["ra"] > 359 and second["ra"] < 1
    startile.ok("lens", "images", "m.par", "--image", f"{first['ra']},{first['dec']},2", "--sky", "-o", "t", "--png")
    table = np.genfromtxt(startile.folder / "t", names=True, dtype=None, encoding="utf-8")
    assert_allclose(table["x"], [first["x"], second["x"]], atol=1e-7)
    assert list(table["kind"]) == ["minimum", "saddle"] and "images.png" in startile.files()
    far = ["lens", "images", "m.par", "--source", "99,0,2"]
    assert len(startile.json(*far)["images"]) == 1
    assert "no image in the field" in startile.ok(*far, "--field", "-30,30,-30,30").stderr


def test_curves_as_json_regions_and_a_table(startile, lens_data, workers):
    words = ["lens", "curves", lens_data / "as1063" / "best.par", "--zs", 2, "--field", "-30,10,-20,25"]
    curves = startile.json(*words, "-o", "c.reg", "--png", *workers.flags, ranks=workers.ranks)["curves"]
    assert {curve["closed"] for curve in curves} == {True, False}
    assert all(np.hypot(*np.diff(curve["critical"], axis=0).T).max() < 0.1 for curve in curves)
    vertices = np.vstack([np.hstack([curve["critical"], curve["caustic"]]) for curve in curves])
    assert_allclose(np.loadtxt(startile.ok(*words, "--tile", 99).stdout.splitlines())[:, 2:], vertices, atol=1e-5)

    first, *lines = startile.files()["c.reg"].decode().splitlines()
    shape = r"(polygon|line)\(([-\d.,]+)\) # color=(?:red tag=\{critical\}|yellow tag=\{caustic\})"
    shapes = [re.fullmatch(shape, line).groups() for line in lines]
    assert first == "fk5" and len(shapes) == 2 * sum(1 if c["closed"] else len(c["critical"]) - 1 for c in curves)
    ra, dec = np.array(next(text for kind, text in shapes if kind == "polygon").split(","), float).reshape(-1, 2).T
    np.savetxt(startile.folder / "p.txt", np.column_stack([ra, dec]))
    back = startile.points(words[2], "p.txt", "--sky", "--zs", 2)[:, :2]
    assert_allclose(back, next(curve["critical"] for curve in curves if curve["closed"]), atol=2e-5)


def test_the_mass_map_and_enclosed_masses_agree(startile, example):
    grid = ["--size", 1201, "--field", "-30,30,-30,30", "--tolerance", 1e-6]
    startile.ok("lens", "maps", example, "-o", "m", "--maps", "mass,kappa", "--zs", "norm", *grid, "--png")
    mass, header = fits.getdata(startile.folder / "m-mass.fits", header=True)
    z = (np.arange(10000) + 0.5) * 0.4 / 10000
    distance = 299792.458 / 70 * 0.4 * np.mean((0.3 * (1 + z) ** 3 + 0.7) ** -0.5) / 1.4
    unit = 299792.458**2 * 2.325968e8 * distance * (np.pi / 648000) ** 2 / (4 * np.pi)
    assert_allclose(mass, unit * fits.getdata(startile.folder / "m-kappa.fits"), rtol=1e-9)
    assert (header["BUNIT"], header["TOLERANC"]) == ("solMass/arcsec2", 1e-6)

    found = startile.json("lens", "mass", example, "--centre", "-6,4", "--radii", "12,20", ranks=3)["masses"]
    x, y = np.meshgrid(*[np.linspace(-30, 30, 1201)] * 2)
    summed = [mass[np.hypot(x + 6, y - 4) < radius].sum() * 0.05**2 for radius in [12, 20]]
    assert_allclose(columns(found, "mass")[:, 0], summed, rtol=1e-3)
    assert found[1]["radius_kpc"] == pytest.approx(20 * distance * 1000 * np.pi / 648000)


@pytest.mark.parametrize(
    "words, naming",
    [
        ("images m.par", "--source"),
        ("images m.par --source 1,2", "X,Y,Z"),
        ("images m.par --source 1,2,0.3", "not behind"),
        ("images m.par --image 1,x,2", "--image"),
        ("images bare.par --source 1,2,2 --sky", "reference"),
        ("images m.par --source 1,2,2 --field -1e6,1e6,0,1", "--field"),
        ("images m.par --sources short.cat", "short.cat:1"),
        ("curves m.par", "--zs"),
        ("curves m.par --zs 2 --step 0", "--step"),
        ("curves m.par --zs 2 --step 1e-5", "cells"),
        ("curves bare.par --zs 2 -o c.reg", "reference"),
        ("check m.par short.cat", "id x y a b angle z"),
        ("check m.par single.cat", "no system"),
        ("check m.par pair.cat --barycentre median", "--barycentre"),
        ("check m.par pair.cat -o pair.cat", "pair.cat"),
        ("check limit.par pair.cat", "z_m_limit"),
        ("mass m.par --radii 1,-2", "--radii"),
        ("mass m.par --radii 1 --centre 3", "X,Y"),
        ("maps m.par -o m --zs 2 --tolerance -1", "--tolerance"),
    ],
)
def test_bad_input(startile, words, naming):
    startile.write("m.par", SPHERE)
    startile.write("bare.par", SPHERE.replace("reference 3 0.001 -30", ""))
    startile.write("limit.par", SPHERE + "image\n z_m_limit 1 3 2.5\n end\n")
    startile.write("short.cat", "1.1 0 -30 2\n")
    startile.write("single.cat", "1.1 0 -30 1 1 0 2\n")
    startile.write("pair.cat", "1.1 0 -30 1 1 0 2\n1.2 0.002 -30 1 1 0 2\n")
    startile.refuses("lens", *words.split(), naming=naming)
