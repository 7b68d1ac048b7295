"""The process's one session, which starts at the first call, and the calls that share it."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any

from . import _checks
from ._libraries import explained

try:
    from . import _core as core
except ImportError as error:
    raise ImportError(explained(error)) from None

__all__ = ["__version__", "call", "configure", "core", "last_report", "runtime"]
__version__ = core.version()

Communicator = Any  # mpi4py's, which need not be installed.


class Runtime:
    def __init__(self) -> None:
        self.options: tuple[str, int, str, str, int, bytes] = ("auto", 0, "", "", 0, b"")
        self.session: core.Session | None = None
        self.group: Any = None  # Of the session's ranks, if it has several.
        self.kept: set[core.Job] = set()
        self.calls = 0
        self.is_exiting = False
        self.changed = threading.Condition()
        self.owner: int | None = None
        self.last = threading.local()

    def is_forked(self) -> bool:
        return self.owner not in (None, os.getpid())

    def refuse_fork(self) -> None:
        if self.is_forked():
            raise RuntimeError(
                "startile was running when this process was forked, and its workers do not survive that: "
                'start processes with "spawn", as in multiprocessing.get_context("spawn")'
            )

    def stop(self) -> None:
        self.changed.wait_for(lambda: self.calls == 0)
        while self.kept:
            self.kept.pop().close()
        if self.session is not None:
            self.session.close()
        self.session = self.group = None

    def session_for(self, comm: Communicator) -> core.Session:
        if comm is not None and self.group is None:
            self.stop()
        elif comm is not None and not _checks.is_same_group(comm, self.group):
            raise ValueError("startile is running on another communicator: first call configure() on all its ranks")
        if self.session is None:
            self.owner = os.getpid()
            self.session = core.start(*self.options, None if comm is None else comm.py2f())
            self.group = None if comm is None else comm.Get_group()
        return self.session

    def drop(self, job: core.Job) -> None:
        if self.is_forked():
            return
        with self.changed:
            self.kept.discard(job)
            job.close()

    def at_exit(self) -> None:
        if self.is_forked() or self.session is None:
            return
        with self.changed:
            # A daemon thread that came back from a call to no interpreter would abort the process.
            self.is_exiting = True
            core.end_calls(True)
            self.changed.wait_for(lambda: self.calls == 0, timeout=5)
            core.end_calls(False)
            # Stopping would wait for ranks that may never exit.
            if self.calls > 0 or self.group is not None:
                self.session.save_models()
            else:
                self.stop()


runtime = Runtime()
atexit.register(runtime.at_exit)


@contextlib.contextmanager
def call(name: str, comm: Communicator, *, job: core.Job | None = None, keeps: bool = False) -> Iterator[core.Job]:
    """Gives a graph for one run. With `keeps` it stays open if all goes well, and is used again if passed as `job`."""
    runtime.refuse_fork()
    with runtime.changed:
        if runtime.is_exiting and threading.current_thread() is not threading.main_thread():
            raise SystemExit
        session = runtime.session_for(comm)
        if job is None or not job.is_open():
            job = session.open(comm is None)
        runtime.kept.add(job)
        runtime.calls += 1
    is_done = False
    start = time.perf_counter()
    try:
        yield job
        run = job.take_run()
        is_done = True
    finally:
        with runtime.changed:
            runtime.calls -= 1
            runtime.changed.notify_all()
            if not (keeps and is_done):
                runtime.drop(job)
            noted = session.take_warnings()
    runtime.last.run = (run, name, time.perf_counter() - start)
    for warning in noted:
        warnings.warn(warning, RuntimeWarning, stacklevel=4)


def configure(
    *,
    devices: str = "auto",
    threads: int | None = None,
    sched: str | os.PathLike[str] | None = None,
    simd: str | None = None,
    memory: int | None = None,
    models: str | os.PathLike[str] | None = None,
) -> None:
    """Starts the workers afresh. What is left out takes its default, whatever it was before.

    It waits for other threads' calls. If it raises, the earlier settings stay.

    devices: "auto", or a list such as "cpu,cuda", of cpu, cuda, hip and opencl, each with an optional ":INDEX".
    threads: CPU workers. By default, the cores that this process may use.
    sched: A scheduling policy's name, or a plug-in's path.
    simd: Caps the instruction set: "scalar", "sse4", "avx2" or "avx512".
    memory: MiB of buffers for each call. By default, half the machine's.
    models: The folder of performance models.
    """
    options = (
        _checks.text("devices", devices),
        0 if threads is None else _checks.whole("threads", threads, 1, 256),
        _checks.text("simd", simd or ""),
        os.fspath(sched or ""),
        0 if memory is None else _checks.whole("memory", memory, 1, 2**40) << 20,
        os.fsencode(models or ""),
    )
    runtime.refuse_fork()
    with runtime.changed:
        runtime.stop()
        before, runtime.options = runtime.options, options
        try:
            runtime.session_for(None)
        except BaseException:
            runtime.options = before
            raise


def last_report() -> dict[str, Any] | None:
    """What this thread's last call did, as the program's `--report` has it; None before the first.

    After a call with `comm`, only rank 0's report lists the workers and codelets.
    """
    if not hasattr(runtime.last, "run"):
        return None
    run, name, seconds = runtime.last.run
    report: dict[str, Any] = json.loads(run.report(name, seconds))
    return report
