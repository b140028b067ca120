"""One hardware instruction, as the decoder and assembler make it and as the encoder and emulator take it."""

from __future__ import annotations

from typing import Final

from wavesmith.isa.opcode import Opcode
from wavesmith.location import Location

NO_MODIFIERS: Final[dict[str, int]] = {}  # Shared; never changed.


class Reference:
    """A literal that the linker fills in, written `symbol@kind+addend`; `kind` is such as rel32@lo."""

    __slots__ = ("addend", "kind", "symbol")

    def __init__(self, symbol: str, kind: str, addend: int) -> None:
        self.symbol = symbol
        self.kind = kind
        self.addend = addend


class Instruction:
    """`operands` has one integer for each of `opcode.operands`: an operand code, or an immediate's value.

    The list is the same in every encoding: a short form lists VCC where the long form has an SGPR. `modifiers` holds
    the other fields by their names in assembly (offset, glc, clamp, omod, op_sel ...); an absent one has the value
    that assembly gives it when it is not written. In neg, abs, op_sel and their kin, bit i stands for source i.
    """

    __slots__ = ("encoding", "literal", "location", "modifiers", "opcode", "operands", "reference")

    def __init__(
        self,
        opcode: Opcode,
        encoding: str,
        operands: list[int],
        modifiers: dict[str, int] = NO_MODIFIERS,
        literal: int = 0,
        location: Location | None = None,
    ) -> None:
        self.opcode = opcode
        self.encoding = encoding  # A key of `opcode.encodings`.
        self.operands = operands
        self.modifiers = modifiers
        self.literal = literal  # The dword that operands with the code LITERAL read.
        self.location = location
        self.reference: Reference | None = None
