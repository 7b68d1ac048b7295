"""`startile.wgridder` against ducc0."""

import inspect
import pickle
import re

import numpy as np
import pytest
from conftest import module


@pytest.fixture
def ducc():
    return module("ducc0.wgridder")


def observation(seed=0, rows=150, channels=5, dtype=np.complex128, npix=(48, 34), wide=0.3):
    random = np.random.default_rng(seed)
    pixel = (wide / npix[0], 0.7 * wide / npix[1])
    common = {
        "uvw": random.uniform(-0.1, 0.1, (rows, 3)) / max(pixel),
        "freq": np.linspace(1e9, 1.4e9, channels),
        "pixsize_x": pixel[0],
        "pixsize_y": pixel[1],
        "epsilon": 1e-9 if dtype == np.complex128 else 2e-5,
    }
    vis = (random.normal(size=(rows, channels)) + 1j * random.normal(size=(rows, channels))).astype(dtype)
    return common, vis, random.normal(size=npix).astype(vis.real.dtype)


def sized(image):
    return {"npix_x": image.shape[0], "npix_y": image.shape[1]}


def assert_close(found, expected, epsilon):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert np.linalg.norm(found - expected) <= 2 * epsilon * np.linalg.norm(expected)  # Each may be off by epsilon.


def compare(wgridder, ducc, common, vis, image):
    dirty, predicted = ducc.vis2dirty(vis=vis, **sized(image), **common), ducc.dirty2vis(dirty=image, **common)
    assert_close(wgridder.vis2dirty(vis=vis, **sized(image), **common), dirty, common["epsilon"])
    assert_close(wgridder.dirty2vis(dirty=image, **common), predicted, common["epsilon"])
    plan = wgridder.Plan(**sized(image), **common, dtype=vis.dtype)
    for factor in (1, -2):
        assert_close(plan.vis2dirty(factor * vis), factor * dirty, common["epsilon"])
        assert_close(plan.dirty2vis(factor * image), factor * predicted, common["epsilon"])


@pytest.mark.parametrize("name", ["vis2dirty", "dirty2vis"])
def test_keywords_and_defaults(package, ducc, name):
    signature = getattr(ducc, name).__doc__.splitlines()[0]
    theirs = dict(re.findall(r"(\w+): [^=,)]+(?:= ([^,)]+))?", signature))
    ours = inspect.signature(getattr(package.wgridder, name)).parameters
    assert {key: "" if p.default is p.empty else repr(p.default) for key, p in ours.items()} == {
        **theirs,
        "comm": "None",
    }


@pytest.mark.parametrize("seed", range(24))
def test_random_options(st, ducc, seed):
    random = np.random.default_rng(seed)
    common, vis, image = observation(
        seed, dtype=[np.complex64, np.complex128][seed % 2], npix=2 * random.integers(16, 40, 2)
    )
    common["do_wgridding"] = seed % 3 > 0
    common |= {key: bool(random.integers(2)) for key in ["flip_u", "flip_v", "flip_w", "divide_by_n"]}
    options = {
        "wgt": random.uniform(0, 2, vis.shape).astype(image.dtype),
        "mask": random.integers(0, 3, vis.shape).astype(np.uint8),
        "center_x": random.uniform(-0.3, 0.3),
        "center_y": random.uniform(-0.3, 0.3),
    }
    compare(
        st.wgridder, ducc, common | {key: value for key, value in options.items() if random.integers(3)}, vis, image
    )


def test_on_each_device(on_devices, ducc):
    common, vis, image = observation(dtype=np.complex64)
    compare(on_devices.wgridder, ducc, common | {"do_wgridding": True, "center_x": 0.4, "wgt": abs(vis)}, vis, image)


def test_a_flat_sky_has_no_horizon(st, ducc):
    compare(st.wgridder, ducc, *observation(wide=7))


def test_odd_sizes_against_the_sum(st):
    common, vis, image = observation(rows=20, npix=(7, 1))
    l = 0.1 + (np.arange(7) - 3) * common["pixsize_x"]  # noqa: E741
    n = np.sqrt(1 - l**2)
    metres = np.outer(common["uvw"][:, 0], l) - np.outer(common["uvw"][:, 2], n - 1)
    expected = np.exp(-2j * np.pi * metres[:, None] * common["freq"][:, None] / 299792458) @ (image[:, 0] / n)
    assert_close(st.wgridder.dirty2vis(dirty=image, center_x=0.1, do_wgridding=True, **common), expected, 0.5e-9)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "padded": lambda a: np.pad(a, 2)[(slice(2, -2),) * a.ndim],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "skipping": lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_strides(st, ducc, layout):
    common, vis, image = observation()
    common |= {"wgt": abs(vis), "do_wgridding": True}
    moved = {key: layout(value) if isinstance(value, np.ndarray) else value for key, value in common.items()}
    out = layout(np.full_like(image, np.nan))
    assert st.wgridder.vis2dirty(vis=layout(vis), dirty=out, nthreads=7, **moved) is out
    assert_close(out, ducc.vis2dirty(vis=vis, **sized(image), **common), 1e-9)
    out = layout(np.full_like(vis, np.nan))
    assert st.wgridder.dirty2vis(dirty=layout(image), vis=out, **moved) is out
    assert_close(out, ducc.dirty2vis(dirty=image, **common), 1e-9)


def test_masked_samples_may_hold_anything(st, ducc):
    common, vis, image = observation()
    mask = np.arange(vis.size).reshape(vis.shape) % 3 > 0
    weights = np.broadcast_to(np.arange(1.0, 6), vis.shape)
    expected = ducc.vis2dirty(vis=vis * mask, wgt=weights.copy(), **sized(image), **common)
    spoilt = {"vis": np.where(mask, vis, np.nan).astype(">c16"), "wgt": np.where(mask, weights, np.nan)}
    assert_close(st.wgridder.vis2dirty(mask=mask, **spoilt, **sized(image), **common), expected, 1e-9)


def test_samples_that_are_not_finite_are_left_out(st):
    common, vis, image = observation()
    weights = abs(vis)
    vis[3, 1], vis[7, 0], weights[9, 2] = np.nan, np.inf, np.nan
    expected = st.wgridder.vis2dirty(
        vis=vis, wgt=weights, mask=np.isfinite(vis) & np.isfinite(weights), **sized(image), **common
    )
    assert_close(st.wgridder.vis2dirty(vis=vis, wgt=weights, **sized(image), **common), expected, 1e-9)
    with pickle.loads(pickle.dumps(st.wgridder.Plan(wgt=weights, nthreads=4, **sized(image), **common))) as plan:
        assert_close(plan.vis2dirty(vis), expected, 1e-9)


def test_a_result_that_is_not_finite_is_an_error(st):
    common, vis, image = observation(dtype=np.complex64)
    plan = st.wgridder.Plan(**sized(image), **common)
    vis[3], image[5, 6] = 3e38, np.nan
    for attempt in [
        lambda: st.wgridder.vis2dirty(vis=vis, **sized(image), **common),
        lambda: st.wgridder.dirty2vis(dirty=image, **common),
        lambda: plan.vis2dirty(vis),
        lambda: plan.dirty2vis(image),
    ]:
        with pytest.raises(ValueError, match="not finite"):
            attempt()


def test_no_rows(st):
    common, vis, image = observation(rows=0)
    assert not st.wgridder.vis2dirty(vis=vis, dirty=np.ones_like(image), **common).any()
    assert st.wgridder.dirty2vis(dirty=image, **common).shape == (0, 5)
    assert not st.wgridder.Plan(**sized(image), **common).vis2dirty(vis).any()


def codelets(st):
    return {row["name"].rpartition("_")[0] for row in st.last_report()["codelets"]}


def test_a_plan_sorts_once_and_outlives_its_session(st):
    common, vis, image = observation()
    common["wgt"] = abs(vis)
    plan = st.wgridder.Plan(**sized(image), **common, dtype=vis.dtype)
    assert codelets(st) == {"radio_sort"}
    first = plan.vis2dirty(vis)
    assert "radio_grid" in codelets(st) and "radio_sort" not in codelets(st)
    common["wgt"][:] = common["uvw"][:] = common["freq"][:] = 1
    for end in (plan.close, lambda: st.configure(devices="cpu", threads=1)):
        end()
        assert_close(plan.vis2dirty(vis), first, 1e-9)


def test_a_plan_larger_than_the_memory(st, ducc):
    st.configure(devices="cpu", threads=2, memory=12)
    common, vis, image = observation(rows=20000, channels=12)
    compare(st.wgridder, ducc, common, vis, image)
    assert "radio_sort" in codelets(st)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"uvw": np.zeros((150, 2))}, ValueError, "uvw has the shape"),
        ({"uvw": np.zeros((149, 3))}, ValueError, "vis has the shape"),
        ({"vis": np.zeros((150, 5))}, TypeError, "vis must be complex"),
        ({"vis": np.ma.masked_all((150, 5), complex)}, TypeError, "masked"),
        ({"wgt": np.zeros((5, 150))}, ValueError, "wgt has the shape"),
        ({"freq": -np.ones(5)}, ValueError, "frequency"),
        ({"epsilon": 0}, ValueError, "epsilon"),
        ({"vis": np.zeros((150, 5), np.complex64)}, ValueError, "with float32 must be at least 1e-07"),
        ({"mask": np.ones((150, 5))}, TypeError, "integers or booleans"),
        ({"epsilon": "small"}, TypeError, "epsilon"),
        ({"pixsize_x": np.nan}, ValueError, "pixsize_x"),
        ({"npix_x": 0}, ValueError, "npix_x"),
        ({"npix_y": 32.5}, TypeError, "npix_y"),
        ({"dirty": np.zeros((48, 34), np.float32)}, TypeError, "float64"),
        ({"dirty": np.zeros((34, 48))}, ValueError, "shape"),
        ({"dirty": np.broadcast_to(0.0, (48, 34))}, ValueError, "writable"),
    ],
)
def test_bad_input(package, change, error, words):
    common, vis, image = observation()
    with pytest.raises(error, match=words):
        package.wgridder.vis2dirty(**{"vis": vis, **sized(image), **common, **change})
