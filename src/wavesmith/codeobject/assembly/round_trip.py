"""Assembles the text of a loaded code object again, and marks it if that would give a different program."""

from __future__ import annotations

from typing import Final

from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.codeobject.assembly.comparison import find_differences
from wavesmith.codeobject.assembly.omissions import find_omissions
from wavesmith.codeobject.assembly.quoting import as_comment, quote_string
from wavesmith.codeobject.assembly.unlink import Unlinked
from wavesmith.codeobject.linker import link
from wavesmith.codeobject.objectfile import ALLOCATED, ObjectFile
from wavesmith.codeobject.reader import read_object
from wavesmith.errors import Error

_MOST_LISTED: Final = 10


def caveats(text: str, file: ObjectFile, unlinked: Unlinked, data: bytes) -> list[str]:
    """The lines to put before `text`: an .error, which every assembler obeys, for each thing that it gets wrong.

    `file` was read from `data`, and `text` is the disassembly of `unlinked`.
    """
    problems = [f"this text cannot express {what}" for what in find_omissions(data)]
    comments = []
    try:
        rebuilt = assemble(text, "the text")
        problems += [f"this text does not reproduce {what}" for what in find_differences(unlinked.file, rebuilt)]
        fixed = [f"{place} may lead to another section by a fixed distance" for place in unlinked.fixed_distances]
        if fixed and _layout(read_object(link(rebuilt))) != _layout(file):
            problems += [f"{each}, and linking this text moves the sections" for each in fixed]
        else:
            comments = [as_comment(f"Do not move the sections: {each}.") for each in fixed]
    except Error as error:
        problems.append(f"this text does not give a code object: {getattr(error, 'message', error)}")
    return [*(f"\t.error {quote_string(problem)}" for problem in problems[:_MOST_LISTED]), *comments[:_MOST_LISTED]]


def _layout(linked: ObjectFile) -> dict[str, tuple[int, int]]:
    """Each section's distance from the first, and its size."""
    sections = [section for section in linked.sections.values() if section.flags & ALLOCATED]
    start = min(section.address for section in sections)
    return {section.name: (section.address - start, section.size) for section in sections}
