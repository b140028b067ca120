"""Read the bytes of some values as another type, as a trip through memory would, but in registers."""

from __future__ import annotations

from math import gcd

from wavesmith.llvm import types
from wavesmith.llvm.edit import Builder
from wavesmith.llvm.types import Type
from wavesmith.llvm.values import Aggregate, Constant, Undefined, Value


def reinterpret(builder: Builder, parts: list[Value], start: int, type: Type) -> Value:
    """The scalar or vector at byte `start` of the parts laid end to end.

    Both sides are viewed as vectors of the largest unit that divides them, which needs no wide integers or shifts.
    """
    if start == 0 and parts[0].type.store_size == type.store_size:
        return _convert(builder, parts[0], type)
    if all(part.op == "undef" for part in parts):
        return Undefined(type)
    width = gcd(8, start, type.store_size, *(part.type.store_size for part in parts))
    elements = (type.element, *(part.type.element for part in parts))
    unit = next((element for element in elements if element.bits == 8 * width), types.integer(8 * width))

    units: list[Value] = []
    first, count = start // width, type.store_size // width
    for part in parts:
        length = part.type.store_size // width
        wanted = range(max(first, 0), min(first + count, length))
        if wanted and length == 1:
            units.append(_convert(builder, part, unit))
        elif wanted:
            vector = _convert(builder, part, types.vector(unit, length))
            units += [_element(builder, vector, index) for index in wanted]
        first -= length
    return _convert(builder, units[0] if count == 1 else _vector(builder, units), type)


def repeat_byte(builder: Builder, byte: Value, type: Type) -> Value:
    """What a load of a scalar or vector sees after a memset."""
    if isinstance(byte, Constant) and type.element.bits % 8 == 0:
        element = Constant(type.element, type.element.mask // 255 * byte.bits)
        return Aggregate(type, [element] * type.count) if type.kind == "vector" else element
    if type.store_size % 4:
        return reinterpret(builder, [byte] * type.store_size, 0, type)
    word = builder.emit("mul", types.I32, builder.resize(byte, types.I32), Constant(types.I32, 0x01010101))
    return reinterpret(builder, [word] * (type.store_size // 4), 0, type)


def chunks(start: int, end: int) -> list[tuple[int, Type]]:
    """Cover a range of bytes with the widest types that one instruction moves."""
    covering = []
    while start < end:
        size = min(16, 1 << ((end - start).bit_length() - 1))
        covering.append((start, types.vector(types.I32, size // 4) if size > 4 else types.integer(8 * size)))
        start += size
    return covering


def _convert(builder: Builder, value: Value, type: Type) -> Value:
    """Read a value as another type of the same size in memory."""
    if value.type is type:
        return value
    if value.op == "undef":
        return Undefined(type)
    if isinstance(value, Constant) and type.kind != "vector":
        return Constant(type, value.bits)
    value = builder.cast("ptrtoint", value, _without_pointers(value.type))
    if value.type.bits != type.bits:  # One of them leaves some bits of its last byte unused.
        value = builder.resize(builder.cast("bitcast", value, types.integer(value.type.bits)), types.integer(type.bits))
    return builder.cast("inttoptr", builder.cast("bitcast", value, _without_pointers(type)), type)


def _without_pointers(type: Type) -> Type:
    if type.element.kind != "pointer":
        return type
    element = types.integer(type.element.bits)
    return types.vector(element, type.count) if type.kind == "vector" else element


def _element(builder: Builder, vector: Value, index: int) -> Value:
    if isinstance(vector, Aggregate):
        return vector.operands[index]
    if isinstance(vector, Undefined):
        return Undefined(vector.type.element)
    return builder.emit("extractelement", vector.type.element, vector, Constant(types.I32, index))


def _vector(builder: Builder, elements: list[Value]) -> Value:
    type = types.vector(elements[0].type, len(elements))
    if all(element.op in ("const", "undef") for element in elements):
        return Aggregate(type, elements)
    vector: Value = Undefined(type)
    for index, element in enumerate(elements):
        if element.op != "undef":
            vector = builder.emit("insertelement", type, vector, element, Constant(types.I32, index))
    return vector
