"""Snapshots whose cells are not plain values, or are not all there."""

import h5py
import numpy as np
import pytest
from fields_data import fields_of, noise, plain, write_segments

RAMP = np.broadcast_to(np.arange(1.0, 13.0)[:, None, None], (12, 10, 8))
STORAGE = {"contiguous": {}, "chunks": {"chunks": (5, 4, 8)}, "gzip": {"chunks": (5, 4, 8), "compression": "gzip"}}


def assert_cells(startile, name, expected, *flags):
    """Compares with the result for the same cells in a NumPy file."""
    np.save(startile.folder / "rho.npy", expected)
    found, wanted = (fields_of(startile, each, "--skip-nan", "--profile", "z", *flags) for each in [name, "rho.npy"])
    assert found["rho"] == wanted["rho"]


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("flags", [["--threads", 1], ["--tile", 3]])
def test_cells_that_were_never_written_are_nan(startile, is_packed, flags):
    with h5py.File(startile.folder / "a.h5", "w") as file:
        file["pressure"] = 1000 * RAMP
        settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        settings.set_chunk((3, 10, 8))
        settings.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        if is_packed:
            settings.set_deflate(1)
        space = h5py.h5s.create_simple(RAMP.shape)
        h5py.Dataset(h5py.h5d.create(file.id, b"rho", h5py.h5t.IEEE_F64LE, space, settings))[:6] = RAMP[:6]
        file.create_dataset("filled", RAMP.shape, "f8", chunks=(3, 10, 8), fillvalue=2)[:6] = 4
    found = fields_of(startile, "a.h5", "--skip-nan", *flags)
    assert (found["rho"]["mean"], found["filled"]["mean"]) == (3.5, 3)
    assert_cells(startile, "a.h5", np.where(RAMP > 6, np.nan, RAMP), *flags)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize(
    ("dtype", "marks", "attributes"),
    [
        ("f4", [9.96921e36] * 2, {"_FillValue": np.float32([9.96921e36])}),
        (">f4", [1e20, -999.9], {"missing_value": [1e20, -999.9]}),
        ("f2", [-999.9, 0], {"_FillValue": -999.9, "missing_value": "0"}),
        ("f8", [-1, 99], {"valid_range": [0.0, 50]}),
    ],
)
def test_marked_cells_are_nan(startile, storage, dtype, marks, attributes):
    stored = RAMP.astype(dtype)
    stored[10], stored[11] = marks
    with h5py.File(startile.folder / "a.nc", "w") as file:
        file.create_dataset("rho", data=stored, **STORAGE[storage]).attrs.update(attributes)
    assert_cells(startile, "a.nc", np.where(RAMP > 10, np.nan, RAMP))


def test_netcdfs_default_fill_is_nan(startile):
    with h5py.File(startile.folder / "a.nc", "w") as file:
        file.create_dataset("rho", RAMP.shape, "f4", fillvalue=9.9692099683868690e36)[:10] = RAMP[:10]
    assert fields_of(startile, "a.nc", "--skip-nan")["rho"]["mean"] == 5.5


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("dtype", ["f4", "f8", ">i2", "u1"])
def test_scaled_cells(startile, storage, dtype):
    with h5py.File(startile.folder / "a.nc", "w") as file:
        dataset = file.create_dataset("rho", data=RAMP.astype(dtype), **STORAGE[storage])
        dataset.attrs.update(scale_factor=0.1, add_offset=2.9, _FillValue=np.array(3, dtype))
    assert_cells(startile, "a.nc", np.where(RAMP == 3, np.nan, RAMP * 0.1 + 2.9), "--ghost", 1)


def test_a_virtual_dataset_is_scaled_as_its_sources_are(startile):
    layout = h5py.VirtualLayout(RAMP.shape, "f8")
    with h5py.File(startile.folder / "parts.h5", "w") as file:
        for z in (0, 6):
            file.create_dataset(str(z), data=RAMP[z : z + 6]).attrs["scale_factor"] = 10
            layout[z : z + 6] = h5py.VirtualSource("parts.h5", str(z), (6, 10, 8))
    with h5py.File(startile.folder / "all.h5", "w") as file:
        file.create_virtual_dataset("rho", layout)
    assert fields_of(startile, "all.h5") == {"rho": plain(10 * RAMP)}
    for scale, naming in [(5, "differ"), ("ten", "not a number"), ([1, 2], "one finite number")]:
        with h5py.File(startile.folder / "parts.h5", "a") as file:
            file["6"].attrs["scale_factor"] = scale
        startile.refuses("reduce", "all.h5", naming=["all.h5", "scale_factor", naming])


def test_an_empty_dataset_is_left_out_unless_it_is_named(startile):
    with h5py.File(startile.folder / "a.h5", "w") as file:
        file["rho"] = RAMP
        file.create_dataset("flux", (0, 10, 8), "f4", maxshape=(None, 10, 8))
    assert fields_of(startile, "a.h5") == {"rho": plain(RAMP)}
    startile.refuses("reduce", "a.h5:/flux", naming="flux")


def test_values_after_an_npy_array_are_refused(startile):
    with open(startile.folder / "a.npy", "wb") as file:
        np.save(file, RAMP)
        np.save(file, RAMP)
    startile.refuses("reduce", "a.npy", naming=["a.npy", "after the array"])


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("witness", ["snapshot", "snapshot cut otherwise", "AC_ngrid", "AC_nxgrid"])
def test_a_missing_last_layer_of_segments_is_refused(startile, axis, witness):
    cells, folder = noise(1, 4, 4, 4), startile.folder / "out"
    write_segments(folder, "A", cells, (2, 2, 2), label=1)
    rows = ["1,8,8,8,200,1,2"]
    if witness.startswith("snapshot"):
        count = 2 if witness == "snapshot" else 1
        write_segments(folder, "A", cells, (count,) * 3, label=0)
        rows.append("1," + f"{4 // count + 6}," * 3 + "100,0,1")
    else:
        old = "".join(f"int AC_n{name}grid 4\n" for name in "xyz")
        startile.write("mesh_info.list", "int3 AC_ngrid 4 4 4\n" if witness == "AC_ngrid" else old)
    startile.write("out/snapshots_info.csv", "\n".join(rows))
    assert fields_of(startile, "out/A-segment-0-0-0-1.mesh") == {"A": plain(cells)}
    for path in folder.glob("*-1.mesh"):
        if path.name.split("-")[2 + axis] == "2":
            path.unlink()
    corner = "-".join("2" if a == axis else "0" for a in range(3))
    for name in ["out", "out/A-segment-0-0-0-1.mesh"]:
        startile.refuses("reduce", name, naming=[f"A-segment-{corner}-1.mesh", "absent"])
