"""The initializer of a global variable, as bytes and the addresses of symbols among them."""

from __future__ import annotations

from typing import Final

from wavesmith.errors import CompileError
from wavesmith.llvm import types
from wavesmith.llvm.analysis.affine import element_offsets
from wavesmith.llvm.module import Global, GlobalVariable
from wavesmith.llvm.values import Bytes, Constant, ConstantExpression, GetElementPointer, Value

_NULL_IS_ALL_ONES: Final = (types.REGION, types.LOCAL, types.PRIVATE)
_FOLDED: Final = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__, "xor": int.__xor__}


class Image:
    def __init__(self, variable: GlobalVariable, size: int, address_bits: int = 64) -> None:
        self.address_bits = address_bits
        self.variable = variable
        self.data = bytearray(size)
        self.addresses: list[tuple[int, str, int]] = []

    def write(self, value: Value, offset: int) -> None:
        type = value.type
        if isinstance(value, Bytes):
            self.data[offset : offset + len(value.data)] = value.data
        elif value.op == "aggregate" and type.kind == "vector" and type.element.bits % 8:
            bits = sum((self.evaluate(x)[1] & x.type.mask) << (at * x.type.bits) for at, x in enumerate(value.operands))
            self.data[offset : offset + type.store_size] = bits.to_bytes(type.store_size, "little")
        elif value.op == "aggregate":
            stride = type.element.bits // 8 if type.kind == "vector" else type.element.size
            for at, element in enumerate(value.operands):
                self.write(element, offset + (type.offsets[at] if type.kind == "struct" else at * stride))
        elif value.op not in ("zeroes", "undef"):
            symbol, number = self.evaluate(value)
            if symbol is None:
                self.data[offset : offset + type.store_size] = (number & type.mask).to_bytes(type.store_size, "little")
            elif type.bits == symbol.type.bits == self.address_bits:
                self.addresses.append((offset, symbol.name, number))
            else:
                raise self.unsupported()

    def unsupported(self) -> CompileError:
        return CompileError(f"the initializer of '{self.variable.name}' is not supported", self.variable.location)

    def evaluate(self, value: Value) -> tuple[Global | None, int]:
        """A scalar as a symbol, if it has one, and a number to add."""
        if isinstance(value, Global):
            return value, 0
        if isinstance(value, Constant) or value.op == "undef":
            return None, value.signed if isinstance(value, Constant) else 0
        if not isinstance(value, ConstantExpression) or value.type.kind == "vector":
            raise self.unsupported()
        instruction = value.instruction
        (symbol, number), *others = map(self.evaluate, instruction.operands)
        source = instruction.operands[0].type
        if any(other is not None for other, _ in others) or (symbol is not None and source.bits != value.type.bits):
            raise self.unsupported()
        if isinstance(instruction, GetElementPointer):
            constant, scaled = element_offsets(instruction)
            return symbol, number + constant + sum(self.evaluate(index)[1] * scale for index, scale in scaled)
        if instruction.op in _FOLDED and (symbol is None or instruction.op in ("add", "sub")):
            return symbol, _FOLDED[instruction.op](number, others[0][1])
        if instruction.op == "addrspacecast" and source.bits != value.type.bits:
            if number != (-1 if source.address_space in _NULL_IS_ALL_ONES else 0):
                raise self.unsupported()
            return None, -1 if value.type.address_space in _NULL_IS_ALL_ONES else 0
        if instruction.op in ("addrspacecast", "bitcast", "ptrtoint", "inttoptr", "trunc"):
            return symbol, number if symbol is not None else number & source.mask
        raise self.unsupported()
