"""One encoding of one opcode, as the generator learns about it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from wavesmith.isa.fields import Layout, Slot, patterns_by_code
from wavesmith.isa.operands import NULL, OFF

LITERAL_VALUE = 0x1234


@dataclass
class Probe:
    """One encoding of one opcode, and what has been learnt about it."""

    layout: Layout
    number: int
    implied: dict[str, int]
    has_op_sel_hi: bool = False  # Some VOP3P opcodes exist only with all of op_sel_hi set, and some only without.
    far_bit: int = 0  # See `Layout.with_far_opcode_bit`.
    name: str = ""
    operation: str = ""
    keys: list[str] = field(default_factory=list)  # Of the operands' slots, in assembly order.
    dwords: list[int] = field(default_factory=list)
    wave64_dwords: list[int] = field(default_factory=list)
    codes: list[int] = field(default_factory=list)  # Operands with which it is legal ...
    word: int = 0  # ... and LLVM's encoding of that ...
    text: str = ""  # ... and its assembly.
    accepts: list[int] = field(default_factory=list)
    modifiers: dict[str, int] = field(default_factory=dict)

    def blank(self) -> int:
        layout = self.layout
        word = layout.matches[self.far_bit] | layout.opcode.pack(self.number)
        for name in ("dpp_ctrl", "dpp8", "row_mask", "bank_mask", "dst_sel", "format"):
            word |= layout.modifiers[name].default_bits if name in layout.modifiers else 0
        if "saddr" in layout.slots and (layout.name != "FLAT" or NULL in patterns_by_code(layout.slots["saddr"])):
            word |= pattern_of(layout.slots["saddr"], OFF)
        if layout.name == "SMEM_LITERAL":  # LLVM takes the short form for whatever fits it.
            word |= layout.modifiers["offset"].pack(0x400)
        if layout.name.startswith("VOP3P") and self.has_op_sel_hi:
            word |= layout.modifiers["op_sel_hi"].default_bits
        for name, value in self.implied.items():
            word |= layout.modifiers[name].pack(value)
        return word

    def bytes_of(self, word: int, has_literal: bool = True) -> bytes:
        return word.to_bytes(self.layout.size, "little") + (LITERAL_VALUE.to_bytes(4, "little") if has_literal else b"")

    def slots(self) -> Iterator[tuple[int, Slot]]:
        return (
            (index, self.layout.slot(key)) for index, key in enumerate(self.keys) if key not in self.layout.immediates
        )

    def base(self) -> int:
        word = self.word & ~self.layout.opcode.mask
        for _, slot in self.slots():
            word &= ~slot.mask
        for key in self.keys:
            word &= ~self.layout.immediates[key].mask if key in self.layout.immediates else -1
        for key, value_mask in self.modifiers.items():
            modifier = self.layout.modifiers[key].restricted(value_mask)
            word = word & ~modifier.mask | modifier.default_bits
        return word


def pattern_of(slot: Slot, code: int) -> int:
    return patterns_by_code(slot)[code]


def with_operand(word: int, slot: Slot, code: int) -> int:
    return word & ~slot.mask | pattern_of(slot, code)
