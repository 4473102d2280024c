"""Limits on the decompressed size of a saved file, so that a small file cannot exhaust the memory."""

import io
from collections.abc import Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from prepwise.core import limits
from prepwise.errors import LimitError

_MAX_DEFLATE_RATIO = 1032  # the format cannot compress further


class BoundedArchive:
    """A reader of `archive`, which has `file_size` bytes, that checks each member's size before decompressing it."""

    def __init__(self, archive: ZipFile, file_size: int) -> None:
        self._archive = archive
        self._file_size = file_size

    def read_member(self, name: str) -> bytes:
        """Return the content of the member `name`."""
        member = self._archive.getinfo(name)
        self._check_members(name, [member])
        with self._archive.open(member) as stream:
            return stream.read(member.file_size)  # without a size, zipfile decompresses past the declared one

    def read_nested_archive(self, name: str) -> bytes:
        """Return the content of the member `name`, which is itself a ZIP archive, after checking its members."""
        content = self.read_member(name)
        with ZipFile(io.BytesIO(content)) as nested_archive:
            self._check_members(name, nested_archive.infolist())
        return content

    def _check_members(self, name: str, members: list[ZipInfo]) -> None:
        if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
            raise BadZipFile(f"{name!r} is not compressed with deflate")  # zipfile bounds no other method's output
        if any(member.file_size > _MAX_DEFLATE_RATIO * member.compress_size for member in members):
            raise BadZipFile(f"{name!r} declares an impossible size")
        size, max_size = sum(member.file_size for member in members), _compute_max_size(self._file_size)
        if size > max_size:
            raise LimitError(
                f"its member {name!r} decompresses to {size:,} bytes, past the limit of {max_size:,} for a file of "
                f"{self._file_size:,} bytes"
            )


def write_archive(path: Path, members: Mapping[str, str | bytes]) -> None:
    """Write `members` as a ZIP archive, without compression if `BoundedArchive` would reject the compressed one."""
    for compression in (ZIP_DEFLATED, ZIP_STORED):
        with ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(ZipInfo(name), content, compression, compresslevel=1)
        if max(member.file_size for member in archive.infolist()) <= _compute_max_size(path.stat().st_size):
            return


def _compute_max_size(file_size: int) -> int:
    return max(limits.MAX_EXPANDED_BYTES, limits.MAX_EXPANSION_RATIO * file_size)
