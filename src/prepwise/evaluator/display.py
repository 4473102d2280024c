"""Display helpers that the evaluator's results share."""

import pandas as pd

from prepwise.render.display import DisplayMixin
from prepwise.render.html import to_page


class HtmlPageMixin(DisplayMixin):
    def to_html(self) -> str:
        """Return the result as a self-contained HTML page."""
        return to_page(self.to_blocks())


def format_number(value: float, format_spec: str = ".4g") -> str:
    """Format `value`, or return "" if it is missing."""
    return "" if pd.isna(value) else format(value, format_spec)
