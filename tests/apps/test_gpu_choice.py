"""Which GPUs a job starts, on nodes that have many, and some that cannot be used.

The CUDA devices are those of tests/support/cudart_stand_in.cpp, whose kernels do nothing. So these tests check control
flow, and no result of a CUDA kernel. Every test starts from an empty cache, as on a new host.
"""

import ast
import json
from collections import Counter

import numpy as np
import pytest
from astropy.io import fits
from conftest import PROGRAM, unsanitized

STAND_IN = PROGRAM.with_name("libstartile_cudart_stand_in.so")
with_stand_in = pytest.mark.skipif(not STAND_IN.exists(), reason="only the cuda flavour has the stand-in")
pytestmark = unsanitized


class Node:
    def __init__(self, startile, base):
        self.startile = startile
        self.log = base / "calls.log"
        self.cache = base / "cache"
        startile.env["XDG_CACHE_HOME"] = str(self.cache)
        startile.env.pop("CUDA_VISIBLE_DEVICES", None)

    def has(self, *gpus):
        self.startile.env |= {
            "LD_PRELOAD": str(STAND_IN),
            "STAND_IN_GPUS": ",".join(gpus),
            "STAND_IN_LOG": str(self.log),
            "OCL_ICD_VENDORS": "/dev/null",
        }

    def events(self, name):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [[int(word) for word in line.split()[1:]] for line in lines if line.startswith(name)]

    def started(self):
        """The devices that got a context. No device may ever be reset."""
        assert not self.events("reset")
        self.assert_starpu_measured_nothing()
        return {device for (device,) in self.events("context")}

    def assert_starpu_measured_nothing(self):
        """StarPU describes the machine in this file whenever it has measured the links."""
        assert all(path.read_text() == "\n" for path in self.cache.glob("startile/bus/*/bus/*.platform.xml"))

    def workers(self, *flags, **options):
        """Each rank's accelerators, and what the program warned of."""
        result = self.startile.ok("devices", "--json", *flags, **options)
        listed = json.loads(result.stdout)["workers"]
        ranks = range(max(worker["rank"] for worker in listed) + 1)
        own = [[w["index"] for w in listed if w["rank"] == rank and w["kind"] != "cpu"] for rank in ranks]
        return own, result.stderr


@pytest.fixture
def node(startile, tmp_path):
    return Node(startile, tmp_path)


@pytest.fixture
def maps(example):
    return ["lens", "maps", example, "-o", "m", "--zs", 2, "--size", 1200, "--maps", "kappa"]


@pytest.fixture
def slow_cores(startile, maps):
    """Models by which the job of `maps` repays the start of a GPU."""
    startile.ok(*maps, "--devices", "cpu")
    store = startile.store / "models.json"
    models = json.loads(store.read_text())
    for model in models["models"]:
        model["price"] = [1e4 * price for price in model["price"]]
    store.write_text(json.dumps(models))
    return fits.getdata(startile.folder / "m-kappa.fits", memmap=False)


@with_stand_in
@pytest.mark.parametrize("count", [1, 4, 12])
def test_every_device_of_a_node_gets_tasks(startile, node, maps, count):
    node.has(*["ok"] * count)
    assert node.workers() == ([list(range(count))], "")
    # The devices are alike, so only the first one's link is timed.
    assert {device for device, _ in node.events("copy")} == {0}
    assert sum(size for _, size in node.events("copy")) < 100 << 20
    startile.ok(*maps, "--devices", "cuda", "--tile", 60, "--sched", "random")
    launches = Counter(device for (device,) in node.events("launch"))
    assert node.started() == set(range(count))
    assert all(launches[device] > 2 for device in range(count))  # Each run tries a device with one empty kernel.


@with_stand_in
@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"STARPU_BUS_CALIBRATE": "1", "STARPU_WORKERS_CUDAID": "1", "STARPU_MPI_HOSTNAMES": "other"},
        {"HWLOC_SYNTHETIC": "numa:12 core:2 pu:2"},
    ],
)
@pytest.mark.parametrize("gpus, chosen", [(["ok", "busy", "full", "ok"], 3), (["ok"] * 12, 9), (["ok"] * 64, 63)])
def test_only_the_named_device_is_started(startile, node, maps, gpus, chosen, variables):
    node.has(*gpus)
    assert startile.ok(*maps, "--devices", f"cpu,cuda:{chosen}", "--threads", 2, env=variables).stderr == ""
    assert node.started() == {chosen}


@with_stand_in
@pytest.mark.parametrize("flags", [["--devices", "cpu"], ["--dry-run", "--devices", "cuda"], ["--size", 8]])
def test_no_device_is_started_without_need(startile, node, example, flags):
    node.has("ok", "ok")
    startile.ok("lens", "maps", example, "-o", "m", "--zs", 2, *([] if "--size" in flags else ["--size", 99]), *flags)
    assert node.started() == set()


@with_stand_in
def test_a_damaged_or_deep_cache_does_not_make_starpu_measure(startile, node):
    node.has("ok", "busy")
    node.workers("--devices", "cuda:0")
    files = list(node.cache.glob("startile/bus/*/bus/*"))
    assert len(files) == 6
    for damage in [lambda path: path.write_text("1"), lambda path: path.unlink()]:
        for path in files:
            damage(path)
        node.workers("--devices", "cuda:0")
    node.workers("--devices", "cuda:0", env={"XDG_CACHE_HOME": str(node.cache / ("deep" * 50))})
    assert node.started() == {0}


@with_stand_in
@pytest.mark.parametrize(
    "defect, reason", [("busy", "busy"), ("full", "full"), ("old", "sm_35"), ("new", "kernel image")]
)
def test_a_device_that_cannot_be_used(startile, node, maps, defect, reason):
    node.has("ok", defect, "ok", "ok")
    for flags in [[], ["--devices", "cuda"]]:
        workers, warning = node.workers(*flags)
        assert workers == [[0, 2, 3]]
        assert warning.count("\n") == 1 and "leaves out cuda:1" in warning and reason in warning
    startile.refuses(*maps, "--devices", "cuda:0,cuda:1", naming=["cuda:1", reason])
    node.has(defect, defect)
    startile.refuses(*maps, "--devices", "cpu,cuda", naming=["cuda:0, cuda:1", reason])


@with_stand_in
@pytest.mark.parametrize("defect", ["busy", "old"])
def test_auto_falls_back_on_the_cores(startile, node, maps, slow_cores, defect):
    node.has(defect)
    warning = startile.ok(*maps).stderr
    assert warning.count("\n") == 1 and "leaves out cuda:0" in warning
    np.testing.assert_allclose(fits.getdata(startile.folder / "m-kappa.fits"), slow_cores, rtol=1e-12)


@with_stand_in
def test_ranks_divide_the_devices_that_work(node):
    node.has("old", "ok", "ok", "busy", "ok")
    workers, warning = node.workers(ranks=2)
    assert workers == [[1, 2], [4]]
    assert warning.count("\n") == 1
    assert sorted(node.events("context")) == [[1], [2], [3], [4]]  # No rank starts another rank's device.


@with_stand_in
def test_partitions_of_one_card_are_devices_of_their_own(startile, node):
    node.has("ok", "part")
    assert node.workers("--devices", "cuda", ranks=2)[0] == [[0], [1]]
    assert "shared" not in startile.ok("devices", "--devices", "cuda", ranks=2).stdout
    assert startile.ok("devices", "--devices", "cuda:1", ranks=2).stdout.count("shared by 2") == 2


@with_stand_in
def test_more_devices_than_a_rank_can_drive(node):
    node.has(*["ok"] * 33)
    workers, warning = node.workers()
    assert workers == [list(range(31))] and node.started() == set(range(31))
    assert "cuda:31, cuda:32" in warning and "more ranks" in warning
    assert node.workers(ranks=2) == ([list(range(16)), list(range(16, 33))], "")


# Stands for CuPy or PyTorch. Like PyTorch, it exports an array only while that array's device is the current one.
LIBRARY = """
import contextlib, ctypes, os, warnings
import numpy as np
import startile
from startile._gpu import Place

cuda = ctypes.CDLL(os.environ["LD_PRELOAD"])

def current():
    device = ctypes.c_int()
    assert cuda.cudaGetDevice(ctypes.byref(device)) == 0
    return device.value

class Tensor:
    def __init__(self, values, device):
        self.array, self.device = Place(device, lambda own: own).put(values), device
    def __dlpack_device__(self):
        return 2, self.device
    def __dlpack__(self, **_):
        if current() != self.device:
            raise BufferError("not the current device")
        return self.array.__dlpack__()

model = startile.lens.Model([{"z": 0.4, "v_disp": 900, "core": 1, "cut": 900}])
"""


@with_stand_in
@pytest.mark.parametrize("devices, started", [("cpu", {1}), ("cuda:2", {1, 2}), ("auto", {0, 1, 2, 3})])
def test_a_caller_keeps_its_arrays_and_its_current_device(package, startile, node, devices, started):
    node.has(*["ok"] * 4)
    startile.env["STARPU_LIMIT_CUDA_MEM"] = "8"  # So that StarPU frees and allocates as it goes.
    script = f"""
cuda.cudaSetDevice(1)
x = Tensor(np.ones(1000), 1)
startile.configure(devices={devices!r})
seen = [current()]
for _ in range(2):
    model.maps(2, 1500, field=(0, 9, 0, 9), maps="kappa")
    seen.append(current())
startile.configure(devices="cpu")
print((x.array.to_host().sum().item(), seen + [current()]))
"""
    assert ast.literal_eval(startile.python(LIBRARY + script)) == (1000, [1] * 4)
    assert node.started() == started


@with_stand_in
def test_arrays_on_a_device_that_is_not_the_current_one(package, startile, node):
    node.has("busy", "ok", "ok")
    script = """
startile.configure(devices="cuda:2")
x = Tensor(np.ones((8, 8), np.complex64), 2)
result = startile.resample(x, rg_offsets=0.3)
with contextlib.suppress(ValueError):  # The reducer notices that the stand-in's kernels counted no cell.
    startile.reduce(Tensor(np.ones(9), 2), ops=["sum"])
print((result.__dlpack_device__(), current()))
"""
    assert ast.literal_eval(startile.python(LIBRARY + script)) == ((2, 2), 0)
    assert node.started() == {2}


@with_stand_in
@pytest.mark.parametrize("current", ["ok", "busy"])
def test_pinned_memory_is_freed_without_starting_the_callers_device(package, startile, node, current):
    """StarPU keeps the host's copies of tiles, and frees them in the thread that ends the session."""
    node.has(current, "ok")
    startile.env["STARPU_SUBALLOCATOR"] = "0"  # So that small tiles are freed one by one, as those over 4 MiB are.
    script = """
startile.configure(devices="cuda:1")
with contextlib.suppress(ValueError):  # The stand-in's kernels count no cell.
    startile.reduce(np.ones((8, 8, 8)), ops=["sum"])
startile.configure(devices="cpu")
print(current())
"""
    assert startile.python(LIBRARY + script).strip() == "0"
    assert node.started() == {1}


@with_stand_in
def test_python_warns_of_a_device_that_it_leaves_out(package, startile, node):
    node.has("busy", "ok")
    script = """
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    startile.reduce(np.ones(9))
print([str(warning.message) for warning in caught])
"""
    (warning,) = ast.literal_eval(startile.python(LIBRARY + script))
    assert "leaves out cuda:0" in warning


@pytest.mark.parametrize(
    "variables, reason",
    [
        ({"POCL_MAX_WORK_GROUP_SIZE": "64"}, "work groups"),
        ({"DISGUISE": "no-atomics"}, "atomics"),
        ({"DISGUISE": "busy"}, "busy"),
    ],
)
def test_an_opencl_gpu_that_cannot_be_used(startile, node, maps, slow_cores, variables, reason):
    disguise = str(PROGRAM.with_name("libstartile_opencl_disguise.so"))
    startile.env |= {"LD_PRELOAD": disguise, "CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}
    assert node.workers() == ([[0]], "")
    startile.env |= variables
    warning = startile.ok(*maps).stderr
    assert warning.count("\n") == 1 and "leaves out opencl:0" in warning and reason in warning
    np.testing.assert_allclose(fits.getdata(startile.folder / "m-kappa.fits"), slow_cores, rtol=1e-12)
    startile.refuses(*maps, "--devices", "opencl:0", naming=["opencl:0", reason])
    node.assert_starpu_measured_nothing()


def test_more_than_eight_opencl_devices(startile, node, maps):
    startile.env["POCL_DEVICES"] = " ".join(["basic"] * 12)
    assert node.workers("--devices", "opencl:11") == ([[11]], "")
    node.assert_starpu_measured_nothing()
