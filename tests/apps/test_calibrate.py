"""`calibrate`, and moving what it learns."""

import json

import pytest
from browser import rendered

pytestmark = pytest.mark.alone


def learned(startile, *flags):
    rows = startile.json("models", *flags)["models"]
    return {(row["codelet"], row["variant"], row["kind"]): row for row in rows if row["source"] == "learned"}


def test_every_codelet_is_calibrated(startile, tmp_path):
    # No model is shipped for scalar code, so its rows are just the codelets that the domains list.
    rows = startile.json("models", "--devices", "cpu", "--simd", "scalar")["models"]
    kernels = {row["codelet"] for row in rows if row["simd"] == "scalar"}
    (tmp_path / "tmp").mkdir()
    fitted = startile.json("calibrate", "--seconds", 20, "--devices", "cpu", env={"TMPDIR": str(tmp_path / "tmp")})
    # Cores alone reduce with `fields_stream`, and use `fields_reduce` only beside a device.
    fitted["models"] += startile.json("calibrate", "--only", "reduce", "--seconds", 4, "--devices", "cpu,opencl")[
        "models"
    ]
    assert all(row["source"] == "learned" and row["samples"] > 0 and row["error"] >= 0 for row in fitted["models"])
    stored = {key[0] for key in learned(startile)}
    assert len(kernels) > 40 and kernels <= {row["codelet"] for row in fitted["models"]} <= stored
    assert {"fields_stream", "write_maps", "read_raster", "radio_stokes", "job_lens_maps_streamed"} <= stored
    assert not list((tmp_path / "tmp").iterdir()) and not startile.files()

    startile.ok("models", "--plot", "models.html")
    assert len(rendered(startile.folder / "models.html", tmp_path)["charts"]) > 2 * len(kernels)


def test_each_device_and_link_of_each_rank(startile):
    ranks = [["--devices", "cpu", "--simd", "scalar"], ["--devices", "cpu,opencl"]]
    rows = startile.json("calibrate", "--only", "resample", "--seconds", 8, ranks=ranks)["models"]
    found = {(row["codelet"], row["kind"], row["simd"] == "scalar") for row in rows}
    assert {("sar_resample", "cpu", True), ("sar_resample", "cpu", False), ("sar_resample", "opencl", False)} <= found
    assert {("link_to_device", "opencl", False), ("link_between_ranks", "cpu", True)} <= found
    assert not any(row["codelet"].startswith(("lens", "radio")) for row in rows)


def test_import_replaces_and_reset_forgets(startile):
    startile.ok("calibrate", "--only", "lens", "--seconds", 1, "--devices", "cpu")
    (path,) = startile.ok("models", "export", "out").stdout.splitlines()
    exported = json.loads((startile.folder / path).read_text())
    for model in exported["models"]:
        model.update(latency=0.125, runs=1)
    (startile.folder / path).write_text(json.dumps(exported))
    for store in [[], ["--models", "fresh"]]:
        startile.ok("models", "import", "out", *store)
        assert {row["latency"] for row in learned(startile, *store).values()} == {0.125}

    (startile.folder / "out" / "notes.json").write_text('{"mine": 1}')
    startile.refuses("models", "import", "out", naming="notes.json")
    startile.refuses("models", "import", "absent", naming="absent")
    for store in [[], ["--models", "out"]]:
        startile.ok("models", "reset", *store)
        assert learned(startile, *store) == {}
    assert [file.name for file in (startile.folder / "out").glob("*.json")] == ["notes.json"]


def test_kernels_are_calibrated_without_a_folder_for_files(startile):
    result = startile.ok("calibrate", "--only", "lens", "--seconds", 3, "--devices", "cpu", env={"TMPDIR": "absent"})
    assert "TMPDIR" in result.stderr and any(key[0] == "lens_maps_f64" for key in learned(startile))


def test_bad_flags(startile):
    startile.refuses("calibrate", "--only", "lens,fft", naming="fft")
    startile.refuses("calibrate", "--seconds", 0, naming="--seconds")


def test_a_store_that_cannot_be_written_fails_it(startile):
    words = ["calibrate", "--only", "lens", "--seconds", 1, "--devices", "cpu", "--models", "/proc/store"]
    for ranks in [None, 2]:
        startile.refuses(*words, naming=["not saved", "/proc/store"], code=1, ranks=ranks)
