"""`.file` and `.loc`, which say where in the original source each instruction comes from."""

from __future__ import annotations

import posixpath
import re
from typing import Final

from wavesmith.codeobject.assembly.quoting import as_comment, quote_string, unquote_string
from wavesmith.codeobject.assembly.statements import Text
from wavesmith.location import Location
from wavesmith.sources import Sources

_STRING: Final = r'"(?:[^"\\]|\\.)*"'
_FILE: Final = re.compile(rf"([0-9]{{1,10}})\s+({_STRING})(?:\s+({_STRING}))?(?:\s+(?:md5|source)\s.*)?")
_MD5: Final = re.compile(r'"\s+md5\s+0x([0-9a-fA-F]{32})\b')
_LOC: Final = re.compile(r"([0-9]{1,10})\s+([0-9]{1,10})(?:\s+([0-9]{1,10}))?(?:\s+[a-z].*)?")
_LONGEST_SHOWN: Final = 200
_DEEPEST_SHOWN: Final = 8


class LineReader:
    """Collects the assembler's line table. Each directive's method takes the text after the directive's name."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, Location]] = []
        self.checksums: dict[str, str] = {}
        self._files: dict[int, str] = {}
        self._directory = ""
        self._pending: Location | None = None

    def file(self, operands: Text) -> None:
        if operands.text.startswith('"'):  # This form only names the translation unit.
            return
        match = _FILE.fullmatch(operands.text)
        if match is None:
            raise operands.error("expected a number and a file's name in double quotes")
        strings = [unquote_string(operands.after(*match.span(group))) for group in (2, 3) if match[group]]
        parts = [string.replace(b"\0", b"").decode("utf-8", "surrogateescape") for string in strings]
        number = int(match[1])
        self._files[number] = posixpath.join(self._directory, *parts)
        if checksum := _MD5.search(operands.text):
            self.checksums[self._files[number]] = checksum[1]
        if number == 0 and len(parts) == 2:
            self._directory = parts[0]

    def loc(self, operands: Text) -> None:
        match = _LOC.fullmatch(operands.text)
        if match is None:
            raise operands.error("expected a file's number, a line and a column")
        if int(match[1]) not in self._files:
            raise operands.error(f"no .file has the number {match[1]}")
        self._pending = Location(self._files[int(match[1])], int(match[2]), int(match[3] or 0))

    def note_instruction(self, section: str, offset: int) -> None:
        if self._pending is not None and section == ".text":
            self.rows.append((offset, self._pending))
        self._pending = None


class LineWriter:
    """What the disassembler says before an instruction: `.loc` for a line table's row, and otherwise a comment."""

    def __init__(self, has_line_table: bool, sources: Sources | None) -> None:
        """Start with no file. With `sources`, the text of each line is shown too."""
        self._has_line_table = has_line_table
        self._sources = sources
        self._numbers: dict[str, int] = {}
        self.restart()

    def restart(self) -> None:
        self._location: Location | None = None
        self._remark = ""
        self._shown = ("", 0)

    def lines(self, location: Location) -> list[str]:
        if location is self._location:
            return []
        self._location, lines = location, []
        if self._sources is not None and self._shown != (location.file, location.line):
            self._shown = location.file, location.line
            if text := self._sources.line(location):
                lines.append(f"\t{as_comment(f'{location.line:>4} | {text.expandtabs(4)[:_LONGEST_SHOWN]}'.rstrip())}")
        remark = as_comment(f"{location.file}:{location.line}")
        if self._has_line_table:
            if location.file not in self._numbers:
                self._numbers[location.file] = len(self._numbers) + 1
                lines.append(f"\t.file {len(self._numbers)} {quote_string(location.file)}")
            links = [f"{posixpath.basename(link.file)}:{link.line}" for link in location.chain()]
            links[_DEEPEST_SHOWN:-1] = ["..."] * bool(links[_DEEPEST_SHOWN:-1])
            place = f"{self._numbers[location.file]} {location.line} {location.column}"
            remark = f".loc {place}  {as_comment(', inlined at '.join(links))}"
        if remark != self._remark:
            self._remark = remark
            lines.append(f"\t{remark}")
        return lines
