"""`predict` and `--update-model` leave a column wholly old or wholly new, however the set stores it."""

import os
import resource
import shutil
import signal
import stat
from functools import partial
from itertools import count

import numpy as np
import pytest
from astropy.io import fits
from casacore import tables
from faults import paused, started, tree
from radio_data import CENTRE, Data

FIELD = ["--size", 32, "--scale", "0.005rad"]
CPU = ["--devices", "cpu"]


def write_model(folder, flux):
    """Every visibility of this model is its flux."""
    header = {"CTYPE1": "RA---SIN", "CRVAL1": CENTRE[0], "CDELT1": -0.1, "CRPIX1": 9}
    header |= {"CTYPE2": "DEC--SIN", "CRVAL2": CENTRE[1], "CDELT2": 0.1, "CRPIX2": 9}
    fits.writeto(folder / "m.fits", np.pad([[float(flux)]], [8, 7]), fits.Header(header), overwrite=True)
    return "m.fits"


def write_set(path, storage=None, fields=(0, 1)):
    """With a `storage`, it has a MODEL_DATA of 7."""
    Data.random([([1.2e9, 1.1e9, 1e9], "XX YY")], fields=fields).write_ms(path)
    if storage is None:
        return path
    names = ["CORRECTED_DATA", "MODEL_DATA"] if storage == "shared tiles" else ["MODEL_DATA"]
    kind = "dcomplex" if storage == "double" else "complex"
    columns = [tables.makearrcoldesc(name, 0j, shape=[3, 2], valuetype=kind, keywords={"UNIT": "Jy"}) for name in names]
    manager = {"TYPE": "TiledColumnStMan", "NAME": "ModelTiled", "SPEC": {"DEFAULTTILESHAPE": [2, 3, 8]}}
    with tables.table(str(path), readonly=False, ack=False) as table:
        table.addcols(tables.maketabdesc(columns), {} if storage == "shared file" else manager)
        for name in names:
            table.putcol(name, np.full((len(table), 3, 2), 7 + 0j))
    return path


def columns_of(path):
    with tables.table(str(path), ack=False) as table:
        return {name: table.getcol(name) for name in table.colnames()}


def assert_model(path, before, rows, flux):
    """These rows hold the flux, and all else is as it was."""
    after = columns_of(path)
    expected = np.where(rows[:, None, None], flux, before.get("MODEL_DATA", 0 * before["FLAG"]))
    assert np.abs(after.pop("MODEL_DATA") - expected).max() < 1e-4
    np.testing.assert_equal(after, {name: values for name, values in before.items() if name != "MODEL_DATA"})


@pytest.mark.parametrize("storage", ["own tiles", "shared tiles", "shared file", "double"])
def test_a_column_is_replaced_however_it_is_stored(startile, tmp_path, storage):
    path = write_set(tmp_path / "a.ms", storage)
    before = columns_of(path)
    counts = []
    for flux in [1, 2]:
        startile.ok("predict", write_model(startile.folder, flux), path, *CPU)
        assert_model(path, before, before["FIELD_ID"] == 0, flux)
        counts.append(len(tree(path)))
    assert counts[0] == counts[1]
    with tables.table(str(path), ack=False) as table:
        assert table.getcolkeywords("MODEL_DATA") == {"UNIT": "Jy"}
        assert table.getcol("MODEL_DATA").dtype == before["MODEL_DATA"].dtype
        table.copy(str(tmp_path / "copy.ms"), deep=True, valuecopy=True).close()


@pytest.mark.parametrize("storage", [None, "own tiles", "shared file"])
def test_reference_tables_and_multi_sets(startile, tmp_path, storage):
    parts = [
        write_set(tmp_path / name, storage, own) for name, own in [("a.ms", (0, 1)), ("b.ms", (0,)), ("c.ms", (1,))]
    ]
    before = [columns_of(part) for part in parts]
    with tables.table(str(parts[0]), ack=False) as table:
        table.query("ANTENNA1 > 1", sortlist="ANTENNA2 DESC, TIME DESC", name=str(tmp_path / "view.ms")).close()
    with tables.table([str(part) for part in parts], ack=False) as table:
        table.rename(str(tmp_path / "multi.ms"))
    with tables.table(str(tmp_path / "multi.ms"), ack=False) as table:
        table.query("ANTENNA1 == 0", name=str(tmp_path / "nested.ms")).close()

    def predict(name, flux):
        startile.ok("predict", write_model(startile.folder, flux), tmp_path / name, *CPU)
        seen = columns_of(tmp_path / name)
        assert np.abs(seen["MODEL_DATA"][seen["FIELD_ID"] == 0] - flux).max() < 1e-4

    predict("nested.ms", 3)
    for part, old in zip(parts, before, strict=True):
        assert_model(part, old, (old["FIELD_ID"] == 0) & (old["ANTENNA1"] == 0), 3)
    old = columns_of(parts[0])
    predict("view.ms", 1)
    assert_model(parts[0], old, (old["FIELD_ID"] == 0) & (old["ANTENNA1"] > 1), 1)
    predict("multi.ms", 2)
    for part, old in zip(parts, before, strict=True):
        assert_model(part, old, old["FIELD_ID"] == 0, 2)


@pytest.mark.parametrize("command", ["predict", "update"])
def test_a_signal_at_any_write_leaves_all_old_or_all_new(startile, tmp_path, command):
    names = ["a.ms"] if command == "predict" else ["a.ms", "b.ms"]
    for name, storage in zip(names, ["own tiles", "shared file"], strict=False):
        write_set(tmp_path / name, storage)
    before = [columns_of(tmp_path / name) for name in names]
    words = ["predict", write_model(startile.folder, 1), "a.ms"]
    if command == "update":
        words = ["image", *names, "-o", "our", *FIELD, "--niter", 3, "--channels", "0:2", "--update-model"]
    for write in count(1, 1 if command == "predict" else 3):
        for name in names:
            shutil.rmtree(startile.folder / name, ignore_errors=True)
            shutil.copytree(tmp_path / name, startile.folder / name)
        with started(startile, f"write {write}", [*words, *CPU]) as run:
            code = run.end(60).code
        assert code in [0, 128 + signal.SIGTERM, -signal.SIGTERM]
        states = set()
        for name, old in zip(names, before, strict=True):
            after = columns_of(startile.folder / name)
            model, chosen = after["MODEL_DATA"], old["FIELD_ID"] == 0
            np.testing.assert_equal(after | {"MODEL_DATA": 0}, old | {"MODEL_DATA": 0})
            assert (model[~chosen] == 7).all() and (command == "predict" or (model[:, 2] == 7).all())
            states |= set(np.unique(model[chosen, :2] == 7))
        assert len(states) == 1
        if code == 0:
            break
    assert write > 3 and states == {False}


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_killed_or_failed_predict_leaves_the_old_column(startile, real_sets, ranks):
    path = shutil.copytree(real_sets / "vla.ms", startile.folder / "a.ms")
    startile.ok("image", path, "-o", "our", "--size", 32, "--scale", "0.5asec", "--niter", 3, "--update-model", *CPU)
    before = tree(path)
    words = ["predict", "our-model.fits", "a.ms", *CPU]
    if ranks is None:
        small_files = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        startile.refuses(*words, naming="cannot write", code=1, preexec_fn=small_files)
        assert tree(path) == before
    with paused(startile, words, ranks, fault="hold 4") as run:
        os.kill(run.pid(0), signal.SIGKILL)
        run.end(60)
    assert tree(path).items() >= before.items()
    startile.ok(*words, ranks=ranks)
    assert len(tree(path)) == len(before)


def test_new_files_take_the_sets_mode(startile, tmp_path):
    path = write_set(tmp_path / "a.ms")
    files = [file for file in path.iterdir() if file.is_file()]
    group = 12345 if os.geteuid() == 0 else os.getegid()
    for file in files:
        os.chown(file, -1, group)
        file.chmod(0o664)
    for _ in range(2):
        startile.ok("predict", write_model(startile.folder, 1), path, *CPU, umask=0o077)
        found = [file.stat() for file in path.iterdir() if file.is_file()]
        assert len(found) > len(files) and {(stat.S_IMODE(s.st_mode), s.st_gid) for s in found} == {(0o664, group)}


def test_a_set_that_another_program_has_locked(startile, tmp_path):
    path = write_set(tmp_path / "a.ms")
    with tables.table(str(path), ack=False) as table:
        table.query("ANTENNA1 > 0", name=str(tmp_path / "view.ms")).close()
    image = ["image", "-o", "our", *FIELD, *CPU]
    predict = ["predict", write_model(startile.folder, 1), path, *CPU]
    with tables.table(str(path), readonly=False, lockoptions="permanent", ack=False):
        for words in [[*image, path], [*image, tmp_path / "view.ms"], predict]:
            startile.refuses(*words, naming=["another program is writing", "lock"])
    with tables.table(str(path), lockoptions="permanent", ack=False):
        startile.ok(*image, path)
        startile.refuses(*image, path, "--niter", 3, "--update-model", "--dry-run", naming="lock")
    with paused(startile, [*image, path]) as run:
        assert startile.run(*predict).returncode == 2
        run.resume()
        assert run.end(60).code == 0
    (path / "table.lock").unlink()
    startile.ok(*image, path)
