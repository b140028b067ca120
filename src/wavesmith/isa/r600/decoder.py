"""Bytes to programs. Whatever would not encode to the same bits again is an error."""

from __future__ import annotations

from struct import unpack_from
from typing import Final

from wavesmith.errors import Error
from wavesmith.isa.r600.encoder import LAST_IN_BUNDLE, encode_alu, encode_control, encode_fetch
from wavesmith.isa.r600.layouts import (
    ALU_CLAUSE_BIT,
    ALU_CLAUSE_SHIFT,
    LDS_OFFSET_BITS,
    LOCK_SHIFTS,
    fetch_count_bits,
    gather,
    layouts,
    unpack,
)
from wavesmith.isa.r600.opcodes import LDS_INDEXED, TRANS, opcodes
from wavesmith.isa.r600.operands import LITERAL, Source
from wavesmith.isa.r600.processors import Chip
from wavesmith.isa.r600.program import (
    TRANS_SLOT,
    Alu,
    AluClause,
    Bundle,
    Control,
    Export,
    Fetch,
    FetchClause,
    Flow,
    Lock,
    MemoryWrite,
    Program,
    RatWrite,
    ScratchFetch,
    TextureFetch,
    VertexFetch,
)

_VERTEX_FETCH: Final = 0
_MEMORY_FETCH: Final = 2


class DecodeError(Error):
    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem, offset)
        self.problem = problem
        self.offset = offset

    def __str__(self) -> str:
        return f"{self.problem} at {self.offset:#x}"


def decode(code: bytes, chip: Chip) -> Program:
    return _Decoder(code, chip).program()


class _Decoder:
    def __init__(self, code: bytes, chip: Chip) -> None:
        self.chip = chip
        self.words: tuple[int, ...] = unpack_from(f"<{len(code) // 8}Q", code)
        self.control_end = len(self.words)  # The first clause starts there.
        self.unclaimed = len(self.words)  # Clauses that overlap could make a small file take very long.
        self.layouts = layouts(chip)
        table = opcodes(chip)
        self.alu = {(opcode.form, opcode.number): opcode for opcode in table.alu.values()}
        self.operations, self.clauses, self.rat, self.texture = (
            {number: name for name, number in numbers.items()}
            for numbers in (table.flow | table.exports, table.alu_clauses, table.rat, table.texture)
        )

    def program(self) -> Program:
        program: Program = []
        while (index := len(program)) < self.control_end:
            bits = self.words[index]
            try:
                control, address = self.control(bits, index)
                is_exact = encode_control(control, self.chip, address) == bits
            except (KeyError, ValueError):
                is_exact = False
            if not is_exact:
                raise DecodeError(f"unknown control-flow instruction {bits:#018x}", 8 * index)
            control.offset = 8 * index
            program.append(control)
        return program

    def control(self, bits: int, index: int) -> tuple[Control, int]:
        """The instruction, and the address of its clause."""
        by_class = self.layouts.by_class
        if bits >> ALU_CLAUSE_BIT & 1:
            operation, address = self.clauses[bits >> ALU_CLAUSE_SHIFT & 15], bits & 0x3FFFFF
            bundles = self.bundles(address, self.claim(address, (bits >> 50 & 127) + 1, index))
            first, second = (Lock(bits >> a & 15, bits >> b & 255, bits >> c & 3) for a, b, c in LOCK_SHIFTS)
            return AluClause(operation, bundles, (first, second), **unpack(bits, by_class[AluClause])), address
        operation = self.operations[(bits & (1 << 62) - 1) >> self.layouts.operation_shift]
        if operation in ("TEX", "VTX"):
            address = bits & 0xFFFFFF
            if address % 2:
                raise DecodeError("a fetch clause is not aligned to 16 bytes", 8 * index)
            end = self.claim(address, 2 * gather(bits, fetch_count_bits(self.chip)) + 2, index)
            fetches = [self.fetch(at) for at in range(address, end, 2)]
            return FetchClause(operation, fetches, **unpack(bits, by_class[FetchClause])), address
        if operation.startswith("MEM_RAT"):
            return RatWrite(operation, function=self.rat[bits >> 4 & 63], **unpack(bits, by_class[RatWrite])), 0
        kind = Export if operation.startswith("EXPORT") else MemoryWrite if operation.startswith("MEM_") else Flow
        return kind(operation, **unpack(bits, by_class[kind])), 0

    def claim(self, address: int, count: int, index: int) -> int:
        self.unclaimed -= count
        if address <= index or address + count > len(self.words) or self.unclaimed < 0:
            raise DecodeError("a clause lies outside its place in the code", 8 * index)
        self.control_end = min(self.control_end, address)
        return address + count

    def fetch(self, at: int) -> Fetch:
        bits = self.words[at] | self.words[at + 1] << 64
        by_class = self.layouts.by_class
        fetch: Fetch | None = None
        if bits & 31 == _VERTEX_FETCH:
            fetch = VertexFetch(**unpack(bits, by_class[VertexFetch]))
        elif bits & 31 == _MEMORY_FETCH and self.chip.has_compute:
            fetch = ScratchFetch(**unpack(bits, by_class[ScratchFetch]))
        elif bits & 31 in self.texture:
            fetch = TextureFetch(operation=self.texture[bits & 31], **unpack(bits, by_class[TextureFetch]))
        if fetch is None or encode_fetch(fetch, self.chip) != bits:
            raise DecodeError(f"unknown fetch instruction {bits:#034x}", 8 * at)
        fetch.offset = 8 * at
        return fetch

    def bundles(self, at: int, end: int) -> list[Bundle]:
        bundles = []
        while at < end:
            bundle = Bundle([None] * 5)
            slot, literals, is_last = -1, 0, False
            while not is_last and at < end:
                instruction = self.instruction(at)
                # Nothing names the slot: the trans unit gets what no later vector unit can take.
                is_last = bool(self.words[at] & LAST_IN_BUNDLE)
                is_trans = (is_last and instruction.opcode.slots == TRANS) or instruction.channel <= slot
                if slot == TRANS_SLOT or (is_trans and not self.chip.has_trans_slot):
                    raise DecodeError(f"no slot of its bundle is left for {instruction.opcode.name}", 8 * at)
                slot = TRANS_SLOT if is_trans else instruction.channel
                bundle.slots[slot] = instruction
                for source in instruction.sources:
                    if source.select == LITERAL:
                        literals = max(literals, source.channel // 2 + 1)
                at += 1
            if not is_last or at + literals > end:
                raise DecodeError("an ALU clause ends inside a bundle", 8 * at - 8)
            for word in self.words[at : at + literals]:
                bundle.literals += (word & 0xFFFFFFFF, word >> 32)
            at += literals
            bundles.append(bundle)
        return bundles

    def instruction(self, at: int) -> Alu:
        bits = self.words[at] & ~LAST_IN_BUNDLE
        scale_shift = self.layouts.scale_shift
        if not bits >> 47 & 7:
            opcode = self.alu.get(("op2", (bits & (1 << 47) - 1) >> scale_shift + 2))
        elif bits >> 45 & 31 == LDS_INDEXED and self.chip.has_compute:
            opcode = self.alu.get(("lds", bits >> 53 & 63))
        else:
            opcode = self.alu.get(("op3", bits >> 45 & 31))
        if opcode is not None:
            is_short, is_lds = opcode.form == "op2", opcode.form == "lds"
            sources = []
            for index, shift in enumerate((0, 13) if is_short else (0, 13, 32)):
                part = bits >> shift
                negate, absolute = not is_lds and part & 0x1000 != 0, is_short and bits >> 32 + index & 1 != 0
                sources.append(Source(part & 511, part >> 10 & 3, negate, absolute, part & 512 != 0))
            while len(sources) > opcode.sources and not any(sources[-1]):
                sources.pop()
            alu = Alu(opcode, tuple(sources), channel=bits >> 61 & 3, offset=8 * at)
            alu.bank_swizzle, alu.predicate = bits >> 50 & 7, bits >> 29 & 3
            if is_lds:
                alu.write, alu.lds_offset = False, gather(bits, LDS_OFFSET_BITS)
            else:
                alu.gpr, alu.relative, alu.clamp = bits >> 53 & 127, bool(bits >> 60 & 1), bool(bits >> 63)
            if is_short:
                alu.update_mask, alu.update_predicate = bool(bits >> 34 & 1), bool(bits >> 35 & 1)
                alu.write, alu.scale = bool(bits >> 36 & 1), bits >> scale_shift & 3
            if encode_alu(alu, scale_shift) == bits and alu.predicate != 1:
                return alu
        raise DecodeError(f"unknown ALU instruction {self.words[at]:#018x}", 8 * at)
