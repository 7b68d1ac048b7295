"""Ranks that see copies of an input, as on their own nodes' disks. Each domain's commands have such tests too."""

import os
import shutil
import subprocess

import numpy as np
import pytest


def on_two_nodes(program, *words):
    own = program.command(*words)
    line = ["mpirun", "-q", "--oversubscribe", "-n", "1", "-wdir", "a", *own, ":", "-n", "1", "-wdir", "b", *own]
    return subprocess.run(line, cwd=program.folder, env=program.env, capture_output=True, text=True, timeout=120)


@pytest.fixture
def nodes(startile):
    a, b = startile.folder / "a", startile.folder / "b"
    a.mkdir()
    np.save(a / "rho.npy", np.ones((128, 128, 64)))  # 8 MiB, so that it is sampled.
    (a / "jobs.txt").write_text("reduce rho.npy --csv\nreduce rho.npy --json\n")
    shutil.copytree(a, b)
    os.utime(b / "rho.npy", (1, 1))
    return a, b


def test_a_batch_runs_on_equal_copies(startile, nodes):
    done = on_two_nodes(startile, "batch", "jobs.txt")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("snapshots") == 1


@pytest.mark.parametrize("plane", [0, 64, 127])
def test_a_batch_refuses_a_change_anywhere_in_a_large_file(startile, nodes, plane):
    values = np.load(nodes[1] / "rho.npy")
    values[max(0, plane - 2) : plane + 3] = 3
    np.save(nodes[1] / "rho.npy", values)
    done = on_two_nodes(startile, "batch", "jobs.txt")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "startile: rank 1: rho.npy is not what rank 0 read: every rank must see the same file\n"
