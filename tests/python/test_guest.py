"""The package as a guest in its process: settings, threads, signals, forks and MPI."""

import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import PROGRAM, ROOT, module

# Its call would take the cores minutes.
SLOW = """
import startile
startile.configure(devices="cpu")
model = startile.lens.Model([{"z": 0.4, "x": n, "v_disp": 100, "core": 1, "cut": 9} for n in range(20000)])
def slow():
    model.maps(2, 4000, field=(0, 9, 0, 9), maps="kappa")
"""


def test_configure_and_the_report(st):
    st.configure(devices="cpu", threads=3, sched="eager")
    st.reduce(np.ones(9))
    report = st.last_report()
    assert (report["command"], report["scheduler"], report["version"]) == (["reduce"], "eager", st.__version__)
    assert [worker["kind"] for worker in report["workers"]] == ["cpu"] * 3
    assert 0 < report["seconds"]["compute"] <= report["seconds"]["total"]
    for bad, error in [
        ({"devices": "tpu"}, ValueError),
        ({"sched": "nope"}, ValueError),
        ({"threads": "2"}, TypeError),
    ]:
        with pytest.raises(error, match="|".join(["tpu", "nope", "threads"])):
            st.configure(**bad)
    st.reduce(np.ones(9))
    assert len(st.last_report()["workers"]) == 3


def test_one_version(package):
    assert f'\nversion = "{package.__version__}"' in (ROOT / "pyproject.toml").read_text()


def test_an_idle_runtime_sleeps(st):
    st.reduce(np.ones(9))
    plan = st.wgridder.Plan(
        uvw=[[1, 2, 3]], freq=[1e9], npix_x=8, npix_y=8, pixsize_x=0.01, pixsize_y=0.01, epsilon=1e-3
    )
    plan.vis2dirty([[1j]])
    time.sleep(0.2)
    before = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - before < 0.01


def test_threads_share_it_while_it_is_configured(st):
    def step(n):
        if n % 20 == 19:
            st.configure(devices="cpu", threads=1 + n % 3)
        return st.reduce(np.full(50000, float(n)), "mean")["mean"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(step, range(100))) == list(range(100))


def test_ctrl_c_from_another_thread_ends_a_call(package, startile):
    code = """
import os, signal, threading
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    slow()
except KeyboardInterrupt:
    print(startile.reduce([1, 2], "sum"))
"""
    assert startile.python(SLOW + code) == "{'sum': 3.0}\n"


def test_ctrl_c_at_any_moment_leaves_it_usable(package, startile):
    code = """
import random, signal, startile
startile.reduce, startile.configure
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(1)
for n in range(600):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 3e-3))
        while True:
            startile.configure(devices="cpu") if n % 30 == 0 else startile.reduce([1.0])
    except KeyboardInterrupt:
        pass
startile.configure(devices="cpu")
print(startile.reduce([1, 2], "sum"))
"""
    assert startile.python(code) == "{'sum': 3.0}\n"


def test_a_call_imports_nothing(package, startile):
    code = """
import sys
from startile import reduce
before = set(sys.modules)
reduce([1.0])
print(set(sys.modules) - before)
"""
    assert startile.python(code) == "set()\n"


def test_a_signal_handler_cannot_restart_it(package, startile):
    code = """
import signal
signal.signal(signal.SIGALRM, lambda *_: startile.configure())
signal.setitimer(signal.ITIMER_REAL, 0.5)
try:
    slow()
except RuntimeError as error:
    print("within a call" in str(error))
"""
    assert startile.python(SLOW + code) == "True\n"


def test_it_exits_while_a_daemon_starts_it(package, startile):
    code = """
import threading, time, startile
threading.Thread(target=startile.reduce, args=([1],), daemon=True).start()
time.sleep(0.003)
"""
    assert startile.python(code) == ""


def test_it_exits_during_a_daemons_call(package, startile):
    code = "import threading, time\nthreading.Thread(target=slow, daemon=True).start()\ntime.sleep(0.5)\nprint('end')"
    assert startile.python(SLOW + code) == "end\n"


def test_it_leaves_the_locale_and_the_signals(package, startile):
    code = """
import locale, os, signal, startile
locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
before = locale.setlocale(locale.LC_ALL)
signal.signal(signal.SIGUSR1, lambda *_: print("caught"))
startile.configure(devices="opencl")
size = dict(npix_x=48, npix_y=34, pixsize_x=1e-3, pixsize_y=1e-3)
startile.wgridder.vis2dirty(uvw=[[1, 2, 3]], freq=[1e9], vis=[[1j]], epsilon=1e-4, **size)
os.kill(os.getpid(), signal.SIGUSR1)
print(locale.setlocale(locale.LC_ALL) == before)
"""
    assert startile.python(code) == "caught\nTrue\n"


def test_forks(package, startile):
    code = """
import multiprocessing, os, sys, startile, warnings
warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
def child():
    if os.fork() == 0:
        try:
            print(startile.reduce([1, 2], "sum"))
        except RuntimeError as error:
            print("spawn" in str(error))
        sys.exit()
    assert os.wait()[1] == 0
if __name__ == "__main__":
    child()
    size = dict(npix_x=8, npix_y=8, pixsize_x=1e-2, pixsize_y=1e-2)
    plan = startile.wgridder.Plan(uvw=[[1, 2, 3]], freq=[1e9], epsilon=1e-3, **size)
    child()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(startile.reduce, ([3, 4], "sum")))
"""
    assert startile.python(code).splitlines() == ["{'sum': 3.0}", "True", "{'sum': 7.0}"]


def test_calls_are_local_unless_given_a_communicator(package, startile, example):
    module("mpi4py")
    code = """
import numpy as np, startile
from mpi4py import MPI
world = MPI.COMM_WORLD
startile.configure(devices="cpu", threads=1)
for _ in range(world.rank + 1):
    assert startile.reduce([world.rank], "max") == {"max": world.rank} and startile.last_report()["ranks"] == 1

random = np.random.default_rng(0)
slc = random.normal(size=(300, 400)).view(complex)
model = startile.lens.Model.from_par(EXAMPLE)
def same(step, error=0):
    shared = step(comm=world)
    assert startile.last_report()["ranks"] == 3
    np.testing.assert_allclose(shared, step(), rtol=0, atol=error)
same(lambda **k: startile.reduce(slc.real, "sum", profile=0, **k)["sum"])
same(lambda **k: startile.resample(slc, 0.3, -0.6, fill="nan", **k), 1e-5)
same(lambda **k: startile.interferogram(slc, slc[::-1], (2, 3), **k), 1e-5)
same(lambda **k: model.deflection(slc.real, slc.imag, 2, **k), 1e-7)
same(lambda **k: model.maps(2, 200, **k)["kappa"], 1e-7)
same(lambda **k: [image[:2] for image in model.images(4, 3, 1.5, field=(-55, 65, -45, 50), **k)], 1e-6)
same(lambda **k: len(model.curves(2, step=0.5, **k)))

uvw, own = random.normal(size=(300, 3)) * 20, slice(*[0, 0, 100, 300][world.rank : world.rank + 2])
common = dict(freq=np.linspace(1e9, 2e9, 200), pixsize_x=1e-3, pixsize_y=2e-3, epsilon=1e-10, do_wgridding=True)
size = dict(npix_x=40, npix_y=30)
dirty = startile.wgridder.vis2dirty(uvw=uvw, vis=slc, **size, **common)
vis = startile.wgridder.dirty2vis(uvw=uvw, dirty=dirty, **common)
common.update(uvw=uvw[own], comm=world)
plan = startile.wgridder.Plan(**size, **common, dtype=complex)
for image in (startile.wgridder.vis2dirty(vis=slc[own], **size, **common), plan.vis2dirty(slc[own])):
    assert np.linalg.norm(image - dirty) < 2e-10 * np.linalg.norm(dirty)
for values in (startile.wgridder.dirty2vis(dirty=dirty, **common), plan.dirty2vis(dirty)):
    assert values.shape == vis[own].shape and np.linalg.norm(values - vis[own]) < 2e-10 * np.linalg.norm(vis)

if world.rank == 1:
    plan.close()
assert np.linalg.norm(plan.vis2dirty(slc[own]) - dirty) < 2e-10 * np.linalg.norm(dirty)
common["epsilon"] = 1e-4
for step in (
    lambda: startile.reduce(slc.real + world.rank, comm=world),
    lambda: model.maps(2, 20, dtype="f4" if world.rank else "f8", comm=world),
    lambda: startile.wgridder.vis2dirty(vis=slc[own].astype("c8" if world.rank else "c16"), **size, **common),
):
    np.testing.assert_raises_regex(ValueError, "ranks 0 and 1 differ", step)

pair = world.Split(world.rank // 2)
if pair.size == 2:
    try:
        startile.reduce(slc.real, comm=pair)
    except ValueError as error:
        print("configure" in str(error), end="")
startile.configure(devices="cpu", threads=1)
startile.reduce(slc.real, comm=pair)
assert startile.last_report()["ranks"] == pair.size
"""
    assert startile.python(code.replace("EXAMPLE", repr(str(example))), ranks=3) == "TrueTrue"


def test_a_missing_library_names_its_package(package, tmp_path):
    shutil.copytree(PROGRAM.with_name("python"), tmp_path / "python")
    core = next(tmp_path.glob("python/startile/_core*.so"))
    core.write_bytes(core.read_bytes().replace(b"libstartile.so\0", b"libhwloc.so.99\0"))
    command = [sys.executable, "-c", "import startile; startile.reduce([1])"]
    result = subprocess.run(command, cwd=tmp_path / "python", capture_output=True, text=True)
    assert "ImportError: startile needs hwloc (Debian's libhwloc-dev)" in result.stderr


def test_the_manuals_examples(package, startile, example):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    assert len(blocks) >= 5
    (startile.folder / "apps").symlink_to(example.parents[1])
    startile.python("\n".join(blocks))
