"""Gives every rank the whole result of a call with `comm`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ._checks import Array


def _messages(values: Array) -> Iterator[Array]:
    """MPI counts in ints."""
    words = values.reshape(-1).view(np.uint32)
    for first in range(0, words.size, 1 << 28):
        yield words[first : first + (1 << 28)]


def from_root(comm: Any, values: Array) -> Array:
    if comm is not None:
        for message in _messages(values):
            comm.Bcast(message)
    return values


def from_owners(comm: Any, values: Array) -> Array:
    """Each element is 0 on all ranks but the one that computed it."""
    if comm is not None:
        from mpi4py import MPI

        for message in _messages(values):
            comm.Allreduce(MPI.IN_PLACE, message, MPI.BOR)
    return values
