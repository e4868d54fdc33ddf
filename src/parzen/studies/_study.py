"""What the results of studies share."""

from html import escape
from typing import Any

from parzen._display.table import AS_TYPED, Table, as_text


class Study:
    """A result that shows itself as its summary."""

    @property
    def _caption(self) -> str:
        raise NotImplementedError

    def summary(self) -> Table:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """The summary as a pandas DataFrame."""
        return self.summary().to_frame()

    def __repr__(self) -> str:
        return f"{self.summary()!r}\n{as_text(self._caption)}"

    def _repr_html_(self) -> str:
        caption = f'<p class="{AS_TYPED}">{escape(self._caption)}</p>'
        return self.summary()._repr_html_() + caption
