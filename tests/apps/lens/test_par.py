"""Lenstool's model files: what is read, and what is refused."""

import itertools
import math

import numpy as np
import pytest
from lens_text import COSMOLOGY, PLAIN, POINTS, REFERENCE, halo, potfile, values
from numpy.testing import assert_allclose, assert_array_equal

FRENCH = (
    "cosmologie\nmodel 1\nH0 70.\nomega .3\nlambda +7e-1\nomegaK 0.\nend\nend\ngrille\nnlentille 30.0\nend\n"
    "potentiel O1 # main\nprofil 81.0\nv_disp 1\nv_disp 800.\nx_center 2\ny_center -3\nellipticite .4\nz_lens 0.3\n"
    "ellipticity_angle 30\nrcore 5\nrcut 100\nmag 17\nend\nlimit O1\nv_disp 1 5 9\nend\nfini\npotentiel junk"
)


OLD_HEADING = (
    "Wed Jun  4 10:20:30 2008\n\nSource plane optimization\nChi2tot(dof=4): 3.21\nlog(Evidence) : -6.0\n"
    "4.0 z:2.21 dlsds:0.72\nn_Warning: 0\n"
)


@pytest.mark.parametrize(
    "text",
    [
        FRENCH,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.upper().rstrip(),
        PLAIN.replace(" ", "\t\u00a0 "),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        b"# caf\xe9\n" + PLAIN.encode(),
        halo(core_radius_kpc=0) + COSMOLOGY,
        b"\xfe\xff" + PLAIN.encode("utf-16-be"),
        ("# " + "é😀" * 30000 + "\n" + PLAIN).encode("utf-16"),
        ("# " + "é😀" * 30000 + "\n").encode() + b"#" + b"\xe9" * 50000 + b"\n" + PLAIN.encode(),
        COSMOLOGY.encode("utf-8-sig") + halo().encode("utf-8-sig"),
        OLD_HEADING + PLAIN,
        "4 June 2008\nImage plane optimization\n" + PLAIN,
        COSMOLOGY + halo(ellipticity=None, gamma=0.4, core_radius=None, re=5, v_disp=None, sigma_e=800),
        COSMOLOGY + halo(cut_radius=None, virial_radius=100, identity="O1 main", mag=17, rhos=1e13, ellip_pot=0.1),
        PLAIN + "potfile\nfilein 0\nsigma 0 -1 0\nend\nobservation\nbruit 1\nend\nimage\nnewton 1\nend\n",
        PLAIN + "grid\nnlens 9\nend\nfini\n",
        PLAIN + halo(z_lens=2),
        PLAIN + halo(x_centre=40) + "grid\nnlens 1\nend\n",
    ],
    ids=itertools.count(),
)
def test_dialects_give_the_same_values(startile, text):
    assert_array_equal(values(startile, text), values(startile, PLAIN))


def test_kpc_wins_in_either_order(startile):
    expected = values(startile, COSMOLOGY + halo(z_lens=0.3475, cut_radius=203.38469))
    for first, second in [("cut_radius 1", "cut_radius_kpc 1000"), ("cut_radius_kpc 1000", "cut_radius 1")]:
        text = halo(z_lens=0.3475, cut_radius=None).replace("end", f"{first}\n{second}\nend")
        assert_allclose(values(startile, COSMOLOGY + text), expected, rtol=1e-6)


def test_a_kpc_radius_of_zero_does_not_hide_its_synonym(startile):
    assert_array_equal(
        values(startile, halo(core_radius_kpc=50, scale_radius_kpc=0)), values(startile, halo(core_radius_kpc=50))
    )


def test_profile_5_is_profile_1_and_unused_radii_are_ignored(startile):
    five = halo(profile=5, core_radius=None, cut_radius=-1, rcore=3)
    assert_array_equal(values(startile, five), values(startile, halo(profile=1)))
    assert_array_equal(values(startile, halo(profile=8)), values(startile, halo(cut_radius=None)))


def test_positions_in_degrees(startile):
    reference = "runmode\nreference 1 23:59:59.76 -00:30:45\nend\n"
    ra, dec = 359.999, -0.5125

    def sky(x, y):
        return (ra - x / 3600 / math.cos(math.radians(dec))) % 360, dec + y / 3600

    model = reference + halo(x_centre=None, y_centre=None, x_centre_wcs=sky(2, -3)[0], y_centre_wcs=sky(2, -3)[1])
    points = "".join("{!r} {!r}\n".format(*sky(x, y)) for x, y in [(10, 7), (-20.5, 3)])
    assert_allclose(values(startile, model, points, "--sky"), values(startile, halo()), rtol=1e-8)


@pytest.mark.parametrize(
    "kind, head, position",
    [
        (1, "", "2 -3"),
        (3, "", f"{30 - 4 / 3600!r} {60 - 3 / 3600!r}"),
        (1, "#REFERENCE 0 0 0\n", f"{30 - 4 / 3600!r} {60 - 3 / 3600!r}"),
        (3, "#REFERENCE 3 30 60\n", "2 -3"),
        (1, "#REFERENCE 3 30.01 60.01\n", f"{(36 + 4) * math.cos(math.radians(60.01))!r} -39"),
    ],
)
def test_a_potfile_row_is_a_scaled_halo(startile, kind, head, position):
    startile.write("members.cat", f"{head}# id x y\n7 {position} 2 1 30 17.5 0.3 more\n")
    model = REFERENCE + potfile(filein=f"{kind} members.cat", slope="0 5", vdslope="0 3")
    same = halo(ellipticity=0.6, v_disp=200 * 10 ** (1 / 3), core_radius=0.1 * 10**0.5, cut_radius=10 * 10**0.4)
    assert_allclose(values(startile, model), values(startile, same), rtol=1e-8)


def test_warnings_come_on_success_only(startile):
    startile.write("members.cat", "1 0 0 1 1 0 20\n2 5 5 1 1 0 20\n")
    startile.write("m.par", potfile(sigma="1 100 300") + "grid\nnlens 1\nend\n")
    command = ["lens", "points", "m.par", startile.write("p.txt", POINTS), "--zs"]
    warnings = startile.ok(*command, 2).stderr
    assert "best.par" in warnings and "nlens" in warnings
    startile.refuses(*command, 0.2, naming="--zs")


NFW = {"profile": 12, "cut_radius": None}


@pytest.mark.parametrize(
    "text, naming",
    [
        (halo(profile=3) + halo().removesuffix("end\n"), ["m.par:12", "`end`"]),
        (halo().removesuffix("end\n") + halo(), ["m.par:1", "`end`"]),
        ("runmode\n" + halo(), ["m.par:1", "`end`"]),
        (halo().replace("end", "fini"), "`end`"),
        (halo().replace("end", "image\nend"), "`end`"),
        (COSMOLOGY, "potential"),
        ("", "potential"),
        (b"\x00\x01\x02", "text"),
        (b"\xdd\x73\x66\x73 is the mark of UTF-EBCDIC", "text"),
        (halo(profile=None, profil=13), ["m.par:10", "`profile`", "Sersic"]),
        (halo(profile=None), "`profile`"),
        (halo(profile=5), ["core_radius", "profile 1"]),
        (halo(profile=5, core_radius=None, core_radius_kpc=2), "core_radius_kpc"),
        (halo(z_lens=None), "z_lens"),
        (halo(v_disp=None), "v_disp"),
        (halo(v_disp="fast"), ["m.par:10", "v_disp"]),
        (halo(v_disp="nan"), "v_disp"),
        (halo(v_disp="1e999"), "v_disp"),
        (halo(v_disp=""), "v_disp"),
        (halo(x_centre="1,5"), "x_centre"),
        (halo(ellipticity=None, ellipticite=1), "`ellipticity`"),
        (halo(ellipticity=-0.1), "ellipticity"),
        (halo(core_radius=-1), "core_radius"),
        (halo(cut_radius=0), "cut_radius"),
        (halo(cut_radius_kpc=-5), "cut_radius_kpc"),
        (halo(**NFW, core_radius=None, scale_radius=0), "scale_radius"),
        (halo(**NFW, core_radius=None), "scale_radius"),
        (halo(**NFW, alpha=1.5), "alpha"),
        (halo(**NFW, exponent=1.5), ["`alpha`", "exponent"]),
        (halo(**NFW, n=2), "`alpha`"),
        (halo(**NFW, v_disp=None), "v_disp"),
        (halo(**NFW, masse=10), "solar masses"),
        (halo(profile=5, core_radius=None, re=2), "profile 1"),
        (halo(profile=1, ellipticity=None, ellip_pot=0.4), "ellip_pot"),
        (halo(profile=7), "masse"),
        (halo(profile=7, masse=1e13), "masse"),
        (halo(profile=7, masse=1, z_lens=0), "z_lens"),
        (halo(kappa=0.1), "kappa"),
        (halo(elipticity=0.1), ["m.par:11", "elipticity", "`ellipticity`"]),
        (halo().replace("x_centre 2", "x_centre=2"), "x_centre=2"),
        (halo(x_centre="= 2"), "x_centre"),
        (halo(v_disp="1 000"), ["v_disp", "000"]),
        (halo(cut_radius="1.2 Mpc"), "Mpc"),
        (halo() + halo().replace("potential", "potentail"), ["m.par:12", "potentail", "`potential`"]),
        (halo() + "v_disp 300\nend\n", "v_disp"),
        (halo() + "H0: 70\n", "H0"),
        (halo() + "cosmology\nH0 70\nOm0 0.3\nend\n", ["Om0", "omegaM"]),
        (halo() + "cosmology\nH0 0.7\nend\n", "H0"),
        ("#" + halo(), ["m.par:2", "outside"]),
        (halo() + "runmode\nH0 70\nend\n", "H0"),
        (halo() + "image\nzm_limit 1 4.1 0 2 0 0\nend\n", "`z_m_limit`"),
        (halo() + "grid\nnlens=1\nend\n", "blanks"),
        (halo() + "runmode\nrefrence 3 30 60\nend\n", "`reference`"),
        (halo() + "field\ndmx 30\nend\n", "`dmax`"),
        (halo() + "image\nz_m_limt 1 4 0 2 0 0\nend\n", "`z_m_limit`"),
        (halo() + "multiscale\nlevels 3\nend\n", "multiscale"),
        (halo() + "grid\nnmsgrid 1\nend\n", "nmsgrid"),
        (REFERENCE + halo(x_centre=30.001, y_centre=60), "x_centre_wcs"),
        (REFERENCE + halo(x_centre_wcs=2), "x_centre_wcs"),
        ("grid\nnlens 2\nend\n" + halo(), "cut short"),
        ("#Chi2tot: 4\n" + halo(), "cut short"),
        (halo(x_centre_wcs=30), "reference"),
        (halo() + "runmode\nreference 3 30\nend\n", "reference"),
        (halo() + "cosmology\nmodel 2\nend\n", "model"),
        (halo() + "cosmology\nomegaM 0.3\nomegaK 0\nend\n", "omegaK"),
        (halo() + "cosmology\nomegaM 0\nomegaX 2\nend\n", "cosmology"),
        (potfile(type=12), "type"),
        (potfile(profil=8), "`type`"),
        (potfile(select=1), "select"),
        (potfile(vdsplot="0 4"), "vdsplot"),
        (potfile(core="0 0.5"), "`core`"),
        (potfile(sigma="200"), "sigma"),
        (potfile(sigma="200 30"), "sigma"),
        (potfile(filein="5 members.cat"), "filein"),
        (halo() + potfile(filein="1 empty.cat"), ["empty.cat", "no galaxy"]),
        (potfile(filein="1 unknown.cat"), ["unknown.cat:1", "mag"]),
        (REFERENCE + potfile(filein="3 members.cat"), ["members.cat:1", "filein"]),
        (REFERENCE + potfile(filein="1 degrees.cat"), ["degrees.cat", "RA and Dec"]),
        (potfile(filein="2 members.cat"), "members.cat:1"),
        (potfile(vdscatter="1 0 5"), "vdscatter"),
        (potfile(rcutscatter="3 0 5"), "rcutscatter"),
        (potfile(sigma=None), "sigma"),
        (potfile(zlens=None), "zlens"),
        (potfile(filein="1 absent.cat"), "absent.cat"),
        (potfile(filein="3 members.cat"), "reference"),
        (potfile(filein="1 short.cat"), "short.cat:2"),
        (potfile(filein="1 swapped.cat"), "swapped.cat:1"),
    ],
)
def test_a_bad_model_is_refused(startile, text, naming):
    startile.write("members.cat", "1 0 0 1 1 0 20\n")
    startile.write("short.cat", "1 0 0 1 1 0 20\n2 0 0 1 1 0\n")
    startile.write("empty.cat", "")
    startile.write("unknown.cat", "1 0 0 1 1 0 0\n")
    startile.write("degrees.cat", "# id x y a b angle mag\n1 30.001 60 1 1 0 20\n2 30 60.002 1 1 0 20\n")
    startile.write("swapped.cat", "1 0 0 1 2 0 20\n")
    startile.write("m.par", text)
    startile.refuses("lens", "maps", "m.par", "-o", "out", "--zs", 2, "--field", "-1,1,-1,1", naming=naming)


def test_each_row_may_have_its_own_redshift(startile):
    startile.write("m.par", PLAIN + halo(z_lens=1, x_centre=15))
    redshifts = [0.2, 0.8, 4]
    rows = startile.write("z.txt", "".join(f"10 7 {z}\n" for z in redshifts))
    together = startile.points("m.par", rows, "--zs", "column")
    assert_array_equal(together[0], [10, 7, 0, 0, 0, 0, 0, 1, 0])
    for row in [1, 2]:
        alone = startile.points("m.par", rows, "--zs", redshifts[row])
        assert_allclose(together[row], alone[row], rtol=1e-12)
    startile.ok("lens", "points", "m.par", rows, "--zs", "column", "-o", "table.txt")
    assert_array_equal(np.loadtxt(startile.folder / "table.txt")[:, :-1], together)  # The last column is the rotation.


def test_a_potfile_agrees_with_the_halos_that_lenstool_made_of_it(startile, lens_data):
    points = lens_data / "as1063" / "points.txt"
    listed, scaled = (
        startile.points(lens_data / "macs1149" / name, points, "--zs", 2) for name in ["best.par", "bestopt.par"]
    )
    assert_allclose(scaled[:, 2:4], listed[:, 2:4], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [f"profile-{kind}" for kind in ["0", "1", "7", "8", "81", "81-ellip-pot", "14", "14-ellipticite"]]
    + [f"profile-12{kind}" for kind in ["", "-c", "-r200", "-m200", "-mass-only"]]
    + ["potfile-2", "potfile-sis"],
)
def test_values_are_lenstool_s(startile, lens_data, name):
    model, table = (lens_data / "lenstool" / f"{name}.{ending}" for ending in ["par", "txt"])
    found = startile.points(model, table, "--zs", 2)
    # Lenstool's kpc are 1.3e-7 from ours, and it takes the cube root of a mass as the power 0.333333.
    assert_allclose(found[:, :7], np.loadtxt(table)[:, :7], rtol=1.3e-7, atol=1e-4 if "12-m" in name else 1e-6)


def test_every_way_to_give_an_nfw_halo(startile):
    def nfw(**keys):
        return values(startile, COSMOLOGY + halo(**NFW | {"core_radius": None, "v_disp": 1} | keys))

    hubble_squared = 70**2 * (0.3 * 1.3**3 + 0.7)
    r200_kpc = 1000 * (1e15 / (100 * hubble_squared * 2.325968e8)) ** (1 / 3)
    c = 10 ** (0.830 - 0.098 * 3)
    expected = nfw(concentration=c, m200=1e15, r200=9, scale_radius=9)
    for keys in [
        {"beta": c, "r200_kpc": r200_kpc, "scale_radius": 9},
        {"c": c, "re_kpc": r200_kpc / c},
        {"scale_radius_kpc": r200_kpc / c, "virial_mass": 1e15, "r200": 9},
        {"scale_radius_kpc": r200_kpc / c, "virial_radius_kpc": r200_kpc},
        {"mass": 1e15, "concentration": 0},
    ]:
        assert_allclose(nfw(**keys), expected, rtol=1e-10)


@pytest.mark.parametrize("profile, ellipticity", [(1, 0.3), (12, 0.3), (8, 0.2 / 1.01)])
def test_the_ellipticity_of_the_potential(startile, profile, ellipticity):
    found = values(startile, halo(profile=profile, ellipticity=0, ellip_pot=0.1))
    assert_allclose(found, values(startile, halo(profile=profile, ellipticity=ellipticity)), rtol=1e-12)


@pytest.mark.parametrize("kind", [0, 1, 8])
def test_a_potfile_s_type(startile, kind):
    startile.write("members.cat", "7 2 -3 2 1 30 20\n")
    same = halo(profile=kind, ellipticity=0.6, v_disp=200, core_radius=0.1)
    assert_allclose(values(startile, potfile(type=kind)), values(startile, same), rtol=1e-12)


def test_only_a_flat_prior_draws_a_warning(startile, lens_data):
    command = ["lens", "points", None, lens_data / "as1063/points.txt", "--zs", 2]
    for model in [lens_data / "profiles.par", *lens_data.glob("[ams]*/*.par")]:
        command[2] = model
        warning = startile.ok(*command).stderr
        assert ("flat prior" in warning) == model.match("macs1149/input.par")
        assert warning == "" or model.name == "input.par"


def test_a_published_model_that_was_cut_short(startile, lens_data):
    pieces = (lens_data / "as1063" / "best.par").read_text().split("potentiel")
    points = startile.write("p.txt", POINTS)
    for text in ["potentiel".join(pieces[:99]), "potentiel".join(pieces).split("cline")[0]]:
        startile.refuses("lens", "points", startile.write("m.par", text), points, "--zs", 2, naming="cut short")


@pytest.mark.parametrize(
    "text, naming",
    [
        (halo(elipticity=0.1), "elipticity"),
        (halo(v_disp="1 000"), "v_disp"),
        ("grid\nnlens 2\nend\n" + halo(), "cut short"),
        (halo() + potfile(), "no galaxy"),
    ],
)
def test_python_refuses_the_same_models(startile, package, text, naming):
    startile.write("members.cat", "")
    with pytest.raises(ValueError, match=naming):
        package.lens.Model.from_par(startile.folder / startile.write("m.par", text))


def test_python_reads_the_same_synonyms(startile, package):
    def halos(text):
        return package.lens.Model.from_par(startile.folder / startile.write("m.par", OLD_HEADING + text + "fini")).halos

    assert halos(halo(profile=0)) == halos(halo(profile=1, ellipticity=0, angle_pos=0))
    assert halos(halo(profile=14)) == halos(halo(profile=14, ellipticity=None, gamma=0.4))


def test_unknown_keys_that_only_steer_lenstool_are_passed_over(startile):
    steering = "runmode\nsigposArcsec 0.2\ninvers 3 0.5\nend\nimage\npenalty 30\nend\ngrid\nrefine 2\nend\n"
    assert_array_equal(values(startile, steering + PLAIN), values(startile, PLAIN))
