import pytest

from prepwise.data.files import read_table


@pytest.fixture
def read_content(tmp_path):
    """Return a function that writes text or bytes to a file and calls `read_table` on it."""

    def write_and_read(content, *arguments, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, *arguments, **options)

    return write_and_read


@pytest.fixture
def to_columns():
    """Return a function that converts a frame to a dict of lists, with None for missing values."""
    return lambda frame: frame.astype(object).where(frame.notna(), None).to_dict("list")
