"""The files behind an input: those that were read for it, and those whose text may be shown.

Debug information can name any path, and may have been written by a stranger. Showing whatever it names would put the
user's private files into a page or a listing that they then pass on.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from wavesmith.location import Location

MAX_SHOWN_BYTES: Final = 16 << 20
MAX_TOTAL_BYTES: Final = 128 << 20  # Debug information may spell one large file in thousands of ways.

# The languages that are compiled for GPUs, their headers, and the IRs on the way.
_SOURCE_SUFFIXES: Final = frozenset({
    ".c", ".cc", ".cpp", ".cxx", ".c++", ".cl", ".clcpp", ".cu", ".hip",
    ".h", ".hh", ".hpp", ".hxx", ".cuh", ".clh", ".inc", ".inl", ".ipp", ".tcc", ".def",
    ".py", ".jl", ".rs", ".zig", ".d", ".mojo", ".chpl", ".f", ".for", ".f90", ".f95", ".f03", ".f08",
    ".glsl", ".hlsl", ".wgsl", ".slang", ".vert", ".frag", ".comp",
    ".ll", ".mlir", ".ttir", ".ttgir", ".llir", ".s", ".asm", ".amdgcn",
})  # fmt: skip


class Sources:
    """Gives the lines of a file that a location names, or none if it cannot be read or may not be shown.

    A file may be shown if it was read for the input, if the input holds its checksum, or if it is a source file under
    the input's folder or one of `folders`. It is judged by its real path, with links and `..` resolved.
    """

    def __init__(self, folders: Iterable[str | os.PathLike[str]] = ()) -> None:
        self.read_files: set[Path] = set()  # By their real paths. No output may replace one.
        self.withheld: list[str] = []  # Source files that were asked for, and lie in none of the folders.
        self._folders = [_real_path(folder) for folder in folders]
        self._texts: dict[str, str | bytes] = {}
        self._inputs: list[str | bytes] = []
        self._lines: dict[str, list[str]] = {}
        self._bytes_left = MAX_TOTAL_BYTES

    def add_text(self, name: str, text: str | bytes) -> None:
        """IR or assembly that is at hand, and may be in no file."""
        self._texts[name] = text
        self._inputs.append(text)

    def add_object(self, data: bytes) -> None:
        """A code object, whose line table may have checksums."""
        self._inputs.append(data)

    def add_file(self, path: str | os.PathLike[str]) -> None:
        """A file that was read for the input."""
        self.read_files.add(_real_path(path))

    def add_main_file(self, path: str | os.PathLike[str]) -> None:
        """The input itself, whose folder may be shown from unless it is a pipe or a device."""
        self.add_file(path)
        if os.path.isfile(path):
            self._folders.append(_real_path(path).parent)

    def lines(self, name: str) -> list[str]:
        if name not in self._lines:
            text = self._texts.get(name) or self._read(name)
            self._lines[name] = split_lines(text) if text else []
        return self._lines[name]

    def line(self, location: Location) -> str | None:
        lines = self.lines(location.file)
        return lines[location.line - 1] if 0 < location.line <= len(lines) else None

    def _read(self, name: str) -> bytes:
        try:
            path = _real_path(name)
            size = path.stat().st_size if path.is_file() else 0  # A device or a pipe may never end.
            if not 0 < size <= min(MAX_SHOWN_BYTES, self._bytes_left):
                return b""
            self._bytes_left -= size
            with path.open("rb") as stream:
                data = stream.read(size)
        except (OSError, ValueError):
            return b""
        is_source = path.suffix.lower() in _SOURCE_SUFFIXES
        if path in self.read_files or (is_source and self._is_in_a_folder(path)) or self._has_checksum_of(data):
            self.read_files.add(path)
            return data
        if is_source:
            self.withheld.append(name)
        return b""

    def _is_in_a_folder(self, path: Path) -> bool:
        """Hidden files and folders do not count: an input may lie in the home folder, where they hold settings."""
        return any(
            path.is_relative_to(folder) and not any(part.startswith(".") for part in path.relative_to(folder).parts)
            for folder in self._folders
        )

    def _has_checksum_of(self, data: bytes) -> bool:
        """Whether an input has it, in hexadecimal as in IR and assembly, or as bytes as in DWARF.

        Where it stands does not matter. Whoever could write it anywhere in the input had the file already.
        """
        import hashlib  # Not at the top, where every compilation would wait for it.

        for algorithm in ("md5", "sha1", "sha256"):
            digest = hashlib.new(algorithm, data, usedforsecurity=False).digest()
            for spelling in (digest, digest.hex().encode(), digest.hex().upper().encode()):
                as_text = spelling.decode("latin-1")
                if any(as_text in each if isinstance(each, str) else spelling in each for each in self._inputs):
                    return True
        return False


def split_lines(text: str | bytes) -> list[str]:
    text = text if isinstance(text, str) else text.decode(errors="replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")


def _real_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(path))
