"""A wheel's `startile` command: it becomes the program that lies inside the package."""

from __future__ import annotations

import ctypes
import os
import sys

from ._libraries import explained


def main() -> None:
    package = os.path.dirname(__file__)
    try:
        ctypes.CDLL(os.path.join(package, "lib", "libstartile.so"))
    except OSError as error:
        sys.exit(explained(error))
    os.execv(os.path.join(package, "bin", "startile"), ["startile", *sys.argv[1:]])
