"""Runs the program with a fault from tests/support/faults.cpp."""

import hashlib
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from conftest import PROGRAM


def tree(folder):
    """A digest of every file below it."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "table.lock")
    return {str(path.relative_to(folder)): hashlib.md5(path.read_bytes()).hexdigest() for path in files}


@contextmanager
def started(startile, fault, words, ranks=None, **options):
    notes = Path(tempfile.mkdtemp(dir=startile.folder.parent))
    preload = f"LD_PRELOAD={PROGRAM.with_name('libstartile_faults.so')}"
    command = ["env", preload, f"FAULT={fault}", f"FAULT_FOLDER={notes}", *startile.command(*words)]
    launcher = ["mpirun", "-q", "--oversubscribe", "-n", str(ranks)] if ranks else []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*launcher, *command], cwd=startile.folder, env=startile.env, **pipes, **options) as process:

        def end(seconds):
            stdout, stderr = process.communicate(timeout=seconds)
            return SimpleNamespace(code=process.returncode, stdout=stdout, stderr=stderr)

        def pid(rank):
            return int((notes / f"pid-{rank}").read_text().split()[0])

        try:
            yield SimpleNamespace(process=process, notes=notes, end=end, pid=pid, resume=(notes / "resume").touch)
        finally:
            process.terminate()


@contextmanager
def paused(startile, words, ranks=None, fault="pause 1", **options):
    """By default its inputs and outputs are open, its workers run, and it is about to submit its first task."""
    with started(startile, fault, words, ranks, **options) as run:
        deadline = time.monotonic() + 120
        while not (run.notes / "paused").exists():
            assert run.process.poll() is None and time.monotonic() < deadline, (words, run.end(1))
            time.sleep(0.005)
        yield run
