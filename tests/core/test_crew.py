"""Jobs side by side."""

import _thread
import threading
import time

import pytest

from parzen._core import runtime
from parzen._core.crew import side_by_side


def test_results_come_in_order_from_jobs_that_run_at_once():
    meeting = threading.Barrier(3, timeout=20)
    assert side_by_side(lambda i: (meeting.wait(), i)[1], range(3), 3) == [0, 1, 2]


def test_one_thread_is_the_callers_own():
    assert set(side_by_side(lambda _: threading.get_ident(), range(3), 1)) == {
        threading.get_ident()
    }


def test_nested_jobs_share_one_budget():
    running, counts = [], []

    def leaf(_):
        running.append(None)
        counts.append(len(running))
        time.sleep(0.005)
        running.pop()

    side_by_side(lambda _: side_by_side(leaf, range(4), 4), range(3), 2)
    assert (len(counts), max(counts)) == (12, 2)


def test_a_jobs_loops_get_the_threads_that_are_idle():
    meeting = threading.Barrier(2, timeout=20)

    def job(_):
        meeting.wait()
        found = runtime.thread_count(), runtime.threads_now(3, is_short=False)
        meeting.wait()
        return found

    assert side_by_side(job, range(2), 3) == [(2, 2)] * 2


def endless(_):
    for _ in range(10_000):
        runtime.checkpoint()
        time.sleep(0.002)
    pytest.fail("The job was not stopped.")


def test_an_error_stops_the_other_jobs_and_is_the_one_raised():
    def job(i):
        return side_by_side(endless, range(2), None) if i == 0 else time.sleep(0.02) or 1 / 0

    with pytest.raises(ZeroDivisionError):
        side_by_side(job, range(2), 3)


def test_ctrl_c_stops_every_job():
    before, outcomes = threading.active_count(), []

    def job(i):
        if i:
            time.sleep(0.1)
            _thread.interrupt_main()
        try:
            endless(i)
        except runtime.Stopped:
            outcomes.append(i)

    with pytest.raises(KeyboardInterrupt):
        side_by_side(job, range(2), 2)
    assert (sorted(outcomes), threading.active_count()) == ([0, 1], before)
