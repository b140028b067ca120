"""What an encoding does not tell: operand types, results and implicit effects, by operation, from AMD's manuals."""

from __future__ import annotations

import re

from wavesmith.isa import opcode as facts
from wavesmith.isa.layouts import layouts_of
from wavesmith.isa.processors import Processor

_UNITS = {
    "SOP": "salu", "SOPP": "control", "SMEM": "smem", "VOP": "valu", "DS": "lds", "FLAT": "flat", "GLOBAL": "global",
    "SCRATCH": "scratch", "MUBUF": "buffer", "MTBUF": "buffer", "MIMG": "image", "VIMAGE": "image", "VSAMPLE": "image",
    "EXP": "export", "VINTRP": "valu", "VINTERP": "valu", "LDSDIR": "ldsdir",
}  # fmt: skip

_VECTOR_MEMORY = "(flat|global|scratch|t?buffer)"
_CACHE_CONTROL = r"(buffer|global)_(gl[01]_inv|inv|wb)|s_(dcache|icache|gl1|atc|(buffer_)?prefetch)"
_JUMPS = r"s_(branch|cbranch|call|setpc|swappc|rfe|subvector|endpgm|code_end)"
_LDS_WITHOUT_MEMORY = r"ds_(nop|swizzle|b?permute|gws)"
_MODE_CHANGES = r"s_(setreg|round_mode|denorm_mode|set_gpr_idx|setvskip)"

# An operation has a flag if the pattern matches at its start.
_FLAGS = {
    facts.READS_SCC: r"s_(addc|subb|cselect|cmov|cbranch_scc)",
    facts.WRITES_SCC: (
        r"s_(add|sub|addc|subb|addk|min|max|abs|absdiff|bfe|ashr|lshl\d_add)_[iu]\d\d$"
        r"|s_(lshl|lshr|n?and|n?or|xn?or|not|wqm|quadmask|bcnt[01]|cmpk?|bitcmp[01])_"
        r"|s_(barrier_signal_isfirst|barrier_leave|alloc_vgpr)"
    ),
    facts.READS_EXEC: (
        rf"v_(?!readlane|writelane)|ds_|{_VECTOR_MEMORY}_(load|store|atomic)"
        r"|s_\w+_(save|wr)exec|s_cbranch_(exec|._fork|join)|s_subvector"
    ),
    facts.WRITES_EXEC: r"v_cmps?x|s_\w+_(save|wr)exec|s_cbranch_(._fork|join)|s_subvector",
    facts.READS_VCC: r"v_div_fmas|s_cbranch_vcc",
    facts.READS_M0: (
        r"[sv]_(movrel|swaprel)|s_(sendmsg(halt)?$|ttracedata$|set_gpr_idx_(on|idx|mode)|barrier_init)"
        r"|ds_(gws|append|consume|ordered|\w+_addtid)|\w+_(load|store)_lds_|\w+_(load|store)_block"
    ),
    facts.WRITES_M0: r"s_set_gpr_idx_(on|idx|mode)",
    facts.READS_RESULT: (
        r"[sv]_(pk_)?f?mac_|v_dot\d(c|acc)_|v_(smfmac|swmmac|writelane|swap|permlanex?16|permlane32|cvt_pkaccum)"
        r"|v_(fma|mad)_mix(lo|hi)|v_cvt_(pk|sr)_(fp8|bf8)_f32|v_cvt_sr_b?f16"
        r"|v_cvt_scalef32_((sr_|pk_)+(fp8|bf8|fp4)|f16)_"
        r"|s_(cmov|addk|mulk|bitset|subvector)"
        rf"|ds_load_\w+_d16|{_VECTOR_MEMORY}_load_(d16_(?!format_xy(zw)?$)|block)|(s|s_buffer|buffer)_atomic_\w+_rtn"
        r"|buffer_load_\w+_tfe"
    ),
    facts.READS_EVERY_RESULT: r"v_swap|v_permlane\d\d_swap|ds_bvh_stack",
    facts.LOADS: (
        rf"(s|s_buffer|s_scratch|{_VECTOR_MEMORY})_(load|atomic|store_lds)"
        rf"|(?!{_LDS_WITHOUT_MEMORY}|ds_store_(?!src2))ds_"
    ),
    facts.STORES: (
        rf"(s|s_buffer|s_scratch|{_VECTOR_MEMORY})_(store|atomic|load_lds)"
        rf"|(?!{_LDS_WITHOUT_MEMORY}|ds_load)ds_"
    ),
    facts.BRANCHES: r"s_(branch|cbranch_(?!g_fork|join)|call|subvector)",
    facts.NO_FALL_THROUGH: r"s_(branch|setpc|rfe|endpgm|code_end)",
    facts.SIDE_EFFECTS: (
        rf"{_CACHE_CONTROL}|{_JUMPS}|{_MODE_CHANGES}|ds_(gws|nop)"
        r"|s_(getreg|getpc|sendmsg|barrier|get_barrier|wait|sleep|version|alloc|mem(real)?time|get_waveid|movrel)"
        r"|v_(movrel|swaprel|nop|pipeflush|clrexcp|mfma_ld_scale)"
    ),
    # These ignore exec, and so would fault, be seen from outside, or read a lane that holds nothing.
    facts.UNSAFE_WITH_EMPTY_EXEC: (
        rf"{_MODE_CHANGES}|s_(buffer_|scratch_)?(load|store|atomic)|ds_(gws|ordered)|v_(read(first)?lane|writelane)"
        r"|s_(sendmsg|trap|barrier|endpgm|call|swappc|setpc|sethalt|setkill|dcache_discard)"
    ),
    facts.TRANSCENDENTAL: r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos)_",
    facts.NEEDS_DISTINCT_RESULT: (
        r"v_(m?qsad|wmma|swmmac|cvt_scalef32_(sr_)?(pk32|2xpk16)|cvt_scalef32_sr_pk_fp4)"
        r"|v_(mfma|mfma_scale|smfmac)_(..._32x32|f64_16x16|..._16x16x(\d_4b|2bf16))"
    ),
    facts.MATRIX: r"v_(mfma_[fi]|mfma_scale|smfmac|wmma|swmmac)",
}

# The types of the result and the sources, where the mnemonic's suffixes mislead. The last one repeats.
_TYPES = {
    r"v_cmpx?_class_(f\d\d)": lambda match: ["i32", match[1], "i16" if match[1] == "f16" else "i32"],
    r"v_(?:ldexp|trig_preop)_(f\d\d)": lambda match: [match[1], match[1], "i16" if match[1] == "f16" else "i32"],
    r"v_(lshl|lshr|ashr)rev_.64": "i64 i32 i64",
    r"v_(lshl|lshr|ashr)_.64": "i64 i64 i32",
    r"v_lshl_add_u64": "i64 i64 i32 i64",
    r"v_mad_.64_.32": "i64 i32 i32 i64",
    r"v_mad_.32_.16": "i32 i16 i16 i32",
    r"v_(m?qsad|m?sad|lerp|mad_.32_.24|mul_\w*24|ashr_pk)|s_(pack|sext)": "i32",
    r"v_sat_pk": "i16 i32",
    r"v_cvt_f32_ubyte|v_cvt_off": "f32 i32",
    r"v_cvt_pk(accum)?_u8_f32": "i32 f32 i32",
    r"[sv]_cvt_pk_(?:rtz_|norm_)?(b?[fiu]16)_(.\d\d)": lambda match: ["v2" + _plain(match[1]), _plain(match[2])],
    r"v_cvt_pk_(fp8|bf8)_f32": "i32 f32",
    r"v_cvt_pk_f32_": "v2f32 i32",
    r"v_cvt_sr_\w+_f32": "i32 f32 i32",
    r"v_cvt_f32_(fp8|bf8)": "f32 i32",
    r"v_cvt_scalef32_sr_pk_fp4_(b?f\d\d)": lambda match: ["i32", "v2" + match[1], "i32", "f32"],
    r"v_cvt_scalef32_sr_\w+_(b?f\d\d)": lambda match: ["i32", match[1], "i32", "f32"],
    r"v_cvt_scalef32_pk_\w+_(b?f16)$": lambda match: ["i32", "v2" + match[1], "f32"],
    r"v_cvt_scalef32_\w+_f32$": "i32 f32",
    r"v_cvt_scalef32": "i32 i32 f32",
    r"v_(?:fma|mad)_mix\w*_(f\d\d)": lambda match: [match[1], "f16"],
    r"v_interp_p1l._f16": "f32 f32 f16",
    r"v_interp_p2(_legacy)?_f16$": "f16 f32",
    r"v_interp_p10(_rtz)?_f16_f32": "f32 f16 f32 f16",
    r"v_interp_p2(_rtz)?_f16_f32": "f16 f16 f32",
    r"v_pack_b32_f16": "i32 f16",
    r"v_pk_mov_b32": "v2i32",
    r"v_pk_\w+_([bfiu]+\d\d)$": lambda match: ["v2" + _plain(match[1])],
    r"v_dot2(?:c|acc)?_(\w+)_(\w+)": lambda match: [_plain(match[1]), *["v2" + _plain(match[2])] * 2, _plain(match[1])],
    r"v_dot\dc?_(f?)": lambda match: [kind := "f32" if match[1] else "i32", "i32", "i32", kind],
    r"v_mfma_scale": "f32 i32 i32 f32",
    r"v_(?:mfma|wmma|smfmac|swmmac)_(b?f16|[fi]\d\d)_": lambda match: [
        kind := "v2" + match[1] if "16" in match[1] else match[1], "i32", "i32", kind
    ],
    r"s_cvt_hi_f32_f16": "f32 i32",
}  # fmt: skip


def unit_of(encoding: str) -> str:
    return _UNITS.get(encoding.partition("_")[0]) or _UNITS[encoding[:3]]


def _graphics_flags(operation: str, unit: str, processor: Processor) -> int:
    if unit == "image":
        if "_atomic_" in operation:
            return facts.READS_EXEC | facts.LOADS | facts.STORES | facts.READS_RESULT * operation.endswith("_rtn")
        access = facts.STORES if "_store" in operation else facts.LOADS
        return facts.READS_EXEC | access | facts.UNPACKED_D16 * processor.has_unpacked_d16
    if unit == "export":
        return facts.READS_EXEC | facts.SIDE_EFFECTS | facts.UNSAFE_WITH_EMPTY_EXEC
    if unit == "ldsdir":
        return facts.READS_EXEC | facts.READS_M0 | facts.LOADS
    if operation.startswith("v_interp") and "VINTRP" in layouts_of(processor.generation):
        return facts.READS_M0 | facts.READS_RESULT * (operation == "v_interp_p2_f32")
    return 0


def flags_of(operation: str, unit: str, processor: Processor) -> int:
    flags = sum(flag for flag, pattern in _FLAGS.items() if re.match(pattern, operation))
    flags |= _graphics_flags(operation, unit, processor)
    if unit == "lds" and processor.needs_lds_limit and flags & (facts.LOADS | facts.STORES):
        flags |= facts.READS_M0
    return flags | facts.SIDE_EFFECTS if unit == "control" or flags & facts.STORES else flags


def role_of(operation: str, key: str) -> str:
    """Chooses between two names for the same bits, one a result's and the other a source's."""
    if key in ("sdst", "src0") and re.match(r"s_(cmpk|setreg_b32|waitcnt_|cbranch_i_fork)", operation):
        return "src0"
    if key == "sdst" and re.match(r"s_(\w+_)?(store|atomic)_", operation):
        return "sdata"
    if key == "vdst" and re.match(r"t?buffer_(store|atomic)", operation):
        return "vdata"
    return key


def is_result(operation: str, name: str) -> bool:
    if re.match(_FLAGS[facts.READS_EVERY_RESULT], operation):
        return name in ("vdst", "src0", "vaddr")
    if re.match(r"(s|s_buffer|buffer|image)_atomic_\w+_rtn", operation):
        return name in ("sdata", "vdata")
    return name in ("sdst", "vdst")


def is_lane_mask(operation: str, key: str) -> bool:
    if key == "src2":
        return bool(re.match(r"v_cndmask|v_\w+_co_ci_", operation))
    return key == "sdst:carry" or (key == "sdst" and operation.startswith("v_cmp"))


def has_variable_size(operation: str, name: str) -> bool:
    if name == "vaddr":
        return bool(re.match("global|t?buffer", operation))
    return name in ("src0", "src1") and operation.endswith("_f8f6f4")


def _plain(suffix: str) -> str:
    return re.sub(r"^[bu](?=\d)", "i", suffix)


def _types(operation: str) -> list[str]:
    for pattern, types in _TYPES.items():
        if match := re.match(pattern, operation):
            return types.split() if isinstance(types, str) else types(match)  # type: ignore[operator]
    return [_plain(suffix) for suffix in re.findall(r"_((?:bf|[bfiu])(?:16|32|64))(?=_|$)", operation)] or ["i32"]


def type_of(operation: str, unit: str, key: str, dwords: int) -> str:
    name = key.partition(":")[0]
    if name in ("simm16", "imm", "attr", "param", "target"):
        return "i16"
    by_size = "i64" if dwords == 2 else "i32"
    if unit not in ("salu", "valu"):
        return by_size
    types = _types(operation)
    position = {"src0": 1, "src1": 2, "src2": 3, "literal": 1}.get(name, 0)
    found = types[min(position, len(types) - 1)]
    # An integer's width is that of its registers: a 64-bit shift has a 32-bit count.
    is_matrix = re.match(_FLAGS[facts.MATRIX], operation)
    return by_size if found in ("i32", "i64") and not is_matrix else found
