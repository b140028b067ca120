"""The lowered IR: scalar operations on untyped registers, in blocks that are ordered by region.

A node is a boolean (`width` 1) or a whole number of dwords. The operation says how to read the bits, so there are no
bit casts and no pointers, and a value narrower than 32 bits has junk above it. Vectors survive only as the wide
operands of memory and matrix operations, made by `pack` and taken apart by `extract`.

The operations:

- const, undef, phi; input (`format` names it); escape (a value on its way out of a loop)
- pack (of dwords); extract (`width` bits from dword `value`); pack16 (two low halves); perm (any four bytes)
- and, or, xor and select, on booleans and dwords; icmp.eq and the other predicates
- add, sub, shl, lshr and ashr, on 32 and 64 bits; a shift takes its amount modulo the width
- mul, mul24, umul_wide, smul_wide, umin and its kin, uadd_sat and its kin, sbfe, funnel, ctpop, bitreverse
- clz and ctz, which give -1 for 0; add_carry and sub_borrow, whose second_result is the carry
- in the `format` f16, f32, f64 or v2f16: fadd, fmul, fma, fneg, fabs, fmin, fmax, fcmp.olt and its kin, and so on
- in the `format` v2u16 or v2i16: pair.add, pair.smin and the others in `wavesmith.lir.lower.pairs`
- to_f32, to_i32 and the other conversions, from `format`
- read_indexed and write_indexed, on the dword of a wide value that their first operand chooses
- load, store, atomic and fence, with an `access`
- whatever a back end adds, such as the hardware's own mnemonics
"""

from __future__ import annotations

from typing import Final, NamedTuple

from wavesmith.llvm.values import Value
from wavesmith.location import Location

# Bits of `Node.flags`, above those of `wavesmith.llvm.flags`.
HAS_EFFECT: Final = 1 << 24  # It stays although nothing uses it.
SYNCHRONIZES: Final = 1 << 25  # No memory access may cross it.
PER_LANE: Final = 1 << 26  # Divergent whatever its operands are.
PER_WAVE: Final = 1 << 27  # Uniform whatever its operands are.
WRITES_MEMORY: Final = 1 << 28  # It may store anywhere.
IS_PINNED: Final = 1 << 29  # It depends on memory or on which lanes are active.
READS_QUAD: Final = 1 << 32  # An access that reads its operands in neighbouring lanes too, active or not.


class MemoryAccess:
    """`size` bytes at the first operand plus `offset`."""

    __slots__ = (
        "align", "failure_ordering", "offset", "operation", "ordering", "origin", "scope", "second_offset", "size",
        "space",
    )  # fmt: skip

    def __init__(self, space: int, size: int, align: int, offset: int = 0, origin: Value | None = None) -> None:
        self.space = space
        self.size = size
        self.align = align
        self.offset = offset
        self.origin = origin  # The argument, alloca or global that the address points into, where that is known.
        self.second_offset: int | None = None  # Of a paired access, which moves `size` bytes at each offset.
        self.ordering = ""
        self.failure_ordering = ""
        self.scope = ""
        self.operation = ""


class AccessRule(NamedTuple):
    """What one instruction can move in an address space."""

    widest: int = 16
    alignment: int = 1  # An access must be aligned to its size, or to this if that is less.
    has_triples: bool = True

    def largest(self, align: int) -> int:
        return self.widest if align >= self.alignment else min(align, self.widest)


ANY_ACCESS: Final = AccessRule()


class Node:
    __slots__ = (
        "access",
        "block",
        "demanded",
        "detail",
        "flags",
        "format",
        "is_divergent",
        "location",
        "nonzero_bits",
        "op",
        "operands",
        "use_count",
        "users",
        "value",
        "vector_reason",
        "width",
    )  # fmt: skip

    def __init__(
        self,
        op: str,
        width: int,
        operands: list[Node],
        block: Block,
        location: Location,
        nonzero_bits: int,
        format: str = "",
        value: int = 0,
        flags: int = 0,
    ) -> None:
        self.op = op
        self.width = width  # 0 when there is no result.
        self.operands = operands
        self.block = block
        self.location = location
        self.nonzero_bits = nonzero_bits  # The bits that may be set, even if it is poison. It is also an upper bound.
        self.format = format
        self.value = value
        self.flags = flags
        self.access: MemoryAccess | None = None
        self.detail: object = None  # Whatever else an operation of the back end needs, such as modifiers.
        self.users: list[Node] = []  # This and the next two are set by `remove_dead_nodes`.
        self.use_count = 0
        self.demanded = 0  # A bit for each dword that is read.
        self.is_divergent = False
        self.vector_reason = ""  # Why the vector unit computes it; "" on the scalar unit.


class Loop:
    """Its blocks are those from the header to the latch."""

    __slots__ = ("depth", "header", "is_divergent", "latch", "parent", "preheader")

    def __init__(self, preheader: Block, header: Block, latch: Block, parent: Loop | None) -> None:
        self.preheader = preheader
        self.header = header
        self.latch = latch
        self.parent = parent
        self.depth: int = 1 if parent is None else parent.depth + 1
        self.is_divergent = False  # Lanes may leave it at different times.

    def contains(self, block: Block) -> bool:
        return self.header.index <= block.index <= self.latch.index


class Block:
    """A block's region is itself and the blocks after it up to `region_end`, all of which it dominates.

    `parent` is the block with the next larger region. That is the immediate dominator, unless the block lies outside
    a loop around its dominator; then it is the header of the outermost such loop.
    """

    __slots__ = (
        "body", "index", "loop", "name", "parent", "phis", "predecessors", "region_end", "scope_end", "successors",
        "terminator",
    )  # fmt: skip

    def __init__(self, name: str, index: int, location: Location) -> None:
        self.name = name
        self.index = index
        self.phis: list[Node] = []  # Their operands are in the order of `predecessors`.
        self.body: list[Node] = []
        self.terminator = Node("return", 0, [], self, location, 0)  # Or jump, or branch on its operand.
        self.successors: list[Block] = []  # Of a branch: for true, then for false.
        self.predecessors: list[Block] = []  # In block order.
        self.parent: Block | None = None
        self.region_end = index + 1
        self.scope_end = index + 1  # The end of the region or of the block's loop, whichever comes first.
        self.loop: Loop | None = None

    @property
    def is_loop_header(self) -> bool:
        return self.loop is not None and self.loop.header is self


class Procedure:
    """Only a latch branches backwards, and only the last block returns."""

    __slots__ = ("blocks", "loops", "name")

    def __init__(self, name: str, blocks: list[Block], loops: list[Loop]) -> None:
        self.name = name
        self.blocks = blocks
        self.loops = loops  # Outer loops first.


def loops_left(escape: Node) -> list[Loop]:
    """The loops that an escape node leaves, innermost first."""
    loops = []
    loop = escape.block.loop
    while loop is not None and loop.depth >= escape.value:
        loops.append(loop)
        loop = loop.parent
    return loops


def print_procedure(procedure: Procedure) -> str:
    numbers: dict[Node, int] = {}

    def name(node: Node) -> str:
        if node.op == "const":
            return str(node.value) if node.value < 1024 else hex(node.value)
        return "undef" if node.op == "undef" else f"%{numbers.setdefault(node, len(numbers))}"

    def describe(node: Node) -> str:
        text = f"{name(node)}:{node.width} = " if node.width else ""
        text += f"{node.op}.{node.format}" if node.format else node.op
        text += f"[{node.value}] " if node.value or node.op == "extract" else " "
        text += ", ".join(map(name, node.operands))
        if node.access is not None:
            access = node.access
            text += f" offset {access.offset} size {access.size} addrspace({access.space}) {access.operation}"
        remark = node.vector_reason or ("divergent" if node.is_divergent else "")
        return f"  {text.rstrip()}  ; {remark}" if remark else f"  {text.rstrip()}"

    lines = [f"procedure {procedure.name}"]
    for block in procedure.blocks:
        lines.append(f"block{block.index}:  ; {block.name}")
        lines += map(describe, (*block.phis, *block.body, block.terminator))
        if block.successors:
            lines.append("  to " + ", ".join(f"block{successor.index}" for successor in block.successors))
    return "\n".join(lines) + "\n"


def require(condition: bool, problem: str) -> None:
    """A failure is a bug in the pass before."""
    if not condition:
        raise AssertionError(problem)


def verify_procedure(procedure: Procedure) -> None:
    defined: set[Node] = set()
    for block in procedure.blocks:
        for successor in block.successors:
            is_back_edge = successor.loop is not None and successor.loop.latch is block and successor.is_loop_header
            require(successor.index > block.index or is_back_edge, f"block{block.index} branches backwards")
        for phi in block.phis:
            require(len(phi.operands) == len(block.predecessors), "a phi does not match its block's predecessors")
            require(all(operand.width == phi.width for operand in phi.operands), "a phi's operand has another width")
        defined.update(block.phis)
        for node in (*block.body, block.terminator):
            for operand in node.operands:
                is_available = operand in defined or operand.op in ("const", "undef")
                require(is_available, f"{node.op} at {node.location} reads {operand.op} before it is defined")
            require(node.width == 1 or node.width % 32 == 0, f"{node.op} at {node.location} has {node.width} bits")
            require(node.nonzero_bits >> node.width == 0, f"{node.op} at {node.location} may set bits that it lacks")
            defined.add(node)
