"""Operations: the names of instructions that are the same on every processor, which are RDNA3's where it has them."""

from __future__ import annotations

import re

from wavesmith.isa.generations.facts import Generation
from wavesmith.isa.generations.gcn import GCN1, GCN2, GCN3
from wavesmith.isa.generations.rdna import RDNA1, RDNA2

_SIZES = {
    "dword": "b32", "dwordx2": "b64", "dwordx3": "b96", "dwordx4": "b128", "dwordx8": "b256", "dwordx16": "b512",
    "ubyte": "u8", "sbyte": "i8", "ushort": "u16", "sshort": "i16", "byte": "b8", "short": "b16",
}  # fmt: skip
_ATOMICS = {
    "swap": "swap_b", "cmpswap": "cmpswap_b", "add": "add_u", "sub": "sub_u", "smin": "min_i", "umin": "min_u",
    "smax": "max_i", "umax": "max_u", "and": "and_b", "or": "or_b", "xor": "xor_b", "inc": "inc_u", "dec": "dec_u",
}  # fmt: skip
# RDNA4's names, and the earlier ones.
IMAGE_ATOMICS = {
    "add_uint": "add", "sub_uint": "sub", "min_int": "smin", "min_uint": "umin", "max_int": "smax", "max_uint": "umax",
    "inc_uint": "inc", "dec_uint": "dec", "min_flt": "fmin", "max_flt": "fmax",
}  # fmt: skip

# Applied in order. ds_cmpst keeps its name, because it takes its two values in the opposite order to ds_cmpstore.
_RENAMINGS = [
    (r"^export$", "exp"),
    (r"^ds_(param|direct)_load", r"lds_\1_load"),
    (r"^ds_read", "ds_load"),
    (r"^ds_write", "ds_store"),
    (r"^ds_wrxchg", "ds_storexchg"),
    (r"^(ds_[a-z]+)2st64_", r"\1_2addr_stride64_"),
    (r"^(ds_[a-z]+)2_", r"\1_2addr_"),
    (r"_format_(d16(?:_hi)?)_", r"_\1_format_"),
    (r"^s_(and|or)n2_", r"s_\1_not1_"),
    (r"^s_(and|or)n1_", r"s_\1_not0_"),
    (r"^s_ff1_", "s_ctz_"),
    (r"^s_flbit_i32_b", "s_clz_i32_u"),
    (r"^s_flbit_", "s_cls_"),
    (r"^s_(add|sub|addk)_co_([iu]32)", r"s_\1_\2"),
    (r"^s_add_co_ci_", "s_addc_"),
    (r"^s_sub_co_ci_", "s_subb_"),
    (r"^s_wait_alu$", "s_waitcnt_depctr"),
    (r"^v_(add|sub|subrev)_([iu](?:16|32))$", r"v_\1_nc_\2"),
    (r"^v_addc_co_", "v_add_co_ci_"),
    (r"^v_subb(rev|)_co_", r"v_sub\1_co_ci_"),
    (r"^v_mad_co_", "v_mad_"),
    (r"^v_ffbh_u32", "v_clz_i32_u32"),
    (r"^v_ffbh_i32", "v_cls_i32"),
    (r"^v_ffbl_b32", "v_ctz_i32_b32"),
    (r"^v_cvt_rpi_", "v_cvt_nearest_"),
    (r"^v_cvt_flr_", "v_cvt_floor_"),
    (r"^v_cvt_pk(rtz|norm)_", r"v_cvt_pk_\1_"),
    (r"^v_(mul|fma|fmac)_legacy_f32", r"v_\1_dx9_zero_f32"),
    (r"^s_inst_prefetch", "s_set_inst_prefetch_distance"),
    (r"_atomic_csub$", "_atomic_csub_u32"),
    (r"^v_dot2c_f32_", "v_dot2acc_f32_"),
    (r"^(v_cmps?x?)_tru_", r"\1_t_"),
    (r"_num_", "_"),
    (r"_atomic_sub_clamp_", "_atomic_csub_"),
    # CDNA3 spells out the number of blocks, which is what a full accumulator holds of such matrices.
    (r"^(v_mfma_..._32x32x)(1(?=f32)|4(?=f16|i8|bf16_1k))", r"\1\2_2b_"),
    (r"^(v_mfma_..._16x16x)(1(?=f32)|4(?=f16|i8|bf16_1k))", r"\1\2_4b_"),
    (r"^(v_mfma_..._4x4x)(1(?=f32)|4(?=f16|i8|bf16_1k))", r"\1\2_16b_"),
    (r"^(v_mfma_f64_4x4x4)f64", r"\1_4b_f64"),
    (r"^(v_mfma_..._\d+x\d+x\d+)(f\d+|i8|bf16_1k)$", r"\1_\2"),
    (r"_bf16_1k$", "_bf16"),
]


def operation_of(mnemonic: str, implied: dict[str, int], generation: Generation) -> str:
    name = mnemonic
    if name.startswith("image_"):
        if name == "image_msaa_load" and generation in (RDNA1, RDNA2):  # One sample's components, not four samples.
            return "image_msaa_load_x"
        kind = name.removeprefix("image_atomic_")
        return name.replace(kind, IMAGE_ATOMICS.get(kind, kind)) + "_rtn" * bool(implied)
    if generation in (GCN1, GCN2, GCN3):  # Every 32-bit addition writes a carry, and its name does not say so.
        name = re.sub(r"^v_(add|sub|subrev|addc|subb|subbrev)_[iu]32", r"v_\1_co_u32", name)
    sizes = "|".join(_SIZES)
    name = re.sub(rf"_({sizes})(_d16_hi|_d16|_addtid|)$", lambda match: f"{match[2]}_{_SIZES[match[1]]}", name)
    name = re.sub(
        r"_atomic_f(min|max|cmpswap)(_x2)?$", lambda match: f"_atomic_{match[1]}_f{64 if match[2] else 32}", name
    )
    name = re.sub(
        rf"_atomic_({'|'.join(_ATOMICS)})(_x2)?$",
        lambda match: f"_atomic_{_ATOMICS[match[1]]}{64 if match[2] else 32}",
        name,
    )
    for pattern, replacement in _RENAMINGS:
        name = re.sub(pattern, replacement, name)
    if "tfe" in implied:
        return name + "_tfe"
    if "lds" in implied:
        return name if "_lds_" in name else re.sub(r"_(load|store)_", r"_\1_lds_", name)
    return name + "_rtn" if implied and "_atomic_" in name else name


# By operation, mnemonics that are in no table, which LLVM may still take as aliases.
_OLD_MNEMONICS = {
    "v_accvgpr_read_b32": "v_accvgpr_read",
    "v_accvgpr_write_b32": "v_accvgpr_write",
    "image_atomic_fmin": "image_atomic_min_num_flt",
    "image_atomic_fmax": "image_atomic_max_num_flt",
    "s_add_nc_u64": "s_add_u64",
    "s_sub_nc_u64": "s_sub_u64",
    "v_dot4_i32_iu8": "v_dot4_i32_i8",
    "v_dot8_i32_iu4": "v_dot8_i32_i4",
}


def old_mnemonics(operation: str) -> set[str]:
    """Guesses, of which the generator keeps those that LLVM takes."""
    scalar = operation.replace("_not1_", "n2_").replace("_not0_", "n1_")
    matrix = re.sub(r"(?<=x\d)(\d*)_(?:\d+b_)?(\w+)", lambda match: match[1] + match[2].replace("_", ""), operation)
    return {scalar, matrix, _OLD_MNEMONICS.get(operation, operation)}
