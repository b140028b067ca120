"""Read an input, and refuse one that is huge, never ends or is in the wrong encoding."""

from __future__ import annotations

import os
import re
from typing import BinaryIO, Final

from wavesmith.errors import CompileError, Error
from wavesmith.location import Location

MAX_FILE_BYTES: Final = 256 << 20
# How each starts: with a byte order mark, or with ASCII characters that are padded with zeros.
_WIDE_ENCODINGS: Final = {
    "UTF-32": rb"\xff\xfe\0\0|\0\0\xfe\xff|([\t-~]\0\0\0){4}|(\0\0\0[\t-~]){4}",
    "UTF-16": rb"\xff\xfe|\xfe\xff|([\t-~]\0){4}|(\0[\t-~]){4}",
}


def read_stream(stream: BinaryIO) -> bytes:
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise Error(f"a file of more than {MAX_FILE_BYTES >> 20} MiB is not supported")
    return data


def read_file(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as stream:
        return read_stream(stream)


def refuse_wide_text(data: bytes, name: str) -> None:
    """Name the cause for text as Windows PowerShell's `>` saves it, which no parser here or in clang reads."""
    if b"\0" in data[:256]:
        for encoding, start in _WIDE_ENCODINGS.items():
            if re.match(start, data):
                raise CompileError(f"this text is in {encoding}; save it as UTF-8", Location(name, 1))
