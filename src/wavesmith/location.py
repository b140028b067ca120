"""Places in the user's source."""

from __future__ import annotations


class Location:
    """A line and column, both counted from 1, with the call that it was inlined into if there is one."""

    __slots__ = ("column", "file", "inlined_at", "line")

    def __init__(self, file: str, line: int, column: int = 1, inlined_at: Location | None = None) -> None:
        self.file = file
        self.line = line
        self.column = column
        self.inlined_at = inlined_at

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"
