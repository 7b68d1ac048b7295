"""Arrays of CuPy, PyTorch and JAX on a GPU give what NumPy's give on the cores, and stay there."""

import importlib
import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from test_wgridder import observation

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "1")


@pytest.fixture(scope="module", params=["cupy", "torch", "jax"])
def gpu(request, package):
    library = pytest.importorskip(request.param)
    kind = {2: "cuda", 10: "hip"}.get(importlib.import_module("startile._core").gpu_type())
    try:
        package.configure(devices=f"cpu,{kind}")
    except ValueError:
        pytest.skip("no GPU")
    put, get = {
        "cupy": (lambda a: library.asarray(a), lambda a: a.get()),
        "torch": (lambda a: library.as_tensor(np.array(a), device="cuda"), lambda a: a.cpu().numpy()),
        "jax": (lambda a: library.numpy.asarray(a), np.asarray),
    }[request.param]
    sample = put(np.zeros(1))

    def fetch(array):
        assert type(array) is type(sample) and array.__dlpack_device__() == sample.__dlpack_device__()
        return get(array)

    return SimpleNamespace(name=request.param, library=library, kind=kind, put=put, get=fetch)


def close(found, expected, tolerance):
    return found.dtype == expected.dtype and np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)


def crossed(package):
    """The bytes that the last call copied over the link."""
    moved = package.last_report()["bytes"]
    return moved["to_device"] + moved["from_device"]


def spaced(gpu, array):
    """A view whose rows are dense, but apart and not aligned."""
    return gpu.put(np.pad(array, ((0, 0), (1, 2))))[:, 1:-2]


@pytest.mark.parametrize("first", ["", "startile.configure(devices='cpu')"])
def test_arrays_from_before_the_first_call_survive_it(gpu, tmp_path, first):
    """The process is new and its cache is empty, as on a new host."""
    ones = {
        "cupy": "cupy.ones(10**6)",
        "torch": "torch.ones(10**6, device='cuda')",
        "jax": "jax.numpy.ones(10**6).block_until_ready()",
    }[gpu.name]
    script = f"""
import {gpu.name}, numpy, startile
x = {ones}
{first}
startile.reduce(numpy.ones(9))
print(int(startile.reduce(x, ops=['sum'])['sum']), int(x.sum()))
"""
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert result.stdout == "1000000 1000000\n", result.stderr


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("layout", ["dense", "spaced", "transposed"])
def test_wgridder(package, gpu, dtype, layout):
    common, vis, model = observation(1, 3001, 7, dtype, (130, 75))
    random = np.random.default_rng(2)
    extra = {"wgt": random.uniform(0, 2, vis.shape).astype(model.dtype), "mask": random.random(vis.shape) < 0.8}
    put = {"dense": gpu.put, "spaced": lambda a: spaced(gpu, a), "transposed": lambda a: gpu.put(a.T.copy()).T}[layout]
    size = {"npix_x": 130, "npix_y": 75, "do_wgridding": True}
    tolerance = 2 * common["epsilon"]
    for names in [[], ["wgt"], ["mask"], ["wgt", "mask"]]:
        host = common | {name: extra[name] for name in names}
        there = {name: put(value) if np.ndim(value) == 2 else value for name, value in host.items()}
        found = package.wgridder.vis2dirty(vis=put(vis), **size, **there)
        assert close(gpu.get(found), package.wgridder.vis2dirty(vis=vis, **size, **host), tolerance)
        found = package.wgridder.dirty2vis(dirty=put(model), **there)
        assert close(gpu.get(found), package.wgridder.dirty2vis(dirty=model, **host), tolerance)


def test_a_plan_keeps_everything_on_the_gpu(package, gpu):
    common, vis, model = observation(3, 40000, 64, np.complex64, (600, 500))
    plan = package.wgridder.Plan(npix_x=600, npix_y=500, do_wgridding=True, wgt=gpu.put(abs(vis)), **common)
    expected = plan.vis2dirty(vis), plan.dirty2vis(model)
    for each in [plan, plan, pickle.loads(pickle.dumps(plan))]:
        each.vis2dirty(gpu.put(vis))
        assert close(gpu.get(each.vis2dirty(gpu.put(vis))), expected[0], 4e-5)
        assert crossed(package) < model.nbytes / 2
        assert close(gpu.get(each.dirty2vis(gpu.put(model))), expected[1], 4e-5)
        assert crossed(package) < model.nbytes / 2


def test_samples_that_are_not_finite_are_left_out(package, gpu):
    common, vis, _ = observation()
    size = {"npix_x": 48, "npix_y": 34}
    vis[3, 2] = 0
    expected = package.wgridder.vis2dirty(vis=vis, **size, **common)
    vis[3, 2] = complex(1, np.inf)
    assert close(gpu.get(package.wgridder.vis2dirty(vis=gpu.put(vis), **size, **common)), expected, 2e-9)


def test_the_callers_array_takes_the_result(package, gpu):
    common, vis, model = observation()
    expected = package.wgridder.vis2dirty(vis=vis, npix_x=48, npix_y=34, **common)
    assert close(package.wgridder.vis2dirty(vis=gpu.put(vis), dirty=np.ones_like(model), **common), expected, 2e-9)
    if gpu.name == "jax":
        with pytest.raises(ValueError, match="writable"):
            package.wgridder.vis2dirty(vis=vis, dirty=gpu.put(model), **common)
        return
    for view in [lambda whole: whole[1:49, 3:37], lambda whole: whole[:34, :48].T]:
        whole = gpu.put(np.full((50, 50), 7.0))
        out = view(whole)
        assert package.wgridder.vis2dirty(vis=vis, dirty=out, **common) is out
        assert close(gpu.get(out), expected, 2e-9)
        assert np.count_nonzero(gpu.get(whole) == 7) == 2500 - model.size


def test_lens(package, gpu, example):
    model = package.lens.Model.from_par(example)
    x = np.linspace(-40, 40, 1501, dtype=np.float32)
    y = np.arange(-300, 301)[:, np.newaxis]
    found = model.quantities(gpu.put(x), gpu.put(y), 2, potential=True)
    assert crossed(package) < 1e5
    for name, expected in model.quantities(x, y, 2, potential=True).items():
        np.testing.assert_allclose(gpu.get(found[name]), expected, rtol=1e-6 if name == "mu" else 0, atol=1e-7)
    depths = np.linspace(1, 3, 1501)
    for zs, given in [(depths, gpu.put(depths)), ("norm", "norm")]:
        alpha = model.deflection(gpu.put(x), 3, given)
        np.testing.assert_allclose([gpu.get(each) for each in alpha], model.deflection(x, 3, zs), rtol=0, atol=1e-7)
    assert gpu.get(model.convergence(gpu.put(x[:0]), 0, 2)).shape == (0,)
    for bad in [np.nan, 1e8]:
        with pytest.raises(ValueError, match="NaN, or is beyond"):
            model.deflection(gpu.put(np.array([1, bad])), 0, 2)


def test_sar(package, gpu):
    random = np.random.default_rng(4)
    slc = random.normal(size=(1203, 4002)).astype(np.float32).view(np.complex64)
    offsets = np.add.outer(np.linspace(-30, 9, 1100), np.linspace(0, 5, 1501))
    offsets[5, 7] = np.nan
    options = {"doppler": 0.2, "azimuth_carrier": package.Polynomial([[0.1], [0.01], [1e-5]])}
    expected = package.resample(slc, offsets, 1.5, **options)
    for there in [gpu.put(slc), spaced(gpu, slc), gpu.put(slc.astype(complex))]:
        assert close(gpu.get(package.resample(there, spaced(gpu, offsets), 1.5, **options)), expected, 1e-5)
    there = gpu.put(slc)
    moved = package.resample(there, 0.3, -2)
    assert crossed(package) < slc.nbytes / 100
    products = package.interferogram(there, moved, (3, 7))
    assert crossed(package) < slc.nbytes / 100
    for found, expected in zip(products, package.interferogram(slc, gpu.get(moved), (3, 7)), strict=True):
        assert close(gpu.get(found), expected, 1e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16, np.int64, np.uint8, bool])
def test_reduce_gives_the_same_bits(package, gpu, dtype):
    cells = (np.random.default_rng(5).normal(size=(3, 21, 34, 47)) * 9).astype(np.int64).astype(dtype)
    cells = cells / dtype(7) if np.issubdtype(dtype, np.floating) else cells
    there = gpu.put(cells)
    ops = ["min", "max", "sum", "rms", "std", "argmax", "count"]
    views = [lambda a: a[0], lambda a: a[1, 3:-3, 3:-3, 3:-3], lambda a: a[2, 5].T, lambda a: a[0, ::2, 3, 1]]
    for view in views + ([] if gpu.name == "torch" else [lambda a: a[0, ::-1, :, ::-2]]):
        assert package.reduce(view(there), ops) == package.reduce(view(cells), ops)
    for vector in [there, [there[0], cells[1], there[2]]]:
        found, expected = (package.reduce(each, ["rms"], vector=True, profile=1) for each in (vector, cells))
        assert found["rms"].tolist() == expected["rms"].tolist()


def test_work_on_another_stream_is_waited_for(package, gpu):
    if gpu.name != "torch":
        pytest.skip("one library is enough")
    torch = gpu.library
    with torch.cuda.stream(torch.cuda.Stream()):
        cells = torch.zeros(1 << 26, device="cuda")
        for _ in range(200):
            cells += 1
    assert package.reduce(cells, ["min", "max"]) == {"min": 200, "max": 200}
    with pytest.raises(TypeError, match="DLPack"):
        package.reduce(cells.requires_grad_())


def test_bad_input(package, gpu):
    with pytest.raises(TypeError, match="single precision"):
        package.reduce(gpu.put(np.ones(3, np.float16)))
    with pytest.raises(TypeError, match="exactly"):
        package.reduce(gpu.put(np.array([2**53 + 1])))
    with pytest.raises(TypeError, match="must be complex"):
        package.resample(gpu.put(np.ones((9, 9))))
    package.configure(devices="cpu")
    try:
        with pytest.raises(ValueError, match="not among the `devices`"):
            package.resample(gpu.put(np.ones((9, 9), np.complex64)))
    finally:
        package.configure(devices=f"cpu,{gpu.kind}")
