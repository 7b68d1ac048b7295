"""Tests of the program as users run it. STARTILE names it."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("STARTILE", ROOT / "build" / "startile")).resolve()
NAMES = ["alphax", "alphay", "kappa", "gamma1", "gamma2", "mu", "potential"]
IS_CI = os.environ.get("CI") == "true"
IS_SANITIZED = "STARTILE_SANITIZED" in os.environ
unsanitized = pytest.mark.skipif(IS_SANITIZED, reason="the sanitizers take memory, and must be loaded first")
WORKERS = os.environ.get("STARTILE_WORKERS", "cpu opencl cpu/3").split()


def pytest_collection_modifyitems(config, items):
    """Leaves out the tests marked `thorough`, unless `-m` names that mark."""
    if "thorough" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


class Program:
    """Runs in an empty folder, with a model store of its own."""

    def __init__(self, base):
        self.path = str(PROGRAM)
        self.folder = base / "work"
        self.folder.mkdir()
        self.store = base / "store"
        self.env = {
            **os.environ,
            "STARTILE_MODELS": str(self.store),
            "PYTHONPATH": os.pathsep.join([str(PROGRAM.with_name("python")), *filter(None, [os.getenv("PYTHONPATH")])]),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        }

    def command(self, *words, ranks=None):
        """`ranks` is a number, or a list with each rank's own flags."""
        own = [self.path, *map(str, words)]
        if ranks is None:
            return own
        apps = [[":", "-n", "1", *own, *flags] for flags in ([[]] * ranks if isinstance(ranks, int) else ranks)]
        return ["mpirun", "-q", "--oversubscribe", *sum(apps, [])[1:]]

    def run(self, *words, ranks=None, env=None, **options):
        return subprocess.run(
            self.command(*words, ranks=ranks),
            cwd=self.folder,
            env={**self.env, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
            **options,
        )

    def ok(self, *words, **options):
        result = self.run(*words, **options)
        assert result.returncode == 0, result.stderr
        return result

    def python(self, code, ranks=None):
        """Runs a script that may import the package, and returns what it prints."""
        launcher = ["mpirun", "-q", "--oversubscribe", "-n", str(ranks)] if ranks else []
        command = [*launcher, sys.executable, *(["-m", "mpi4py"] if ranks else []), self.write("script.py", code)]
        result = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=300)
        assert (result.returncode, result.stderr) == (0, ""), result.stderr
        return result.stdout

    def json(self, *words, **options):
        return json.loads(self.ok(*words, "--json", **options).stdout)

    def refuses(self, *words, naming, code=2, **options):
        before = self.files()
        result = self.run(*words, **options)
        assert result.returncode == code, result.stderr
        assert result.stdout == ""
        assert len(result.stderr.splitlines()) == 1, result.stderr
        for name in [naming] if isinstance(naming, str) else naming:
            assert name in result.stderr
        assert self.files() == before

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def write(self, name, contents):
        (self.folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return name

    def points(self, *words, **options):
        rows = self.json("lens", "points", *words, **options)["points"]
        return np.array([[row[name] for name in ["x", "y", *NAMES]] for row in rows], float)  # A null becomes NaN.


@pytest.fixture
def startile(tmp_path):
    return Program(tmp_path)


@pytest.fixture
def example():
    return ROOT / "apps" / "examples" / "cluster.par"


def module(name):
    """Without it the test is skipped, but not in CI."""
    return importlib.import_module(name) if IS_CI else pytest.importorskip(name)


def needs(program):
    """A mark that skips a test where another program is missing. In CI the test runs, and so fails."""
    return pytest.mark.skipif(not IS_CI and not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """The Python package of the program's build."""
    if IS_SANITIZED:
        pytest.skip("a build with the sanitizers has no Python package")
    sys.path.insert(0, str(PROGRAM.with_name("python")))
    os.environ["STARTILE_MODELS"] = str(tmp_path_factory.mktemp("models"))
    return module("startile")


@pytest.fixture
def st(package):
    package.configure(devices="cpu")
    return package


@pytest.fixture(params=os.environ.get("STARTILE_DEVICES", "cpu opencl").split())
def on_devices(package, request):
    package.configure(devices=request.param)
    return package


def data_folder(name):
    folder = Path(os.environ.get("STARTILE_DATA", ROOT.parent / "shared" / "data")).resolve() / name
    if not folder.is_dir():
        assert not IS_CI, "the real data is missing"
        pytest.skip(f"no real data: set STARTILE_DATA to the folder that holds {name}/")
    return folder


@pytest.fixture
def lens_data():
    return data_folder("lens")


@pytest.fixture(scope="session")
def radio_data():
    return data_folder("radio")


@pytest.fixture(scope="session")
def real_sets(radio_data, tmp_path_factory):
    """A folder with vla.ms and ovro-lwa.ms."""
    folder = tmp_path_factory.mktemp("sets")
    for name in ["vla.ms", "ovro-lwa.ms"]:
        (folder / name).mkdir()
        command = ["tar", "xf", radio_data / f"{name}.tar.gz", "--strip-components=1", "-C", folder / name]
        subprocess.run(command, check=True, capture_output=True)
    return folder


@pytest.fixture(params=WORKERS)
def workers(request):
    """Each is a `--devices` list, and after a slash a number of ranks."""
    devices, _, ranks = request.param.partition("/")
    return SimpleNamespace(flags=["--devices", devices], ranks=int(ranks) if ranks else None)
