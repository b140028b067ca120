"""Load `a[i]`, `a[i + 1]` and so on at once, and step from `a[i]` to `a[i + n]`, where the narrow sums might wrap.

An unsigned index never promises not to, and an optimiser that reassociates sums drops the promise. The lanes whose
indices do wrap, which in practice are none, take a short and slow loop that computes each address by itself.
"""

from __future__ import annotations

from typing import Final

from wavesmith.llvm import types
from wavesmith.llvm.edit import Builder, jump, replace_values, split_block
from wavesmith.llvm.module import Block, Function
from wavesmith.llvm.passes.load_runs import Run, find_runs
from wavesmith.llvm.types import I1, I32, I64
from wavesmith.llvm.values import (
    Compare,
    Constant,
    GetElementPointer,
    Indexed,
    Instruction,
    Phi,
    Terminator,
    Undefined,
    Value,
)

_SMALL_STRIDE: Final = (1 << 22) - 1


def widen_indexed_loads(function: Function, most_bytes: int, adds_offsets: bool) -> None:
    """With `adds_offsets`, a load can add a small uniform offset to a 64-bit address by itself."""
    blocks = []
    replacements: dict[Value, Value] = {}
    for block in function.blocks:
        added: list[Block] = []
        if runs := find_runs(block, most_bytes):
            positions: dict[Value, int] = {instruction: at for at, instruction in enumerate(block.body)}
            by_position = {min(positions[load] for load in run.loads): run for run in runs}
            for position in sorted(by_position, reverse=True):
                added[:0] = _Versions(by_position[position], adds_offsets).branch_at(block, position, replacements)
        blocks += [block, *added]
    if replacements:
        function.blocks = blocks
        for block in blocks:
            block.body = [instruction for instruction in block.body if instruction not in replacements]
        replace_values(function, replacements)
        function.link_blocks()


class _Versions:
    """Both paths give a vector of all the elements."""

    def __init__(self, run: Run, adds_offsets: bool) -> None:
        self.adds_offsets = adds_offsets
        self.run = run
        self.array = run.array
        self.count = len(run.loads)
        self.location = run.loads[0].location
        self.stride = run.stride or Constant(I32, 1)
        # Loads that stay apart leave a dword each.
        self.item = self.array.element if run.stride is None else I32
        self.vector = types.vector(self.item.element, self.item.count * self.count)

    def branch_at(self, block: Block, position: int, replacements: dict[Value, Value]) -> list[Block]:
        """Gives the two paths and the rest of the block."""
        run, location = self.run, self.location
        rest = split_block(block, position)
        fast, slow = (Block(name, jump(rest, location)) for name in ("fast", "slow"))
        b = Builder(block.body, location)
        first = b.emit("add", I32, run.start, Constant(I32, run.distance))
        block.terminator = Terminator("br", [self.never_wraps(b, first)], [fast, slow], location)
        results = [self.load_quickly(Builder(fast.body, location), first), self.load_slowly(slow, block, first)]
        whole = Phi(self.vector, results, [fast, slow], location)
        parts: list[Instruction] = []
        for at, load in enumerate(run.loads):
            replacements[load] = self.part_of(Builder(parts, load.location), whole, at)
        rest.phis, rest.body = [whole], parts + rest.body
        return [fast, slow, rest]

    def never_wraps(self, b: Builder, first: Value) -> Value:
        is_signed = self.array.extension == "sext"
        if self.run.stride is None:
            highest = Constant(I32, (1 << 32 - is_signed) - self.count)
            return b.add(Compare("icmp", I1, "sle" if is_signed else "ule", [first, highest], b.location))
        if self.adds_offsets:
            room = b.emit("sub", I32, Constant(I32, (1 << 32 - is_signed) - 1), self.distance(b, self.count - 1))
            fits = b.add(Compare("icmp", I1, "sle" if is_signed else "ule", [first, room], b.location))
            is_small = b.add(Compare("icmp", I1, "ule", [self.stride, Constant(I32, _SMALL_STRIDE)], b.location))
            return b.emit("and", I1, is_small, fits)
        span = b.emit("mul", I64, b.emit("sext", I64, self.stride), Constant(I64, self.count - 1))
        last = b.emit("add", I64, b.emit(self.array.extension, I64, first), span)
        wrapped = b.emit(self.array.extension, I64, b.emit("trunc", I32, last))
        return b.add(Compare("icmp", I1, "eq", [last, wrapped], b.location))

    def distance(self, b: Builder, steps: int) -> Value:
        """The mask changes no small stride, and shows that the product is small."""
        return b.emit("mul", I32, b.emit("and", I32, self.stride, Constant(I32, _SMALL_STRIDE)), Constant(I32, steps))

    def step(self, b: Builder, pointer: Value, extension: str, index: Value) -> Value:
        operands = [pointer, b.emit(extension, I64, index)]
        return b.add(GetElementPointer(pointer.type, self.array.element, operands, b.location))

    def load_quickly(self, b: Builder, first: Value) -> Value:
        array, loads = self.array, self.run.loads
        pointer = start = self.step(b, array.base, array.extension, first)
        if self.run.stride is None:
            return b.load(self.vector, pointer, loads[0].align, array.flags)
        whole: Value = Undefined(self.vector)
        for at, load in enumerate(loads):
            b.location = load.location
            if at and self.adds_offsets:
                offset = b.emit("zext", I64, self.distance(b, at * array.element.size))
                pointer = b.add(GetElementPointer(start.type, types.I8, [start, offset], b.location))
            elif at:
                pointer = self.step(b, pointer, "sext", self.stride)
            whole = self.insert(b, whole, b.load(array.element, pointer, load.align, array.flags), at)
        return whole

    def load_slowly(self, loop: Block, entry: Block, first: Value) -> Value:
        """Each element enters the vector at the top, and pushes the others down."""
        array, location, b = self.array, self.location, Builder(loop.body, self.location)
        loop.phis = [
            Phi(x.type, [x], [entry, loop], location) for x in (Undefined(self.vector), first, Constant(I32, 0))
        ]
        so_far, index, count = loop.phis
        align = min(load.align for load in self.run.loads)
        item = b.load(array.element, self.step(b, array.base, array.extension, index), align, array.flags)
        lanes = [*range(self.item.count, self.vector.count), *[-1] * self.item.count]
        lowered = b.add(Indexed("shufflevector", self.vector, [so_far, Undefined(self.vector)], lanes, location))
        so_far.operands.append(self.insert(b, lowered, item, self.count - 1))
        index.operands.append(b.emit("add", I32, index, self.stride))
        count.operands.append(b.emit("add", I32, count, Constant(I32, 1)))
        goes_on = b.add(Compare("icmp", I1, "ult", [count.operands[1], Constant(I32, self.count)], location))
        loop.terminator = Terminator("br", [goes_on], [loop, *loop.successors], location)
        return so_far.operands[1]

    def insert(self, b: Builder, whole: Value, item: Value, position: int) -> Value:
        type = self.item
        if item.type is not type:
            item = b.resize(b.cast("bitcast", item, types.integer(item.type.bits)), type)
        for lane in range(type.count):
            part = b.emit("extractelement", type.element, item, Constant(I32, lane)) if type.kind == "vector" else item
            whole = b.emit("insertelement", self.vector, whole, part, Constant(I32, position * type.count + lane))
        return whole

    def part_of(self, b: Builder, whole: Value, position: int) -> Value:
        type, wanted = self.item, self.array.element
        if type.kind == "vector":
            lanes = list(range(position * type.count, (position + 1) * type.count))
            return b.add(Indexed("shufflevector", type, [whole, Undefined(self.vector)], lanes, b.location))
        part = b.emit("extractelement", type, whole, Constant(I32, position))
        return part if type is wanted else b.cast("bitcast", b.resize(part, types.integer(wanted.bits)), wanted)
