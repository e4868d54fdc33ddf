"""Runs independent jobs side by side, on one budget of threads however deeply they nest.

A job holds one thread of the budget, and gives it back while it waits for jobs of its own. The
engine's loops inside a job also get whatever threads are idle. No job may depend on another, so the
budget changes no bit.
"""

import contextvars
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager

from parzen._core import runtime
from parzen._core.runtime import Budget, Stopped

PATIENCE = 0.1  # seconds of waiting at a time, since Ctrl-C does not end a wait on every platform


def side_by_side[Item, Result](
    job: Callable[[Item], Result], items: Iterable[Item], n_threads: int | None
) -> list[Result]:
    """`job` of each item. An error or Ctrl-C stops the other jobs at their next `checkpoint`."""
    items, outer = list(items), runtime.budget.get()
    budget = outer or Budget(runtime.thread_count(n_threads, is_long=True))
    if min(budget.size, len(items)) <= 1:
        return [job(item) for item in items]

    def run(item: Item) -> Result:
        runtime.budget.set(budget)
        runtime.follow_serial_blas()
        budget.take()
        try:
            runtime.checkpoint()
            return job(item)
        finally:
            budget.give()

    with _lent(outer), ThreadPoolExecutor(min(budget.size, len(items))) as pool:
        is_clean = False
        try:
            futures = [pool.submit(contextvars.copy_context().run, run, item) for item in items]
            while not (is_clean or any(f.done() and f.exception() for f in futures)):
                wait(futures, PATIENCE, FIRST_EXCEPTION)
                is_clean = all(f.done() and not f.exception() for f in futures)
        finally:
            if not is_clean:
                budget.is_stopped = True
    for future in futures:  # the cause comes before the stops that it led to
        if (error := future.exception()) and not isinstance(error, Stopped):
            raise error
    return [future.result() for future in futures]


@contextmanager
def _lent(budget: Budget | None) -> Iterator[None]:
    """The caller's own thread, if it is a job."""
    if budget:
        budget.give()
    try:
        yield
    finally:
        if budget:
            budget.take()
