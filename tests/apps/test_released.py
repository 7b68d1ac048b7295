"""What users stored with a release opens whole."""

import csv
import json
import tarfile

import pytest
from conftest import data_folder


@pytest.fixture
def stored(startile):
    with tarfile.open(data_folder("released") / "bc12f76.tar.xz") as archive:
        archive.extractall(startile.folder)
    return startile.folder


def test_a_model_store_keeps_every_model(startile, stored):
    def keys(folder):
        models = json.loads((stored / folder / "models.json").read_text())["models"]
        return {(row["codelet"], row["version"], row["variant"], row["device"]): row for row in models}

    before = keys("store")
    result = startile.ok("models", "--models", "store", "--json")
    listed = {
        (row["codelet"], row["variant"]) for row in json.loads(result.stdout)["models"] if row["source"] == "learned"
    }
    assert result.stderr == "" and len(before) > 50
    assert listed == {(codelet, variant) for codelet, _, variant, _ in before}

    assert startile.ok("models", "--models", "store", "--plot", "models.html").stderr == ""
    job = ["bench", "cluster-220", "--scale", 0.001, "--repeat", 1, "--devices", "cpu", "--models", "store"]
    assert startile.ok(*job).stderr == ""
    after = keys("store")
    assert all(
        after[key] == model for key, model in before.items() if "lens_maps" not in key[0] and key[0] != "overhead"
    )


def test_a_sweep_resumes(startile, stored):
    def rows():
        return list(csv.DictReader((stored / "study" / "results.csv").read_text().splitlines()))

    before = rows()
    reports = {path.name: path.read_bytes() for path in (stored / "study" / "runs").iterdir()}
    words = ["sweep", "--sched", "lws,affinity", "--models", "store", "-o", "study"]
    job = ["--", "bench", "cluster-220", "--scale", "0.002", "--repeat", "1"]
    assert startile.ok(*words, "--repeat", 2, *job).stderr == ""
    assert len(before) == 4 and rows() == before
    assert startile.ok(*words, "--repeat", 3, *job).stderr == ""
    assert rows()[:4] == before and [row["status"] for row in rows()] == ["ok"] * 6
    assert all((stored / "study" / "runs" / name).read_bytes() == kept for name, kept in reports.items())
