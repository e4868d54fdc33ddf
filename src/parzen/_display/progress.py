"""Progress bars, whose library is imported only when one is shown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(title: str, total: int, show: bool) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances the bar. Work that ends early fills it."""
    if not show:
        yield lambda steps: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=title, total=total, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:
        yield lambda steps: bar.update(min(steps, total - bar.n))
        bar.update(total - bar.n)
