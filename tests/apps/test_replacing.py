"""Which files an output may replace, and who may read the result."""

import json
import os
import shlex
import shutil
import struct

import h5py
import numpy as np
import pytest
from faults import tree
from jobs import write_inputs
from radio_data import Data, pixels
from sar_data import speckle

CPU = ["--devices", "cpu"]
ENVI = "ENVI\nsamples = 7\nlines = 9\nbands = {}\nheader offset = 0\nfile type = ENVI Standard\ndata type = 4\n"
ENVI += "interleave = bsq\nbyte order = 0\n"
ISCE = '<imageFile>\n    <property name="FILE_NAME">\n        <value>{}</value>\n    </property>\n</imageFile>\n'


@pytest.fixture
def jobs(startile, example):
    return write_inputs(startile, example)


def write_users_files(startile, example):
    folder = startile.folder
    np.save(folder / "snap.npy", np.ones((4, 4, 4)))
    with h5py.File(folder / "snap.h5", "w") as file:
        file["rho"] = np.ones((4, 4, 4))
    Data.random([([1.2e9, 1.1e9], "XX YY")], fields=(1,)).write_uvfits(folder / "a.uvfits")
    speckle(9, 7).tofile(folder / "bare.slc")
    texts = {
        "model.par": example.read_text(),
        "arcs.cat": example.with_name("images.cat").read_text(),
        "list.txt": "# x y\n1 2\n",
        "list.json": '{"points": [[1, 2]]}',
        "params.json": '{"lines": 9}',
        "bare.slc.hdr": ENVI.format(2),
        "marks.reg": "fk5\ncircle(1,2,3)\n",
        "page.html": '<!DOCTYPE html>\n<html lang="en"><body>Notes</body></html>\n',
        "notes": "keep me\n",
        "diary.txt": "The run of Monday gave:\n" + startile.ok("reduce", "snap.npy", *CPU).stdout,
        "poster.svg": '<svg width="9"><svg data-creator="StarTile"/></svg>\n',
    }
    names = [startile.write(name, text) for name, text in texts.items()]
    return [*names, "snap.npy", "snap.h5", "a.uvfits", "bare.slc", "given-dirty.fits"]


def test_no_output_replaces_a_file_that_no_run_wrote(startile, jobs, example):
    for name in write_users_files(startile, example):
        for flag in ["-o", "--plot", "--report", "--trace"]:
            startile.refuses(*jobs["reduce"], flag, name, naming=name)
        startile.refuses(*jobs["points"], "-o", name, naming=name)
        startile.refuses(*jobs["maps"], f"--png={name}", naming=name)
        startile.refuses(*jobs["maps"], f"--svg={name}", naming=name)
        startile.refuses(*jobs["resample"], "-o", name, naming=name)
        startile.refuses(*jobs["interferogram"], "--coherence", name, naming=name)


def test_every_command_looks_before_it_replaces(startile, jobs):
    for name in ["notes", "notes.png", "m-kappa.fits", "sky-psf.fits", "commands.txt"]:
        startile.write(name, "keep me\n")
    for words in jobs.values():
        startile.refuses(*words, "--report", "notes", naming="notes exists")
    startile.write("jobs.txt", shlex.join([*jobs["mass"], "-o", "notes"]))
    for name, words in [
        ("m-kappa.fits", jobs["maps"]),
        ("m-kappa.fits", [*jobs["maps"], "--dry-run"]),
        ("sky-psf.fits", jobs["image"]),
        ("notes.png", [*jobs["curves"], "--png", "notes.png"]),
        ("notes", ["batch", "jobs.txt"]),
        ("notes", ["bench", "cluster-220", "--scale", 0.001, "--trace", "notes"]),
        ("notes", ["models", "--plot", "notes"]),
        ("commands.txt", ["fpga", "export", "-o", "."]),
        ("notes", ["fpga", "compile", "-o", "notes"]),
    ]:
        startile.refuses(*words, naming=f"{name} exists")
    startile.refuses(*jobs["maps"], naming="m-kappa.fits exists", ranks=2)


def test_a_command_replaces_its_own_outputs_and_empty_files(startile, jobs, example):
    startile.write("out", "")
    nothing = ["--field", "900,901,900,901"]
    tables = [jobs[name] for name in ["points", "images", "curves", "check", "mass"]]
    tables += [["reduce", "rho.npy"], [*jobs["images"], *nothing], [*jobs["curves"], *nothing]]
    tables += [["lens", "points", example, example, "points.txt", "--zs", 2], ["lens", "mass", example, example]]
    tables[-1] += ["--radii", 5]
    for words in [*tables, *([*words, "--json"] for words in tables), jobs["reduce"], jobs["points"]]:
        startile.ok(*words, "-o", "out", *CPU)
    for words in [
        [*jobs["curves"], "-o", "c.json", "--png", "--svg"],
        [*jobs["reduce"], "--plot", "p.html", "--report", "r.json", "--trace", "t.json"],
        [*jobs["maps"], "--dry-run", "--report", "r.json"],
        [*jobs["interferogram"], "--coherence", "c.cor", "--png"],
        ["bench", "cluster-220", "--scale", 0.001, "--report", "r.json"],
        ["models", "--plot", "p.html"],
        *(jobs[name] for name in ["maps", "posterior", "clean", "resample"]),
    ]:
        for _ in range(2):
            startile.ok(*words, *CPU)
    for _ in range(2):
        startile.ok("fpga", "export", "-o", "sources")


def test_a_table_that_was_printed_into_a_file_is_replaced(startile, example):
    words = ["lens", "curves", example, "--zs", 2, "--step", 1, *CPU]
    startile.write("curves.txt", startile.ok(*words).stdout)
    startile.ok(*words, "-o", "curves.txt")
    assert startile.files()["curves.txt"].startswith(b"fk5\n")


def test_a_sweep_with_a_long_command_replaces_its_own_page(startile):
    name = "s" * 200 + ".npy"
    np.save(startile.folder / name, np.ones((2, 2, 2)))
    for repeat in [1, 2]:
        startile.ok("sweep", "--sched", "lws", "--repeat", repeat, "-o", "study", "--", "reduce", *[name] * 400)
    assert len((startile.folder / "study/results.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize("ending", [".par", ".rsc", ".HDR"])
def test_a_scene_of_another_processor_is_not_taken_for_an_output_of_the_same_length(startile, ending):
    np.save(startile.folder / "slc.npy", speckle(9, 7))
    speckle(9, 7).astype("<c8").tofile(startile.folder / "reference.slc")
    startile.write(f"reference.slc{ending}", "WIDTH 7\n")
    startile.refuses("resample", "slc.npy", "-o", "reference.slc", naming="reference.slc exists")


@pytest.mark.parametrize(
    "deleted", [[""], [".xml"], [".hdr"], ["", ".xml", ".vrt"], ["", ".hdr", ".vrt"], [".xml", ".vrt", ".hdr"]]
)
def test_a_raster_is_replaced_after_some_of_its_files_were_deleted(startile, deleted):
    np.save(startile.folder / "slc.npy", speckle(9, 7))
    for name in ["pair", "pair.slc"]:
        startile.ok("resample", "slc.npy", "-o", name, *CPU)
    before = startile.files()
    for ending in deleted:
        (startile.folder / f"pair{ending}").unlink()
    startile.ok("resample", "slc.npy", "-o", "pair", *CPU)
    assert startile.files() == before


def test_a_header_replaces_only_the_header_of_its_own_raster(startile):
    np.save(startile.folder / "slc.npy", speckle(9, 7))
    words = ["resample", "slc.npy", "-o", "pair", *CPU]
    np.ones((9, 7), "f4").tofile(startile.folder / "pair.unw")
    vrt = "<VRTDataset><VRTRasterBand><SourceFilename>pair.unw</SourceFilename></VRTRasterBand></VRTDataset>"
    for name, text in [
        ("pair.xml", '<component name="pair"><property name="safe">S1A.zip</property></component>'),
        ("pair.xml", ISCE.format("pair.unw")),
        ("pair.xml", "keep me"),
        ("pair.vrt", vrt),
        ("pair.hdr", ENVI.format(1)),
        ("pair.hdr", ENVI.format(2)),
    ]:
        startile.write(name, text)
        startile.refuses(*words, naming=f"{name} exists")
        (startile.folder / name).unlink()
    startile.ok(*words)
    startile.write("pair.xml", ISCE.format("/elsewhere/pair"))  # As a stack's next step rewrites it.
    startile.ok(*words)
    for ending in ["", ".xml", ".vrt", ".hdr"]:
        shutil.copy(startile.folder / f"pair{ending}", startile.folder / f"copy{ending}")
    startile.ok(*words, "-o", "copy")
    startile.write("pair.xml", ISCE.format("pair.unw"))
    startile.refuses(*words, naming="pair.xml exists")


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9.slc"), "a\x01.slc"])
def test_a_name_that_xml_cannot_hold_is_refused(startile, name):
    np.save(startile.folder / "slc.npy", speckle(9, 7))
    startile.refuses("resample", "slc.npy", "-o", name, naming="XML header")
    startile.ok("resample", "slc.npy", "-o", "café 😀.slc", *CPU)


@pytest.mark.parametrize("text", ['{"models": [{"name": "fit"}]}', '{"schema": 1, "models": [{"name": "fit"}]}', "[]"])
def test_a_models_json_that_is_no_store_stays(startile, example, text):
    startile.store.mkdir()
    own = startile.store / "models.json"
    own.write_text(text)
    for _ in range(2):
        startile.ok("lens", "maps", example, "-o", "m", "--zs", 2, "--size", 200, "--tile", 20, *CPU)
    (learned,) = startile.store.glob("run-*.json")
    assert max(model["runs"] for model in json.loads(learned.read_text())["models"]) == 2
    startile.ok("models", "reset")
    assert own.read_text() == text and not learned.exists()


def other_group():
    groups = [54321] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {os.getegid()})
    return groups[0] if groups else os.getegid()


def access_of(path):
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_mode & 0o777


def test_a_replaced_file_keeps_its_group_and_mode(startile, jobs):
    commands = [[*jobs[name], "--report", "r.json", *CPU] for name in ["maps", "resample"]]
    for words in commands:
        startile.ok(*words)
    paths = [startile.folder / name for name in ["m-kappa.fits", "r.json", "out.slc", "out.slc.xml"]]
    paths.append(startile.store / "models.json")
    for path in paths:
        os.chown(path, 54321 if os.geteuid() == 0 else -1, other_group())
        path.chmod(0o640)
    before = [access_of(path) for path in paths]
    for words, ranks in zip(commands, [None, 2], strict=True):
        startile.ok(*words, ranks=ranks, umask=0o077)
    assert [access_of(path) for path in paths] == before


def test_a_replaced_file_keeps_its_access_control_list(startile, jobs):
    startile.ok(*jobs["mass"], *CPU)
    entries = [(0x01, 6, -1), (0x02, 4, 54321), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]  # Tag, rights and user.
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(startile.folder / "mass.txt", "system.posix_acl_access", value)
    except OSError:
        pytest.skip("this file system has no access control lists")
    startile.ok(*jobs["mass"], *CPU)
    assert os.getxattr(startile.folder / "mass.txt", "system.posix_acl_access") == value


def test_a_new_file_takes_the_group_of_a_shared_folder(startile, jobs):
    os.chown(startile.folder, -1, other_group())
    startile.folder.chmod(0o2775)
    startile.ok(*jobs["mass"], *CPU, umask=0o002)
    assert access_of(startile.folder / "mass.txt")[1:] == (other_group(), 0o664)


def test_the_new_files_of_a_set_take_the_access_of_its_description(startile, jobs):
    folder = startile.folder / "b.ms"
    (folder / "table.lock").unlink()
    for path in folder.glob("table.*"):
        os.chown(path, -1, other_group())
        path.chmod(0o664)
    before = access_of(folder / "table.dat")
    startile.ok(*jobs["predict"], *CPU, umask=0o077)
    assert {access_of(path) for path in folder.glob("table.*")} == {before}


@pytest.mark.parametrize("name", ["$HOME/a.ms", "x${HOME}y/z/a.ms", "a$HOME.ms", "~", "~root/$a.ms"])
def test_a_dollar_or_a_tilde_in_the_path_of_a_set_is_plain_text(startile, jobs, name):
    folder = startile.folder
    shutil.copytree(folder / "b.ms", folder / name)
    for given, prefix in [("b.ms", "plain"), (name, "odd")]:
        startile.ok("predict", "given-dirty.fits", given, "--model-unit", "Jy/pixel", *CPU, "--threads", 1)
        field = ["--size", 32, "--scale", "0.005rad", "--column", "MODEL_DATA"]
        startile.ok("image", given, "-o", prefix, *field, *CPU, "--threads", 1)
    assert tree(folder / name).keys() == tree(folder / "b.ms").keys()
    np.testing.assert_allclose(pixels(folder / "odd-dirty.fits"), pixels(folder / "plain-dirty.fits"), atol=1e-4)


def test_a_set_whose_own_name_casacore_would_expand_is_refused(startile, jobs):
    (startile.folder / "a.ms").rename(startile.folder / "${PATH}.ms")
    startile.refuses("image", "${PATH}.ms", *jobs["image"][2:], naming="rename the set")
