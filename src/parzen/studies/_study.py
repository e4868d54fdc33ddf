"""What the results of studies share."""

from typing import Any

from parzen._display.table import Table


class Study:
    """A result that shows itself as its summary."""

    def summary(self) -> Table:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """The summary as a pandas DataFrame."""
        return self.summary().to_frame()

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
