"""An R600 object as text, for reading. Nothing assembles it."""

from __future__ import annotations

from collections.abc import Iterator

from wavesmith.codeobject.assembly.line_directives import LineWriter
from wavesmith.codeobject.objectfile import S_NOP
from wavesmith.codeobject.r600.objectfile import Entry, R600Object, program_of
from wavesmith.errors import Error
from wavesmith.isa.r600.printer import format_alu, format_control, format_fetch, format_literals
from wavesmith.isa.r600.program import Alu, AluClause, Control, Fetch, FetchClause, Program
from wavesmith.sources import Sources
from wavesmith.terminal import printable


def disassemble(file: R600Object, sources: Sources | None) -> str:
    lines = [f"// {file.chip.name}"]
    end = 0
    for entry in file.entries:
        lines += _data(file.text, end, entry.offset)
        lines += ["", f"{printable(entry.name)}:  // {_summary(entry)}"]
        end = entry.offset + len(entry.code)
        try:
            lines += _code(program_of(entry, file.chip), LineWriter(False, sources))
        except Error as error:
            lines += [f"// {printable(str(error))}", *_data(file.text, entry.offset, end)]
    return "\n".join([*lines, *_data(file.text, end, len(file.text))]) + "\n"


def _summary(entry: Entry) -> str:
    parts = [entry.stage, f"GPRs: {entry.gprs}", f"stack entries: {entry.stack_entries}"]
    sizes = (("LDS", entry.lds_bytes), ("scratch", entry.scratch_bytes))
    return ", ".join(parts + [f"{name} bytes: {size}" for name, size in sizes if size] + ["kills"] * entry.uses_kill)


def _data(text: bytes, start: int, end: int) -> Iterator[str]:
    """Print bytes as data, unless they are only padding, which LLVM fills with GCN's s_nop."""
    data = text[start:end]
    if not data.replace(S_NOP, b"").strip(b"\0"):
        return
    yield from ("", f"// Data at {start:#x}")
    for at in range(0, len(data), 16):
        yield f"\t.byte {', '.join(f'{byte:#04x}' for byte in data[at : at + 16])}"


def _code(program: Program, line_writer: LineWriter) -> Iterator[str]:
    """The lines of a program. Each clause stands under the instruction that starts it."""

    def remarks(instruction: Control | Fetch | Alu) -> list[str]:
        return line_writer.lines(instruction.location) if instruction.location else []

    for index, control in enumerate(program):
        if control.operation == "NOP" and not control.barrier and not control.end_of_program and index:
            yield f"{index:>4}\tPAD"
            continue
        yield from remarks(control)
        yield f"{index:>4}\t{format_control(control)}"
        for fetch in control.fetches if isinstance(control, FetchClause) else ():
            yield from (*remarks(fetch), f"\t    {format_fetch(fetch)}")
        for bundle in control.bundles if isinstance(control, AluClause) else ():
            instructions = bundle.instructions
            yield from remarks(instructions[0])
            yield from (f"\t    {format_alu(alu, alu is instructions[-1])}" for alu in instructions)
            if bundle.literals:
                yield f"\t      {format_literals(bundle.literals)}"
