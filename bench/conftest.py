"""Times each call beside its peers, and ends the run with a table of ratios.

A benchmark is parametrised by `who`, which is "parzen" or a peer's name, and calls `race`.
"""

import time
from collections import defaultdict
from pathlib import Path

import pytest

RACES = defaultdict(dict)
TARGETS = {}


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="folder of public tables; see docs/benchmarks.md")


@pytest.fixture
def data(request):
    return request.config.getoption("--data") or pytest.skip("needs --data")


@pytest.fixture
def race(benchmark):
    def run(title, who, call, target=None, flops=None, seconds=0.6):
        """Time `call`. `target` is the speed wanted of parzen, over that of the fastest peer."""
        benchmark.group = title
        time.sleep(0.15)  # lets the last entrant's threads stop spinning
        started = time.perf_counter()
        call()
        first = time.perf_counter() - started
        rounds = 1 if first > 0.8 else min(max(int(seconds / first), 4), 300)
        benchmark.pedantic(call, rounds=rounds)
        if benchmark.stats:
            RACES[title][who] = benchmark.stats["min"]
            TARGETS[title] = target, flops

    return run


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    terminalreporter.section("speed of parzen over that of each peer (least times)")
    for title, times in RACES.items():
        if "parzen" not in times:
            continue
        ours, (target, flops) = times.pop("parzen"), TARGETS[title]
        ratios = sorted((seconds / ours, who) for who, seconds in times.items())
        line = f"{title:<46} {ours * 1e3:9.3f} ms  "
        line += ", ".join(f"{ratio:.2f} x {who}" for ratio, who in ratios)
        if target and ratios:
            line += f"  [target {target:.3g}: {'met' if ratios[0][0] >= target else 'MISSED'}]"
        write(line + (f"  {flops / ours / 1e9:.0f} GFLOP/s" if flops else ""))
