"""What this installation runs on."""

import platform
from importlib.metadata import version

from parzen._core import processor, runtime

__version__ = "0.2.0"


def show_config() -> None:
    """Print the version, the instruction set, the OpenMP release and the thread count."""
    available = ", ".join(runtime.instruction_sets())
    lines = {
        "parzen": __version__,
        "instruction set": f"{runtime.simd} (available: {available})",
        "OpenMP": processor.openmp_version(),
        "threads": runtime.thread_count(is_long=True),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, value in lines.items():
        print(f"{name:>15}: {value}")
