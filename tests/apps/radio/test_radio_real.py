"""`image` on real observations, against WSClean and direct sums."""

import json
import shutil
import subprocess

import pytest
from astropy.io import fits
from conftest import needs
from radio_data import error, pixels

SCALES = {"vla": "0.5asec", "ovro-lwa": "2160asec"}
SAMPLES = {"vla": 87040, "ovro-lwa": 20710}
CASES = [(name, "", []) for name in SCALES] + [(name, f"-{p}", ["--pol", p]) for name in SCALES for p in "QUV"]
CASES += [("vla", "-uniform", ["--weight", "uniform"]), ("vla", "-briggs", ["--weight", "briggs", "--robust", 0])]


def image(startile, sets, name, *flags, **options):
    words = ["image", sets / f"{name}.ms", "-o", "our", "--size", 128, "--scale", SCALES[name], *flags]
    return startile.ok(*words, "--report", "report.json", **options)


@pytest.mark.parametrize(("name", "label", "flags"), CASES)
def test_wscleans_stored_images(startile, radio_data, real_sets, workers, name, label, flags):
    image(startile, real_sets, name, *flags, *workers.flags, ranks=workers.ranks)
    for kind in ["dirty"] if label else ["dirty", "psf"]:
        expected = radio_data / "expected" / f"{name}{label}-{kind}.fits"
        assert error(pixels(startile.folder / f"our-{kind}.fits"), pixels(expected)) <= 1.5e-5
        ours, theirs = fits.getheader(startile.folder / f"our-{kind}.fits"), fits.getheader(expected)
        for key in ["BITPIX", "NAXIS", "BUNIT", "BTYPE", "EQUINOX", "TELESCOP", "OBJECT"]:
            assert ours[key] == theirs[key]
        assert ours["SPECSYS"] == ("LSRK" if name == "ovro-lwa" else "TOPOCENT")  # WSClean always writes TOPOCENT.
        assert kind == "psf" or ours["DATE-OBS"][:16] == theirs["DATE-OBS"][:16]  # WSClean leaves its PSF undated.
        for key in [f"{start}{n}" for start in ["NAXIS", "CTYPE", "CUNIT", "CRPIX", "CRVAL", "CDELT"] for n in "1234"]:
            assert ours[key] == (theirs[key] if isinstance(theirs[key], str) else pytest.approx(theirs[key], rel=1e-11))
    assert json.loads((startile.folder / "report.json").read_text())["samples"] == SAMPLES[name]


def test_m87_and_the_snapshot(startile, radio_data, workers):
    def check(source, flags, samples, tolerance, expected):
        startile.ok(
            "image",
            radio_data / source,
            "-o",
            "our",
            "--report",
            "r.json",
            *flags.split(),
            *workers.flags,
            ranks=workers.ranks,
        )
        found = pixels(startile.folder / "our-dirty.fits")
        assert {at: found[at[::-1]] for at in expected} == pytest.approx(expected, abs=tolerance)
        assert json.loads((startile.folder / "r.json").read_text())["samples"] == samples

    m87 = {(128, 128): 1.366978, (138, 131): 0.279458, (118, 125): 0.132317, (40, 200): 0.004421}
    check("m87.uvfits", "--size 256 --scale 0.2mas --weight briggs --robust 0", 5946, 2e-5, m87)
    header = fits.getheader(startile.folder / "our-psf.fits")
    # SciPy's least-squares fit to all of this PSF's pixels gives this beam, in milliarcseconds and degrees.
    beam = [header["BMAJ"] * 3.6e6, header["BMIN"] * 3.6e6, header["BPA"]]
    assert beam == pytest.approx([2.18817, 1.13828, -10.4503], rel=1e-4)

    snapshot = {(10, 2): 5.5605e-4, (32, 32): 1.6238e-4, (5, 50): -3.1543e-4}
    check("vla-snapshot.binMS", "--size 64 --scale 0.5asec", 408, 2e-8, snapshot)


@needs("wsclean")
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("--minuv-l 20000 --maxuv-l 70000", "-minuv-l 20000 -maxuv-l 70000"),
        ("--weight briggs --robust -0.5 --minuv-l 2e4", "-weight briggs -0.5 -minuv-l 20000"),
        ("--taper-gaussian 3asec", "-taper-gaussian 3asec"),
        ("--weight uniform --rank-filter 3", "-weight uniform -weighting-rank-filter 3"),
        (
            "--weight uniform --rank-filter 1.5 --taper-gaussian 2asec --maxuv-l 6e4",
            "-weight uniform -weighting-rank-filter 1.5 -taper-gaussian 2asec -maxuv-l 60000",
        ),
        ("--interval 3:9 --channels 5:40", "-interval 3 9 -channel-range 5 40"),
        ("--channels-out 3 --weight uniform", "-channels-out 3 -weight uniform"),
    ],
)
def test_beside_wsclean(startile, real_sets, ours, theirs):
    image(startile, real_sets, "vla", *ours.split())
    shutil.copytree(real_sets / "vla.ms", startile.folder / "copy.ms")
    fixed = "-j 1 -use-wgridder -wgridder-accuracy 1e-6 -no-small-inversion -weighting-rank-filter 0 -weight natural"
    command = f"wsclean {fixed} -make-psf -name their -size 128 128 -scale 0.5asec {theirs} copy.ms"
    env = {**startile.env, "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(command.split(), cwd=startile.folder, env=env, check=True, capture_output=True)
    made = sorted(startile.folder.glob("our-*.fits"))
    assert len(made) == (8 if "channels-out" in ours else 2)
    for path in made:
        other = path.with_name(path.name.replace("our", "their"))
        assert error(pixels(path), pixels(other)) <= 1.5e-5, path.name
        for key in ["CRVAL3", "CDELT3"]:
            assert fits.getval(path, key) == pytest.approx(fits.getval(other, key), rel=1e-9)


def test_a_set_is_only_read_and_a_short_one_is_refused(startile, real_sets):
    copy = shutil.copytree(real_sets / "vla.ms", startile.folder.parent / "vla.ms")

    def contents():
        return {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}

    before = contents()
    image(startile, copy.parent, "vla", "--png")
    assert contents() == before
    assert (startile.folder / "our.png").read_bytes().startswith(b"\x89PNG")
    largest = max(copy.glob("table.f2*"), key=lambda path: path.stat().st_size)
    largest.write_bytes(before[largest][: len(before[largest]) // 2])
    startile.refuses("image", copy, "-o", "our", "--size", 64, "--scale", "1asec", naming="truncated")
