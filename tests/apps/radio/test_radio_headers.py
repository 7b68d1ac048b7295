"""Models and masks go by their headers, and a recording's frames reach the image's header."""

import shutil
import subprocess

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from casacore import tables
from radio_data import CENTRE, C, Data, error, pixels

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")

SIZE, SCALE = 32, 0.005
STEP = np.degrees(SCALE)
FIELD = ["--size", SIZE, "--scale", f"{SCALE}rad"]
HZ = np.array([1.0e9, 1.1e9, 1.2e9, 1.3e9])
CPU = ["--devices", "cpu"]


@pytest.fixture
def data():
    return Data.random([(HZ, "XX YY")])


@pytest.fixture
def path(data, tmp_path):
    return data.write_ms(tmp_path / "a.ms")


def write_image(path, values, centre=CENTRE, **keys):
    """A key of None is left out."""
    header = {"CTYPE1": "RA---SIN", "CRVAL1": centre[0], "CDELT1": -STEP, "CRPIX1": values.shape[-1] // 2 + 1}
    header |= {"CTYPE2": "DEC--SIN", "CRVAL2": centre[1], "CDELT2": STEP, "CRPIX2": values.shape[-2] // 2 + 1}
    header |= {"EQUINOX": 2000.0}
    cards = {key: value for key, value in (header | keys).items() if value is not None}
    fits.writeto(path, values.astype(np.float32), fits.Header(cards), overwrite=True)
    return path


def point(flux):
    values = np.zeros((*np.shape(flux), SIZE, SIZE))
    values[..., SIZE // 2, SIZE // 2] = flux
    return values


def band(middle, width=1e8, axis=3, **more):
    return {f"CTYPE{axis}": "FREQ", f"CRVAL{axis}": middle, f"CDELT{axis}": width, f"CRPIX{axis}": 1, **more}


def predicted(path):
    with tables.table(str(path), ack=False) as table:
        return table.getcol("MODEL_DATA")[..., 0]


def sky_of(image, x, y):
    """Astropy's J2000 position of some pixels."""
    return WCS(fits.getheader(image)).celestial.pixel_to_world(x, y).transform_to(FK5(), merge_attributes=False)


def visibilities_of(data, sky, fluxes, centre=CENTRE):
    ra, dec, dec0 = sky.ra.rad - np.radians(centre[0]), sky.dec.rad, np.radians(centre[1])
    east = np.cos(dec) * np.sin(ra)
    north = np.sin(dec) * np.cos(dec0) - np.cos(dec) * np.sin(dec0) * np.cos(ra)
    metres = np.array([row.uvw for row in data.rows]) @ [east, north, np.sqrt(1 - east**2 - north**2) - 1]
    return np.exp(2j * np.pi * metres[:, None] * HZ[:, None] / C) @ fluxes


def set_centre(path, degrees, frame="J2000", uvw_frame=None):
    with tables.table(str(path / "FIELD"), readonly=False, ack=False) as fields:
        fields.putcolkeyword("PHASE_DIR", "MEASINFO", {"type": "direction", "Ref": frame})
        fields.putcell("PHASE_DIR", 0, np.radians([degrees]))
    if uvw_frame:
        with tables.table(str(path), readonly=False, ack=False) as table:
            table.putcolkeyword("UVW", "MEASINFO", {"type": "uvw", "Ref": uvw_frame})


def in_frame(frame):
    there = SkyCoord(*CENTRE, unit="deg", frame=FK5()).transform_to(frame).spherical
    return {"CRVAL1": there.lon.deg, "CRVAL2": there.lat.deg}


NO_STEPS = {"CDELT1": None, "CDELT2": None}
GRIDS = {
    "oblong": {},
    "cut-out": {"CRPIX1": 40, "CRPIX2": -3.25},
    "flipped": {"CDELT1": STEP, "CDELT2": -0.7 * STEP, "CRPIX2": 5},
    "crota": {"CROTA2": 25.0, "CDELT1": -0.6 * STEP, "CRPIX1": 4},
    "pc": {"PC1_1": 0.6, "PC1_2": 0.8, "PC2_1": -0.8, "PC2_2": 0.6},
    "cd": {**NO_STEPS, "CD1_2": STEP, "CD2_1": STEP / 2},
    "swapped": {"CTYPE1": "DEC--SIN", "CTYPE2": "RA---SIN", "CRVAL1": CENTRE[1], "CRVAL2": CENTRE[0], "CROTA1": 9.0},
    "lonpole": {"LONPOLE": 150.0},
    "arcmin": {"CUNIT2": "arcmin", "CRVAL2": 60 * CENTRE[1], "CDELT2": 60 * STEP},
    "b1950": {"EQUINOX": 1950.0, **in_frame(FK4())},
    "j2050": {"EQUINOX": 2050.0, **in_frame(FK5(equinox="J2050"))},
    "galactic": {"CTYPE1": "GLON-SIN", "CTYPE2": "GLAT-SIN", **in_frame("galactic")},
}


def two_sources():
    values = np.zeros((21, 30))
    values[[2, 17], [25, 6]] = 1, 0.5
    return values, ([25, 6], [2, 17]), [1, 0.5]


@pytest.mark.parametrize("name", GRIDS)
def test_a_model_lies_where_its_header_puts_it(startile, data, path, tmp_path, name):
    values, places, fluxes = two_sources()
    model = write_image(tmp_path / "m.fits", values, **GRIDS[name])
    startile.ok("predict", model, path, *CPU)
    # Astropy and casacore agree on other frames to a few tenths of an arcsecond.
    tolerance = 1e-3 if name in ["b1950", "j2050", "galactic"] else 1e-5
    assert error(predicted(path), visibilities_of(data, sky_of(model, *places), fluxes)) <= tolerance


def test_w_projection_takes_a_cut_out(startile, data, path, tmp_path):
    values, places, fluxes = two_sources()
    model = write_image(tmp_path / "m.fits", values, CRPIX1=20, CRPIX2=4)
    startile.ok("predict", model, path, "--method", "wproj", "--oversample", 64, *CPU)
    assert error(predicted(path), visibilities_of(data, sky_of(model, *places), fluxes)) <= 0.015
    write_image(model, values, CRPIX1=20.5)
    startile.refuses("predict", model, path, "--method", "wproj", naming="CRPIX1")


@pytest.mark.parametrize(
    ("keys", "as_if"),
    [({"LONPOLE": 180.0}, {}), ({}, {}), ({"CRVAL1": 70.0}, {}), ({"ORIGIN": "WSClean"}, {"LONPOLE": 180.0})],
)
def test_a_model_at_the_pole(startile, data, path, tmp_path, keys, as_if):
    set_centre(path, (0, 90))
    values, places, fluxes = two_sources()
    startile.ok("predict", write_image(tmp_path / "m.fits", values, (0, 90), **keys), path, *CPU)
    sky = sky_of(write_image(tmp_path / "meant.fits", values, (0, 90), **keys, **as_if), *places)
    assert error(predicted(path), visibilities_of(data, sky, fluxes, (0, 90))) <= 1e-5


def test_an_image_at_the_pole_is_the_right_way_up(startile, path):
    set_centre(path, (0, 90))
    startile.ok("image", path, "-o", "our", *FIELD, *CPU)
    ten_east_and_five_north = sky_of(startile.folder / "our-dirty.fits", SIZE // 2 - 10, SIZE // 2 + 5)
    assert ten_east_and_five_north.ra.deg == pytest.approx(116.565, abs=1e-3)


def test_a_models_unit(startile, path, tmp_path):
    model = tmp_path / "m.fits"
    for unit, flux in [("mJy/pixel", 1e3), ("uJy pix-1", 1e6), ("MJy / pix", 1e-6), ("Jy", 1), (None, 1)]:
        startile.ok("predict", write_image(model, point(flux), BUNIT=unit), path, *CPU)
        assert predicted(path) == pytest.approx(1, abs=1e-4)
    for unit in ["K", "Jy/sr", "MJY/PIXEL", "JY/BEAM"]:
        startile.refuses("predict", write_image(model, point(2e3), BUNIT=unit), path, naming=[unit, "--model-unit"])
    startile.refuses("predict", model, path, "--model-unit", "Jy/beam", naming="--model-unit")
    startile.ok("predict", model, path, "--model-unit", "mJy/pixel", *CPU)
    assert predicted(path) == pytest.approx(2, abs=1e-4)
    startile.ok("predict", write_image(tmp_path / "a-MFS-model.fits", point(3), BUNIT="JY/BEAM"), path, *CPU)
    assert predicted(path) == pytest.approx(3, abs=1e-4)


def test_models_go_by_their_frequencies(startile, path, tmp_path):
    def words(*bands):
        for old in tmp_path.glob("sky-*"):
            old.unlink()
        for k, keys in enumerate(bands):
            write_image(tmp_path / f"sky-{k:04}-model.fits", point([k + 1]), **keys)
        return ["predict", tmp_path / "sky", path, "--channels-out", len(bands), *CPU]

    def gives(fluxes, *given, **options):
        startile.ok(*given, **options)
        assert np.abs(predicted(path) - fluxes).max() < 1e-4

    wide = words(*(band(1.05e9 + 2e8 * k, 2e8) for k in range(6)))
    gives([1, 1, 2, 2], *wide, ranks=2)
    startile.refuses(*wide, "--channels-out", 2, naming="--channels-out 6")
    startile.refuses(*wide[:3], naming="--channels-out 6")
    gives([2, 2, 2, 1], *words(band(1.3, -0.05, CUNIT3="GHz"), band(1.1e9, 1.4e8)))
    gives([1, 1, 2, 2], *words(band(5e9), band(5e9)))
    gives([1, 1, 1, 1], *words(band(5e9)))
    startile.refuses(*words(band(1e9), band(1.1e9)), naming="1300 MHz")
    startile.refuses(*words(band(1e9), band(1.3e9), {}), naming="sky-0002-model.fits")
    startile.refuses(*words(*(band(hz, 1e4, SPECSYS="LSRK") for hz in HZ)), naming=["LSRK", "TOPOCENT"])

    cube = point([[4, 0], [3, 0], [2, 0], [1, 0]])
    keys = {"CTYPE3": "STOKES", "CRVAL3": 1, **band(1.3e9, -1e8, axis=4)}
    gives([1, 2, 3, 4], "predict", write_image(tmp_path / "cube.fits", cube, **keys), path, *CPU)
    startile.refuses("predict", tmp_path / "cube.fits", path, "--channels-out", 4, naming="drop it")
    cube[2, 1, SIZE // 2, SIZE // 2] = 0.5
    gives([1, 2.5, 3, 4], "predict", write_image(tmp_path / "cube.fits", cube, **keys), path, *CPU)
    gives([1, 2, 3, 4], "predict", tmp_path / "cube.fits", path, "--pol", "I", *CPU)


def cleaned_pixels(startile, path, mask, *flags, prefixes=("our",)):
    startile.ok("image", path, "-o", "our", *FIELD, "--niter", 3000, "--gain", 0.5, "--mask", mask, *CPU, *flags)
    return [pixels(startile.folder / f"{prefix}-model.fits") != 0 for prefix in prefixes]


MASK_GRIDS = {
    "moved": {"CRPIX2": 3, "CRVAL1": CENTRE[0] + 360},
    "elsewhere": {"CRVAL1": CENTRE[0] + 1.3, "CRVAL2": CENTRE[1] - 0.9, "CROTA2": 30.0, "CDELT2": 1.3 * STEP},
    "tan": {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL2": CENTRE[1] + 20, "CRPIX2": 84},
    "galactic": GRIDS["galactic"],
}


@pytest.mark.parametrize("keys", MASK_GRIDS.values(), ids=MASK_GRIDS)
def test_a_mask_goes_by_its_place_on_the_sky(startile, path, tmp_path, keys):
    values = np.zeros((21, 30))
    values[4:7, 17:20] = 1
    mask = write_image(tmp_path / "mask.fits", values, **keys)
    (found,) = cleaned_pixels(startile, path, mask)
    y, x = np.indices(found.shape)
    column, row = WCS(fits.getheader(mask)).world_to_pixel(sky_of(startile.folder / "our-model.fits", x, y))
    allowed = (np.abs(column - 18) < 1.5) & (np.abs(row - 5) < 1.5)
    assert allowed.sum() > 4 and np.array_equal(found, allowed)


def test_a_mask_cube_and_masks_that_are_refused(startile, path, tmp_path):
    cube = np.zeros((4, SIZE, SIZE))
    cube[[0, 1, 3], [5, 9, 20], [7, 22, 11]] = 1
    mask = tmp_path / "mask.fits"
    velocities = {"CTYPE3": "VRAD", "CUNIT3": "km/s", "RESTFRQ": 1.3e9, "CRVAL3": 0, "CDELT3": C / 13e3, "CRPIX3": 1}
    by_twos = [cube[2:].any(axis=0), cube[:2].any(axis=0)]
    from_aips = velocities | {"CTYPE3": "VELO-OBS", "VELREF": 259}
    falling = cube[::-1] != 0
    for keys, expected in [(band(1.3e9, -1e8), falling), (from_aips, falling), (velocities, by_twos), ({}, cube != 0)]:
        prefixes = [f"our-{k:04}" for k in range(len(expected))]
        write_image(mask, cube, **keys)
        found = cleaned_pixels(startile, path, mask, "--channels-out", len(expected), prefixes=prefixes)
        assert np.array_equal(found, expected)

    def refuses(naming, values, **keys):
        write_image(mask, values, **keys)
        startile.refuses("image", path, "-o", "our", *FIELD, "--niter", 9, "--mask", mask, naming=naming)

    refuses("4 planes", cube)
    refuses("MHz", cube, **band(5e9))
    refuses("RESTFRQ", cube, **velocities | {"RESTFRQ": None})
    refuses("VELO-HEL", cube, **velocities | {"CTYPE3": "VELO-HEL"})
    refuses("WAVE", cube, **band(0.2, 0.03) | {"CTYPE3": "WAVE"})
    refuses("another field", cube[0], CRVAL1=CENTRE[0] + 180, CRVAL2=-CENTRE[1])
    refuses("RA---CAR", cube[0], CTYPE1="RA---CAR", CTYPE2="DEC--CAR")


def test_an_empty_mask_cleans_nothing(startile, path, tmp_path):
    (found,) = cleaned_pixels(startile, path, write_image(tmp_path / "mask.fits", point(0)))
    assert not found.any()


def test_a_mask_cubes_frame_matters_only_for_narrow_output_channels(startile, path, tmp_path):
    mask = write_image(tmp_path / "mask.fits", point([1, 1]), **band(1e9, 1e4, SPECSYS="LSRK"))
    (found,) = cleaned_pixels(startile, path, mask)
    assert np.array_equal(found, point(1) != 0)
    narrow = Data.random([([1.42e9, 1.421e9], "XX YY")]).write_ms(tmp_path / "narrow.ms")
    write_image(mask, point([1, 1]), **band(1.42e9, 1e6, SPECSYS="LSRK"))
    words = ["image", narrow, "-o", "x", *FIELD, "--niter", 9, "--channels-out", 2, "--mask", mask]
    startile.refuses(*words, naming=["LSRK", "TOPOCENT"])


def test_a_mask_in_icrs_lies_at_the_same_numbers_in_j2000(startile, path, tmp_path):
    step = 1e-3 / 3600  # The frames' formal difference is many such pixels.
    keys = {"CDELT1": -step, "CDELT2": step, "CRVAL2": CENTRE[1] + 5 * step, "RADESYS": "ICRS"}
    mask = write_image(tmp_path / "mask.fits", point(1), **keys)
    (found,) = cleaned_pixels(startile, path, mask, "--scale", "1mas")
    assert np.argwhere(found).tolist() == [[SIZE // 2 + 5, SIZE // 2]]


def test_a_spectral_axis_matters_only_among_several_models(startile, path, tmp_path):
    for k, keys in enumerate([band(1.0, CUNIT3="Hertz"), band(0.2) | {"CTYPE3": "WAVE"}]):
        startile.ok("predict", write_image(tmp_path / f"sky-{k:04}-model.fits", point([2]), **keys), path, *CPU)
        assert predicted(path) == pytest.approx(2, abs=1e-4)
    startile.refuses("predict", tmp_path / "sky", path, "--channels-out", 2, naming="CUNIT3")


def test_a_set_whose_phases_were_shifted_back_is_refused(startile, path, tmp_path):
    with tables.table(str(path / "FIELD"), readonly=False, ack=False) as fields:
        fields.putkeywords({"WSCLEAN_DL": 0.0, "WSCLEAN_DM": 0.02})
    startile.refuses("image", path, "-o", "our", *FIELD, naming="WSCLEAN_DM")
    startile.refuses("predict", write_image(tmp_path / "m.fits", point(1)), path, naming="-shiftback")


def centre_in(startile, source, *flags):
    assert startile.ok("image", source, "-o", "our", *FIELD, *CPU, *flags).stderr == ""
    header = fits.getheader(startile.folder / "our-dirty.fits")
    assert header["EQUINOX"] == 2000
    return header["CRVAL1"], header["CRVAL2"]


def test_a_centre_is_converted_to_j2000(startile, path, tmp_path):
    set_centre(path, CENTRE, "ICRS")
    assert centre_in(startile, path) == pytest.approx(CENTRE, abs=1e-13)
    assert fits.getval(startile.folder / "our-dirty.fits", "RADESYS") == "ICRS"
    startile.ok("predict", write_image(tmp_path / "m.fits", point(1)), path, *CPU)
    # casacore's galactic frame is half an arcsecond from Astropy's.
    for name, frame, degrees in [("GALACTIC", "galactic", 2e-4), ("B1950", FK4(obstime="J2017.3"), 3e-6)]:
        set_centre(path, list(in_frame(frame).values()), name)
        assert centre_in(startile, path) == pytest.approx([CENTRE[0] % 360, CENTRE[1]], abs=degrees)
    same_numbers = write_image(tmp_path / "m.fits", point(1), EQUINOX=2000.0, **in_frame(frame))
    startile.refuses("predict", same_numbers, path, naming="not centred")
    for name in ["AZEL", "COMET", "NONSENSE"]:  # This set has no antennas.
        set_centre(path, CENTRE, name)
        startile.refuses("image", path, "-o", "our", *FIELD, naming=[name, "cannot be converted"])


def test_baselines_in_b1950_keep_their_north(startile, data, path, tmp_path):
    values, places, fluxes = two_sources()
    set_centre(path, CENTRE, "B1950", uvw_frame="B1950")
    model = write_image(tmp_path / "m.fits", values, EQUINOX=1950.0)
    startile.ok("predict", model, path, *CPU)
    aligned = visibilities_of(data, sky_of(write_image(tmp_path / "j2000.fits", values), *places), fluxes)
    assert error(predicted(path), aligned) <= 1e-5
    uvfits = data.write_uvfits(tmp_path / "a.uvfits")
    fits.setval(uvfits, "EPOCH", value=1950.0)
    for source in [path, uvfits]:
        centre_in(startile, source)
        corner = sky_of(startile.folder / "our-dirty.fits", SIZE // 2 + 10, SIZE // 2 - 8)
        assert corner.separation(sky_of(model, 25, 2)) < 1 * units.arcsec


def test_an_azimuth_and_elevation(startile, real_sets, tmp_path):
    path = shutil.copytree(real_sets / "vla.ms", tmp_path / "a.ms")
    set_centre(path, (180, 60), "AZELGEO")
    assert centre_in(startile, path, "--scale", "0.5asec") == pytest.approx([156.748, 4.131], abs=1e-3)


@pytest.mark.parametrize("frame", ["B1950", "ICRS"])
def test_wscleans_model_goes_back_into_its_set(startile, real_sets, frame):
    path = shutil.copytree(real_sets / "vla.ms", startile.folder / "a.ms")
    set_centre(path, (151.3412, 7.7496), frame, uvw_frame=frame)
    command = (
        "wsclean -j 1 -use-wgridder -wgridder-accuracy 1e-6 -name w -size 64 64 -scale 0.5asec -niter 3 -mgain 0.9"
    )
    options = {"cwd": startile.folder, "env": {**startile.env, "OPENBLAS_NUM_THREADS": "1"}, "capture_output": True}
    subprocess.run([*command.split(), "-no-small-inversion", "a.ms"], check=True, **options)
    theirs = predicted(path)
    startile.ok("predict", "w-model.fits", path, *CPU)
    assert error(predicted(path), theirs) <= 2e-5


def test_a_centre_that_follows_an_ephemeris(startile, real_sets, tmp_path):
    path = shutil.copytree(real_sets / "vla.ms", tmp_path / "a.ms")
    set_centre(path, (0, 0))
    with tables.table(str(path / "FIELD"), readonly=False, ack=False) as fields:
        fields.addcols(tables.makescacoldesc("EPHEMERIS_ID", 0))
    startile.refuses("image", path, "-o", "our", *FIELD, naming="ephemeris")

    with tables.table(str(path), ack=False) as table:
        now = table.getcell("TIME", 0) / 86400
    days = np.floor(now) + np.arange(-2, 3)
    columns = {"MJD": days, "RA": 150 + 0.01 * (days - now), "DEC": 20 + 0 * days, "Rho": 1 + 0 * days}
    columns["RadVel"] = 0 * days
    description = tables.maketabdesc([tables.makescacoldesc(name, 0.0) for name in columns])
    with tables.table(str(path / "FIELD" / "EPHEM0_Mars.tab"), description, nrow=len(days), ack=False) as table:
        for name, values in columns.items():
            table.putcol(name, values)
        keys = {"VS_CREATE": "2010/04/01", "VS_DATE": "2010/04/01", "VS_VERSION": "0001.0001", "NAME": "Mars"}
        keys |= {"VS_TYPE": "Table of comet/planetary positions"}
        keys |= {"MJD0": days[0] - 1, "dMJD": 1.0, "GeoDist": 0.0, "GeoLat": 0.0, "GeoLong": 0.0}
        table.putkeywords(keys | {"posrefsys": "J2000"})
        table.putinfo({"type": "IERS", "subType": "Comet", "readme": ""})
    assert centre_in(startile, path, "--scale", "0.5asec") == pytest.approx([150, 20], abs=1e-5)


def test_the_frame_of_the_frequencies(startile, data, path, tmp_path):
    def specsys(*inputs):
        startile.ok("image", *inputs, "-o", "our", *FIELD, *CPU)
        return fits.getheader(startile.folder / "our-dirty.fits").get("SPECSYS")

    with tables.table(str(path / "SPECTRAL_WINDOW"), readonly=False, ack=False) as windows:
        windows.addcols(tables.makescacoldesc("MEAS_FREQ_REF", 0))
        windows.putcell("MEAS_FREQ_REF", 0, 3)
    assert specsys(path) == "BARYCENT"
    uvfits = data.write_uvfits(tmp_path / "a.uvfits")
    for key, value, expected in [("VELREF", 257, "LSRK"), ("SPECSYS", "GEOCENTR", "GEOCENTR")]:
        fits.setval(uvfits, key, value=value)
        assert specsys(uvfits) == expected
    assert specsys(path, uvfits) is None
