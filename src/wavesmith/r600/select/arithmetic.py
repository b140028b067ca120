"""The rules for ALU operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from wavesmith.lir.builder import INVERTED, MASK32, SIGN32, SWAPPED
from wavesmith.lir.nodes import Node
from wavesmith.llvm import flags
from wavesmith.r600.machine.ir import Computation, Value, immediate
from wavesmith.r600.select.selector import Selector, is_widened_boolean

Rule = Callable[[Selector, Node, Value], object]

_ONE: Final = 0x3F80_0000
_OPCODES: Final = {
    "add": "ADD_INT", "sub": "SUB_INT", "and": "AND_INT", "or": "OR_INT", "xor": "XOR_INT", "shl": "LSHL_INT",
    "lshr": "LSHR_INT", "ashr": "ASHR_INT", "umin": "MIN_UINT", "umax": "MAX_UINT", "smin": "MIN_INT",
    "smax": "MAX_INT", "mul24": "MUL_UINT24", "sbfe": "BFE_INT", "funnel": "BIT_ALIGN_INT", "ctpop": "BCNT_INT",
    "bitreverse": "BFREV_INT", "clz": "FFBH_UINT", "ctz": "FFBL_INT", "fadd": "ADD", "fmul": "MUL_IEEE", "fma": "FMA",
    "fmin": "MIN_DX10", "fmax": "MAX_DX10", "floor": "FLOOR", "ceil": "CEIL", "ftrunc": "TRUNC", "rint": "RNDNE",
    "rcp": "RECIP_IEEE", "sqrt": "SQRT_IEEE", "exp2": "EXP_IEEE", "log2": "LOG_IEEE", "sin": "SIN", "cos": "COS",
    "to_i32": "FLT_TO_INT", "to_u32": "FLT_TO_UINT", "to_f16": "FLT32_TO_FLT16",
}  # fmt: skip
_TO_FLOAT: Final = {"i32": "INT_TO_FLT", "u32": "UINT_TO_FLT", "f16": "FLT16_TO_FLT32"}
_CLAMPABLE: Final = ("fadd", "fmul", "fma", "floor", "ceil", "ftrunc", "rint", "rcp", "sqrt", "exp2", "log2")

# How the opcodes' names end. The other comparisons are these with their operands swapped, or their opposites.
_TESTS: Final = {
    "icmp.eq": "E_INT", "icmp.ne": "NE_INT", "icmp.sgt": "GT_INT", "icmp.sge": "GE_INT", "icmp.ugt": "GT_UINT",
    "icmp.uge": "GE_UINT", "fcmp.oeq": "E", "fcmp.une": "NE", "fcmp.ogt": "GT", "fcmp.oge": "GE",
}  # fmt: skip
_SWAPPED_TESTS: Final = {op: _TESTS[SWAPPED[op]] for op in SWAPPED if op not in _TESTS} | {
    "fcmp.olt": "GT",
    "fcmp.ole": "GE",
}
# Comparisons with a constant that a conditional move can make itself. A minus sign negates the operand.
_CHOICES: Final = {
    ("icmp.eq", 0): "CNDE_INT", ("icmp.ule", 0): "CNDE_INT", ("icmp.ult", 1): "CNDE_INT", ("icmp.sgt", 0): "CNDGT_INT",
    ("icmp.sge", 1): "CNDGT_INT", ("icmp.sge", 0): "CNDGE_INT", ("icmp.sgt", MASK32): "CNDGE_INT",
    ("fcmp.oeq", 0): "CNDE", ("fcmp.ogt", 0): "CNDGT", ("fcmp.oge", 0): "CNDGE", ("fcmp.olt", 0): "-CNDGT",
    ("fcmp.ole", 0): "-CNDGE",
}  # fmt: skip


def select_plain(s: Selector, node: Node, result: Value) -> Computation:
    name = _OPCODES.get(node.op, node.op)
    if node.format == "f32":
        return s.on_floats(name, result, node.operands)
    return s.add(name, result, [s.value(operand) for operand in node.operands])


def _is_absorbable(node: Node, op: str, user: Node) -> bool:
    return node.op == op and node.use_count == 1 and node.block.loop is user.block.loop


def _has_opcode(op: str) -> bool:
    return op in _TESTS or op in _SWAPPED_TESTS


def _test(s: Selector, op: str, node: Node, result: Value | None) -> None:
    """Without a result it sets the predicate."""
    ending = _TESTS.get(op)
    operands = node.operands if ending else node.operands[::-1]
    name = f"{'PRED_' if result is None else ''}SET{ending or _SWAPPED_TESTS[op]}"
    if node.format:
        s.on_floats(name if result is None else f"{name}_DX10", result, operands)
    else:
        s.on_integers(name, result, operands)


def _compare(s: Selector, node: Node, result: Value) -> None:
    if _has_opcode(node.op):
        _test(s, node.op, node, result)
    else:
        opposite = Value()
        s.add("NOT_INT", result, [opposite])
        _test(s, INVERTED[node.op], node, opposite)


def _with_boolean(s: Selector, condition: Node, use: Callable[[Value, bool], object]) -> None:
    """`use` takes a boolean, and whether that is the condition's opposite."""
    if condition.op in INVERTED and not _has_opcode(condition.op):
        opposite = Value()
        use(opposite, True)
        _test(s, INVERTED[condition.op], condition, opposite)
    else:
        use(s.value(condition), False)


def set_predicate(s: Selector, condition: Node, wanted: bool) -> None:
    if condition.op in INVERTED and _has_opcode(op := condition.op if wanted else INVERTED[condition.op]):
        _test(s, op, condition, None)
        return

    def use(boolean: Value, is_opposite: bool) -> None:
        s.add("PRED_SETE_INT" if wanted == is_opposite else "PRED_SETNE_INT", None, [boolean, immediate(0)])

    _with_boolean(s, condition, use)


def choose(s: Selector, condition: Node, first: Value, second: Value, result: Value) -> None:
    if condition.op in INVERTED and condition.operands[1].op == "const":
        x, constant = condition.operands
        for op, arms in ((condition.op, [first, second]), (INVERTED[condition.op], [second, first])):
            if name := _CHOICES.get((op, constant.value)):
                move = (s.on_floats if condition.format else s.on_integers)(name.lstrip("-"), result, [x])
                move.negate ^= name[0] == "-"
                move.sources += arms
                return

    def use(boolean: Value, is_opposite: bool) -> None:
        s.add("CNDE_INT", result, [boolean, first, second] if is_opposite else [boolean, second, first])

    _with_boolean(s, condition, use)


def _select(s: Selector, node: Node, result: Value) -> None:
    if not is_widened_boolean(node):
        choose(s, node.operands[0], s.value(node.operands[1]), s.value(node.operands[2]), result)


def _is_short_product(s: Selector, node: Node) -> bool:
    return (node.operands[0].nonzero_bits | node.operands[1].nonzero_bits) >> 24 == 0 and "MUL_UINT24" in s.opcodes


def _multiply(s: Selector, node: Node, result: Value) -> None:
    s.on_integers("MUL_UINT24" if _is_short_product(s, node) else "MULLO_INT", result, node.operands)


def _add(s: Selector, node: Node, result: Value) -> object:
    x, y = node.operands
    for term, other in ((x, y), (y, x)):
        if term.op not in ("mul", "mul24", "shl") or not _is_absorbable(term, term.op, node):
            continue
        first, second = term.operands
        if term.op == "mul24" or (term.op == "mul" and _is_short_product(s, term)):
            return s.on_integers("MULADD_UINT24", result, [first, second, other])
        if term.op == "shl" and second.op == "const" and second.value < 24 and _is_short_product(s, term):
            return s.add("MULADD_UINT24", result, [s.value(first), immediate(1 << second.value), s.value(other)])
    return s.add("ADD_INT", result, [s.value(x), s.value(y)])


def _and(s: Selector, node: Node, result: Value) -> object:
    x, mask = node.operands
    is_low_mask = mask.op == "const" and mask.value & mask.value + 1 == 0
    if x.op == "lshr" and is_low_mask and x.block.loop is node.block.loop and "BFE_UINT" in s.opcodes:
        return s.add("BFE_UINT", result, [*map(s.value, x.operands), immediate(mask.value.bit_length())])
    return s.add("AND_INT", result, [s.value(x), s.value(mask)])


def _are_complements(x: Node, y: Node) -> bool:
    ones = (1 << x.width) - 1
    if x.op == "const" == y.op:
        return x.value ^ y.value == ones
    return y.op == "xor" and y.operands[0] is x and y.operands[1].op == "const" and y.operands[1].value == ones


def _orders(node: Node) -> tuple[list[Node], list[Node]]:
    return node.operands, node.operands[::-1]


def _or_xor(s: Selector, node: Node, result: Value) -> object:
    """The ways of writing a choice of bits, and a majority, which is one."""
    x, y = node.operands
    if (x.op == "and" or y.op == "and") and "BFI_INT" in s.opcodes:
        for masked, other in _orders(node):
            if _is_absorbable(masked, "and", node) and _insert_bits(s, node, masked, other, result):
                return None
    return s.add(_OPCODES[node.op], result, [s.value(x), s.value(y)])


def _insert_bits(s: Selector, node: Node, masked: Node, other: Node, result: Value) -> Computation | None:
    for mask, ones in _orders(masked):
        if node.op == "xor" and ones.op == "xor" and other in ones.operands:
            return s.on_integers("BFI_INT", result, [mask, ones.operands[ones.operands[0] is other], other])
        if other.op != "and":
            continue
        for inverse, zeros in _orders(other):
            if _are_complements(mask, inverse):
                return s.on_integers("BFI_INT", result, [mask, ones, zeros])
        if (ones.op == "xor" or ones.op == "or" == node.op) and ones.operands in _orders(other):
            differ = Value()
            insertion = s.add("BFI_INT", result, [differ, s.value(mask), s.value(other.operands[0])])
            s.on_integers("XOR_INT", differ, other.operands)
            return insertion
    return None


def _add_floats(s: Selector, node: Node, result: Value) -> Computation:
    """MULADD rounds twice, so it is always allowed."""
    for term, other in _orders(node):
        product = term.operands[0] if _is_absorbable(term, "fneg", node) else term
        if _is_absorbable(product, "fmul", node):
            computation = s.on_floats("MULADD_IEEE", result, [*product.operands, other])
            computation.negate ^= product is not term
            return computation
    return s.on_floats("ADD", result, node.operands)


def _has_bound(node: Node, op: str) -> bool:
    return node.op == op and node.operands[1].op == "const" and node.operands[1].value == (_ONE if op == "fmin" else 0)


def _min_max(s: Selector, node: Node, result: Value) -> object:
    """The clamp modifier turns NaN into 0, as taking the maximum first does."""
    inner = node.operands[0]
    is_clamp = _has_bound(node, node.op) and _has_bound(inner, "fmax" if node.op == "fmin" else "fmin")
    if not is_clamp or (node.op == "fmax" and not inner.flags & flags.NNAN):
        return select_plain(s, node, result)
    x = inner.operands[0]
    if x.op in _CLAMPABLE and inner.use_count == 1 and _is_absorbable(x, x.op, node):
        computation = (_add_floats if x.op == "fadd" else select_plain)(s, x, result)
    else:
        computation = s.on_floats("MOV", result, [x])
    computation.clamp = True
    return None


def _dot4(s: Selector, node: Node, result: Value) -> None:
    slots = [s.make("DOT4", None if slot else result, []) for slot in range(4)]
    for position, operand in enumerate(node.operands):
        s.add_float_source(slots[position % 4], operand)
    s.together(slots)


def select_cube(s: Selector, node: Node) -> None:
    x, y, z = node.operands
    slots = [s.make("CUBE", None if result.kind else result, []) for result in s.results(node)]
    for slot, operands in zip(slots, ((z, y), (z, x), (x, z), (y, z)), strict=True):
        for operand in operands:
            s.add_float_source(slot, operand)
    s.together(slots)


RULES: Final[dict[str, Rule]] = {
    **dict.fromkeys(INVERTED, _compare),
    **dict.fromkeys(("or", "xor"), _or_xor),
    **dict.fromkeys(("fmin", "fmax"), _min_max),
    "select": _select,
    "mul": _multiply,
    "add": _add,
    "and": _and,
    "fadd": _add_floats,
    "dot4": _dot4,
    "to_f32": lambda s, node, result: s.on_integers(_TO_FLOAT[node.format], result, node.operands),
    # A float instruction could flush the number or change a NaN.
    "fneg": lambda s, node, result: s.add("XOR_INT", result, [s.value(node.operands[0]), immediate(SIGN32)]),
    "fabs": lambda s, node, result: s.add("AND_INT", result, [s.value(node.operands[0]), immediate(SIGN32 - 1)]),
}
