"""Fuse nodes into the hardware's compound instructions, now that their banks are known.

The walk goes backwards, so that a node which has just lost its last user is dropped before it is looked at. The lists
of users are out of date afterwards; the counts are not.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from wavesmith.abi.attributes import KEEPS_RESULTS
from wavesmith.gcn.unit import Unit
from wavesmith.isa.operands import inline_constant
from wavesmith.lir.builder import MASK32, fits_signed
from wavesmith.lir.lower.floats import number_bits
from wavesmith.lir.nodes import HAS_EFFECT, Node
from wavesmith.llvm import flags

CLAMPED: Final = 1 << 30  # In `Node.flags`: the result is held within [0, 1].
SIGN_EXTENDS: Final = 1 << 31  # Of a load.

# An operation, one of its operands, and the instruction that takes that one's operands and then the other.
_FUSIONS: Final = {
    ("add", "shl"): "v_lshl_add_u32", ("add", "add"): "v_add3_u32", ("add", "xor"): "v_xad_u32",
    ("add", "mul24"): "v_mad_u32_u24", ("add", "ctpop"): "v_bcnt_u32_b32", ("shl", "add"): "v_add_lshl_u32",
    ("or", "shl"): "v_lshl_or_b32", ("or", "and"): "v_and_or_b32", ("or", "or"): "v_or3_b32",
    ("xor", "xor"): "v_xor3_b32",
    ("umin", "umin"): "v_min3_u32", ("umax", "umax"): "v_max3_u32",
    ("smin", "smin"): "v_min3_i32", ("smax", "smax"): "v_max3_i32",
    ("umin", "umax"): "v_maxmin_u32", ("umax", "umin"): "v_minmax_u32",
    ("smin", "smax"): "v_maxmin_i32", ("smax", "smin"): "v_minmax_i32",
}  # fmt: skip
_OTHER_FUSIONS: Final = (("add", "mul"), ("xor", "and"))  # Those that have rules of their own.
_CLAMPABLE: Final = frozenset(("fadd", "fmul", "fma", "fmin", "fmax", "ldexp", "rcp", "rsq", "sqrt", "exp2", "log2"))
_OUTPUT_FACTORS: Final = {number_bits("f32", factor): omod for omod, factor in enumerate((2.0, 4.0, 0.5), 1)}
_LARGEST_SHIFT_IN_ADD: Final = 4  # Of v_lshl_add_u64.


def splits_into_base_and_offset(address: Node) -> tuple[Node, Node] | None:
    """A scalar base and an unsigned dword for each lane, as the saddr forms of global accesses take them."""
    if address.op == "add":
        for base, offset in (address.operands, reversed(address.operands)):
            if not base.vector_reason and offset.nonzero_bits <= MASK32:
                return base, offset
    return None


def combine(unit: Unit) -> None:
    combiner = _Combiner(unit)
    for block in reversed(unit.procedure.blocks):
        kept = []
        for node in reversed(block.body):
            if not node.use_count and not node.flags & HAS_EFFECT:
                for operand in node.operands:
                    operand.use_count -= 1
                continue
            rule = (_VECTOR_RULES if node.vector_reason else _SCALAR_RULES).get(node.op)
            if rule is not None and node.width > 1:
                rule(combiner, node)
            kept.append(node)
        block.body = kept[::-1]


def _constant(like: Node, value: int) -> Node:
    return Node("const", 32, [], like.block, like.location, value, "", value)


def _is_constant(node: Node, value: int) -> bool:
    return node.op == "const" and node.value == value


def _is_complement(node: Node) -> bool:
    return node.op == "xor" and _is_constant(node.operands[1], (1 << node.width) - 1)


def _is_absorbable(inner: Node, node: Node) -> bool:
    """Whether its work can move into its only user without being done more often or on a costlier unit."""
    return (
        inner.use_count == 1
        and inner.block.loop is node.block.loop
        and bool(inner.vector_reason) == bool(node.vector_reason)
        and not inner.flags & CLAMPED
        and inner.detail is None
    )


def _become(node: Node, op: str, operands: list[Node]) -> None:
    for operand in operands:
        operand.use_count += 1
        operand.demanded = operand.demanded and (1 << operand.width // 32) - 1
    for operand in node.operands:
        operand.use_count -= 1
    node.op, node.operands = op, operands


def _narrow_product(node: Node) -> str:
    """The 24-bit multiplication, four times as fast, that gives the same as this one: u or i, or "" for none."""
    if node.op != "mul":
        return ""
    x, y = node.operands
    return (
        "u"
        if (x.nonzero_bits | y.nonzero_bits) >> 24 == 0
        else "i"
        if fits_signed(x, 24) and fits_signed(y, 24)
        else ""
    )


def _factors_of_24_bits(product: Node) -> list[Node]:
    """Without the extensions that a 24-bit multiplication makes anyway."""
    return [x.operands[0] if x.vector_reason and _extends_24_bits(x) else x for x in product.operands]


def _extends_24_bits(node: Node) -> bool:
    if node.op == "sbfe":
        return node.operands[1].value == 0 and node.operands[2].value == 24
    return node.op == "and" and _is_constant(node.operands[1], 0xFF_FFFF)


def _extended_dword(node: Node) -> tuple[str, Node] | None:
    if node.op != "pack":
        return None
    low, high = node.operands
    if high.nonzero_bits == 0:
        return "u", low
    is_sign = high.op == "ashr" and high.operands[0] is low and _is_constant(high.operands[1], 31)
    return ("i", low) if is_sign else None


class _Combiner:
    def __init__(self, unit: Unit) -> None:
        self.opcodes = unit.opcodes
        self.bus_limit = unit.processor.constant_bus_limit
        # The hardware ignores an output factor in IEEE mode, or if denormals are kept.
        self.scales_results = not unit.settings.ieee_mode and not unit.settings.denormals_32 & KEEPS_RESULTS
        self.has_fast_fma = unit.processor.has_fast_fma
        # It rounds the product as a multiplication does, but flushes denormals in every mode.
        self.has_exact_mad = "v_mad_f32" in unit.opcodes and not unit.settings.denormals_32
        self.clamps_nan_to_zero = unit.settings.dx10_clamp

    def fuse(self, node: Node, operation: str, operands: list[Node]) -> bool:
        """Not if an operand would then have to be copied to a VGPR."""
        scalars = {
            x for x in operands if not x.vector_reason and not (x.op == "const" and inline_constant(x.value, "i32"))
        }
        if operation not in self.opcodes or len(scalars) > self.bus_limit:
            return False
        _become(node, operation, operands)
        return True

    def may_absorb(self, node: Node) -> bool:
        """Whether it would fuse with one of its own operands, if it were left alone."""
        for inner in node.operands:
            pair = node.op, inner.op
            if (_FUSIONS.get(pair, "") in self.opcodes or pair in _OTHER_FUSIONS) and _is_absorbable(inner, node):
                return True
        return False

    def by_table(self, node: Node) -> None:
        if node.width > 32:
            return
        x, y = node.operands
        if node.op != "shl" and self.may_absorb(x) and not self.may_absorb(y):
            x, y = y, x
        for inner, other in ((x, y),) if node.op == "shl" else ((x, y), (y, x)):
            if not _is_absorbable(inner, node):
                continue
            # With no bit in common, or and add are the same.
            other_op = {"or": "add", "add": "or"}.get(node.op) if x.nonzero_bits & y.nonzero_bits == 0 else None
            operation = _FUSIONS.get((node.op, inner.op)) or _FUSIONS.get((other_op or "", inner.op))
            operands = inner.operands
            if node.op == "add" and (sign := _narrow_product(inner)):
                operation, operands = f"v_mad_{sign}32_{sign}24", _factors_of_24_bits(inner)
            if operation is not None and self.fuse(node, operation, [*operands, other]):
                return
            is_sum = inner.op == "shl" and "add" in (node.op, other_op) and "v_lshl_add_u32" not in self.opcodes
            if is_sum and self.scale_and_add(node, inner, other):
                return

    def scale_and_add(self, node: Node, shifted: Node, other: Node) -> bool:
        """A small shift as a 24-bit product, whose factor is then an inline constant."""
        source, amount = shifted.operands
        if amount.op != "const" or amount.value > 6 or source.nonzero_bits >> 24:
            return False
        return self.fuse(node, "v_mad_u32_u24", [source, _constant(node, 1 << amount.value), other])

    def repeated_term(self, node: Node) -> None:
        """x + s + s + s is x + 3s, and the scalar unit multiplies. The inner sum becomes that product."""
        rest, term = sorted(node.operands, key=lambda operand: not operand.vector_reason)
        inner, user, count = rest, node, 1
        while rest.op == "add" and term in rest.operands and not term.vector_reason and _is_absorbable(rest, user):
            user, rest, count = rest, rest.operands[rest.operands[0] is term], count + 1
        if count > 2:
            _become(inner, "mul", [term, _constant(node, count)])
            inner.vector_reason, inner.nonzero_bits = "", MASK32
            _become(node, "add", [rest, inner])

    def add(self, node: Node) -> None:
        if node.width == 32:
            x, y = node.operands
            if (x.op == "add" and y in x.operands) or (y.op == "add" and x in y.operands):
                self.repeated_term(node)
            self.by_table(node)
            is_sum = node.op == "add" and "v_mad_u64_u32" in self.opcodes
            for product, addend in (node.operands, reversed(node.operands)) if is_sum else ():
                if product.op == "mul" and _is_absorbable(product, node) and self.can_pad(addend, node):
                    _become(node, "multiply_add", [*product.operands, addend])
                    return
        elif node.demanded != 1 and splits_into_base_and_offset(node) is None:
            x, y = node.operands
            _ = self.wide_term(node, y, x) or self.wide_term(node, x, y)

    def can_pad(self, addend: Node, user: Node) -> bool:
        """Whether it can become the low half of a pair without a vector move each time."""
        is_invariant = user.block.loop is not None and not user.block.loop.contains(addend.block)
        return addend.op != "const" and (bool(addend.vector_reason) or is_invariant or self.bus_limit > 1)

    def wide_term(self, node: Node, term: Node, other: Node) -> bool:
        if not term.vector_reason or term.block.loop is not node.block.loop:
            return False
        if term.op in ("umul_wide", "smul_wide") and term.use_count == 1:
            return self.fuse(node, "v_mad_u64_u32" if term.op[0] == "u" else "v_mad_i64_i32", [*term.operands, other])
        if term.op != "shl" or term.operands[1].op != "const":
            return False
        shifted, amount = term.operands
        extended = _extended_dword(shifted)
        if extended is None or amount.value > 30:
            return amount.value <= _LARGEST_SHIFT_IN_ADD and self.fuse(node, "v_lshl_add_u64", [shifted, amount, other])
        sign, dword = extended
        return self.fuse(node, f"v_mad_{sign}64_{sign}32", [dword, _constant(node, 1 << amount.value), other])

    def multiply(self, node: Node) -> None:
        if sign := _narrow_product(node):
            _become(node, f"v_mul_{sign}32_{sign}24", _factors_of_24_bits(node))
        elif (factor := node.operands[1]).op == "const" and (factor.value - 1).bit_count() == 1:
            shift = _constant(node, (factor.value - 1).bit_length() - 1)
            self.fuse(node, "v_lshl_add_u32", [node.operands[0], shift, node.operands[0]])

    def field(self, node: Node) -> None:
        shifted, mask = node.operands
        if shifted.op == "lshr" and mask.op == "const" and mask.value & (mask.value + 1) == 0:
            if shifted.vector_reason and shifted.block.loop is node.block.loop:
                self.fuse(node, "v_bfe_u32", [*shifted.operands, _constant(node, mask.value.bit_length())])
            return
        for complement, other in (node.operands, reversed(node.operands)):
            if _is_complement(complement) and _is_absorbable(complement, node):
                self.fuse(node, "v_bfi_b32", [complement.operands[0], _constant(node, 0), other])
                return

    def merge_bits(self, node: Node) -> None:
        """(m & a) | (~m & b)"""
        x, y = node.operands
        if x.op == y.op == "and" and (_is_absorbable(x, node) or _is_absorbable(y, node)):
            for kept, replaced in ((x, y), (y, x)):
                for mask, first in (kept.operands, reversed(kept.operands)):
                    for inverse, second in (replaced.operands, reversed(replaced.operands)):
                        is_opposite = mask.op == "const" and _is_constant(inverse, mask.value ^ MASK32)
                        if is_opposite or (_is_complement(inverse) and inverse.operands[0] is mask):
                            _become(node, "v_bfi_b32", [mask, first, second])
                            return
        for complement, other in ((x, y), (y, x)):
            is_negated = _is_complement(complement) and _is_absorbable(complement, node)
            if is_negated and self.fuse(node, "v_bfi_b32", [complement.operands[0], other, _constant(node, MASK32)]):
                return
        if not self.join_halves(node, x, y) and not self.join_halves(node, y, x):
            self.by_table(node)

    def join_halves(self, node: Node, low: Node, high: Node) -> bool:
        """Two halves that each take an instruction to put in place."""
        if "v_perm_b32" not in self.opcodes:
            return False
        is_moved = high.op == "shl" and _is_constant(high.operands[1], 16)
        is_cleared = low.op in ("and", "lshr") and _is_constant(low.operands[1], 0xFFFF if low.op == "and" else 16)
        if not (is_moved and is_cleared and _is_absorbable(low, node) and _is_absorbable(high, node)):
            return False
        _become(node, "pack16", [low if low.op == "lshr" else low.operands[0], high.operands[0]])
        return True

    def choose_bits(self, node: Node) -> None:
        """((a ^ b) & m) ^ b, and the complements."""
        for masked, second in (node.operands, reversed(node.operands)):
            if masked.op == "and" and _is_absorbable(masked, node):
                for difference, mask in (masked.operands, reversed(masked.operands)):
                    if difference.op == "xor" and second in difference.operands:
                        first = difference.operands[difference.operands[0] is second]
                        if self.fuse(node, "v_bfi_b32", [mask, first, second]):
                            return
        inner = node.operands[0]
        if not _is_complement(node):
            self.by_table(node)
        elif not (inner.op == "xor" and _is_absorbable(inner, node) and self.fuse(node, "v_xnor_b32", inner.operands)):
            _become(node, "v_not_b32", [inner])

    def median(self, node: Node) -> None:
        inner, bound = node.operands
        if inner.op == f"{node.op[0]}max" and bound.op == "const" and inner.operands[1].op == "const":
            flip = 1 << 31 if node.op == "smin" else 0
            is_range = inner.operands[1].value ^ flip <= bound.value ^ flip and _is_absorbable(inner, node)
            if is_range and self.fuse(node, "v_med3_i32" if flip else "v_med3_u32", [*inner.operands, bound]):
                return
        self.by_table(node)

    def contract(self, node: Node) -> None:
        may_fuse = node.flags & flags.CONTRACT if self.has_fast_fma or node.format != "f32" else 0
        is_mad = self.has_exact_mad and node.format == "f32"
        if not may_fuse and not is_mad:
            return
        for term, addend in (node.operands, reversed(node.operands)):
            is_negated = term.op == "fneg" and term.format == node.format and term.use_count == 1
            product = term.operands[0] if is_negated else term
            if product.op != "fmul" or product.format != node.format:
                continue
            if (is_mad or product.flags & may_fuse) and _is_absorbable(product, node):
                x, y = product.operands
                if is_negated:  # The negation moves from the product to a factor.
                    _become(term, "fneg", [x])
                    term.nonzero_bits, x = (1 << term.width) - 1, term
                _become(node, "fma" if product.flags & may_fuse else "v_mad_f32", [x, y, addend])
                return

    def scale_result(self, node: Node) -> None:
        """A result that is scaled like this loses the sign of a zero."""
        source, factor = node.operands
        if not self.scales_results or not node.flags & flags.NSZ or factor.op != "const" or node.format != "f32":
            return
        is_scalable = source.op in ("fadd", "fmul", "fma") and source.format == "f32" and _is_absorbable(source, node)
        if is_scalable and factor.value in _OUTPUT_FACTORS:
            _become(node, source.op, list(source.operands))
            node.flags, node.detail = 0, {"omod": _OUTPUT_FACTORS[factor.value]}

    def absolute_difference(self, node: Node) -> None:
        """x > y ? x - y : y - x"""
        test, first, second = node.operands
        if first.op == second.op == "sub" and first.operands == second.operands[::-1]:
            larger_first = {"icmp.ugt": first, "icmp.uge": first, "icmp.ult": second, "icmp.ule": second}.get(test.op)
            if larger_first is not None and test.operands == larger_first.operands:
                self.fuse(node, "v_sad_u32", [*first.operands, _constant(node, 0)])

    def extreme(self, node: Node) -> None:
        """A minimum or maximum of three, after a clamp has had its chance."""
        if node.op == "fmin":
            self.clamp(node)
        if node.op not in ("fmin", "fmax") or node.format not in ("f16", "f32"):  # A clamp changes the operation.
            return
        x, y = node.operands
        for inner, other in ((x, y), (y, x)) if x is not y else ():
            is_same_kind = (
                inner.op == node.op and inner.format == node.format and inner.operands[0] is not inner.operands[1]
            )
            if (
                is_same_kind
                and _is_absorbable(inner, node)
                and self.fuse(node, f"v_{node.op[1:]}3_{node.format}", [*inner.operands, other])
            ):
                return

    def clamp(self, node: Node) -> None:
        """min(max(x, 0), 1) or med3(x, 0, 1)."""
        inner = node.operands[0]
        if node.format[0] == "v":
            return
        if not self.clamps_nan_to_zero or not _is_constant(node.operands[-1], number_bits(node.format, 1.0)):
            return
        if node.op == "fmin":
            if inner.op != "fmax" or inner.format != node.format or not _is_constant(inner.operands[1], 0):
                return
            source = inner.operands[0] if inner.use_count == 1 else inner
        elif _is_constant(node.operands[1], 0):
            source = inner
        else:
            return
        if source.op in _CLAMPABLE and source.format == node.format and _is_absorbable(source, node):
            _become(node, source.op, list(source.operands))
        else:
            _become(node, "fmax", [source, source])
        node.flags = CLAMPED

    def signed_load(self, node: Node) -> None:
        load, offset, bits = node.operands
        is_whole = load.access is not None and offset.value == 0 and bits.value == 8 * load.access.size
        if is_whole and load.op == "load" and load.use_count == 1:
            load.flags, load.nonzero_bits = load.flags | SIGN_EXTENDS, MASK32
            _become(node, "extract", [load])

    def convert_byte(self, node: Node) -> None:
        source = node.operands[0]
        if node.format not in ("u32", "i32") or source.nonzero_bits > 0xFF:
            return
        if source.op == "and" and _is_constant(source.operands[1], 0xFF):
            source = source.operands[0]
        byte = 0
        if source.op == "lshr" and source.operands[1].op == "const" and source.operands[1].value % 8 == 0:
            source, byte = source.operands[0], source.operands[1].value // 8
        _become(node, f"v_cvt_f32_ubyte{byte}", [source])

    def scalar_logic(self, node: Node) -> None:
        x, y = node.operands
        if node.op == "and" and x.op == "lshr" and x.operands[1].op == y.op == "const" and _is_absorbable(x, node):
            if y.value & (y.value + 1) == 0:
                _become(
                    node,
                    "s_bfe_u32",
                    [x.operands[0], _constant(node, y.value.bit_length() << 16 | x.operands[1].value)],
                )
            return
        for other, complement in ((x, y), (y, x)):
            if _is_complement(complement) and _is_absorbable(complement, node):
                _become(node, f"s_{node.op}_not1_b32", [other, complement.operands[0]])
                return

    def scalar_add(self, node: Node) -> None:
        for shifted, other in (node.operands, reversed(node.operands)) if node.width == 32 else ():
            if shifted.op == "shl" and shifted.operands[1].op == "const" and _is_absorbable(shifted, node):
                operation = f"s_lshl{shifted.operands[1].value}_add_u32"
                if operation in self.opcodes:
                    _become(node, operation, [shifted.operands[0], other])
                    return

    def scalar_absolute(self, node: Node) -> None:
        x, y = node.operands
        if y.op == "sub" and y.operands[1] is x and _is_constant(y.operands[0], 0):
            _become(node, "s_abs_i32", [x])


_Rule = Callable[[_Combiner, Node], None]
_VECTOR_RULES: Final[dict[str, _Rule]] = {
    "add": _Combiner.add,
    "mul": _Combiner.multiply,
    "and": _Combiner.field,
    "or": _Combiner.merge_bits,
    "xor": _Combiner.choose_bits,
    **dict.fromkeys(("shl", "umax", "smax"), _Combiner.by_table),
    **dict.fromkeys(("umin", "smin"), _Combiner.median),
    "select": _Combiner.absolute_difference,
    "fadd": _Combiner.contract,
    "fmul": _Combiner.scale_result,
    **dict.fromkeys(("fmin", "fmax"), _Combiner.extreme),
    **dict.fromkeys(("v_med3_f32", "v_med3_f16"), _Combiner.clamp),
    "sbfe": _Combiner.signed_load,
    "to_f32": _Combiner.convert_byte,
}
_SCALAR_RULES: Final[dict[str, _Rule]] = {
    **dict.fromkeys(("and", "or"), _Combiner.scalar_logic),
    "add": _Combiner.scalar_add,
    "smax": _Combiner.scalar_absolute,
    "fadd": _Combiner.contract,
}
