"""The columns of Lenstool's bayes.dat. A chain of one row must give the model that has that row's values."""

import numpy as np
import pytest
from lens_text import COSMOLOGY, POINTS, halo, potfile
from numpy.testing import assert_allclose


def nfw(**keys):
    return COSMOLOGY + halo(**{"profile": 12, "cut_radius": None, "core_radius": None, "v_disp": None} | keys)


def chain_of(columns):
    names = ["Nsample", "ln(Lhood)", *columns, "Chi2"]
    return "".join(f"#{name}\n" for name in names) + f"1 -5 {' '.join(map(str, columns.values()))} 4\n"


def deflections(startile, model, chain=None):
    startile.write("members.cat", "1 6 7 1 0.8 20 17.5\n2 -9 2 1 1 0 19\n")
    words = ["lens", "points", startile.write("m.par", model), startile.write("p.txt", POINTS), "--zs", 2]
    rows = startile.json(*words, *(["--bayes", startile.write("bayes.dat", chain)] if chain else []))["points"]
    return np.array([[row[name + ("_p50" if chain else "")] for name in ["alphax", "alphay"]] for row in rows])


def labelled(label, **keys):
    return halo(**keys).replace("potential", f"potential {label}")


FITTED = {"concentration": 4, "m200": 1e15, "scale_radius": 80, "v_disp": 1500}  # bestopt.par lists them all.


@pytest.mark.parametrize(
    "model, columns, same",
    [
        (
            labelled("O2") + labelled("O3", x_centre=9),
            {"O2 : sigma (km/s)": 200},
            halo() + halo(x_centre=9, v_disp=200),
        ),
        (halo(profile=14), {"O1 : gamma": -0.1}, halo(profile=14, ellipticity=-0.1)),
        (nfw(**FITTED), {"O1 : c": 6, "O1 : M200 (Msol)": 5e14}, nfw(c=6, m200=5e14)),
        (nfw(**FITTED), {"O1 : rs (arcsec)": 50, "O1 : sigma (km/s)": 900}, nfw(scale_radius=50, v_disp=900)),
        (nfw(**FITTED), {"O1 : c": 6, "O1 : r200 (arcsec)": 300}, nfw(c=6, r200=300)),
        (nfw(**FITTED), {"O1 : rs (arcsec)": 50, "O1 : c": 6}, nfw(c=6, scale_radius=50)),
        (nfw(c=4, r200=300), {"O1 : c": 6}, nfw(c=6, r200=300)),
        (nfw(m200=1e15), {"O1 : M200 (Msol)": 5e14}, nfw(m200=5e14)),
        (nfw(scale_radius=80, v_disp=900), {"O1 : rs (arcsec)": 50}, nfw(scale_radius=50, v_disp=900)),
        (nfw(m200=1e15), {"omegaM": 0.4}, nfw(m200=1e15).replace("0.3\nomegaX 0.7", "0.4\nomegaX 0.6")),
        (
            COSMOLOGY + halo(),
            {"omegaM": 0.4, "omegaX": 0.5, "wX": -0.8, "wa": 0.2},
            "cosmology\nH0 70\nomegaM 0.4\nomegaX 0.5\nwX -0.8\nwa 0.2\nend\n" + halo(),
        ),
        (
            potfile(),
            {"Pot0 rcut (arcsec)": 20, "Pot0 sigma (km/s)": 150, "Pot0 rcut_slope": 5, "Pot0 sigma_slope": 3},
            potfile(cut="0 20", sigma="0 150", slope="0 5", vdslope="0 3"),
        ),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_a_column_sets_its_parameter(startile, model, columns, same):
    assert_allclose(deflections(startile, model, chain_of(columns)), deflections(startile, same), rtol=1e-9)


@pytest.mark.parametrize(
    "chain",
    [
        "# Run 7\n#Nsample\n#O1 : x (arcsec)\n1 0.5\n",
        "A chain of one row\n#Nsample;\n#O1 : x (arcsec);\n1;0,5\n",
        "sep=,\n,Nsample,O1 : x (arcsec),Chi2\n0,1,0.5,4\n",
        "Nsample,O1 : x\n,arcsec\n1,0.5\n",
    ],
)
def test_a_chain_in_every_form(startile, chain):
    assert_allclose(deflections(startile, halo(), chain), deflections(startile, halo(x_centre=0.5)), rtol=1e-9)


@pytest.mark.parametrize(
    "model, chain, naming",
    [
        (halo(), chain_of({"O1 : z_lens": 0.4}), ["bayes.dat:3", "z_lens"]),
        (halo(), chain_of({"O1 : c": 4}), "`profile` 81"),
        (halo(), "Nsample,O1 : rc\n,kpc\n1,5\n", "kpc"),
        (nfw(**FITTED), chain_of({"O1 : c": 4, "O1 : sigma (km/s)": 900}), "NFW"),
        (nfw(**FITTED), chain_of({"O1 : c": 0}), ["bayes.dat:5", "above 0"]),
        (halo(), chain_of({"omegaM": 0, "omegaX": 9}), ["bayes.dat:6", "cosmology"]),
    ],
    ids=range(6),
)
def test_a_bad_chain_is_refused(startile, model, chain, naming):
    inputs = startile.write("m.par", model), "--bayes", startile.write("bayes.dat", chain)
    startile.refuses("lens", "mass", *inputs, "--radii", 9, naming=naming)


def test_a_flat_prior_s_warning_stays_unless_the_chain_has_its_column(startile):
    startile.write("members.cat", "1 6 7 1 0.8 20 17.5\n")
    words = ["lens", "mass", startile.write("m.par", potfile(sigma="1 90 200", cut="1 5 9")), "--radii", 9, "--bayes"]
    warning = startile.ok(*words, startile.write("a.dat", chain_of({"Pot0 sigma": 150}))).stderr
    assert "`cut`" in warning and "`sigma`" not in warning
    assert startile.ok(*words, startile.write("b.dat", chain_of({"Pot0 sigma": 150, "Pot0 rcut": 7}))).stderr == ""


def test_systems_of_one_prior_share_the_sampled_redshift(startile):
    model = startile.write("m.par", halo() + "field\ndmax 40\nend\nimage\nz_m_limit 1 4 5 1 1 9 0.1\nend\n")
    flags = ["--bayes", startile.write("bayes.dat", chain_of({"Redshift of 4.1": 2.5}))]
    images = startile.write("i.cat", "4.1 15 3 1 1 0 0\n5.1 14 3 1 1 0 0\n")
    found = startile.json("lens", "images", model, *flags, "--images", images)["images"]
    assert {(row["id"], row["z"]) for row in found} == {("4.1", 2.5), ("5.1", 2.5)}


@pytest.mark.parametrize("model", ["as1063/bestopt.par", "macs1149/input.par", "smacs0723/input.par"])
def test_published_chains_are_read(startile, lens_data, model):
    chain = (lens_data / model).with_name("bayes.dat")
    result = startile.ok("lens", "mass", lens_data / model, "--bayes", chain, "--samples", 2, "--radii", 30)
    assert "prior" not in result.stderr
