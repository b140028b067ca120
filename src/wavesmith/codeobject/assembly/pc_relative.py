"""Finds the addresses that code computes from its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from wavesmith.codeobject.assembly.sweep import branch_destination, sweep
from wavesmith.codeobject.objectfile import ObjectFile, Section
from wavesmith.isa.footprint import register_masks
from wavesmith.isa.instruction import Instruction, as_signed
from wavesmith.isa.opcode import BRANCHES, NO_FALL_THROUGH
from wavesmith.isa.operands import LITERAL, constant_bits, is_inline_constant

_SECOND_STEPS: Final = {"s_add_u32": "s_addc_u32", "s_sub_u32": "s_subb_u32"}


class Use(NamedTuple):
    """An s_getpc_b64 or a branch. All its numbers are offsets from the start of the section."""

    offset: int
    destination: int | None = None  # None if the code does something else than add a constant.
    literals: tuple[int, int] | None = None  # Where the halves of the distance are, if relocations could set them.


class _HalfSum(NamedTuple):
    """The low half of a distance has been added to the result of the s_getpc_b64 at `origin`."""

    origin: int
    next_step: str
    low: int
    literal: int | None


def uses_of_pc(file: ObjectFile, section: Section) -> Iterator[Use]:
    """A value is followed only as far as the next branch."""
    origins: dict[int, int] = {}  # By the SGPR that holds the low half of its result.
    sums: dict[int, _HalfSum] = {}  # By the SGPR that holds the high half.
    for offset, _, instruction in sweep(file, section):
        if instruction is None or instruction.opcode.flags & (BRANCHES | NO_FALL_THROUGH):
            yield from _abandon(origins, sums)
            if instruction and instruction.opcode.flags & BRANCHES:
                yield Use(offset, branch_destination(offset, instruction))
            continue
        operation, operands = instruction.opcode.operation, instruction.operands
        if origins or sums:
            yield from _follow(instruction, offset, origins, sums, file.target.wave_size)
        if operation == "s_getpc_b64":
            origins[operands[0]] = offset
    yield from _abandon(origins, sums)


def _abandon(origins: dict[int, int], sums: dict[int, _HalfSum]) -> Iterator[Use]:
    yield from map(Use, sorted({*origins.values(), *(each.origin for each in sums.values())}))
    origins.clear()
    sums.clear()


def _follow(
    instruction: Instruction, offset: int, origins: dict[int, int], sums: dict[int, _HalfSum], wave_size: int
) -> Iterator[Use]:
    operation = instruction.opcode.operation
    reads, writes = register_masks(instruction, wave_size)
    register, constant = _register_and_constant(instruction)
    literal = offset + 4 if LITERAL in instruction.operands else None
    if operation in _SECOND_STEPS and register in origins and register + 1 not in sums:
        sums[register + 1] = _HalfSum(origins[register], _SECOND_STEPS[operation], constant, literal)
        reads = 0
    elif register in sums and operation == sums[register].next_step:
        origin, _, low, low_literal = sums.pop(register)
        is_sum, distance = operation == "s_addc_u32", as_signed((constant << 32) | low)
        literals = (low_literal, literal) if is_sum and low_literal and literal else None
        yield Use(origin, origin + 4 + (distance if is_sum else -distance), literals)
    for code, origin in list(origins.items()):
        if (reads >> code) & 1:
            yield Use(origin)
        if ((reads | writes) >> code) & 1:
            del origins[code]


def _register_and_constant(instruction: Instruction) -> tuple[int, int]:
    """The sources of a scalar addition or subtraction with a constant; otherwise no register, which is -1."""
    operation = instruction.opcode.operation
    if operation in _SECOND_STEPS or operation in _SECOND_STEPS.values():
        _, first, second = instruction.operands
        for register, code in ((first, second), (second, first))[: 1 + ("add" in operation)]:
            if code == LITERAL or is_inline_constant(code):
                return register, instruction.literal if code == LITERAL else constant_bits(code, "i32")
    return -1, 0
