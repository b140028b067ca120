"""Turn memcpy, memmove and memset into loads and stores. A GPU has no library to call."""

from __future__ import annotations

from typing import Final

from wavesmith.errors import CompileError
from wavesmith.llvm import flags, types
from wavesmith.llvm.edit import Builder, argument_alignment, intrinsic_of, jump, rename_predecessors
from wavesmith.llvm.module import Block, Function
from wavesmith.llvm.passes.alloca_slices import COPIES, FILLS
from wavesmith.llvm.passes.reinterpret import chunks, repeat_byte
from wavesmith.llvm.types import Type
from wavesmith.llvm.values import Call, Compare, Constant, Instruction, Phi, Terminator, Value

_MAX_STRAIGHT_LENGTH: Final = 128  # All of it is in registers at once: 32 of them.
_WIDEST: Final = types.vector(types.I32, 4)
_SEPARATE_SPACES: Final = {types.REGION, types.LOCAL, types.PRIVATE}  # Only a flat pointer reaches these from outside.
_IN_BOUNDS: Final = flags.INBOUNDS | flags.NSW | flags.NUW


def expand_memory_intrinsics(function: Function) -> None:
    blocks: list[Block] = []
    last_parts: dict[Block, Block] = {}
    for block in function.blocks:
        blocks.append(block)
        if not any(instruction.op == "call" and _is_expanded(instruction) for instruction in block.body):
            continue
        body, block.body = block.body, []
        for instruction in body:
            if isinstance(instruction, Call) and _is_expanded(instruction):
                _Expansion(instruction, blocks).run()
            else:
                blocks[-1].body.append(instruction)
        last_parts[block] = blocks[-1]
    if len(blocks) > len(function.blocks):
        rename_predecessors(function.blocks, last_parts)
        function.blocks = blocks
        function.link_blocks()


def _is_expanded(instruction: Instruction) -> bool:
    intrinsic = intrinsic_of(instruction)
    return intrinsic in COPIES or intrinsic in FILLS


class _Expansion:
    """One call. Code goes at the end of the last of `blocks`, which always ends up with the original terminator."""

    def __init__(self, call: Call, blocks: list[Block]) -> None:
        self.call = call
        self.blocks = blocks
        self.builder = Builder(blocks[-1].body, call.location)
        self.target, self.source, self.length, is_volatile = call.operands[:4]
        self.is_fill = intrinsic_of(call) in FILLS
        self.flags = flags.VOLATILE if isinstance(is_volatile, Constant) and is_volatile.bits else 0

    def run(self) -> None:
        length = self.length
        if not isinstance(length, Constant):
            pointers = [self.target] if self.is_fill else [self.target, self.source]
            type = types.I64 if all(pointer.type.bits == 64 for pointer in pointers) else types.I32
            end = self.builder.resize(length, type)
            middle = self.builder.emit("and", type, end, Constant(type, -_WIDEST.size))
            self._loops([(Constant(type, 0), middle, _WIDEST), (middle, end, types.I8)])
            return
        looped = length.bits // _WIDEST.size * _WIDEST.size if length.bits > _MAX_STRAIGHT_LENGTH else 0
        # Read first and written last, the rest is right whichever way a memmove overlaps.
        rest = [(offset, self._read(type, offset, offset)) for offset, type in chunks(looped, length.bits)]
        if looped:
            type = types.I32 if looped < 1 << 31 else types.I64
            self._loops([(Constant(type, 0), Constant(type, looped), _WIDEST)])
        for offset, value in rest:
            self._write(value, offset, offset)

    def _read(self, type: Type, offset: Value | int, multiple: int) -> Value:
        """The offset is a multiple of `multiple`."""
        if self.is_fill:
            return repeat_byte(self.builder, self.source, type)
        pointer = self.builder.offset(self.source, offset, _IN_BOUNDS)
        return self.builder.load(type, pointer, argument_alignment(self.call, 1, multiple), self.flags)

    def _write(self, value: Value, offset: Value | int, multiple: int) -> None:
        pointer = self.builder.offset(self.target, offset, _IN_BOUNDS)
        self.builder.store(pointer, value, argument_alignment(self.call, 0, multiple), self.flags)

    def _loops(self, ranges: list[tuple[Value, Value, Type]]) -> None:
        done = self._new_block()
        if self._may_overlap():
            forward, backward = self._new_block(), self._new_block()
            self._branch("ugt", *self._comparable_pointers(), backward, forward)
            self._enter(backward)
            for start, end, type in reversed(ranges):
                self._loop(end, start, type, "sub")
            self.blocks[-1].terminator = jump(done, self.call.location)
            self._enter(forward)
        for start, end, type in ranges:
            self._loop(start, end, type, "add")
        self.blocks[-1].terminator = jump(done, self.call.location)
        self._enter(done)

    def _loop(self, first: Value, last: Value, type: Type, step: str) -> None:
        before, loop, after = self.blocks[-1], self._new_block(), self._new_block()
        if first.op == last.op == "const":
            before.terminator = jump(loop, self.call.location)
        else:
            self._branch("eq", first, last, after, loop)
        self._enter(loop)
        position = Phi(first.type, [first], [before, loop], self.call.location)
        following = self.builder.emit(step, first.type, position, Constant(first.type, type.size))
        position.operands.append(following)
        loop.phis.append(position)
        offset = position if step == "add" else following
        self._write(self._read(type, offset, type.size), offset, type.size)
        self._branch("eq", following, last, after, loop)
        self._enter(after)

    def _may_overlap(self) -> bool:
        spaces = {self.target.type.address_space, self.source.type.address_space}
        are_separate = len(spaces) == 2 and types.FLAT not in spaces and bool(spaces & _SEPARATE_SPACES)
        return intrinsic_of(self.call) == "memmove" and not are_separate

    def _comparable_pointers(self) -> tuple[Value, Value]:
        target, source = self.target, self.source
        if target.type is source.type:
            return target, source
        if max(target.type.bits, source.type.bits) > 64:
            raise CompileError(f"a memmove from {source.type} to {target.type} is not supported", self.call.location)
        flat = types.pointer(types.FLAT, types.pointer(types.FLAT, True) in (target.type, source.type))
        return self.builder.cast("addrspacecast", target, flat), self.builder.cast("addrspacecast", source, flat)

    def _new_block(self) -> Block:
        return Block(intrinsic_of(self.call), self.blocks[-1].terminator)

    def _enter(self, block: Block) -> None:
        self.blocks.append(block)
        self.builder.body = block.body

    def _branch(self, predicate: str, left: Value, right: Value, if_true: Block, if_false: Block) -> None:
        condition = self.builder.add(Compare("icmp", types.I1, predicate, [left, right], self.call.location))
        self.blocks[-1].terminator = Terminator("br", [condition], [if_true, if_false], self.call.location)
