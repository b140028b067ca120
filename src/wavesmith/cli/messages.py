"""Turn a failure into what the user reads."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final
from unicodedata import combining, east_asian_width

from wavesmith.errors import CompileError, Error

_CONTEXT: Final = 200  # Characters shown on each side of the caret: a constant table can be one line of megabytes.


def describe(error: Exception, source: str | None = None) -> str:
    """`source` names the input, for errors that carry no location of their own."""
    if isinstance(error, CompileError):
        if error.source_line is None:
            return str(error)
        return f"{error}\n{_point_at(error.source_line, error.location.column)}"
    prefix = source or "wavesmith"
    if isinstance(error, Error):
        return f"{prefix}: error: {error}"
    if isinstance(error, OSError):
        return f"{error.filename or prefix}: error: {error.strerror or error}"
    if isinstance(error, MemoryError):
        return f"{prefix}: error: out of memory"
    if sys.flags.dev_mode:
        return "".join(traceback.format_exception(error))
    summary = "".join(traceback.format_exception_only(error))
    return f"{prefix}: internal error: {summary}This is a bug in wavesmith; set PYTHONDEVMODE=1 to see where."


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """End the command at an Error, with a message that names `source`."""
    try:
        yield
    except Error as error:
        print(describe(error, source), file=sys.stderr)
        sys.exit(1)


def _point_at(line: str, column: int) -> str:
    line = line.rstrip("\r\n")
    before, after = line[: column - 1], line[column - 1 :]
    if len(before) > _CONTEXT:
        before = "..." + before[-_CONTEXT:]
    if len(after) > _CONTEXT:
        after = after[:_CONTEXT] + "..."
    shown = "".join(char if char.isprintable() or char == "\t" else "?" for char in before + after)
    return f"{shown}\n{''.join(map(_blank, shown[: len(before)]))}^"


def _blank(char: str) -> str:
    """What takes as much room on a terminal as `char` does."""
    if char == "\t":
        return char
    if combining(char):
        return ""
    return "  " if east_asian_width(char) in "WF" else " "
