"""From a path or a stream to a local file's bytes or text."""

import codecs
import gzip
import io
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, TextIO, cast

from stumprank._base import limits
from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError
from stumprank._base.forks import require_polars_threads
from stumprank._base.messages import argument

Readable = PathLike | IO[bytes]

_BLOCK = 2**20
_MARKS = {"utf-32": b"\xff\xfe\0\0|\0\0\xfe\xff", "utf-16": b"\xff\xfe|\xfe\xff"}
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_NO_TABLE = r"(?i)/$|(^|/)(\.|__MACOSX/|readme|licen[cs]e)|\.(md|pdf|names|docx?|html?)$"
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError, OSError)


@dataclass(frozen=True)
class LocalFile:
    """A regular file, which can be read more than once. Copies last as long as `cleanup`."""

    path: Path
    gzipped: bool
    cleanup: ExitStack

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if self.gzipped else self.path.open("rb")

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def end(self, size: int) -> bytes:
        with self.open() as stream:
            stream.seek(0 if self.gzipped else max(self.path.stat().st_size - size, 0))
            return b"".join(deque(iter(lambda: stream.read(size), b""), 2))[-size:]

    def text(self, encoding: str | None) -> TextIO:
        """The text, with every kind of line end turned into a line feed."""
        return io.TextIOWrapper(self.open(), encoding=self.codec(encoding))

    def blocks(self, encoding: str | None, size: int = 2**23) -> Iterator[str]:
        """The text, in runs of whole lines."""
        with self.text(encoding) as text:
            while block := text.read(size):
                if len(rest := text.readline(limits.LINE_BYTES)) == limits.LINE_BYTES:
                    raise too_long()
                yield block + rest

    def plain(self) -> Path:
        """A file of the uncompressed bytes."""
        with self.open() as stream:
            return local_copy(stream, self.cleanup) if self.gzipped else self.path

    def holding(self, texts: Iterable[str]) -> "LocalFile":
        """A temporary file of these texts, in UTF-8."""
        with (path := scratch_file(self.cleanup)).open("w", encoding="utf-8", newline="") as copy:
            copy.writelines(texts)
        return LocalFile(path, False, self.cleanup)

    def codec(self, given: str | None) -> str:
        try:
            name = codecs.lookup(given or self._evident_encoding()).name
            "".encode(name)
        except LookupError:
            raise InputError(
                argument("encoding", given) + " is not a known text encoding"
            ) from None
        return "utf-8-sig" if name == "utf-8" else name

    def _evident_encoding(self) -> str:
        """Older code pages cannot be told apart, so what is not Unicode is Western Windows'."""
        with self.open() as stream:
            blocks = islice(iter(lambda: stream.read(_BLOCK // 8), b""), 2048)
            sample = next((block for block in blocks if not block.isascii()), b"")
            try:
                codecs.utf_8_decode(sample + stream.read(4))
            except UnicodeError:
                start = self.start(4)
                return next((name for name in _MARKS if re.match(_MARKS[name], start)), "cp1252")
        return "utf-8"


def too_long() -> InputError:
    limit = limits.LINE_BYTES
    return InputError(f"a line is over the limit of {limit:,} bytes; is a quote left open in it?")


def scratch_file(cleanup: ExitStack) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="stumprank-", ignore_cleanup_errors=True)
    return Path(cleanup.enter_context(folder)) / "data"


def local_copy(stream: IO[bytes], cleanup: ExitStack) -> Path:
    with (path := scratch_file(cleanup)).open("wb") as copy:
        shutil.copyfileobj(stream, copy, _BLOCK)
    return path


def name_of(source: Readable) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the input"


@contextmanager
def opened(source: Readable) -> Iterator[LocalFile]:
    """`source` as a regular file. An `InputError` raised in the block gains the file's name."""
    require_polars_threads("reading a file")
    with ExitStack() as cleanup:
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser().absolute()
            if not path.is_file():
                path = local_copy(cleanup.enter_context(path.open("rb")), cleanup)
        elif hasattr(source, "read") and not isinstance(source, io.TextIOBase):
            path = local_copy(source, cleanup)
        else:
            raise InputError(f"give a path or a binary stream, not a {type(source).__name__}")
        try:
            if LocalFile(path, False, cleanup).start(4) == b"PK\x03\x04":
                path = _unzipped(path, cleanup)
            yield LocalFile(path, LocalFile(path, False, cleanup).start(2) == b"\x1f\x8b", cleanup)
            return
        except InputError as error:
            cause = str(error)
        except UnicodeError:
            cause = "it is not text in the expected encoding; name its own, as in "
            cause += argument("encoding", "cp1251")
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            cause = f"the gzip data is damaged ({error})"
        raise InputError(f"{name_of(source)}: " + cause)


def _unzipped(path: Path, cleanup: ExitStack) -> Path:
    """The one table in a zip. A workbook, which is a zip too, stays as it is."""
    try:
        archive = cleanup.enter_context(zipfile.ZipFile(path))
        # The library stops at the size that a member declares, so that size can be trusted.
        size = sum(member.file_size for member in archive.infolist())
        if size > max(limits.ZIP_BYTES, limits.ZIP_RATIO * path.stat().st_size):
            raise InputError(
                f"it expands to {size:,} bytes, over the limit of {limits.ZIP_RATIO} times its "
                "size; unzip it if you trust it"
            )
        if _WORKBOOK_PARTS.intersection(names := archive.namelist()):
            return path
        if len(tables := [name for name in names if not re.search(_NO_TABLE, name)]) != 1:
            raise InputError(f"a zip must hold one table, but it has {tables[:9]}; unzip it")
        member = archive.getinfo(tables[0])
        # Other methods unpack a block whole, however large it proves.
        if member.flag_bits & 1 or member.compress_type > zipfile.ZIP_DEFLATED:
            raise InputError("the zip has a password or an unusual compression; unzip it")
        return local_copy(cleanup.enter_context(archive.open(member)), cleanup)
    except _ZIP_FAULTS as error:
        raise InputError(f"it cannot be read as a workbook or a zip: {error}") from None
