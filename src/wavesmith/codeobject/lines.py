"""Read the DWARF line table of a linked code object."""

from __future__ import annotations

from io import BytesIO
from typing import Any

from elftools.elf.elffile import ELFFile

from wavesmith.location import Location


def read_line_table(data: bytes) -> list[tuple[int, Location | None]]:
    """Return sorted addresses, each with the location that holds until the next; None marks code without one."""
    try:
        dwarf = ELFFile(BytesIO(data)).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        programs = [dwarf.line_program_for_CU(unit) for unit in dwarf.iter_CUs()]
        rows = [row for program in programs if program for row in _rows(program)]
    except Exception:  # Lines only adorn messages: code whose table is damaged still runs.
        return []
    return sorted(rows, key=lambda row: (row[0], row[1] is not None))


def _rows(program: Any) -> list[tuple[int, Location | None]]:
    files = [entry.name.decode("utf-8", "replace") for entry in program["file_entry"]]
    first_file = 0 if program["version"] >= 5 else 1
    rows: dict[int, Location | None] = {}
    for entry in program.get_entries():
        state = entry.state
        if state is None:
            continue
        if state.end_sequence:
            rows.setdefault(state.address, None)
        else:
            location = Location(files[state.file - first_file], state.line, max(state.column, 1))
            rows[state.address] = location if state.line else None
    return list(rows.items())
