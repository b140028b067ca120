"""The state that the R600 lowering rules share, and the builder's hook that replaces what the chip lacks.

Beside the usual operations, nodes may be an ALU opcode by its name, or one of these:

- input (`value` is four times its register plus its channel), constant (in a buffer; see `Value.number`), return_slot
- fetch and fetch_vector (from the buffer `value`)
- store, masked_store, atomic and typed_store, which take an index in dwords
- lds (`format` names the opcode); read_cell and write_cell, on the cell `value` plus their first operand
- barrier, fence, kill, dot4, cube, texture, export and stream; the last three have their settings as `detail`
"""

from __future__ import annotations

from abc import ABC
from collections.abc import Callable
from typing import Final

from wavesmith.errors import CompileError
from wavesmith.lir.builder import MASK32, Builder
from wavesmith.lir.lower.lowering import Lowering
from wavesmith.lir.nodes import Node
from wavesmith.llvm import types
from wavesmith.llvm.module import Global, GlobalVariable
from wavesmith.llvm.values import Instruction
from wavesmith.r600.lower import floats, integers
from wavesmith.r600.machine.ir import CONSTANT_BANK_SHIFT
from wavesmith.r600.unit import Unit

_NARROW_FORMATS: Final = ("", "f32", "i32", "u32")


class R600Lowering(Lowering, ABC):
    def __init__(self, unit: Unit) -> None:
        Lowering.__init__(self, unit.function)
        self.unit = unit
        self.prefers_fma = False
        self._substitutes = integers.substitutes_for(unit.chip) | floats.substitutes_for(unit.chip)
        self._halves = floats.half_substitutes()
        self._last_carry = self.false
        self._inputs: dict[tuple[str, int], Node] = {}

    def pure(
        self,
        op: str,
        width: int,
        operands: list[Node],
        nonzero_bits: int = -1,
        format: str = "",
        value: int = 0,
        flags: int = 0,
    ) -> Node:
        node = None
        if format not in _NARROW_FORMATS or op == "to_f64" or op == "to_f16":
            node = self._in_other_format(op, operands, format)
        elif op in self._substitutes:
            node = self._substitutes[op](self, *operands)
        elif width == 64 or (width == 1 and operands[0].width == 64):
            node = integers.split(self, op, operands)
        elif op in ("add_carry", "sub_borrow"):  # Its second result is asked for at once.
            node, self._last_carry = integers.with_carry(self, op == "sub_borrow", *operands)
        elif op == "second_result":
            node = self._last_carry
        return node or Builder.pure(self, op, width, operands, nonzero_bits, format, value, flags)

    def _in_other_format(self, op: str, operands: list[Node], format: str) -> Node | None:
        if op in ("fneg", "fabs"):
            return floats.change_sign(self, op, format, operands[0])
        if format == "f64" or op == "to_f64":
            raise self.lacks("double-precision arithmetic")
        if "FLT16_TO_FLT32" not in self.unit.opcodes:
            raise self.lacks("half-precision arithmetic")
        substitute = self._halves.get((op, format))
        return None if substitute is None else substitute(self, *operands)

    def lacks(self, what: str) -> CompileError:
        return CompileError(f"{what} is not supported on {self.unit.chip.name}", self.location)

    def require_compute(self, what: str) -> None:
        if not self.unit.chip.has_compute:
            raise CompileError(f"{self.unit.chip.name} runs only shaders, and has no {what}", self.location)

    def given(self, op: str, number: int, nonzero_bits: int = MASK32) -> Node:
        """A value that is there when the program starts."""
        node = self._inputs.get((op, number))
        if node is None:
            node = self._inputs[op, number] = Node(op, 32, [], self.entry, self.location, nonzero_bits, "", number)
            self.entry.body.append(node)
        return node

    def buffer_constant(self, bank: int, dword: int, nonzero_bits: int = MASK32) -> Node:
        return self.given("constant", bank << CONSTANT_BANK_SHIFT | dword, nonzero_bits)

    def widen_constant_pointer(self, address: Node) -> Node:
        return address

    def address_of(self, symbol: Global) -> Node:
        if not isinstance(symbol, GlobalVariable):
            raise self.lacks("the address of a function")
        if symbol.type.address_space != types.LOCAL:
            if symbol not in self.unit.program.data.addresses:
                raise self.lacks(f"'{symbol.name}', a variable that is not a constant of this module,")
            return self.constant(self.unit.program.data.addresses[symbol])
        if symbol.initializer is not None and symbol.initializer.op != "undef" and symbol.value_type.size:
            raise CompileError(f"'{symbol.name}' is in LDS, which cannot have an initializer", symbol.location)
        return self.constant(self.unit.lds.addresses[symbol])


R600Rule = Callable[[R600Lowering, Instruction], list[Node]]
