"""`image` and `predict` on made-up files of every shape, against direct sums."""

import json
import resource
import shutil
import subprocess
from functools import partial

import numpy as np
import pytest
from astropy.io import fits
from casacore import tables
from radio_data import CENTRE, C, Data, direct_image, error, phases, pixels

SIZE, SCALE = 32, 0.005
FIELD = ["--size", SIZE, "--scale", f"{SCALE}rad"]
RAGGED = [([1.3e9, 1.2e9, 1.1e9, 1.15e9], "XX YY XY YX"), ([0.9e9], "LL RL LR RR"), ([1e9, 1.2e9], "V U Q I")]
TWO_IFS = [([1.2e9, 1.1e9, 1e9], "RR LL RL LR"), ([1.45e9, 1.35e9, 1.25e9], "RR LL RL LR")]


def check(startile, inputs, samples, *flags, tolerance=1e-5, **options):
    result = startile.ok("image", *inputs, "-o", "our", *FIELD, "--report", "r.json", *flags, **options)
    assert error(pixels(startile.folder / "our-dirty.fits"), direct_image(samples, SIZE, SCALE)) <= tolerance
    report = json.loads((startile.folder / "r.json").read_text())
    assert report["samples"] == len(samples)
    assert 0 < report["seconds"]["compute"] <= report["seconds"]["total"]
    return report, result.stderr


@pytest.fixture
def ragged(tmp_path):
    data = Data.random(RAGGED, steps=6, fields=(2, 1))
    rows = [row for row in data.rows if row.field == 1 and row.antennas[0] != row.antennas[1] and row.window == 0]
    rows[0].flag_row, rows[0].uvw = True, np.array([1, 1, 1e30])
    rows[1].uvw[1] = np.nan
    rows[2].flag[:], rows[2].uvw[2] = True, 1e12
    rows[3].data[0, 0], rows[3].data[1, 1] = complex(1, np.nan), np.inf
    rows[4].spectrum[:, 1] = [0, -1, np.nan, np.inf]
    rows[5].spectrum = None
    for row in data.rows:
        row.spectrum = None if row.window == 1 else row.spectrum
    return data, data.write_ms(tmp_path / "a $set's ~name.ms")


@pytest.mark.parametrize("pol", "IQUV")
def test_ragged_windows_and_rubbish(startile, ragged, pol):
    data, path = ragged
    check(startile, [path], data.samples(pol, lambda row, *_: row.field == 1), "--pol", pol.lower())
    header = fits.getheader(startile.folder / "our-psf.fits")
    assert [header[key] for key in ["CRVAL1", "CRVAL3", "CDELT3"]] == pytest.approx([CENTRE[0] + 1, 1.1e9, 401e6])
    assert path.name in "".join(header["HISTORY"])


def test_selections_and_several_inputs(startile, ragged, tmp_path):
    data, path = ragged
    chosen = data.samples("I", lambda r, c, _: r.field == 2 and r.window != 1 and 1 <= c < 3 and 2 <= r.step < 5)
    check(startile, [path], chosen, "--field", 2, "--spw", "0,2", "--channels", "1:3", "--interval", "2:5")
    other = Data.random(TWO_IFS, fields=(0, 1), seed=2)
    inputs = [path, other.write_uvfits(tmp_path / "other.uvfits")]
    both = np.concatenate([each.samples("I", lambda row, *_: row.field == 1) for each in (data, other)])
    check(startile, inputs, both, "--field", 1, ranks=3)
    startile.refuses("image", *inputs, "-o", "x", *FIELD, naming="phase centre")


@pytest.mark.parametrize(("bitpix", "epsilon"), [(-32, 1e-5), (-64, 1e-10)])
def test_uvfits(startile, tmp_path, bitpix, epsilon):
    data = Data.random(TWO_IFS, fields=(0, 2))
    path = data.write_uvfits(tmp_path / "a[1].uvfits", bitpix, antenna_parameters=bitpix == -64)
    report, _ = check(startile, [path], data.samples("U"), "--pol", "U", "--epsilon", epsilon, tolerance=epsilon)
    assert report["precision"] == ("single" if bitpix == -32 else "double")
    assert fits.getval(startile.folder / "our-dirty.fits", "BITPIX") == bitpix
    chosen = data.samples("I", lambda r, c, _: r.field == 2 and r.window == 1 and c > 0 and r.step == 3)
    check(startile, [path], chosen, "--field", 2, "--spw", 1, "--channels", "1:9", "--interval", "2:4")
    assert fits.getval(startile.folder / "our-dirty.fits", "CRVAL1") == CENTRE[0] + 2


def replace_table(path, name, columns):
    made = [fits.Column(key, f"{np.size(cells[0])}D", array=cells) for key, cells in columns.items()]
    with fits.open(path, mode="update") as units:
        units[name] = fits.BinTableHDU.from_columns(made, name=name)


def test_uvfits_frequencies_follow_the_tables(startile, tmp_path):
    stored = np.array([1.0e9, 1.02e9, 1.04e9])
    data = Data.random([(stored, "XX YY"), (stored + 1e8, "XX YY")], fields=(0, 1))
    path = data.write_uvfits(tmp_path / "a.uvfits")

    def has_frequencies(*windows):
        data.windows = [(np.array(hz), ["XX", "YY"]) for hz in windows]
        check(startile, [path], data.samples("I", lambda row, *_: row.field == 1), "--field", 1)

    places = {"ID. NO.": [1, 2], "RAEPO": [CENTRE[0]] * 2, "DECEPO": [CENTRE[1]] * 2}
    replace_table(path, "AIPS SU", places | {"FREQOFF": [[0, 0], [3e6, -5e6]]})
    has_frequencies(stored + 3e6, stored + 1e8 - 5e6)

    replace_table(path, "AIPS SU", places | {"FREQOFF": [0, 0]})
    setups = {"FRQSEL": [2, 1], "IF FREQ": [[0, 0], [0, 1e8]], "CH WIDTH": [[2e7, 2e7], [1e7, 1e7]]}
    replace_table(path, "AIPS FQ", setups)
    has_frequencies([1.01e9, 1.02e9, 1.03e9], [1.11e9, 1.12e9, 1.13e9])

    fits.setval(path, "CDELT4", value=-2e7)
    replace_table(path, "AIPS FQ", {"IF FREQ": [[0, 1e8]], "CH WIDTH": [[2e7, 1e7]]})
    has_frequencies(stored[::-1], [1.13e9, 1.12e9, 1.11e9])

    fits.setval(path, "CROTA7", value=30.0)
    startile.refuses("image", path, "-o", "x", *FIELD, naming="CROTA7")


def test_a_uvfits_file_with_no_centre_takes_that_of_its_source_table(startile, tmp_path):
    path = Data.random(TWO_IFS).write_uvfits(tmp_path / "a.uvfits")
    for key, value in {"PTYPE1": "INTTIM", "CRVAL6": 0.0, "CRVAL7": 0.0}.items():
        fits.setval(path, key, value=value)
    startile.ok("image", path, "-o", "our", *FIELD)
    assert fits.getval(startile.folder / "our-dirty.fits", "CRVAL2") == CENTRE[1]


def test_long_baselines_are_dropped_aloud(startile, tmp_path):
    data = Data.random(TWO_IFS, spectra=False)
    for row in data.rows[::3]:
        row.uvw *= 1.5
    samples = data.samples()
    short = np.abs(samples[:, :2].real).max(axis=1) * SCALE < 0.5
    report, stderr = check(startile, [data.write_ms(tmp_path / "a.ms")], samples[short], "--kernel", "gauss")
    assert report["dropped_samples"] == (~short).sum() > 0
    assert f"dropped {(~short).sum()} samples" in stderr
    assert (report["method"], report["kernel"]) == ("wstack", "gauss")


@pytest.mark.parametrize("ranks", [None, 3])
def test_the_least_memory_gives_the_same_weighted_image(startile, tmp_path, ranks):
    path = Data.random([(np.linspace(1e9, 1.3e9, 900), "XX YY")], steps=12).write_ms(tmp_path / "a.ms")
    words = ["image", path, *FIELD, "--weight", "briggs", "--rank-filter", 2, "--threads", 1]
    startile.ok(*words, "-o", "whole")
    refusal = startile.run(*words, "-o", "x", "--memory", 1, ranks=ranks)
    assert refusal.returncode == 2
    least = int(refusal.stderr.split("--memory ")[1].split("`")[0])
    assert startile.run(*words, "-o", "x", "--memory", least - 1, ranks=ranks).returncode == 2
    startile.ok(*words, "-o", "least", "--memory", least, "--report", "r.json", ranks=ranks)
    assert json.loads((startile.folder / "r.json").read_text())["passes"] > 1
    assert error(pixels(startile.folder / "least-dirty.fits"), pixels(startile.folder / "whole-dirty.fits")) < 1e-5


def write_model(path, sources, ra=CENTRE[0] + 361, shape=(1, 1, SIZE, SIZE), **keys):
    model = np.zeros(shape, np.float32)
    for (x, y), flux in sources.items():
        model[..., y, x] = flux
    header = {"CTYPE1": "RA---SIN", "CRVAL1": ra, "CDELT1": -np.degrees(SCALE), "CRPIX1": SIZE / 2 + 1}
    header |= {"CTYPE2": "DEC--SIN", "CRVAL2": CENTRE[1], "CDELT2": np.degrees(SCALE), "CRPIX2": SIZE / 2 + 1}
    fits.writeto(path, model, fits.Header(header | keys), overwrite=True)
    return path


def cells(path):
    with tables.table(str(path), ack=False) as table:
        return {
            name: [table.getcell(name, row) if table.iscelldefined(name, row) else None for row in range(len(table))]
            for name in table.colnames()
        }


def expected_cell(data, row, sources_at):
    frequencies, names = data.windows[row.window]
    values = []
    for hz in frequencies:
        sources = sources_at(hz)
        values.append(
            list(sources.values()) @ phases(row.uvw[None] * hz / C, SIZE, SCALE, *zip(*sources, strict=True))[:, 0]
        )
    return np.outer(values, [name in ("I", "XX", "YY", "RR", "LL") for name in names])


@pytest.mark.parametrize("ranks", [None, 3])
def test_predict_fills_one_column_of_one_field(startile, tmp_path, ranks):
    data = Data.random(RAGGED, fields=(1, 2))
    data.rows[4].uvw *= 50
    data.rows[5].flag_row = True
    path = data.write_ms(tmp_path / "a.ms")
    before = cells(path)
    sources = {(0, 0): 1.0, (20, 9): -0.5}

    def check_column(name, sources_by_field):
        after = cells(path)
        found = np.concatenate([cell.ravel() for cell in after[name]])
        wanted = [expected_cell(data, row, sources_by_field[row.field]).ravel() for row in data.rows]
        assert error(found, np.concatenate(wanted)) <= 1e-5
        np.testing.assert_equal({key: after[key] for key in before}, before)

    startile.ok("predict", write_model(tmp_path / "m.fits", sources), path, ranks=ranks)
    check_column("MODEL_DATA", {1: lambda _: sources, 2: lambda _: {(0, 0): 0}})

    for k in range(2):
        write_model(tmp_path / f"sky-{k:04}-model.fits", {(3, 30): k + 1}, CENTRE[0] + 2, (SIZE, SIZE))
    startile.ok("predict", tmp_path / "sky", path, "--field", 2, "--channels-out", 2, "--epsilon", "1e-7", ranks=ranks)
    check_column("MODEL_DATA", {1: lambda _: sources, 2: lambda hz: {(3, 30): 1 if hz < 1.12e9 else 2}})


def test_a_predicted_source_is_imaged_where_it_was(startile, real_sets):
    path = shutil.copytree(real_sets / "vla.ms", startile.folder.parent / "vla.ms")
    words = ["image", path, "-o", "a", "--size", 64, "--scale", "0.5asec"]
    startile.ok(*words)
    with fits.open(startile.folder / "a-dirty.fits", mode="update") as model:
        model[0].data[:] = 0
        model[0].data[0, 0, 50, 7] = 2
    startile.ok("predict", "a-dirty.fits", path, "--column", "CORRECTED_DATA", "--model-unit", "Jy/pixel")
    startile.ok(*words)
    dirty = pixels(startile.folder / "a-dirty.fits")
    assert dirty[50, 7] == dirty.max() == pytest.approx(2, rel=1e-5)


def test_predict_gives_rubbish_rows_zeros(startile, ragged, tmp_path):
    data, path = ragged
    startile.ok("predict", write_model(tmp_path / "m.fits", {(16, 16): 1}), path)
    for row, cell in zip(data.rows, cells(path)["MODEL_DATA"], strict=True):
        assert np.abs(cell).max() == pytest.approx(int(row.field == 1 and np.abs(row.uvw).max() < 1e10), abs=1e-5)


@pytest.mark.parametrize("windows", [TWO_IFS, RAGGED])
def test_a_failed_write_leaves_the_set_as_it_was(startile, tmp_path, windows):
    path = Data.random(windows, fields=(1,)).write_ms(tmp_path / "a.ms")
    before = cells(path)
    words = ["predict", write_model(tmp_path / "m.fits", {(1, 1): 1}), path, "--devices", "cpu"]
    startile.ok("devices", "--devices", "cpu")
    small_files = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (20000, 20000))
    startile.refuses(*words, naming="cannot write", code=1, preexec_fn=small_files)
    np.testing.assert_equal(cells(path), before)
    startile.ok(*words)


@pytest.mark.parametrize("ranks", [None, 2])
def test_an_image_that_overflows_is_refused(startile, tmp_path, ranks):
    for name in ["visibility", "weight"]:
        data = Data.random(TWO_IFS)
        row = next(row for row in data.rows if row.antennas[0] != row.antennas[1])
        row.flag[:], row.data[:], row.spectrum[:] = False, 3e38 if name == "visibility" else 1, 2
        row.spectrum *= 1.5e38 if name == "weight" else 1
        words = ["image", data.write_ms(tmp_path / f"{name}.ms"), "-o", "our", *FIELD]
        for flags in [[], ["--niter", 5]]:
            startile.refuses(*words, *flags, naming=["not finite", f"a {name}"], ranks=ranks)


def test_robust_implies_briggs_weights(startile, tmp_path):
    words = ["image", Data.random(TWO_IFS).write_ms(tmp_path / "a.ms"), *FIELD, "--robust", -1]
    assert startile.ok(*words, "-o", "implied").stderr == ""
    startile.ok(*words, "-o", "named", "--weight", "briggs")
    assert error(*(pixels(startile.folder / f"{name}-dirty.fits") for name in ["implied", "named"])) < 1e-5


def test_predict_refuses_before_it_writes(startile, tmp_path):
    data = Data.random(TWO_IFS, fields=(1,))
    path = data.write_ms(tmp_path / "a.ms")
    data.rows[-3].uvw[2] = 1e9
    rubbish = data.write_ms(tmp_path / "b.ms")

    def refuses(naming, *flags, into=path, sources=None, **changes):
        before = {file: file.read_bytes() for file in tmp_path.glob("*.ms/*") if file.is_file()}
        model = write_model(tmp_path / "m.fits", sources or {(1, 1): 1}, **changes)
        startile.refuses("predict", model, into, *flags, naming=naming)
        assert {file: file.read_bytes() for file in tmp_path.glob("*.ms/*") if file.is_file()} == before

    refuses("NaN", sources={(31, 31): np.nan})
    refuses("several planes", shape=(2, SIZE, SIZE))
    refuses("too large", sources={(31, 31): 3e38})
    refuses("SIN", CTYPE1="RA---TAN")
    refuses("centred", ra=CENTRE[0] + 1.001)
    refuses("centred", EQUINOX=1950.0)
    refuses("right angles", PC1_2=0.1)
    refuses("PV", PV2_2=0.1)
    refuses("GAPPT", RADESYS="GAPPT")
    refuses("Stokes I", CTYPE4="STOKES", CRVAL4=2.0)
    refuses("field 3", "--field", 3)
    refuses("FLAG", "--column", "FLAG")
    refuses("it has DATA", "--column", "data")
    refuses("is an input", "--report", path / "table.dat")
    refuses("--memory", "--memory", 1)
    refuses("m-0000.fits", "--channels-out", 2)
    refuses("w-planes", into=rubbish)
    refuses("not a Measurement Set", into=data.write_uvfits(tmp_path / "a.uvfits"))
    (tmp_path / "m.fits").write_bytes((tmp_path / "m.fits").read_bytes()[:4000])
    startile.refuses("predict", tmp_path / "m.fits", path, naming="truncated")


def test_image_refuses(startile, tmp_path, radio_data):
    data = Data.random([([1e9, 1.1e9], "XX XY")])
    path = data.write_ms(tmp_path / "a.ms")
    good = Data.random(TWO_IFS).write_uvfits(tmp_path / "a.uvfits")

    def refuses(naming, source, *flags):
        startile.refuses("image", source, "-o", "our", *FIELD, *flags, naming=naming)

    startile.ok("image", good, "-o", "our", *FIELD)
    refuses("XX XY", path)
    refuses("MODEL_DATA", path, "--column", "MODEL_DATA")
    refuses("field 7", path, "--field", 7)
    refuses("field 7", good, "--field", 7)
    for flags in ["--channels 3:9", "--interval 9:10", "--spw 4", "--scale 0.9rad", "--minuv-l 1e9"]:
        refuses("no usable samples", good, *flags.split())
    for flags in ["--size 33", "--size 14", "--scale 2", "--scale -1asec", "--epsilon 1e-13", "--epsilon 0.2"]:
        refuses(flags.split()[0], good, *flags.split())
    for flags in ["--w-planes 8", "--oversample 4", "--pol XX", "--channels 2:2", "--channels-out 7", "--memory 1"]:
        refuses(flags.split()[0], good, *flags.split())
    refuses("--memory", good, "--size", 2**20, "--scale", "1mas")
    refuses("unknown format", startile.write("notes.txt", "SIMPLE"))
    refuses("unknown format", tmp_path)
    refuses("unknown format", "our-psf.fits")
    refuses("No such file", "nothing.ms")
    refuses("twice", good, good)
    refuses("NCP", startile.write("ncp.uvfits", good.read_bytes().replace(b"---SIN", b"---NCP")))
    for length in [100, 2880, 9000, -2880, -4000, good.read_bytes().index(b"XTENSION")]:
        refuses("truncated", startile.write("short.uvfits", good.read_bytes()[:length]))
    rick = shutil.copytree(radio_data / "vla-snapshot.binMS", tmp_path / "a.binMS", copy_function=shutil.copyfile)
    refuses("only Stokes I", rick, "--pol", "Q")
    (rick / "weights.bin").write_bytes(b"0000")
    refuses("truncated", rick)
    (rick / "ucoord.bin").write_bytes(2 * (rick / "ucoord.bin").read_bytes())
    refuses("ucoord.bin", rick)


def test_ricks_other_forms(startile, tmp_path, radio_data):
    rick = shutil.copytree(radio_data / "vla-snapshot.binMS", tmp_path / "a.binMS", copy_function=shutil.copyfile)
    words = ["image", rick, "--size", 64, "--scale", "0.5asec", "--centre", "-10.5,20"]
    weights = np.random.default_rng(3).random((52, 1, 4), np.float32)
    weights.repeat(8, axis=1).tofile(rick / "weights.bin")
    startile.ok(*words, "-o", "each")
    weights.tofile(rick / "weights.bin")
    numbers = [*(rick / "meta.txt").read_text().split()[:12], "5.2E1", "4", "1.0"]
    (rick / "meta.txt").write_text("\ufeff" + " \r\n".join(numbers) + "\r\n\r\n")
    startile.ok(*words, "-o", "row")
    assert error(pixels(startile.folder / "row-dirty.fits"), pixels(startile.folder / "each-dirty.fits")) < 1e-5
    assert fits.getval(startile.folder / "row-dirty.fits", "CRVAL1") == -10.5


def test_other_commands_do_not_load_the_radio_libraries(startile):
    loaded = subprocess.run(["ldd", startile.path], capture_output=True, text=True, check=True).stdout
    assert "libstarpu" in loaded
    assert not any(name in loaded for name in ["casa", "cfitsio", "cufft"])
