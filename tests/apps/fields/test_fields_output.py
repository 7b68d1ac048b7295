"""What `reduce` prints, draws and refuses."""

import csv
import io
import json
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from conftest import unsanitized
from fields_data import ALL_OPS, fields_of, noise, plain


@pytest.fixture
def cells(startile):
    cells = noise(1, 4, 5, 6, 7)
    np.save(startile.folder / "u.npy", cells)
    return cells


def csv_rows(startile, *words):
    return list(csv.reader(io.StringIO(startile.ok("reduce", *words, "--csv").stdout)))


def test_csv(startile, cells):
    heading, *rows = csv_rows(startile, "u.npy", "--alfven", "f1,f2,f3,f4", "--fields", "f2", "--ops", "max,rms_exp")
    assert heading == ["source", "time", "field", "count", "nan", "inf", "max", "rms_exp"]
    assert rows[0][:7] == ["u.npy", "", "f2", "210", "0", "0", repr(float(cells[1].max()))]
    assert (rows[1][2], rows[1][7]) == ("alfven", "")
    heading, *rows = csv_rows(startile, "u.npy", "--fields", "f1", "--profile", "y", "--box", ":,2:4,:", "--where")
    assert heading[2:5] == ["field", "y", "count"]
    assert [(row[3], float(row[7])) for row in rows] == [(str(y), cells[0, :, y].min()) for y in (2, 3)]
    z, x = np.unravel_index(cells[0, :, 3].argmin(), (5, 7))
    assert [rows[1][heading.index(f"min_{axis}")] for axis in "xyz"] == [str(x), "3", str(z)]
    assert {len(row) for row in rows} == {len(heading)}


@pytest.mark.parametrize("span", [None, (-1.5, 1.5)])
def test_histograms_are_numpys(startile, cells, span):
    flags = ["--range", "-1.5:1.5"] if span else []
    heading, *rows = csv_rows(startile, "u.npy", "--fields", "f1", "--histogram", 7, *flags)
    counts, edges = np.histogram(cells[0], 7, span)
    assert heading == ["source", "time", "field", "lo", "hi", "count"]
    assert [float(row[3]) for row in rows] == [-np.inf, *edges]
    assert [int(row[5]) for row in rows] == [(cells[0] < edges[0]).sum(), *counts, (cells[0] > edges[-1]).sum()]


def test_log_bins_and_ranges_without_a_spread(startile):
    np.save(
        startile.folder / "a.npy", np.array([[0, 1, 9.9, 10, 100, 1000], [3] * 6, [np.nan] * 6]).reshape(3, 1, 1, 6)
    )
    found = fields_of(startile, "a.npy", "--histogram", 3, "--log-bins")["f1"]["histogram"]
    assert found == {"lo": 1, "hi": 1000, "counts": [2, 1, 2], "below": 1, "above": 0, "edges": [1, 10, 100, 1000]}
    found = fields_of(startile, "a.npy", "--histogram", 2)
    assert found["f2"]["histogram"] == {"lo": 2.5, "hi": 3.5, "counts": [0, 6], "below": 0, "above": 0}
    assert found["f3"]["histogram"] == {"lo": 0, "hi": 1, "counts": [0, 0], "below": 0, "above": 0}


def test_nan_and_inf(startile, cells, workers):
    cells[0, 3, 2, 1] = cells[0, 4, 0, 0] = np.nan
    cells[1, 1, 1, 1] = -np.inf
    np.save(startile.folder / "u.npy", cells)
    found = fields_of(startile, "u.npy", *ALL_OPS, "--where")
    assert [found["f1"][key] for key in ["count", "nan", "min", "sum"]] == [210, 2, "nan", "nan"]
    assert found["f1"]["where"]["nan"] == [1, 2, 3]
    assert [found["f2"][key] for key in ["inf", "min", "sum", "rms", "std"]] == [1, "-inf", "-inf", "inf", "nan"]
    assert fields_of(startile, "u.npy", "--skip-nan")["f1"] == plain(cells[0][~np.isnan(cells[0])]) | {"nan": 2}
    table = startile.ok("reduce", "u.npy").stdout.splitlines()
    assert (table[2].endswith("NaN"), table[3].endswith("Inf"), len(table[4])) == (True, True, len(table[1]))

    result = startile.run(
        "reduce", "u.npy", "--fail-on-nan", "--json", "-o", "o.json", *workers.flags, ranks=workers.ranks
    )
    assert (result.returncode, result.stderr) == (3, "startile: u.npy: f1 is NaN in 2 of its cells\n")
    assert json.loads((startile.folder / "o.json").read_text())["snapshots"][0]["fields"]["f1"]["nan"] == 2
    startile.ok("reduce", "u.npy", "--fail-on-nan", "--fields", "f2")


def test_names_stay_text(startile, cells):
    names = ['=1+2,"<script>é.npy', "b.npy"]
    cells[1, 0, 0, 0] = np.nan
    for name, field in zip(names, cells, strict=False):
        np.save(startile.folder / name, field)
    assert csv_rows(startile, *names)[1][:3] == ["'" + names[0], "", "'" + names[0][:-4]]
    found = startile.json("reduce", *names, "--profile", "x", "--histogram", 5, "--plot", "p.html")["snapshots"]
    assert [one["source"] for one in found] == names
    page = ET.parse(startile.folder / "p.html").getroot()
    assert [heading.text for heading in page.iter("h2")] == [names[0][:-4] + " to b"]
    assert not list(page.iter("script"))
    curves = [path.get("d") for path in page.iter("path") if path.get("class") == "curve"]
    assert len(curves) == 4 + 2 * (4 + 1)  # A series for each op, then each snapshot's profiles and histogram.
    assert curves[4].count("L") == 6
    assert [path for path in page.iter("path") if path.get("class") == "odd"]


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        ("absent.npy", "absent.npy"),
        (".", "Pencil"),
        ("--box 0:8,:,:", "--box"),
        ("--box 3:3,:,:", "--box"),
        ("--box 1:2", "--box"),
        ("--ghost 3", "--ghost"),
        ("--ghost 1,1", "--ghost"),
        ("--ops min,median", "median"),
        ("--fields f5", "f1, f2, f3, f4"),
        ("--fields none", "nothing"),
        ("--vector f1,f2", "three"),
        ("--vector f1=f1,f2,f3", "twice"),
        ("--vector f1,f2,f3 --vector f2,f3,f4", "twice"),
        ("--exp f1", "--exp"),
        ("--exp a=b --exp b=a", "itself"),
        ("--curl c=f1,f2,f3 --spacing 1", "3 ghost layers"),
        ("--spacing 0", "--spacing"),
        ("--profile w", "--profile"),
        ("--profile x --profile z", "twice"),
        ("--shape 1,2,3 --dtype f64 --axes xyz", "--axes"),
        ("--histogram 1000000 --memory 32", "--memory 62"),
        ("--histogram 0", "--histogram"),
        ("--histogram 3 --range 1:1", "--range"),
        ("--histogram 3 --range -1:1 --log-bins", "--log-bins"),
        ("--range 0:1", "--histogram"),
        ("--histogram 3 --profile z --csv", "--csv"),
        ("--json --csv", "--csv"),
        ("--shape 1,2,3", "--dtype"),
        ("--shape 1073741824,1073741824,1073741824 --dtype f64", "2^44"),
        ("-o u.npy", "u.npy"),
    ],
)
def test_bad_flags_are_refused(startile, cells, flags, naming):
    startile.refuses("reduce", "u.npy", *flags.split(), naming=naming)


def test_bad_arrays_are_refused_before_anything_is_printed(startile, cells):
    for array in [cells.astype(complex), cells.astype(int), cells[0, 0], cells[:, :0]]:
        np.save(startile.folder / "bad.npy", array)
        startile.refuses("reduce", "u.npy", "bad.npy", naming="bad.npy")
    startile.write("bad.npy", (startile.folder / "u.npy").read_bytes()[:-1])
    startile.refuses("reduce", "u.npy", "bad.npy", naming=["bad.npy", "truncated"], ranks=2)
    for array, cause in [(cells[0, 1:], "cells"), (cells, "twice")]:
        np.save(startile.folder / "bad.npy", array)
        startile.refuses("reduce", "u.npy", "bad.npy", "--merge", naming=["bad.npy", cause])


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_in_situ_example_prints_what_its_dumps_give(startile, ranks):
    command = [
        "mpirun",
        "-q",
        "--oversubscribe",
        "-n",
        str(ranks),
        Path(startile.path).with_name("startile_in_situ"),
        ".",
    ]
    printed = subprocess.run(command, cwd=startile.folder, env=startile.env, check=True, capture_output=True, text=True)
    dumps = sorted(path.name for path in startile.folder.glob("*.raw"))
    rows = csv_rows(startile, *dumps, "--shape", "64,64,64", "--dtype", "f64")
    assert len(dumps) == 7
    assert [line.split(",")[1:] for line in printed.stdout.splitlines()[:-1]] == [row[6:] for row in rows]


def test_files_of_one_field_form_a_series(startile, cells):
    names = [f"rho_{n}.npy" for n in range(3)]
    for name, field in zip(names, cells, strict=False):
        np.save(startile.folder / name, field)
    startile.ok("reduce", *names, "--ops", "min", "--ops", "max", "--plot", "p.html")
    page = (startile.folder / "p.html").read_text()
    assert (page.count("<h2>"), page.count("<figure>"), page.count("<circle")) == (1, 2, 6)
    rows = csv_rows(startile, *names, "--name", "rho", "--exp", "e=rho")
    assert [row[2] for row in rows[1:]] == ["rho", "e"] * 3


@unsanitized
def test_the_c_interface_names_flags(startile):
    code = f"""
import ctypes
c = ctypes.CDLL({str(Path(startile.path).with_name("libstartile_fields.so"))!r})
c.startile_error.restype = ctypes.c_char_p
reducer, triple = ctypes.c_void_p(), ctypes.c_int64 * 3
c.startile_reducer_create(ctypes.byref(reducer), b"a", triple(2, 2, 2), triple())
c.startile_reducer_set(reducer, b"--log-bins", b"")
print(c.startile_reducer_start(reducer, 0, -1), c.startile_error().decode())
"""
    assert startile.python(code) == "2 `--log-bins` needs `--histogram`\n"
