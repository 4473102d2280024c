"""A table whose names and categories would act as markup or code in some output, were they not escaped."""

import numpy as np
import pandas as pd

HOSTILE = (
    "</script><script>window.ran = 1</script>",
    '"><img src=x onerror="window.ran = 1">',
    "{column.min} {{ 7 * 7 }} {0}",
    'it\'s """quoted""" \\',
    "two\nlines\r# heading",
    "[bold red]rich[/] [/nothing] :smile:",
    "\x1b[2J\x1b]0;title\x07\x9b31m\u202e",
    "=1+1",
    "- a | b `c` *d* _e_ ~~f~~ [g](h) &lt;",
    "1. first",
)


def hostile_table(rows=200):
    """Return X and y. Every other column holds the names as its categories."""
    rng = np.random.default_rng(0)
    columns = {
        name: rng.choice(HOSTILE, rows) if index % 2 else rng.lognormal(size=rows) for index, name in enumerate(HOSTILE)
    }
    return pd.DataFrame(columns), np.arange(rows) % 2
