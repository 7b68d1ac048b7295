"""`startile.lens` against lenstronomy, and against the program."""

import pickle

import numpy as np
import pytest
from conftest import NAMES, module

K = 7.209970e-6


def peer(halo, x, y):
    """The deflection and the Hessian at a distance ratio of 1."""
    turn = np.exp(1j * np.radians(halo.angle))
    at = (x - halo.x + 1j * (y - halo.y)) / turn
    strength = K * halo.v_disp**2
    if halo.profile == "nfw":
        terms = [(1, module("lenstronomy.LensModel.Profiles.nfw").NFW(), (halo.core, 6 * strength * (1 + np.log(0.5))))]
    else:
        q = np.sqrt((1 - halo.ellipticity) / (1 + halo.ellipticity))
        b = 12 * strength * q / (1 + q) * halo.cut / (halo.cut - halo.core)
        nie = module("lenstronomy.LensModel.Profiles.nie").NIEMajorAxis()
        terms = [(1, nie, (b, 2 * halo.core / (1 + q), q)), (-1, nie, (b, 2 * halo.cut / (1 + q), q))]

    def deflection(z):
        return sum(sign * np.dot([1, 1j], profile.derivatives(z.real, z.imag, *rest)) for sign, profile, rest in terms)

    along, across = ((deflection(at + step) - deflection(at - step)) / 2e-4 for step in (1e-4, 1e-4j))
    return (
        deflection(at) * turn,
        (along.real + across.imag) / 2,
        ((along.real - across.imag) / 2 + 1j * along.imag) * turn**2,
    )


def test_against_lenstronomy(on_devices):
    lens = on_devices.lens
    model = lens.Model(
        [
            lens.Halo(z=0.4, ellipticity=0.5, angle=30, v_disp=950, core=12, cut=200),
            {"z": 0.4, "x": 20, "y": -7, "ellipticity": 0.2, "angle": 100, "v_disp": 200, "core": 0.3, "cut": 9},
            lens.Halo(profile="nfw", z=0.7, x=-30, y=11, v_disp=700, core=40),
        ],
        planes="summed",
    )
    x, y = np.random.default_rng(0).uniform(-60, 60, (2, 500))
    cosmology = module("astropy.cosmology").FlatLambdaCDM(70, 0.3)
    ratios = [
        float(cosmology.angular_diameter_distance_z1z2(h.z, 2) / cosmology.angular_diameter_distance(2))
        for h in model.halos
    ]
    alpha, kappa, gamma = sum(
        ratio * np.array(peer(halo, x, y)) for ratio, halo in zip(ratios, model.halos, strict=True)
    )
    np.testing.assert_allclose(model.deflection(x, y, zs=2), [alpha.real, alpha.imag], rtol=0, atol=1e-7)
    np.testing.assert_allclose(model.convergence(x, y, zs=2), kappa.real, rtol=0, atol=1e-7)
    np.testing.assert_allclose(model.shear(x, y, zs=2), [gamma.real, gamma.imag], rtol=0, atol=1e-7)
    np.testing.assert_allclose(
        1 / model.magnification(x, y, zs=2), (1 - kappa.real) ** 2 - abs(gamma) ** 2, rtol=0, atol=1e-6
    )


@pytest.mark.filterwarnings("ignore:Cosmology is provided")
def test_planes_against_lenstronomy(on_devices):
    """Isothermal spheres, a point mass and a shear, each of which lenstronomy takes by its deflection at the source."""
    lens = on_devices.lens

    class Universe(module("astropy.cosmology").FlatLambdaCDM):
        def angular_diameter_distance(self, *z):
            """lenstronomy gives two redshifts, which only the newest Astropy takes."""
            return self.angular_diameter_distance_z1z2(*z) if len(z) == 2 else super().angular_diameter_distance(*z)

    cosmology = Universe(70, 0.3)
    halos = [
        lens.Halo(profile="sie", z=0.3, x=1, y=-2, v_disp=800),
        lens.Halo(profile="point", z=0.7, x=-4, y=3, mass=2e12),
        lens.Halo(profile="sie", z=1.4, x=6, y=1, v_disp=400),
    ]
    distance = cosmology.angular_diameter_distance
    settings = []
    for halo in halos:
        ratio = float(cosmology.angular_diameter_distance_z1z2(halo.z, 3) / distance(3))
        of_mass = np.sqrt(ratio * 8135.0155e-12 * halo.mass / distance(halo.z).value)
        settings.append({"theta_E": of_mass + ratio * 4 * K * halo.v_disp**2, "center_x": halo.x, "center_y": halo.y})
    peer = module("lenstronomy.LensModel.lens_model").LensModel(
        ["SIS", "POINT_MASS", "SIS"], multi_plane=True, lens_redshift_list=[0.3, 0.7, 1.4], z_source=3, cosmo=cosmology
    )
    model = pickle.loads(pickle.dumps(lens.Model(halos)))
    x, y = np.random.default_rng(0).uniform(-40, 40, (2, 200))
    np.testing.assert_allclose(model.deflection(x, y, zs=3), peer.alpha(x, y, settings), rtol=0, atol=1e-7)
    assert np.isnan(model.potential(x, y, zs=3)).all() and np.isfinite(model.potential(x, y, zs=0.7)).all()

    step = 1e-4
    along, across = (
        np.subtract(peer.alpha(x + dx, y + dy, settings), peer.alpha(x - dx, y - dy, settings)) / (2 * step)
        for dx, dy in [(step, 0), (0, step)]
    )
    np.testing.assert_allclose(model.quantities(x, y, 3)["rotation"], (along[1] - across[0]) / 2, rtol=1e-4, atol=1e-7)

    x, y, delays = np.transpose([(image.x, image.y, image.delay) for image in model.images(2, 1, 3)])
    days = peer.arrival_time(x, y, settings)
    assert len(days) >= 2
    np.testing.assert_allclose(delays, days - days[0], rtol=1e-7)


def test_seen_centres_and_a_ring(st):
    halos = [{"profile": "sie", "z": 0.3, "v_disp": 800}, {"profile": "sie", "z": 0.9, "x": 30, "v_disp": 300}]
    shift = float(st.lens.Model(halos[:1]).deflection(30, 0, zs=0.9)[0])
    placed = st.lens.Model([halos[0], halos[1] | {"x": 30 - shift}])
    seen = pickle.loads(pickle.dumps(st.lens.Model(halos, centres="seen")))
    assert seen.deflection(31, 1, zs=2) == pytest.approx(placed.deflection(31, 1, zs=2), abs=1e-9)
    (ring,) = st.lens.Model(halos[:1]).images(0, 0, 0.9)
    assert ring.kind == "ring" and np.isnan(ring.mu) and ring.radius == pytest.approx(shift, abs=1e-8)


def test_ra_and_dec_are_not_taken_for_arcsec(st, example):
    model = st.lens.Model.from_par(example)
    with pytest.raises(ValueError, match="RA and Dec"):
        model.images(150.1066, 2.2034, 2, seen=True)
    with pytest.raises(ValueError, match="RA and Dec"):
        model.magnification([150.1066, 150.09], [2.2034, 2.19], 2)
    assert np.isfinite(model.magnification([150.1066, 0], [2.2034, 0], 2)).all()


def test_points_are_the_programs(st, startile, example):
    model = pickle.loads(pickle.dumps(st.lens.Model.from_par(example)))
    rows = np.random.default_rng(1).uniform([-50, -50, 0.1], [50, 50, 5], (40, 3))
    np.savetxt(startile.folder / "points.txt", rows)
    expected = startile.points(example, "points.txt", "--zs", "column")
    found = model.quantities(*rows.T, potential=True)
    np.testing.assert_allclose(np.transpose([found[name] for name in NAMES]), expected[:, 2:], rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(model.potential(*rows.T), expected[:, -1], rtol=1e-9)


@pytest.mark.parametrize("zs", [[0.1], [0.1, 2]])
def test_sources_in_front_are_not_lensed(st, example, zs):
    with pytest.warns(UserWarning, match="behind no halo"):
        found = st.lens.Model.from_par(example).quantities(3, 4, zs)
    assert [values[0] for values in found.values()] == [0, 0, 0, 0, 0, 1, 0]


def test_every_profile_of_a_file(st, startile, lens_data):
    rows = np.random.default_rng(2).uniform(-50, 50, (20, 2))
    np.savetxt(startile.folder / "points.txt", rows)
    expected = startile.points(lens_data / "profiles.par", "points.txt", "--zs", 3)
    found = st.lens.Model.from_par(lens_data / "profiles.par").quantities(*rows.T, 3, potential=True)
    np.testing.assert_allclose(np.transpose([found[name] for name in NAMES]), expected[:, 2:], rtol=1e-9, atol=1e-9)


def test_results_have_the_shape_of_the_points(st, example):
    model = st.lens.Model.from_par(example)
    assert [alpha.shape for alpha in model.deflection(np.ones((4, 1, 3)), np.ones((2, 1)), zs="norm")] == [
        (4, 2, 3)
    ] * 2
    assert np.shape(model.deflection(1, 2, zs=2)[0]) == ()
    assert model.convergence([], [], zs=2).shape == (0,)


@pytest.mark.parametrize(("options", "error"), [({}, 1e-7), ({"dtype": np.float32}, 2e-4), ({"tolerance": 1e-4}, 1e-4)])
def test_maps_hold_the_points(on_devices, example, options, error):
    model = on_devices.lens.Model.from_par(example)
    maps = model.maps(2, (150, 70), field=(-40, 50, -31, 20), maps=["gamma", "alphay"], **options)
    expected = model.quantities(*np.meshgrid(np.linspace(-40, 50, 150), np.linspace(-31, 20, 70)), 2)
    assert list(maps) == ["alphay", "gamma1", "gamma2"]
    for name, values in maps.items():
        assert values.dtype == options.get("dtype", np.float64)
        np.testing.assert_allclose(values, expected[name], rtol=error, atol=error)


def test_images_and_curves_of_an_isothermal_sphere(st):
    model = st.lens.Model([{"profile": "sie", "z": 0.3, "x": 1, "v_disp": 800}], field=(-30, 30, -30, 30))
    radius = float(model.deflection(6, 0, zs=2)[0])
    first, second = model.images(4, 0, 2)
    assert (first.kind, second.kind, first.delay) == ("minimum", "saddle", 0) and second.delay > 0
    assert first[:3] == pytest.approx((4 + radius, 0, 1 + radius / 3), abs=1e-6)
    assert second[:3] == pytest.approx((4 - radius, 0, 1 - radius / 3), abs=1e-6)
    assert model.images(first.x, first.y, 2, seen=True)[1][:2] == pytest.approx(second[:2], abs=1e-6)
    ring = max(model.curves(2, step=0.2), key=lambda curve: len(curve.critical))
    assert ring.closed
    np.testing.assert_allclose(np.hypot(*(ring.critical - [1, 0]).T), radius, atol=1e-3)
    np.testing.assert_allclose(ring.caustic - [1, 0], 0, atol=1e-3)


@pytest.mark.parametrize(
    ("step", "error", "words"),
    [
        (lambda lens, model: lens.Model([]), ValueError, "needs a halo"),
        (lambda lens, model: lens.Model("best.par"), TypeError, "from_par"),
        (lambda lens, model: lens.Model([{"z": 0.4, "gamma": 0.1}]), ValueError, "has no gamma"),
        (lambda lens, model: lens.Model(model.halos, planes="one"), ValueError, "planes"),
        (lambda lens, model: lens.Model(model.halos, planes="summed", centres="seen"), ValueError, "centres"),
        (lambda lens, model: lens.Model([3]), TypeError, "a halo must be"),
        (lambda lens, model: lens.Model([{"z": 0.4, "sigma": 1}]), TypeError, "sigma"),
        (lambda lens, model: lens.Model([{"z": 0.4, "profile": "disc"}]), ValueError, "disc"),
        (lambda lens, model: lens.Model([{"z": 0.4, "ellipticity": 1}]), ValueError, "halo 1: `ellipticity`"),
        (lambda lens, model: lens.Model.from_par("absent.par"), ValueError, "absent.par"),
        (lambda lens, model: model.deflection([1, 2], [1, 2, 3], zs=2), ValueError, "broadcast"),
        (lambda lens, model: model.deflection(np.nan, 1, zs=2), ValueError, "NaN"),
        (lambda lens, model: model.deflection(1j, 1, zs=2), TypeError, "x must be real"),
        (lambda lens, model: model.deflection(1, 1, zs=0.1), ValueError, "no halo is in front"),
        (lambda lens, model: model.deflection(module("astropy.units").deg * [1], 1, zs=2), TypeError, "unit"),
        (lambda lens, model: model.maps(2), ValueError, "no field"),
        (lambda lens, model: model.maps(2, field=(1, 0, 0, 1)), ValueError, "field"),
        (lambda lens, model: model.maps(2, field=(0, 1, 0, 1), maps="flexion"), ValueError, "flexion"),
        (lambda lens, model: model.maps(2, field=(0, 1, 0, 1), tolerance=-1), ValueError, "tolerance"),
        (lambda lens, model: model.curves(2, field=(0, 1, 0, 1), step=0), ValueError, "step"),
    ],
)
def test_bad_input(package, step, error, words):
    with pytest.raises(error, match=words):
        step(package.lens, package.lens.Model([{"z": 0.4, "v_disp": 500}]))
