"""Which instruction set runs, and on how many threads."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from parzen._core import processor

if TYPE_CHECKING:
    from parzen._core.clusters import Sample as Sample
    from parzen._core.engine import Engine

SERIAL_WORK = 8192  # multiply-adds, below which BLAS wakes no threads


def instruction_sets() -> list[str]:
    """Those that were built and that this machine can run, widest first."""
    runnable = processor.instruction_sets()
    return [name for name in runnable if find_spec(f"parzen._core.engine_{name}_float64")]


def _choose() -> str:
    available = instruction_sets()
    name = os.environ.get("PARZEN_SIMD") or available[0]
    if name not in available:
        raise ImportError(f"PARZEN_SIMD is {name!r}, but this machine can run only {available}.")
    return name


simd = _choose()
_module = cache(import_module)


def vectorised(stem: str, bits: int = 64) -> Any:
    """A compiled module, as built for the instruction set in use."""
    return _module(f"parzen._core.{stem}_{simd}_float{bits}")


def engine(dtype: np.dtype) -> tuple[type[Engine], int]:
    """The engine for a precision, and how many queries it takes at a time."""
    module = vectorised("engine", 8 * dtype.itemsize)
    return module.Engine, module.tile_size


_forked = False
_cpu_count = cache(joblib.cpu_count)  # it reads the container's limits from files
_blas = cache(lambda: ThreadpoolController().select(user_api="blas"))
_blas_lock = threading.Lock()


def _after_fork() -> None:
    global _forked, _blas_lock
    _forked, _blas_lock = True, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


# OpenMP's threads spin while they wait for each other. If other processes hold the cores, each
# short loop then waits for a time slice, and a fit of many such loops takes ten times as long.
PATIENCE = 20  # times a long wait, for which work stays on one thread
FIRST_REST = 0.1  # seconds, at most: one stall of an idle machine must cost little
LONGEST_REST = 2.0  # a rest is doubled up to this, for as long as waits keep coming
_rest, _rest_ends = 0.0, 0.0


def note_wait(seconds: float) -> None:
    """Tell of a parallel loop that waited long for its slowest thread. See watch.pxd."""
    global _rest, _rest_ends
    now = time.monotonic()
    again = 2 * _rest if now < _rest_ends + _rest else 0.0
    _rest = min(max(min(PATIENCE * seconds, FIRST_REST), again), LONGEST_REST)
    _rest_ends = now + _rest


def is_crowded() -> bool:
    return time.monotonic() < _rest_ends


class Stopped(BaseException):
    """Ends a job because another has failed. Users never see it."""


class Budget:
    """The threads that jobs share, while they run side by side. See crew.py."""

    def __init__(self, size: int) -> None:
        self.size, self.is_stopped = size, False
        self._free, self._taken = threading.Semaphore(size), list[None]()

    def take(self) -> None:
        self._free.acquire()
        self._taken.append(None)  # a list, since its changes are atomic

    def give(self) -> None:
        self._taken.pop()
        self._free.release()

    @property
    def n_idle(self) -> int:
        return self.size - len(self._taken)


budget: ContextVar[Budget | None] = ContextVar("budget", default=None)
_is_serial = ContextVar("is_serial", default=False)


def checkpoint() -> None:
    """Long work calls this often, since Ctrl-C reaches only the main thread."""
    if (shared := budget.get()) and shared.is_stopped:
        raise Stopped


def thread_count(requested: int | None = None, is_long: bool = False) -> int:
    """Threads for a call. None follows OpenMP's limit; -1 is the same, -2 one fewer, and so on.

    Unless the work `is_long`, a crowded machine gets one. A job gets those that no other is using,
    which long work learns from `threads_now`.
    """
    if _forked:  # GNU OpenMP would wait for ever on its parent's threads
        return 1
    if not is_long and is_crowded():
        return 1
    if shared := budget.get():
        return 1 if requested == 1 else shared.size if is_long else 1 + shared.n_idle
    if requested is not None and requested > 0:
        return min(int(requested), 4 * _cpu_count())
    return max(1, min(processor.max_threads(), _cpu_count()) + 1 + int(requested or -1))


def threads_now(planned: int, is_short: bool) -> int:
    """For one run of long work, of those that `thread_count` gave."""
    if is_short and is_crowded():
        return 1
    return min(planned, 1 + shared.n_idle) if (shared := budget.get()) else planned


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread, since its idle threads spin against OpenMP's.

    The limit may be the whole process's, so only one Python thread at a time sets and restores it.
    """
    lock = _blas_lock
    if not lock.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1), _is_serial.set(True):
            yield
    finally:
        lock.release()


def follow_serial_blas() -> None:
    """For a job's thread, which ends before its caller's limit does. MKL's is a thread's own."""
    if _is_serial.get():
        _blas().limit(limits=1)


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A product that wakes no BLAS threads. BLAS runs a small one serially by itself."""
    if a.size * b.shape[-1] < SERIAL_WORK:
        return a @ b
    with serial_blas():
        return a @ b


@cache
def keep_freed_pages() -> None:
    """Free one large block, after which glibc reuses smaller ones instead of unmapping them.

    See mallopt(3) on its dynamic threshold. A search would otherwise spend a third of its time
    faulting the same pages in again.
    """
    np.empty(30 * 2**20, np.uint8)
