"""Every hazard's distance and cure, against what llc-22 inserts in the same MIR."""

import re
import subprocess
from functools import cache
from itertools import product
from random import Random

import pytest

from support.finish_mir import FLOAT, VALU, a, finished_by_llvm, listing, random_body, s, v
from tools import llvm_tools
from tools.check.finish_versus_llvm import category, reread, stripped
from wavesmith.checker.findings import check_function
from wavesmith.checker.functions import read_functions
from wavesmith.codeobject.reader import read_object
from wavesmith.gcn.finish.encode import encode_code
from wavesmith.gcn.finish.hazards import resolve_hazards
from wavesmith.isa import errata
from wavesmith.isa.generations.rdna import RDNA1, RDNA2, RDNA3, RDNA3_5
from wavesmith.isa.hazards import hazards_of, watches_for
from wavesmith.isa.hazards.distances import DistanceWatch
from wavesmith.isa.hazards.forwarding import ForwardingWatch
from wavesmith.isa.hazards.parity import ParityWatch
from wavesmith.isa.hazards.replay import ReplayWatch
from wavesmith.isa.hazards.scalar_writes import LaneMaskWatch, ScalarReadWatch
from wavesmith.isa.hazards.watch import Cure
from wavesmith.isa.kind import NOP
from wavesmith.isa.opcode import MATRIX
from wavesmith.isa.processors import ALL_PROCESSORS, PROCESSORS, Target
from wavesmith.isa.table import opcode_table

LOAD_FROM_V0 = f"{v(2)} = GLOBAL_LOAD_DWORD {v(0, 2)}, 0, 0, {VALU}"
SCATTERED = ", ".join(v(number) for number in (3, 0, 2, 1, 4))
TEXTURE = f"{s(8, 8)}, {s(16, 4)}"
TEXEL = f"{VALU} :: (load (s32), addrspace 8)"
ACCESS = "DS_|GLOBAL_|FLAT_|BUFFER_"

# The samples use few registers, so that each meets the others in several roles.
CDNA = [
    f"{v(0)} = V_MOV_B32_e32 {v(1)}, {VALU}",
    f"{v(1)} = V_MOV_B32_e32 {v(0)}, {VALU}",
    f"{v(0)} = V_MOV_B32_e32 {s(0)}, {VALU}",
    f"{v(0)} = V_MOV_B32_e32 $exec_lo, {VALU}",
    f"{v(0)} = V_CNDMASK_B32_e32 {v(0)}, {v(1)}, implicit $vcc, {VALU}",
    f"{v(1)} = V_MOV_B32_dpp {v(1)}, {v(0)}, 1, 15, 15, 0, {VALU}",
    f"{v(0)} = V_MOV_B32_sdwa 0, {v(1)}, 0, 5, 0, 6, {VALU}",
    f"{v(0)} = V_MOV_B32_sdwa 0, {v(1)}, 0, 6, 0, 1, {VALU}",
    f"{v(0)} = V_ADD_I16_e64 8, {v(1)}, 0, {v(1)}, 0, 0, {VALU}",
    f"{v(0)} = V_PK_ADD_U16 8, {v(1)}, 8, {v(1)}, 0, 0, 0, 0, 0, {VALU}",
    f"{v(0)} = V_RCP_F32_e32 {v(0)}, {FLOAT}",
    f"{v(0)} = V_DIV_FMAS_F32_e64 0, {v(1)}, 0, {v(1)}, 0, {v(1)}, 0, 0, implicit $vcc, {FLOAT}",
    f"{v(0, 2)} = V_FMA_F64_e64 0, {v(40, 2)}, 0, {v(40, 2)}, 0, {v(40, 2)}, 0, 0, {FLOAT}",
    f"V_CMP_EQ_U32_e32 0, {v(0)}, implicit-def $vcc, {VALU}",
    f"V_CMPX_EQ_U32_e32 0, {v(0)}, implicit-def $vcc, implicit-def $exec, {VALU}",
    f"{s(0)} = V_READFIRSTLANE_B32 {v(0)}, {VALU}",
    f"{s(1)} = V_READLANE_B32 {v(0)}, {s(0)}",
    f"{v(0)} = V_WRITELANE_B32 {s(0)}, 1, {v(0)}",
    f"{v(0)} = V_DOT2_I32_I16 8, {v(1)}, 8, {v(1)}, 8, {v(0)}, 0, 0, 0, 0, 0, {VALU}",
    f"{v(1)} = V_DOT2_I32_I16 8, {v(0)}, 8, {v(2)}, 8, {v(2)}, 0, 0, 0, 0, 0, {VALU}",
    f"{v(0)} = V_DOT4C_I32_I8_e32 {v(1)}, {v(1)}, {v(0)}, {VALU}",
    f"{v(0)} = V_ACCVGPR_READ_B32_e64 {a(0)}, {VALU}",
    f"{v(5)} = V_ACCVGPR_READ_B32_e64 {a(1)}, {VALU}",
    f"{a(0)} = V_ACCVGPR_WRITE_B32_e64 {v(0)}, {VALU}",
    f"{v(0)} = GLOBAL_LOAD_DWORD_SADDR {s(0, 2)}, {v(1)}, 0, 0, {VALU}",
    LOAD_FROM_V0,
    f"GLOBAL_STORE_DWORDX4 {v(40, 2)}, {v(0, 4)}, 0, 0, {VALU}",
    f"BUFFER_STORE_DWORDX4_OFFSET {v(0, 4)}, {s(4, 4)}, {s(0)}, 0, 0, 0, {VALU}",
    f"BUFFER_STORE_DWORDX3_OFFSET {v(0, 3)}, {s(4, 4)}, 0, 0, 0, 0, {VALU}",
    f"BUFFER_LOAD_DWORD_LDS_OFFSET {s(4, 4)}, 0, 0, 0, 0, {VALU}, implicit $m0",
    f"{v(0)} = DS_READ_B32_gfx9 {v(41)}, 0, 0, {VALU}",
    f"DS_WRITE_B32_gfx9 {v(41)}, {v(0)}, 0, 0, {VALU}",
    f"DS_WRITE_ADDTID_B32 {v(41)}, 0, 0, implicit $m0, {VALU}",
    f"{s(0)} = S_LOAD_DWORD_IMM {s(2, 2)}, 0, 0",
    f"{s(4)} = S_LOAD_DWORD_IMM {s(0, 2)}, 0, 0",
    f"$m0 = S_MOV_B32 {s(0)}",
    f"{s(8)} = S_MOVRELS_B32 {s(9)}, implicit $m0",
    f"S_SENDMSG 1, {VALU}, implicit $m0",
    f"S_SETREG_B32 {s(0)}, 1, implicit-def $mode, implicit $mode",
    f"{s(0)} = S_GETREG_B32 1, implicit $mode",
    f"{s(0)} = S_GETREG_B32 2, implicit $mode",
]
GCN = [
    f"{s(8)} = S_BUFFER_LOAD_DWORD_IMM {s(0, 4)}, 0, 0",
    f"{s(0)} = S_MOV_B32 0",
    f"{v(2)} = BUFFER_LOAD_DWORD_OFFEN {v(0)}, {s(0, 4)}, 0, 0, 0, 0, {VALU}",
    f"{v(0)} = DS_READ_B32 {v(41)}, 0, 0, implicit $m0, {VALU}",
    f"{v(0)} = DS_READ_B32 {v(41)}, 0, 1, implicit $m0, {VALU}",
    f"{v(0)} = DS_APPEND 0, 0, implicit $m0, {VALU}",
    f"{v(0)} = V_INTERP_P1_F32 {v(1)}, 0, 0, implicit $m0, {FLOAT}",
    f"FLAT_STORE_DWORDX4 {v(40, 2)}, {v(0, 4)}, 0, 0, {VALU}, implicit $flat_scr",
]
_SINCE_GFX9 = "V_ADD_I16|V_PK_|GLOBAL_|_gfx9|ADDTID|V_DOT|ACCVGPR"
LACKING = {
    "gfx600": f"{_SINCE_GFX9}|_dpp|_sdwa|FLAT_|DWORDX3",
    "gfx700": f"{_SINCE_GFX9}|_dpp|_sdwa",
    "gfx803": _SINCE_GFX9,
    "gfx900": "V_DOT|ACCVGPR",
    "gfx906": "V_DOT4C|ACCVGPR",
}
CDNA3 = [
    f"{v(0)} = V_CVT_SR_FP8_F32_e64 8, {v(1)}, 0, {v(1)}, 0, {v(0)}, 0, {FLOAT}",
    f"{v(0)} = V_CVT_SR_FP8_F32_e64 0, {v(1)}, 0, {v(1)}, 4, {v(0)}, 0, {FLOAT}",
    f"{v(0)} = V_FMA_MIXHI_F16 0, {v(1)}, 0, {v(1)}, 0, {v(1)}, 0, {v(0)}, 0, 0, {FLOAT}",
    f"{v(0)} = V_FMA_MIXLO_F16 8, {v(1)}, 0, {v(1)}, 0, {v(1)}, 0, {v(0)}, 0, 0, {FLOAT}",
]
CDNA4 = [f"{v(0)}, {v(1)} = V_PERMLANE32_SWAP_B32_e32 {v(0)}, {v(1)}, {VALU}"]


def mfma(name, size, factor_size, file):
    """Its result chained to the accumulator, overlapping it, and apart from it with a factor that others write."""
    name = f"V_MFMA_{name}{'_vgprcd' * (file is v)}_e64"
    far, near = v(44, factor_size), file(0, factor_size)
    shifted = 2 if size <= 4 else 64  # Larger ones may not overlap their own accumulator in part.
    operands = [(0, far, 0), (64, far, shifted), (64, near, 64), (64, v(0, factor_size), 0)]
    return [
        f"{file(result, size)} = {name} {factor}, {far}, {file(accumulator, size)}, 0, 0, 0, {FLOAT}"
        for result, factor, accumulator in operands
    ]


def matrix_samples(mcpu):
    if mcpu in LACKING:
        return []
    shapes = [("F32_4X4X1F32", 4, 1), ("F32_16X16X1F32", 16, 1), ("F32_32X32X2F32", 16, 1), ("F32_4X4X4F16", 4, 2)]
    shapes += [("F32_16X16X16F16", 4, 2), ("F32_32X32X8F16", 16, 2), ("F32_32X32X4F16", 32, 2)]
    if mcpu == "gfx908":
        return [sample for shape in shapes for sample in mfma(*shape, a)]
    shapes += [("F64_4X4X4F64", 2, 2), ("F64_16X16X4F64", 8, 2)]
    samples = [sample for shape in shapes for sample in mfma(*shape, v)] + mfma("F32_16X16X16F16", 4, 2, a)
    if mcpu != "gfx90a":
        sparse = "V_SMFMAC_F32_16X16X32_F16_e64"
        samples.append(f"{v(0, 4)} = {sparse} {v(44, 2)}, {v(44, 4)}, {v(44)}, 0, 0, {v(0, 4)}, {FLOAT}")
        samples.append(f"{v(64, 4)} = {sparse} {v(44, 2)}, {v(44, 4)}, {v(0)}, 0, 0, {v(64, 4)}, {FLOAT}")
    if mcpu == "gfx950":
        scaled = f"V_MFMA_SCALE_F32_16X16X128_F8F6F4_f4_f4_vgprcd_e64 {v(44, 4)}, {v(44, 4)}"
        for total, first, second in ((0, 44, 44), (64, 0, 44), (64, 44, 0)):
            samples.append(f"{v(total, 4)} = {scaled}, {v(total, 4)}, 4, 4, {v(first)}, {v(second)}, 0, 0, {FLOAT}")
    return samples


def rdna_samples(mcpu, wave_size):
    mask = s(0, wave_size // 32)
    samples = [
        f"{v(0)} = V_MOV_B32_e32 {v(1)}, {VALU}",
        f"{v(1)} = V_MOV_B32_e32 {s(0)}, {VALU}",
        f"{v(2)} = V_ADD_U32_e32 {v(0)}, {v(1)}, {VALU}",
        f"{v(3)} = V_MOV_B32_e32 0, {VALU}",
        f"{v(0)} = V_RCP_F32_e32 {v(1)}, {FLOAT}",
        f"{v(3)} = V_RCP_F32_e32 0, {FLOAT}",
        f"{v(0)} = V_CNDMASK_B32_e32 {v(0)}, {v(1)}, implicit $vcc, {VALU}",
        f"{v(1)} = V_CNDMASK_B32_e64 0, {v(0)}, 0, {v(1)}, {mask}, {VALU}",
        f"V_CMP_EQ_U32_e32 0, {v(0)}, implicit-def $vcc, {VALU}",
        f"{mask} = V_CMP_EQ_U32_e64 0, {v(0)}, {VALU}",
        f"V_CMPX_EQ_U32_nosdst_e32 0, {v(0)}, implicit-def $exec, {VALU}",
        f"{v(2)} = V_PERMLANE16_B32_e64 0, {v(4)}, 0, {s(4)}, 0, {s(4)}, {v(2)}, 0, {VALU}",
        f"{s(0)} = S_MOV_B32 {s(1)}",
        f"{s(1)} = S_MOV_B32 {s(0)}",
        f"{s(6)} = S_MOV_B32 $vcc_lo",
        "$vcc = S_MOV_B64 0" if wave_size == 64 else "$vcc_lo = S_MOV_B32 0",
        "$exec = S_MOV_B64 -1" if wave_size == 64 else "$exec_lo = S_MOV_B32 -1",
        f"{s(0)} = S_LOAD_DWORD_IMM {s(2, 2)}, 0, 0",
        f"{v(5)} = GLOBAL_LOAD_DWORD_SADDR {s(0, 2)}, {v(0)}, 0, 0, {VALU}",
        f"DS_WRITE_B32_gfx9 {v(4)}, {v(0)}, 0, 0, {VALU}",
    ]
    if PROCESSORS[mcpu].generation in (RDNA3, RDNA3_5):
        samples.append(f"{v(0)} = LDS_PARAM_LOAD 0, 0, 0, implicit $m0, {VALU}")
    if PROCESSORS[mcpu].generation in (RDNA1, RDNA2):
        samples += [
            f"{s(0)} = V_READFIRSTLANE_B32 {v(0)}, {VALU}",
            f"{v(5)} = FLAT_LOAD_DWORD {v(6, 2)}, 0, 0, {VALU}, implicit $flat_scr",
            f"{v(5)} = BUFFER_LOAD_DWORD_OFFSET {s(8, 4)}, {s(0)}, 2, 0, 0, {VALU}",
            f"{v(5)} = BUFFER_LOAD_DWORD_OFFSET {s(8, 4)}, 0, 8, 0, 0, {VALU}",
            f"GLOBAL_ATOMIC_FMAX {v(6, 2)}, {v(0)}, 0, 0, {VALU}",
            f"{s(2)} = S_LOAD_DWORD_IMM {s(0, 2)}, 0, 0",
            f"{s(7)} = S_MOV_B32 $exec_lo",
            f"{s(7)} = S_AND_SAVEEXEC_B32 0, implicit-def $exec, implicit-def $scc, {VALU}",
            f"{v(5)} = IMAGE_SAMPLE_C_L_V1_V5_nsa_gfx10 {SCATTERED}, {TEXTURE}, 1, 2{', 0' * 7}, {TEXEL}",
            f"{v(5)} = IMAGE_SAMPLE_D_V1_V6_nsa_gfx10 {SCATTERED}, {v(3)}, {TEXTURE}, 1, 1{', 0' * 7}, {TEXEL}",
            "S_DENORM_MODE 0, implicit-def $mode, implicit $mode",
        ]
    elif wave_size == 32 and mcpu != "gfx1201":
        wmma = f"= V_WMMA_F32_16X16X16_F16_twoaddr_w32 8, {v(8, 8)}, 8, {v(8, 8)}, 8"
        samples += [f"{v(n, 8)} {wmma.replace(v(8, 8), v(24 - n, 8))}, {v(n, 8)}, 0, 0, {VALU}" for n in (8, 16)]
    elif wave_size == 32:
        wmma = f"= V_WMMA_F32_16X16X16_F16_w32_twoaddr 8, {v(8, 4)}, 8, {v(8, 4)}, 8"
        samples += [f"{v(n, 8)} {wmma.replace(v(8, 4), v(24 - n, 4))}, {v(n, 8)}, 0, 0, {VALU}" for n in (8, 16)]
        sparse = f"V_SWMMAC_F32_16X16X32_F16_w32_twoaddr 8, {v(32, 4)}, 8, {v(32, 8)}"
        samples.append(f"{v(24, 8)} = {sparse}, {v(24, 8)}, {v(8)}, 0, 0, 0, {VALU}")
    return samples


def cdna_samples(mcpu):
    if mcpu in LACKING:
        return [sample for sample in CDNA + GCN if not re.search(LACKING[mcpu], sample)]
    return CDNA + {"gfx942": CDNA3, "gfx950": CDNA3 + CDNA4}.get(mcpu, [])


@cache
def llvm_on_pairs(mcpu):
    """And on the triples for the two hazards that take a third instruction."""
    if PROCESSORS[mcpu].has_wgp_mode:
        pairs = list(product(rdna_samples(mcpu, 32), repeat=2))
        accesses = [pair for pair in pairs if mcpu == "gfx1010" and all(re.search(ACCESS, line) for line in pair)]
        across = [[first, "S_CBRANCH_SCC0 %bb.1, implicit $scc", "bb.1:", second] for first, second in accesses]
        return finished_by_llvm(mcpu, [*map(list, pairs), *across])
    samples = cdna_samples(mcpu) + matrix_samples(mcpu)
    cases = [
        *product(samples, repeat=2),
        *((CDNA[0], between, LOAD_FROM_V0) for between in samples if mcpu not in LACKING),
    ]
    # One function is far quicker than thousands, and no hazard outlasts the gap.
    gap = ["S_SLEEP 0", "S_NOP 15", "S_NOP 15", "S_SLEEP 0"]
    [function] = finished_by_llvm(mcpu, [[line for case in cases for line in (*case, *gap)]])
    pieces = [[]]
    for site in function.blocks[0]:
        pieces[-1].append(site)
        if site.instruction.opcode.operation == "s_sleep":
            pieces.append([])
    assert len(pieces) == 2 * len(cases) + 1
    return [function._replace(blocks=[sites]) for sites in pieces[:-1:2]]


def cured_by_us(function):
    code = stripped(function, {"hazard cures", "s_clause"})
    for block in code.blocks:
        block.steps = [step for step in block.steps if not is_disguised_cure(step.instruction)]
    resolve_hazards(code)
    return [block.steps for block in code.blocks]


def is_disguised_cure(instruction):
    """A move to itself and a wait for stores, which no sample is."""
    operation, codes = instruction.opcode.operation, instruction.operands
    return operation == "s_waitcnt_vscnt" or (operation == "v_mov_b32" and codes[0] == codes[1])


def with_nops_summed(text):
    def summed(match):
        return f"{sum(int(count, 0) + 1 for count in re.findall(r's_nop ([0-9a-fx]+)', match[0]))} wait states; "

    return re.sub(r"(s_nop \w+; )+", summed, text)


# The manuals ask for three wait states before any other opcode uses a dot product; llc-22 exempts matrix instructions.
DOT_THEN_MATRIX = r"v_dot[^;]*; 3 wait states; v_(mfma|smfmac)"
# We take an indexed move to touch any register.
INDEXED_MOVE = r"s_movrels[^;]*; 4 wait states; s_buffer"
# Confirmed, but not in llc-22. tests/gcn/finish/test_errata.py has them, and so has test_newer_llvm.py where it can.
NEWER_ERRATA = (
    errata.CHAIN_OF_UNEQUAL_MATRICES, errata.STORE_DATA_WITH_SCALAR_OFFSET, errata.LONG_IMAGE_AFTER_EXEC_WRITE,
    errata.INTERPOLATION_BEFORE_LANE_READ, errata.ZERO_FLAG_AS_DATA, errata.SCATTERED_ADDRESSES,
    errata.STATE_READ_AFTER_PRIORITY,
)  # fmt: skip
# In llc-22, but not among the samples.
UNSAMPLED_ERRATA = (
    errata.STOCHASTIC_FP4_FORWARDING, errata.EXPORT_PRIORITY, errata.EARLY_VGPR_RELEASE, errata.VGPR_RELEASE_WITHOUT_NOP
)  # fmt: skip


def is_unknown_to_llc(erratum, processor):
    return erratum is not None and (erratum in NEWER_ERRATA or not erratum.is_confirmed_on(processor))


def meets_newer_erratum(function):
    processor = function.target.processor
    return any(is_unknown_to_llc(each.erratum, processor) for each in check_function(function, with_precautions=True))


def differences(functions):
    found = []
    for function in functions:
        theirs, ours = (
            with_nops_summed(listing(blocks, function.target)) for blocks in (function.blocks, cured_by_us(function))
        )
        if (
            theirs != ours
            and not re.match(f"{DOT_THEN_MATRIX}|{INDEXED_MOVE}", ours)
            and not meets_newer_erratum(function)
        ):
            found.append(f"LLVM: {theirs}\nours: {ours}")
    return found


FAMILIES = [
    *list(LACKING)[:4],
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1100",
    "gfx1150",
    "gfx1201",
]


@pytest.mark.parametrize("mcpu", FAMILIES)
def test_every_pair_of_samples_gets_the_same_cure(mcpu):
    found = differences(llvm_on_pairs(mcpu))
    assert not found, f"{len(found)} differ:\n" + "\n".join(found[:: len(found) // 14 + 1])


@pytest.mark.parametrize("mcpu", FAMILIES)
def test_the_samples_meet_every_row_at_its_own_distance(mcpu):
    processor = PROCESSORS[mcpu]
    cases = []
    for function in llvm_on_pairs(mcpu):
        sites = [site for block in function.blocks for site in block][:-1]
        wait_states = sum(site.instruction.operands[0] + 1 for site in sites if site.kinds & NOP)
        kept = [site for site in sites if category(site) is None and not is_disguised_cure(site.instruction)]
        if len(kept) < len(sites):
            cases.append((kept, wait_states))

    def decides(hazard, sites, wait_states):
        if not (sites[0].kinds & hazard.producer.kinds and sites[-1].kinds & hazard.consumer.kinds):
            return False
        watch = DistanceWatch.of([hazard], processor)
        for site in sites[:-1]:
            watch.advance(site)
        violation = watch.check(sites[-1])
        return violation is not None and (violation.cure is not Cure.WAIT_STATES or violation.amount == wait_states)

    # LLVM rewrites VCC in its pass for waits, and test_finish_waits.py compares that.
    rows = [row for row in hazards_of(processor) if row.cure not in (Cure.REWRITE_VCC, Cure.SCALAR_WAIT)]
    rows = [
        row for row in rows if not is_unknown_to_llc(row.erratum, processor) and row.erratum not in UNSAMPLED_ERRATA
    ]
    assert [hazard.name for hazard in rows if not any(decides(hazard, *case) for case in cases)] == []


def forwarding_sweep():
    first, second, filler = (f"{v(n)} = V_MOV_B32_e32 0, {VALU}" for n in (0, 1, 3))
    change, use = "$exec = S_MOV_B64 -1", f"{v(2)} = V_ADD_U32_e32 {v(0)}, {v(1)}, {VALU}"
    gaps = product(range(4), range(4), range(7))
    return [[first, *[filler] * a, change, *[filler] * b, second, *[filler] * c, use] for a, b, c in gaps]


def scalar_write_sweep(exposures):
    """Only the last write can be a hazard, and the read comes after up to twenty other instructions."""
    writes = [f"{s(0)} = S_MOV_B32 0", f"{s(0)} = V_READFIRSTLANE_B32 {v(4)}, {VALU}"]
    read, filler = f"{v(1)} = V_MOV_B32_e32 {s(0)}, {VALU}", f"{v(3)} = V_MOV_B32_e32 0, {VALU}"
    cases = product(exposures, writes, (0, 1, 20), (0, 1, 20))
    return [[exposure, *[filler] * a, write, *[filler] * b, read] for exposure, write, a, b in cases]


def replay_sweep():
    """A run ends with a load that overwrites the address of the first, of the last, or of none."""
    run = [f"{v(20 + n)} = GLOBAL_LOAD_DWORD {v(2 * n, 2)}, 0, 0, {VALU}" for n in range(4)]
    ends = [f"{v(result)} = GLOBAL_LOAD_DWORD {v(40, 2)}, 0, 0, {VALU}" for result in (0, 6, 30)]
    return [[*run[:length], *gap, end] for length in range(1, 5) for gap in ([], ["S_SLEEP 0"]) for end in ends]


MASK_READS = [f"{v(1)} = V_CNDMASK_B32_e64 0, {v(0)}, 0, {v(1)}, {s(n, 2)}, {VALU}" for n in (0, 2)]
# The rules that are not rows, each with a target and with code on both sides of its boundaries.
SWEEPS = {
    ForwardingWatch: ("gfx1100", 64, forwarding_sweep()),
    LaneMaskWatch: ("gfx1100", 64, scalar_write_sweep(MASK_READS)),
    ScalarReadWatch: ("gfx1201", 32, scalar_write_sweep([f"{v(1)} = V_MOV_B32_e32 {s(n)}, {VALU}" for n in range(3)])),
    ReplayWatch: ("gfx942", 64, replay_sweep()),
}


@pytest.mark.parametrize("watch", SWEEPS, ids=lambda watch: watch.__name__)
def test_a_rule_that_is_not_a_row_applies_exactly_where_llvms_does(watch):
    mcpu, wave_size, bodies = SWEEPS[watch]
    functions = finished_by_llvm(mcpu, bodies, wave_size=wave_size, kernels=True)

    def has_cure(blocks):
        return any(category(step) == "hazard cures" for block in blocks for step in block)

    theirs = [has_cure(function.blocks) for function in functions]
    assert [has_cure(cured_by_us(function)) for function in functions] == theirs
    assert any(theirs)
    assert not all(theirs)


def test_no_rule_is_without_a_comparison():
    compared = {hazard for mcpu in FAMILIES for hazard in hazards_of(PROCESSORS[mcpu])}
    assert [row.name for each in ALL_PROCESSORS.values() for row in hazards_of(each) if row not in compared] == []
    targets = [Target(processor, size) for processor in PROCESSORS.values() for size in processor.wave_sizes]
    watches = {type(watch) for target in targets for watch in watches_for(target, True)}
    assert watches == {DistanceWatch, ParityWatch, *SWEEPS}  # No LLVM that we can run knows of the second.


@pytest.mark.parametrize("mcpu", ["gfx1010", "gfx1030"])
def test_a_branch_over_63_dwords_is_padded_where_llvms_is(mcpu):
    branch = "S_CBRANCH_SCC0 %bb.2, implicit $scc"
    bodies = [[branch, "bb.1:", *["S_SLEEP 0"] * length, "bb.2:"] for length in (62, 63, 64)]
    for length, function in enumerate(finished_by_llvm(mcpu, bodies, kernels=True), 62):
        code = stripped(function, {"hazard cures"})
        ours = reread(code, encode_code(code).data)
        assert listing(ours.blocks, ours.target) == listing(function.blocks, function.target)
        assert ours.blocks[0][-1].instruction.operands == [64 if (mcpu, length) == ("gfx1010", 63) else length]
        assert check_function(ours) == []


@pytest.mark.parametrize("mcpu", ["gfx908", "gfx90a", "gfx942", "gfx950"])
def test_every_matrix_instruction_takes_as_many_passes(mcpu):
    opcodes = [opcode for opcode in opcode_table(PROCESSORS[mcpu]) if opcode.flags & MATRIX]
    texts, bodies = [], []
    for opcode in opcodes:
        sizes = [operand.wave64_dwords if operand.wave64_dwords > 0 else 8 for operand in opcode.operands]
        files = "avvv" if "smfmac" in opcode.name else "avvavv"[: len(sizes)]
        operands = [f"{file}[0:{size - 1}]" for file, size in zip(files, sizes, strict=True)]
        texts.append((f"{opcode.name} {', '.join(operands)}", sizes))
    command = ["llvm-mc-22", "-triple=amdgcn", f"-mcpu={mcpu}", "-show-inst"]
    shown = subprocess.run(command, input="\n".join(text for text, _ in texts), capture_output=True, text=True)
    names = re.findall(r"MCInst #\d+ (\w+?)_(?:gfx9\w+|vi)\b", shown.stdout)
    for name, (_, (size, first, second, *_)) in zip(names, texts, strict=True):
        if "SMFMAC" in name:
            forms = [f"{name}_e64 {v(0, first)}, {v(0, second)}, {v(0)}, 0, 0, {a(0, size)}"]
        elif "F8F6F4" in name:
            scales = f", {v(0)}, {v(0)}, 0, 0" * ("SCALE" in name)
            forms = [
                f"{name[:-6]}_{one}_{other}_e64 {v(0, int(one[1]))}, {v(0, int(other[1]))}, {a(0, size)}, {formats}"
                + scales
                for one, other, formats in (("f8", "f8", "0, 1"), ("f4", "f8", "4, 0"), ("f6", "f4", "2, 4"))
            ]
        else:
            forms = [f"{name}_e64 {v(0, first)}, {v(0, second)}, {a(0, size)}, 0, 0, 0"]
        reader = f"{v(0)} = V_ACCVGPR_READ_B32_e64 {a(0)}, {VALU}"
        bodies += [[f"{a(0, size)} = {form}, {FLOAT}", reader] for form in forms]
    assert len(bodies) >= 20
    assert differences(finished_by_llvm(mcpu, bodies)) == []


def is_missed_shortcut(function, finding):
    """Counting wait states backwards, LLVM enters each block once, and so can miss the shorter of two paths to it."""
    [block] = [block for block in function.blocks if finding.cause in block]
    is_in_same_block = finding.cause.offset < finding.offset <= block[-1].offset
    return "wait state" in finding.message and block[-1].destination is not None and not is_in_same_block


@pytest.mark.parametrize(
    ("mcpu", "wave_size", "kernels"),
    [
        *((mcpu, 64, False) for mcpu in ("gfx600", "gfx803", "gfx908", "gfx90a", "gfx942", "gfx950")),
        ("gfx1010", 32, True),
        ("gfx1010", 64, True),
        ("gfx1100", 64, True),
        ("gfx1150", 64, True),
        ("gfx1100", 32, False),
        ("gfx1201", 32, False),
        ("gfx1201", 32, True),
        ("gfx1201", 64, True),
    ],
)
def test_random_code_with_branches(mcpu, wave_size, kernels):
    """The checker accepts what LLVM makes of it, and we insert no more."""
    random = Random(1)
    if mcpu in LACKING:
        choices = [[sample for sample in cdna_samples(mcpu) if not re.search("V_INTERP|MOVRELS", sample)]]
    elif mcpu.startswith("gfx9"):
        # Of several matrix or dot results that reach an operand, LLVM heeds only one, and we heed all.
        plain = [sample for sample in cdna_samples(mcpu) if "V_DOT" not in sample]
        choices = [plain + 8 * [matrix] for matrix in matrix_samples(mcpu)]
    else:
        choices = [[sample for sample in rdna_samples(mcpu, wave_size) if "SAVEEXEC" not in sample]]
    bodies = [random_body(random, random.choice(choices), 14) for _ in range(200)]
    functions = finished_by_llvm(mcpu, bodies, wave_size=wave_size, kernels=kernels)
    alarms = [
        f"{finding.message} at {finding.offset:#x}: {listing(function.blocks, function.target)}"
        for function in functions
        for finding in check_function(function)
        if finding.kind == "hazard"
        and finding.erratum not in NEWER_ERRATA
        and not is_missed_shortcut(function, finding)
    ]
    assert not alarms, f"{len(alarms)} alarms:\n" + "\n".join(sorted(alarms, key=len)[:3])
    functions = [function for function in functions if not meets_newer_erratum(function)]
    theirs = sum(category(site) == "hazard cures" for each in functions for block in each.blocks for site in block)
    ours = sum(category(step) == "hazard cures" for each in functions for block in cured_by_us(each) for step in block)
    assert 0 < ours <= theirs


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx1150"])
def test_a_wave_yields_after_its_exports_where_llvms_does(mcpu):
    export = f"EXP 0, {v(0)}, {v(0)}, {v(0)}, {v(0)}, 0, 0, 15, {VALU}"
    [function] = finished_by_llvm(mcpu, [[export, export, "S_SLEEP 0", export]], convention="amdgpu_ps")
    code = stripped(function, {"hazard cures", "waits"})
    code.blocks[0].steps = [step for step in code.blocks[0].steps if step.instruction.opcode.name != "s_setprio"]
    resolve_hazards(code)
    assert listing([code.blocks[0].steps], code.target) == listing(function.blocks, code.target)


def test_conversions_that_write_one_byte(tmp_path):
    calls = [
        *(f"cvt.scalef32.pk.fp4.f32(i32 %old, float 1.0, float 2.0, float 4.0, i32 {byte})" for byte in range(4)),
        *(
            f"cvt.scalef32.sr.pk.fp4.f16(i32 %old, <2 x half> zeroinitializer, i32 %old, float 4.0, i32 {byte})"
            for byte in range(4)
        ),
        *(f"cvt.scalef32.sr.fp8.f16(i32 %old, half 1.0, i32 %old, float 4.0, i32 {byte})" for byte in range(4)),
        *(f"cvt.sr.bf8.f32(float 1.0, i32 %old, i32 %old, i32 {byte})" for byte in range(4)),
        *(f"cvt.pk.fp8.f32(float 1.0, float 2.0, i32 %old, i1 {is_high})" for is_high in ("false", "true")),
    ]
    function = (
        "define i32 @f{}(i32 %old) {{ %new = call i32 @llvm.amdgcn.{} %used = mul i32 %new, %new ret i32 %used }}\n"
    )
    source = tmp_path / "conversions.ll"
    source.write_text("".join(function.format(*numbered) for numbered in enumerate(calls)))
    functions = read_functions(read_object(llvm_tools.llc(source, "gfx950")))
    assert 0 < sum("s_nop" in listing(each.blocks, each.target) for each in functions) < len(calls)
    assert differences(functions) == []


def test_llvm_misses_a_wait_after_inline_assembly_that_writes_an_sgpr(tmp_path):
    """The one finding in its code for the corpus. It does wait after the same write by an instruction of its own."""
    source = tmp_path / "writes.ll"
    source.write_text("""
        define i32 @inline() { %x = call i32 asm "s_mov_b32 $0, 5", "=s"() ret i32 %x }
        define i32 @own(i32 inreg %a) { %x = mul i32 %a, %a ret i32 %x }""")
    inline, own = read_functions(read_object(llvm_tools.llc(source, "gfx1201")))
    assert [finding.kind for finding in check_function(inline)] == ["hazard"]
    assert check_function(own) == []
    assert re.search(r"s_mul_i32 s0, s0, s0; s_wait_alu[^;]*; v_mov_b32_e32 v0, s0", listing(own.blocks, own.target))
