"""Which instruction performs a lowered operation, where one alone does."""

from __future__ import annotations

from functools import cache
from typing import Final

SCALAR_INTEGER: Final = {
    "add": "s_add_i32", "sub": "s_sub_i32", "mul": "s_mul_i32", "mul24": "s_mul_i32",
    "and": "s_and_b32", "or": "s_or_b32", "xor": "s_xor_b32",
    "shl": "s_lshl_b32", "lshr": "s_lshr_b32", "ashr": "s_ashr_i32",
    "umin": "s_min_u32", "umax": "s_max_u32", "smin": "s_min_i32", "smax": "s_max_i32",
    "ctpop": "s_bcnt1_i32_b32", "clz": "s_clz_i32_u32", "ctz": "s_ctz_i32_b32", "bitreverse": "s_brev_b32",
    "pack16": "s_pack_ll_b32_b16",
}  # fmt: skip
SCALAR_WIDE_SHIFTS: Final = {"shl": "s_lshl_b64", "lshr": "s_lshr_b64", "ashr": "s_ashr_i64"}

VECTOR_INTEGER: Final = {
    "add": "v_add_nc_u32", "sub": "v_sub_nc_u32", "mul": "v_mul_lo_u32", "mul24": "v_mul_u32_u24",
    "and": "v_and_b32", "or": "v_or_b32", "xor": "v_xor_b32",
    "umin": "v_min_u32", "umax": "v_max_u32", "smin": "v_min_i32", "smax": "v_max_i32",
    "clz": "v_clz_i32_u32", "ctz": "v_ctz_i32_b32", "bitreverse": "v_bfrev_b32",
    "sbfe": "v_bfe_i32", "funnel": "v_alignbit_b32",
}  # fmt: skip
# These take the amount first.
VECTOR_SHIFTS: Final = {
    ("shl", 32): "v_lshlrev_b32", ("lshr", 32): "v_lshrrev_b32", ("ashr", 32): "v_ashrrev_i32",
    ("shl", 64): "v_lshlrev_b64", ("lshr", 64): "v_lshrrev_b64", ("ashr", 64): "v_ashrrev_i64",
}  # fmt: skip
# With the clamp modifier.
SATURATING: Final = {
    "uadd_sat": "v_add_nc_u32", "usub_sat": "v_sub_nc_u32", "sadd_sat": "v_add_nc_i32", "ssub_sat": "v_sub_nc_i32",
}  # fmt: skip
PAIRS: Final = {
    "pair.add": "v_pk_add_u16", "pair.sub": "v_pk_sub_u16", "pair.mul": "v_pk_mul_lo_u16",
    "pair.umin": "v_pk_min_u16", "pair.umax": "v_pk_max_u16", "pair.smin": "v_pk_min_i16", "pair.smax": "v_pk_max_i16",
    "pair.uadd.sat": "v_pk_add_u16", "pair.usub.sat": "v_pk_sub_u16",
    "pair.sadd.sat": "v_pk_add_i16", "pair.ssub.sat": "v_pk_sub_i16",
    "pair.shl": "v_pk_lshlrev_b16", "pair.lshr": "v_pk_lshrrev_b16", "pair.ashr": "v_pk_ashrrev_i16",
}  # fmt: skip

_FLOAT_STEMS: Final = {
    "fadd": "add", "fmul": "mul", "fma": "fma", "fmin": "min", "fmax": "max", "floor": "floor", "ceil": "ceil",
    "ftrunc": "trunc", "rint": "rndne", "ldexp": "ldexp", "frexp_mant": "frexp_mant", "frexp_exp": "frexp_exp_i32",
    "rcp": "rcp", "rsq": "rsq", "sqrt": "sqrt", "exp2": "exp", "log2": "log", "sin": "sin", "cos": "cos",
    "class": "cmp_class", "to_f16": "cvt_f16", "to_f32": "cvt_f32", "to_f64": "cvt_f64", "to_i32": "cvt_i32",
    "to_u32": "cvt_u32",
    "fcmp.oeq": "cmp_eq", "fcmp.one": "cmp_lg", "fcmp.olt": "cmp_lt", "fcmp.ole": "cmp_le", "fcmp.ogt": "cmp_gt",
    "fcmp.oge": "cmp_ge", "fcmp.ord": "cmp_o", "fcmp.uno": "cmp_u", "fcmp.ueq": "cmp_nlg", "fcmp.une": "cmp_neq",
    "fcmp.ult": "cmp_nge", "fcmp.ule": "cmp_ngt", "fcmp.ugt": "cmp_nle", "fcmp.uge": "cmp_nlt",
}  # fmt: skip
FLOAT_OPS: Final = frozenset(_FLOAT_STEMS)
INTEGER_COMPARES: Final = frozenset(
    f"icmp.{predicate}" for predicate in ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
)


@cache
def float_mnemonic(unit: str, op: str, format: str) -> str:
    """`unit` is v or s. The processor may lack the scalar instruction."""
    if (op, format) == ("frexp_exp", "f16"):
        return f"{unit}_frexp_exp_i16_f16"
    if (unit, op) == ("s", "fma"):
        return f"s_fmac_{format}"
    return (
        f"{unit}_pk_{_FLOAT_STEMS[op]}_{format[2:]}"
        if format.startswith("v2")
        else f"{unit}_{_FLOAT_STEMS[op]}_{format}"
    )


@cache
def compare_mnemonic(unit: str, op: str, width: int) -> str:
    relation = "lg" if (unit, op) == ("s", "icmp.ne") else op[-2:]
    return f"{unit}_cmp_{relation}_{'i' if op[5] == 's' else 'u'}{width}"


_COMMUTATIVE: Final = (
    "v_add_",
    "v_mul_",
    "v_and_b32",
    "v_or_b32",
    "v_xor_b32",
    "v_xnor_b32",
    "v_min_",
    "v_max_",
    "v_fma_f",
)
_MIRRORED: Final = {
    "lt": "gt",
    "le": "ge",
    "gt": "lt",
    "ge": "le",
    "nlt": "ngt",
    "nle": "nge",
    "ngt": "nlt",
    "nge": "nle",
}


def commuted(operation: str) -> str:
    """The operation that gives the same with its first two sources exchanged, or ""."""
    if operation.startswith("v_sub_"):
        return operation.replace("v_sub_", "v_subrev_")
    if operation.startswith("v_cmp_") and "class" not in operation:
        _, _, relation, type = operation.split("_")
        return f"v_cmp_{_MIRRORED.get(relation, relation)}_{type}"
    return operation if operation.startswith(_COMMUTATIVE) and not operation.startswith("v_add_lshl") else ""
