"""Two ranks that each see their own copy of the inputs of `image` and `predict`."""

import shutil
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from radio_data import Data, pixels
from samples import write_rick

FIELD = ["--size", "32", "--scale", "0.005rad"]
PREDICT = ["predict", "given-dirty.fits", "a.ms", "--model-unit", "Jy/pixel"]


@pytest.fixture
def first(startile):
    """Rank 0's folder, with an input of each kind."""
    folder = startile.folder / "first"
    folder.mkdir()
    data = Data.random([([1.0e9, 1.1e9], "XX YY")])
    data.write_ms(folder / "a.ms")
    data.write_uvfits(folder / "a.uvfits")
    write_rick(folder / "rick")
    return folder


def copy_of(first):
    return shutil.copytree(first, first.with_name("second"), copy_function=shutil.copy)  # The dates are new.


def on_both(startile, *words):
    own = [startile.path, *map(str, words), "--devices", "cpu"]
    command = ["mpirun", "-q", "--oversubscribe", "-n", "1", "-wdir", "first", *own]
    command += [":", "-n", "1", "-wdir", "second", *own]
    return subprocess.run(command, cwd=startile.folder, env=startile.env, capture_output=True, text=True, timeout=120)


def assert_refused(result, name):
    assert result.returncode == 2, result.stderr
    assert len(result.stderr.splitlines()) == 1 and f"{name} is not what rank 0 read" in result.stderr


def change_one_bit(path, place):
    contents = bytearray(path.read_bytes())
    contents[place] ^= 1
    path.write_bytes(contents)


@pytest.mark.parametrize("name", ["a.ms", "a.uvfits", "rick/visibilities_img.bin", "rick/meta.txt"])
def test_image_refuses_unlike_copies(startile, first, name):
    changed = copy_of(first) / name
    if name == "a.ms":
        from casacore import tables

        with tables.table(str(changed), readonly=False, ack=False) as table:
            table.putcol("DATA", 2 * table.getcol("DATA"))
    elif name == "a.uvfits":
        with fits.open(changed) as units:
            start = units.fileinfo(0)["datLoc"]
        change_one_bit(changed, start + 31)
    elif name == "rick/meta.txt":
        changed.write_text(changed.read_text() + "\n")
    else:
        change_one_bit(changed, 0)
    assert_refused(on_both(startile, "image", name.split("/")[0], "-o", startile.folder / "sky", *FIELD), name)
    assert startile.files() == {}


def test_image_runs_on_equal_copies_and_only_rank_0_needs_the_mask(startile, first):
    copy_of(first)
    mask = np.zeros((32, 32))
    mask[3:9, 20:] = 1
    fits.writeto(first / "mask.fits", mask)
    words = ["a.ms", "a.uvfits", "rick", "--centre", "-40,25", *FIELD, "--niter", 3, "--mask", "mask.fits"]
    result = on_both(startile, "image", "-o", startile.folder / "sky", *words)
    assert result.returncode == 0, result.stderr
    model = pixels(startile.folder / "sky-model.fits")
    assert model.any() and not model[mask == 0].any()


def test_predict_compares_the_model_and_only_rank_0_needs_the_set(startile, first):
    from casacore import tables

    def columns():
        with tables.table(str(first / "a.ms"), ack=False) as table:
            return table.colnames()

    startile.ok("image", "first/a.ms", "-o", "first/given", *FIELD)
    second = copy_of(first)
    shutil.rmtree(second / "a.ms")
    change_one_bit(second / "given-dirty.fits", -2000)
    assert_refused(on_both(startile, *PREDICT), "given-dirty.fits")
    assert "MODEL_DATA" not in columns()

    shutil.copy(first / "given-dirty.fits", second)
    result = on_both(startile, *PREDICT)
    assert result.returncode == 0, result.stderr
    assert "MODEL_DATA" in columns()
