"""Includes run apps -> tasks -> codelets -> runtime, and only runtime/ knows StarPU or MPI."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["runtime", "codelets", "tasks", "apps"]
DOMAINS = {"lens", "radio", "sar", "fields"}


def includes(path):
    return re.findall(r'^\s*#\s*include\s*[<"]([^>"]+)', path.read_text(), re.MULTILINE)


def sources():
    for layer in LAYERS:
        for path in (ROOT / layer).rglob("*"):
            if path.suffix in {".cpp", ".hpp", ".h", ".inl", ".cu", ".cuh", ".cl"} and "examples" not in path.parts:
                yield layer, path


def domain_of(name):
    return DOMAINS & set(re.split(r"[/.]", name))


def reaches_starpu_or_mpi(path):
    return any(
        re.match(r"starpu|mpi\.h", name)
        or (name.startswith("startile/") and reaches_starpu_or_mpi(ROOT / name.removeprefix("startile/")))
        for name in includes(path)
    )


def test_includes_run_one_way():
    assert len(list(sources())) > 50
    for layer, path in sources():
        own = domain_of(str(path.relative_to(ROOT)))
        for name in includes(path):
            if name.startswith("startile/"):
                assert name.split("/")[1] in LAYERS[: LAYERS.index(layer) + 1], path
                assert not own or domain_of(name) <= own, path


def test_only_the_runtime_reaches_starpu_or_mpi():
    assert reaches_starpu_or_mpi(ROOT / "runtime" / "graph.cpp")
    assert [path for layer, path in sources() if layer != "runtime" and reaches_starpu_or_mpi(path)] == []


def reached_by(path, seen=None):
    """Every project file that this one includes, directly or through others."""
    seen = set() if seen is None else seen
    for name in includes(path):
        if name.startswith("startile/") and name not in seen:
            seen.add(name)
            reached_by(ROOT / name.removeprefix("startile/"), seen)
    return seen


def test_only_the_entry_points_name_the_domains():
    naming = {
        str(path.relative_to(ROOT))
        for _, path in sources()
        if not domain_of(str(path.relative_to(ROOT))) and any(domain_of(name) for name in includes(path))
    }
    assert naming == {"apps/cli/main.cpp", "apps/c/startile_fields.cpp"}


def test_commands_use_only_the_public_jobs():
    commands = list(ROOT.glob("apps/*/commands/*.cpp"))
    assert len(commands) >= 11
    for path in commands:
        assert [name for name in reached_by(path) if re.match(r"startile/tasks/\w+/detail/", name)] == [], path


def test_no_folder_holds_over_40_files():
    for top in [*LAYERS, "tests", "docs", "cmake"]:
        for folder, _, names in os.walk(ROOT / top):
            assert len(names) <= 40 or "__pycache__" in folder, folder
