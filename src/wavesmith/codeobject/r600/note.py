"""What wavesmith's objects say beyond LLVM's, in a note that other readers pass over. docs/isa.md has the format."""

from __future__ import annotations

from typing import Any, Final

from wavesmith.codeobject.code import flatten_location, unflatten_location
from wavesmith.codeobject.metadata import pack_metadata, unpack_metadata
from wavesmith.codeobject.r600.objectfile import STAGES, Entry
from wavesmith.errors import Error

SECTION: Final = ".note.wavesmith"
OWNER: Final = "wavesmith"
TYPE: Final = 0x5753
_VERSION: Final = 1


def pack_note(entries: list[Entry]) -> bytes:
    return pack_metadata({"version": _VERSION, "entries": [_describe(entry) for entry in entries]})


def _describe(entry: Entry) -> dict[str, Any]:
    """An entry's record. It keeps only debug locations, so that the bytes do not depend on the IR file's name."""
    return {
        "stage": entry.stage,
        "arguments": entry.arguments,
        "scratch_bytes": entry.scratch_bytes,
        "required_group_size": entry.required_group_size,
        "max_group_size": entry.max_group_size,
        "lines": [(offset, flatten_location(location)) for offset, location in entry.lines if location.in_ir],
    }


def read_note(data: bytes, entries: list[Entry]) -> None:
    content = unpack_metadata(data)
    if _count(content["version"]) > _VERSION:
        raise Error(f"the code object's note has version {content['version']}, which needs a newer wavesmith")
    for entry, described in zip(entries, content["entries"], strict=True):
        entry.stage, entry.arguments = described["stage"], described["arguments"]
        entry.scratch_bytes, entry.max_group_size = _count(described["scratch_bytes"]), described["max_group_size"]
        entry.required_group_size = described["required_group_size"]
        if entry.stage not in STAGES:
            raise Error(f"the stage {entry.stage!r:.60} is unknown")
        for offset, chain in described["lines"]:
            links = [(str(file), _count(line), _count(column), str(name)) for file, line, column, name in chain]
            entry.lines.append((_count(offset), unflatten_location(links)))


def _count(value: Any) -> int:
    if not isinstance(value, int) or value < 0:
        raise Error(f"the note has {value!r:.60} in place of a number")
    return value
