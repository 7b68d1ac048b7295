"""Small Lenstool models as text, for the tests of the readers."""

HALO = {"profile": 81, "z_lens": 0.3, "x_centre": 2, "y_centre": -3, "ellipticity": 0.4, "angle_pos": 30}
HALO |= {"core_radius": 5, "cut_radius": 100, "v_disp": 800}
POTFILE = {"filein": "1 members.cat", "zlens": 0.3, "sigma": "0 200", "cut": "0 10", "core": 0.1, "mag0": 20}
COSMOLOGY = "cosmology\nH0 70\nomegaM 0.3\nomegaX 0.7\nend\n"
REFERENCE = "runmode\nreference 3 30 60\nend\n"
POINTS = "10 7\n-20.5 3\n"


def section(name, base, **changes):
    keys = {**base, **changes}
    return f"{name}\n" + "".join(f"  {key} {value}\n" for key, value in keys.items() if value is not None) + "end\n"


def halo(**changes):
    return section("potential", HALO, **changes)


def potfile(**changes):
    return section("potfile", POTFILE, **changes)


def values(startile, model, points=POINTS, *flags):
    return startile.points(startile.write("m.par", model), startile.write("p.txt", points), "--zs", 2, *flags)


PLAIN = COSMOLOGY + halo()
