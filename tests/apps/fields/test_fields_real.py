"""`reduce` on the Pencil Code's own output, and on real turbulence in six layouts."""

import json
import subprocess

import pytest
from conftest import data_folder
from fields_data import ALL_OPS, fields_of

CASES = {
    "pencil/serial": ["--vector", "ux,uy,uz", "--weights", "cells"],
    "pencil/forced-mhd": ["--vector", "f1,f2,f3"],
    "pencil/four-procs": [],
    "pencil/turbulence-2d": ["--vector", "f1,f2,f3"],
}
OWN = ["ux", "uy", "uz", "lnrho"]
ASTAROTH = ["VTXBUF_UUX", "VTXBUF_UUY", "VTXBUF_UUZ", "VTXBUF_LNRHO"]
LAYOUTS = {
    "pencil-h5": OWN,
    "pencil-big-endian": OWN,
    "stack.npy": ["f1", "f2", "f3", "f4"],
    "astaroth-whole": ASTAROTH,
    "astaroth-segments": ASTAROTH,
    "astaroth-collective": ASTAROTH,
}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    data = data_folder("fields")
    folder = tmp_path_factory.mktemp("fields")
    for archive in data.glob("*.tar.gz"):
        subprocess.run(["tar", "xzf", archive, "-C", folder], check=True)
    return folder, json.loads((data / "expected.json").read_text())


def assert_meets(found, expected, is_field):
    for key, value in expected.items():
        if key == "profile":
            assert_meets(found[key], value, is_field)
        elif key in ("rms", "rms_exp", "std") or (not is_field and key in ("min", "max", "sum", "mean")):
            assert found[key] == (value if isinstance(value, str) else pytest.approx(value, rel=1e-14, abs=0)), key
        else:
            assert found[key] == value, key


def assert_case(found, expected):
    assert found["shape"] == expected["shape"]
    assert set(found["fields"]) == set(expected["fields"])
    for name, values in expected["fields"].items():
        assert_meets(found["fields"][name], values, name not in ("vector", "alfven"))


@pytest.mark.parametrize("case", CASES)
def test_pencil_output(startile, real, workers, case):
    folder, expected = real
    words = ["reduce", folder / case, *CASES[case], *ALL_OPS]
    (found,) = startile.json(*words, *workers.flags, ranks=workers.ranks)["snapshots"]
    assert_case(found, expected[case])
    assert found["time"] == expected[case]["time"]
    assert [found] == startile.json(*words, "--devices", "cpu", "--simd", "scalar", "--tile", 1)["snapshots"]


def test_six_layouts_give_the_same_bits(startile, real, workers):
    folder, expected = real

    def reduced(layout, *flags, ranks=None):
        names = LAYOUTS[layout]
        words = ["--vector", ",".join(names[:3]), "--alfven", ",".join(names), "--profile", "z", "--histogram", 12]
        path = folder / "repacked" / layout
        (found,) = startile.json("reduce", path, *words, "--where", *ALL_OPS, *flags, ranks=ranks)["snapshots"]
        for values in found["fields"].values():
            assert bool(values["profile"].pop("coordinate", None)) == layout.startswith("pencil")
        renamed = dict(zip(names, OWN, strict=True))
        return found | {"fields": {renamed.get(name, name): values for name, values in found["fields"].items()}}

    first = reduced("pencil-h5", "--devices", "cpu", "--threads", 1)
    assert_case(first, expected["repacked"])
    for n, layout in enumerate(LAYOUTS):
        flags = [[], ["--tile", 1, "--sched", "eager"], ["--tile", 5, "--sched", "dmda"]][n % 3]
        found = reduced(layout, *workers.flags, *flags, ranks=workers.ranks)
        assert found["fields"] == first["fields"], layout
        assert found["time"] == (None if layout == "stack.npy" else expected["repacked"]["time"])


def test_the_pencil_codes_own_log(startile, real, workers):
    run = real[0] / "pencil" / "forced-mhd"
    heading, first, *_ = (run / "reference.out").read_text().splitlines()
    log = dict(zip(heading.replace("-", " ").split()[1:], first.split(), strict=True))
    derived = "--vector u=f1,f2,f3 --curl o=u --curl b=f5,f6,f7 --alfven va=b,f4 --exp rho=f4"
    derived += " --dot ab=f5,f6,f7,b --dot ou=o,u --curl j=b --dot jb=j,b"
    found = fields_of(startile, run, "--fields", "none", *derived.split(), *workers.flags, ranks=workers.ranks)
    columns = {"umax": "u max", "urms": "u rms", "brms": "b rms", "orms": "o rms", "omax": "o max"}
    columns |= {"vAmax": "va max", "abm": "ab mean", "oum": "ou mean", "rhom": "rho mean"}
    columns |= {"jrms": "j rms", "jmax": "j max", "jbm": "jb mean"}
    for column, source in columns.items():
        name, op = source.split()
        digits = len(log[column].partition(".")[2].partition("E")[0])
        assert f"{found[name][op]:.{digits}{'E' if 'E' in log[column] else 'f'}}" == log[column], column


def test_real_refusals(startile, real):
    pencil = real[0] / "pencil"
    startile.refuses("reduce", pencil / "no-data.h5", naming=["no-data.h5", "data"])
    startile.refuses("reduce", pencil / "turbulence-2d", "--curl", "o=f1,f2,f3", naming="--coords")
    startile.refuses("reduce", pencil / "four-procs", "--curl", "o=axi_TR,axi_TL,axi_psi", naming="3 ghost layers")
    assert startile.json("reduce", pencil / "serial", "--fields", "oo,TT")["snapshots"][0]["weights"] == "volume"
    assert startile.ok("reduce", pencil / "serial", pencil / "forced-mhd", pencil / "turbulence-2d").stderr == ""
