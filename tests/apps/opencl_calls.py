"""Runs the program under tests/support/opencl_spy.cpp."""

import tempfile
from pathlib import Path

from conftest import PROGRAM


def logged_calls(startile, *words, env=None):
    """The words of each line that a successful run logs."""
    with tempfile.NamedTemporaryFile() as log:
        spy = {"LD_PRELOAD": str(PROGRAM.with_name("libstartile_opencl_spy.so")), "OPENCL_LOG": log.name}
        startile.ok(*words, env=spy | (env or {}))
        return [line.split() for line in Path(log.name).read_text().splitlines()]
