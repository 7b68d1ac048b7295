"""A wheel's `startile` and `startile-wsclean` commands: each becomes the program that lies inside the package."""

from __future__ import annotations

import ctypes
import os
import sys

from ._libraries import explained


def main(name: str = "startile") -> None:
    package = os.path.dirname(__file__)
    try:
        ctypes.CDLL(os.path.join(package, "lib", "libstartile.so"))
    except OSError as error:
        sys.exit(explained(error))
    os.execv(os.path.join(package, "bin", "startile"), [name, *sys.argv[1:]])


def wsclean() -> None:
    main("startile-wsclean")
