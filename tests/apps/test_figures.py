"""`--png`, `--svg` and `reduce --plot`: what is read off a figure must be what the files hold."""

import xml.etree.ElementTree as ET

import h5py
import numpy as np
import pytest
from astropy.io import fits
from conftest import needs
from figures import Figure
from lens_text import COSMOLOGY, PLAIN, REFERENCE, halo, section
from radio_data import C, Data, phases, pixels

pytestmark = needs("gdal_translate")
BOTH = ["--png", "--svg"]
HATCHING = 222


@pytest.mark.parametrize(
    "field, size, ranks",
    [
        ((-30, 10, 5, 35), (9, 7), 2),
        ((-30, 10, 5, 35), (1500, 700), None),
        ((20.0001, 20.0002, -3e-5, 4e-5), (9, 7), None),
        ((-2e5, 3e5, 10, 20), (9, 7), None),
    ],
)
def test_lens_maps_lie_on_their_axes(startile, field, size, ranks):
    words = ["-o", "m", "--zs", 2, "--maps", "deflection,kappa", "--size", "{}x{}".format(*size), *BOTH]
    model = startile.write("m.par", REFERENCE + PLAIN)
    startile.ok("lens", "maps", model, "--field", ",".join(map(str, field)), *words, ranks=ranks)
    figure = Figure(startile.folder, "m")
    assert figure.texts("subtitle") == ["Offsets from RA 30.000000°, Dec +60.000000°"]
    assert figure.texts("bar-label") == ["α₁ (arcsec)", "α₂ (arcsec)", "κ"]
    x, y = np.linspace(*field[:2], size[0]), np.linspace(*field[2:], size[1])
    for panel, name in zip(figure.panels, ["alphax", "alphay", "kappa"], strict=True):
        assert (panel.text("x-label"), panel.text("y-label")) == (
            "x (arcsec, to the West)",
            "y (arcsec, to the North)",
        )
        assert panel.x(x[-1]) - panel.x(x[0]) == pytest.approx(200 * (1 - 1 / size[0]), abs=0.05)
        assert panel.y(y[-1]) < panel.y(y[0])
        values = fits.getdata(startile.folder / f"m-{name}.fits")
        for i, j in [(size[0] // 4, size[1] // 5), (size[0] // 2, 4 * size[1] // 5), (5 * size[0] // 6, size[1] // 2)]:
            if name == "kappa" or field[0] == -30:
                assert panel.shows(x[i], y[j], values[j, i], np.log if name == "kappa" else np.array), (name, i, j)


@pytest.mark.parametrize(
    "low, high, labels", [(-40, 40, ["−40", "0", "40"]), (12, 88, ["20", "50", "80"]), (32, 98, ["40", "90"])]
)
def test_a_short_axis_has_at_least_two_numbers(startile, example, low, high, labels):
    words = ["--zs", 2, "--size", 200, "--maps", "gamma", "--field", f"-150,150,{low},{high}", *BOTH]
    startile.ok("lens", "maps", example, "-o", "m", *words)
    assert [tick.text for tick in Figure(startile.folder, "m").panels[0].elements("y-tick")] == labels


def test_lensed_images_are_marked_and_labelled(startile, example):
    images = startile.json("lens", "images", example, "--source", "4,3,1.5", *BOTH)["images"]
    figure = Figure(startile.folder, "images")
    assert figure.texts("legend") == ["Caustic", "Critical curve", "Image", "Source"]
    (panel,) = figure.panels
    assert panel.x(10) - panel.x(0) == pytest.approx(panel.y(0) - panel.y(10), rel=0.005)
    assert figure.texts("label") == list("ABCDE")
    for image, label in zip(images, panel.elements("label"), strict=True):
        x, y = panel.x(image["x"]), panel.y(image["y"])
        assert np.hypot(float(label.get("x")) - x, float(label.get("y")) - y) < 22
        circle = (panel.patch(image["x"], image["y"], 5) == (80, 224, 255)).all(axis=2)
        assert circle.sum() > 30
        if image["mu"] > 1:  # The others are close to the source's marker.
            assert np.argwhere(circle).min(axis=0) + np.argwhere(circle).max(axis=0) == pytest.approx([30, 30], abs=2)


def test_a_critical_curve_is_drawn_at_its_radius_however_close_the_view(startile):
    model = startile.write("m.par", COSMOLOGY + halo(ellipticity=0, x_centre=0, y_centre=0, core_radius=0.1))
    (ring, *_) = startile.json("lens", "images", model, "--source", "0,0,2", *BOTH)["images"]
    assert "Einstein ring" in Figure(startile.folder, "images").texts("legend")
    radius = ring["radius"]
    for half in [20, 1e-3]:  # In the closer view, the caustic is millions of pixels away.
        field = f"{radius - half},{radius + half / 2},{-half},{half}"
        startile.ok("lens", "curves", model, "--zs", 2, "--field", field, "--step", half / 100, *BOTH)
        red, _, blue = Figure(startile.folder, "curves").panels[0].colour(radius, 0)
        assert red > 240 and blue < 110


def test_ids_and_file_names_stay_text(startile):
    name = '<b>&amp;"é\udcff\x01{}.par'
    catalogue = startile.write("i.cat", "#REFERENCE 3 0 0\n<i>&1.1 -8 5 1 1 0 2\n<i>&1.2 12 -9 1 1 0 2\n")
    startile.write(name, REFERENCE.replace("30 60", "0 0") + PLAIN)
    startile.ok("lens", "check", name, catalogue, *BOTH)
    figure = Figure(startile.folder, "check")
    assert figure.texts("title") == ['<b>&amp;"é��{}.par, source plane at z = 2']
    assert figure.texts("label") == ["<i>&1.1", "<i>&1.2"]
    assert "Observed image" in figure.texts("legend")


def test_constant_maps(startile):
    sheet = section("potential", {"profile": 14, "z_lens": 0.3, "kappa": 0.25, "gamma": 0})
    words = ["--zs", "norm", "--maps", "kappa,gamma", "--size", 4, "--field", "-1,1,-1,1"]
    startile.ok("lens", "maps", startile.write("m.par", COSMOLOGY + sheet), "-o", "m", *words, *BOTH)
    kappa, gamma, _ = Figure(startile.folder, "m").panels
    assert kappa.shows(0.3, 0.3, 0.25) and gamma.shows(0.3, 0.3, 0)


@pytest.mark.parametrize(
    "size, scale, unit, per_radian",
    [(64, 0.003, "deg", 180 / np.pi), (64, 0.0035, "direction cosine", 1), (1100, 1e-6, "arcsec", 648000 / np.pi)],
)
def test_radio_images_have_east_on_the_left_and_show_the_beam(startile, size, scale, unit, per_radian):
    column, row = 5 * size // 16, 3 * size // 4
    data = Data.random([([1.0e9, 1.3e9], "XX YY")], steps=14, antennas=7)
    for one in data.rows:
        one.uvw = one.uvw @ [[0.8, 0.5, 0], [0, 0.3, 0], [0, 0, 0]] * (0.5 * 0.003 / scale)
        values = 0.02 * phases(np.outer(data.windows[0][0] / C, one.uvw), size, scale, column, row)[0]
        one.data = np.repeat(values[:, None], 2, axis=1).astype(np.complex64)
    words = ["--size", size, "--scale", f"{scale}rad", "--niter", 20, *BOTH]
    startile.ok("image", data.write_ms(startile.folder / "a.ms"), "-o", "sky", *words)
    figure = Figure(startile.folder, "sky")
    assert figure.texts("panel-title") == ["Dirty image", "Point spread function", "Restored image", "Residual"]
    assert figure.texts("subtitle") == ["Offsets from RA 320.000000°, Dec +25.000000° (J2000)"]
    dirty, _, restored, residual = figure.panels
    pixel = scale * per_radian
    east, north = (size // 2 - column) * pixel, (row - size // 2) * pixel
    for panel in [dirty, restored]:
        assert (panel.text("x-label"), panel.text("y-label")) == (f"East offset ({unit})", f"North offset ({unit})")
        assert panel.x(east) < panel.x(0) and panel.y(north) < panel.y(0)
        assert panel.x(0) - panel.x(size * pixel) == pytest.approx(200, abs=0.05)
        assert panel.text("bar-label") == "Brightness (mJy/beam)"
        assert tuple(panel.colour(east, north)) == (252, 255, 164)  # The top of the colour bar.
    if size > 512:
        return
    left = pixels(startile.folder / "sky-residual.fits")
    assert residual.text("bar-label") == "Brightness (mJy/beam)"
    assert residual.shows(east, north - 2 * pixel, 1000 * left[row - 2, column])

    # The beam is the only solid black in the residual's panel. Its second moments give its axes and its angle.
    header = fits.getheader(startile.folder / "sky-image.fits")
    is_black = residual.patch(0.5 * pixel, -0.5 * pixel, 98).sum(axis=2) == 0
    is_inside = np.all([np.roll(is_black, shift, axis) for shift in (-1, 0, 1) for axis in (0, 1)], axis=0)
    variances, axes = np.linalg.eigh(np.cov(np.argwhere(is_inside).T))
    widths = (4 * np.sqrt(variances) + 3) * size / 512 * header["CDELT2"]
    assert widths == pytest.approx([header["BMIN"], header["BMAJ"]], rel=0.05)
    down, right = axes[:, 1]
    assert header["BMAJ"] > 1.5 * header["BMIN"] and 15 < abs(header["BPA"]) < 75
    assert np.degrees(np.arctan(right / down)) == pytest.approx(header["BPA"], abs=2)
    assert figure.texts("legend")[0].startswith(f"Beam (FWHM): {header['BMAJ'] * 60:.3g} × {header['BMIN'] * 60:.3g}")


@pytest.mark.parametrize("lines, samples, looks", [(40, 60, "2x3"), (1200, 1100, "1x1")])
def test_radar_axes_count_lines_from_the_top_before_the_looks(startile, lines, samples, looks):
    y, x = np.indices((lines, samples))
    quarter = 2 * (y >= lines // 2) + (x >= samples // 2)
    first = np.array([10, 100j, 1000 * np.exp(-2j), np.nan], np.complex64)[quarter]
    first[: lines // 10], first[lines // 10 : lines // 5] = 1, 1e4  # These rows set the ends of the colour bar.
    np.save(startile.folder / "a.npy", first)
    np.save(startile.folder / "b.npy", np.ones_like(first))
    startile.ok("interferogram", "a.npy", "b.npy", "-o", "p", "--coherence", "c", "--looks", looks, *BOTH)
    figure = Figure(startile.folder, "p")
    assert figure.texts("bar-label") == ["Amplitude (dB)", "Phase (rad)", "Coherence"]
    assert figure.texts("legend") == ["No data"]
    amplitude, phase, _ = figure.panels
    assert (amplitude.text("x-label"), amplitude.text("y-label")) == ("Range (sample)", "Azimuth (line)")
    assert phase.y(0) < phase.y(lines) and phase.x(0) < phase.x(samples)
    near = max(0.8, lines / 200)  # Either side of the quarters' edges.
    middle_x, middle_y = samples / 2 - 0.5, lines / 2 - 0.5
    for right, down, decibels, radians in [(-1, -1, 10, 0), (1, -1, 20, np.pi / 2), (-1, 1, 30, -2)]:
        at = (middle_x + right * near, middle_y + down * near)
        assert amplitude.shows(*at, decibels) and phase.shows(*at, radians)
        assert len(set(amplitude.colour(*at))) == 1
    for panel in figure.panels:
        assert np.median(panel.patch(0.75 * samples, 0.75 * lines, 10)) == HATCHING


def test_a_geocoded_interferogram_has_north_up(startile):
    for name in "ab":
        with h5py.File(startile.folder / f"{name}.h5", "w") as file:
            file["data/VV"] = np.exp(1j * (name == "a") * np.linspace(-3, 3, 30))[:, None] * np.ones(40, "c8")
            file["data/x_coordinates"], file["data/y_coordinates"] = 5e5 + 50 * np.arange(40), 4e6 - 100 * np.arange(30)
            file["data/projection"] = np.int32(32611)
    startile.ok("interferogram", "a.h5", "b.h5", "-o", "p", *BOTH)
    _, phase = Figure(startile.folder, "p").panels
    assert (phase.text("x-label"), phase.text("y-label")) == ("Easting (km)", "Northing (km)")
    assert phase.x(501) - phase.x(500) == pytest.approx(phase.y(3999) - phase.y(4000), rel=0.005)
    assert phase.y(4000) < phase.y(3999) and phase.shows(501, 3999.5, np.linspace(-3, 3, 30)[5])


@pytest.mark.parametrize("shape, value", [((1, 1), 0), ((3, 5), np.nan), ((1, 70000), 3e38), ((3000, 1), 1e-40)])
def test_blank_constant_and_thin_radar_images(startile, shape, value):
    np.save(startile.folder / "a.npy", np.full(shape, value, np.complex64))
    startile.ok("resample", "a.npy", "-o", "p", *BOTH)
    assert "nan" not in "".join(ET.parse(startile.folder / "p.svg").getroot().itertext())
    assert len(startile.files()["p.png"]) > 5000


def test_a_machine_without_fonts_is_refused_before_any_work(startile, example):
    env = {"FONTCONFIG_FILE": str(startile.folder / startile.write("fonts.conf", "<fontconfig/>"))}
    words = ["lens", "maps", example, "-o", "m", "--zs", 2, "--size", 8]
    for flags, ranks in [(["--png"], None), (["--svg", "--dry-run"], None), (["--svg"], 2)]:
        startile.refuses(*words, *flags, naming="fonts-dejavu-core", code=1, env=env, ranks=ranks)
    startile.ok(*words, env=env)


def test_cairo_is_loaded_only_for_a_picture(startile, example):
    words = ["lens", "maps", example, "-o", "m", "--zs", 2, "--size", 8, "--devices", "cpu"]
    assert "libcairo" not in startile.ok(*words, env={"LD_DEBUG": "files"}).stderr
    assert "libcairo" in startile.ok(*words, "--svg", env={"LD_DEBUG": "files"}).stderr
    assert "m.svg" in startile.files() and "m.png" not in startile.files()


def test_jobs_of_a_batch_draw_the_same_as_alone(startile, example):
    line = f"lens maps {example} --zs 2 --size 16 --maps kappa --png -o"
    startile.ok(*line.split(), "alone")
    startile.ok("batch", startile.write("jobs", "".join(f"{line} {name}\n" for name in "abc")))
    assert len({startile.files()[f"{name}.png"] for name in ["alone", *"abc"]}) == 1


def first_chart(startile, *words):
    """Its x label, its x ticks and its y ticks as (value, place), and the places of its points."""
    startile.ok("reduce", *words, "--ops", "min", "--plot", "p.html")
    chart = next(ET.parse(startile.folder / "p.html").getroot().iter("svg"))
    *ticks, label = chart.iter("text")
    x_ticks = [(float(tick.text), float(tick.get("x"))) for tick in ticks if tick.get("text-anchor") == "middle"]
    y_ticks = [(float(tick.text), float(tick.get("y")) - 4) for tick in ticks if tick.get("text-anchor") == "end"]
    points = [(float(point.get("cx")), float(point.get("cy"))) for point in chart.iter("circle")]
    return label.text, np.array(x_ticks).T, np.array(y_ticks).T, np.array(points).T


def expect_on_axis(ticks, values, places, stretch=np.array):
    assert np.polyval(np.polyfit(stretch(ticks[0]), ticks[1], 1), stretch(values)) == pytest.approx(places, abs=0.2)


@pytest.mark.parametrize(
    "values, is_logarithmic",
    [
        ([1e-6, 1e-3, 2], True),
        ([0, 1e-3, 2], True),
        ([-1e-6, -1e-3, -2], True),
        ([1, 5, 60], False),
        ([-1, 1e-3, 9], False),
    ],
)
def test_a_series_that_spans_decades_has_a_logarithmic_axis(startile, values, is_logarithmic):
    for n, value in enumerate(values):
        np.save(startile.folder / f"u{n}.npy", np.full((2, 2, 2), float(value)))
    _, _, y_ticks, (_, y) = first_chart(startile, "u0.npy", "u1.npy", "u2.npy")
    stretch = (lambda values: np.log(np.abs(values))) if is_logarithmic else np.array
    expect_on_axis(y_ticks, [value for value in values if value], y, stretch)
    assert (np.diff(y_ticks[0]) > 0).all() and (np.diff(y_ticks[1]) < 0).all()


def test_a_profile_lies_along_its_coordinate(startile):
    cells = np.exp(-2.0 * np.arange(8))[:, None, None] * np.ones((8, 4, 4))
    np.save(startile.folder / "u.npy", cells)
    for flags, name, step, area in [
        ([], "cell index along z", 1, 1),
        (["--spacing", "1,1,0.25", "--ops", "integral"], "z, from the first cell", 0.25, 16),  # Over 4 x 4 cells.
    ]:
        label, x_ticks, y_ticks, (x, y) = first_chart(startile, "u.npy", "--profile", "z", "--box", ":,:,2:", *flags)
        assert label == name
        expect_on_axis(x_ticks, step * np.arange(2, 8), x)
        expect_on_axis(y_ticks, area * cells[2:, 0, 0], y, np.log)


def test_charts_name_their_snapshots_and_count_in_whole_numbers(startile):
    (startile.folder / "run").mkdir()
    for n in range(2):
        np.save(startile.folder / f"run/u{n}.npy", np.full((2, 2, 2), 20000.0 + 40000 * n))
    label, x_ticks, _, _ = first_chart(startile, "run/u0.npy", "run/u1.npy", "--histogram", 4, "--range", "0:1e5")
    assert (label, list(x_ticks[0])) == ("snapshot", [0, 1])
    page = ET.parse(startile.folder / "p.html").getroot()
    assert [span.text for span in page.iter("span")] == ["u0.npy", "u1.npy"]
    texts = [text.text for text in page.iter("text")]
    assert "60000" in texts and texts[-1] == "value"
