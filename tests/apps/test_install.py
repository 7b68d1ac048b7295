"""The installed tree, after it has been moved."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import IS_CI, PROGRAM, ROOT, Program, unsanitized
from lens_text import PLAIN

pytestmark = unsanitized


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not PROGRAM.with_name("cmake_install.cmake").exists():
        pytest.skip("the program is not in its build folder")
    folder = tmp_path_factory.mktemp("installed")
    output("cmake", "--install", PROGRAM.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved away")


@pytest.fixture
def installed(prefix, tmp_path):
    program = Program(tmp_path)
    program.path = str(prefix / "bin" / "startile")
    return program


def test_it_names_no_folder_of_the_build(prefix):
    binaries = [prefix / "bin" / "startile", *prefix.glob("lib/**/*.so*")]
    assert len(binaries) >= 5
    texts = [output("readelf", "-d", path) for path in binaries] + [output("ldd", binaries[0])]
    assert not re.search(r"runpath: .*(\[:|::|:\])", "".join(texts))  # The working folder.
    for text in texts + [path.read_text() for path in prefix.glob("lib/cmake/StarTile/*")]:
        assert str(ROOT) not in text and str(PROGRAM.parent) not in text and "startile-build" not in text


def test_the_wsclean_command_is_installed(prefix):
    assert "WSClean version" in output(prefix / "bin" / "startile-wsclean", "-version")


def test_each_header_is_whole(prefix):
    headers = list(prefix.glob("include/startile/**/*.h*"))
    assert prefix / "include/startile/tasks/lens/images.hpp" in headers
    for header in headers:
        for name in re.findall(r"#include <(.*)>", header.read_text()):
            assert "starpu" not in name and (not name.startswith("startile/") or (prefix / "include" / name).exists())


def test_every_domain_runs(prefix, installed):
    packages = [str(path.parent) for path in prefix.glob("lib/python*/*-packages/startile")]
    assert packages or not IS_CI
    env = {**installed.env, "PYTHONPATH": os.pathsep.join(packages)}
    script = ROOT / "tests" / "packages" / "every_domain.py"
    output(
        sys.executable, script, installed.path, *([] if packages else ["--no-python"]), env=env, cwd=installed.folder
    )


@pytest.mark.parametrize(
    "stem, package, start, words",
    [
        ("libcairo", "libcairo2-dev", PLAIN.encode(), ["lens", "curves", "--zs", 2, "--field", "-9,9,-9,9", "--png"]),
        ("libhdf5", "libhdf5-dev", b"\x89HDF\r\n\x1a\n", ["reduce"]),
        ("libcasa_tables", "casacore-dev", b"SIMPLE  =", ["image", "-o", "sky", "--size", 64, "--scale", "1asec"]),
        ("libcfitsio", "libcfitsio-dev", b"SIMPLE  =", ["image", "-o", "sky", "--size", 64, "--scale", "1asec"]),
    ],
)
def test_a_missing_library_of_a_format_names_its_package(prefix, startile, tmp_path, stem, package, start, words):
    tree = shutil.copytree(prefix, tmp_path / "tree", ignore=shutil.ignore_patterns("include", "share"))
    for module in tree.glob("lib/libstartile_*.so"):
        needed = re.compile(rf"({stem}\w*\.)so(\.\d+\0)".encode())
        module.write_bytes(needed.sub(rb"\1no\2", module.read_bytes()))
    startile.path = str(tree / "bin" / "startile")
    startile.refuses(*words, startile.write("input", start.ljust(2880)), naming=[package, stem], code=1)


def test_the_examples_are_a_project_of_their_own(prefix, installed):
    folder = installed.folder
    output("cmake", "-GNinja", "-S", prefix / "share/startile/examples", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", folder, "--target", "startile_tutorial", "startile_in_situ", "policy")
    tutorial = folder / "startile_tutorial"
    on_ranks = ["mpirun", "-q", "--oversubscribe", "-n", "2", tutorial, "cpu"]
    runs = [[tutorial, devices] for devices in os.environ.get("STARTILE_DEVICES", "cpu opencl cpu,opencl").split()]
    fluxes = [
        float(line.split()[1]) for run in [*runs, on_ranks] for line in output(*run, env=installed.env).splitlines()
    ]
    assert fluxes == pytest.approx([fluxes[0]] * 3 * (len(runs) + 1), abs=0.2)
    assert 0.97 < fluxes[0] / (400 * 9 * 3.14159) < 1  # Each star's integral, less what falls off the edges.
    assert "all on the" in output(folder / "startile_in_situ", folder, env=installed.env)
    installed.ok("bench", "cluster-220", "--scale", 0.001, "--repeat", 1, "--sched", "./policy.so")
