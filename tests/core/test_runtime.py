"""Threads, processes, interrupts and memory."""

import _thread
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import parzen
from parzen import KDE, PNNClassifier
from parzen._core import runtime
from parzen.search import Grid


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_show_config(capsys):
    parzen.show_config()
    shown = capsys.readouterr().out
    for fact in (
        parzen.__version__,
        runtime.simd,
        "OpenMP",
        f"threads: {runtime.thread_count(is_long=True)}",
    ):
        assert fact in shown


def test_the_environment_chooses_instruction_set_and_threads():
    code = "import parzen; parzen.show_config()"
    shown = python(code, PARZEN_SIMD="baseline", OMP_NUM_THREADS="1").stdout
    assert "set: baseline" in shown
    assert "threads: 1" in shown
    assert "PARZEN_SIMD is 'mmx'" in python(code, PARZEN_SIMD="mmx").stderr


def test_threadpoolctl_limits_the_engine():
    with threadpool_limits(1, "openmp"):
        assert runtime.thread_count() == 1
        assert runtime.thread_count(2) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fork_after_use(rng):
    X = rng.normal(size=(2000, 4))
    model = PNNClassifier(1.0, n_threads=2).fit(X, X[:, 0] > 0)
    expected = model.predict_proba(X)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(0 if (model.predict_proba(X) == expected).all() else 1), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_python_threads_share_a_model(rng):
    X = rng.normal(size=(1500, 8))
    model = PNNClassifier().fit(X, X[:, 0] > 0)
    limits = [pool["num_threads"] for pool in threadpool_info()]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(model.predict_proba, [X] * 24))
    assert all((result == model.predict_proba(X)).all() for result in results[::5])
    assert limits == [pool["num_threads"] for pool in threadpool_info()]


def test_ctrl_c_leaves_the_model_as_it_was(table, rng, request):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    X, y, queries = table
    model = PNNClassifier(Grid(40, spacing="linear")).fit(X, y)
    before, huge = model.predict_proba(queries), rng.normal(size=(400_000, 9))
    threading.Timer(0.7, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(huge, huge[:, 0] > 0)  # would take minutes
    np.testing.assert_array_equal(model.predict_proba(queries), before)


def test_no_distance_matrix_is_formed(rng):
    X = rng.normal(size=(12_000, 3))
    model = PNNClassifier(1.0).fit(X, X[:, 0] > 0)
    tracemalloc.start()
    model.predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="needs a cap on address space"
)
def test_a_failed_allocation_is_a_memory_error():
    code = """
import resource, numpy as np, parzen
X = np.random.default_rng(0).normal(size=(2_000_000, 10))
model = parzen.PNNClassifier(1.0).fit(X[:5000], X[:5000, 0] > 0)
before = model.predict_proba(X[:5000])
large = parzen.PNNClassifier(1.0).fit(X, X[:, 0] > 0)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 100_000_000,) * 2)
for call in (lambda: model.fit(X, X[:, 0] > 0), lambda: large.predict_proba(X[:9])):
    try:
        call()
    except MemoryError:
        print("refused", (model.predict_proba(X[:5000]) == before).all())
"""
    assert python(code).stdout.split() == ["refused", "True"] * 2


def test_a_long_wait_rests_the_threads_for_a_while_and_longer_if_it_recurs(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(runtime.time, "monotonic", lambda: now[0])
    runtime.note_wait(0.004)
    assert (runtime.thread_count(2), runtime.thread_count(2, is_long=True)) == (1, 2)
    now[0] += 0.1
    assert runtime.thread_count(2) == 2
    runtime.note_wait(0.001)
    now[0] += 0.1
    assert runtime.thread_count(2) == 1


def test_python_threads_fit_and_query_densities_at_once(rng):
    X = rng.normal(size=(3000, 2))
    shared = KDE(0.2).fit(X)
    calls = [lambda: KDE().fit(X).pdf(X), lambda: shared.pdf(X), lambda: shared.level([0.5])] * 4
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda call: call(), calls))
    for answer, first in zip(found, found[:3] * 4, strict=True):
        np.testing.assert_array_equal(answer, first)


def test_one_long_stall_rests_the_threads_only_briefly(monkeypatch):
    monkeypatch.setattr(runtime, "_rest", 0.0)
    runtime.note_wait(5.0)
    assert runtime._rest == runtime.FIRST_REST
