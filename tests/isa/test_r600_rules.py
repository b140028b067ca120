"""The R600 family's encodings and rules. Expected bytes are llc-22's, and the rules' examples are the manual's."""

import itertools
import random

import pytest

import wavesmith
from support.r600_programs import alu, bundle, finished, when
from wavesmith.isa.r600.decoder import decode
from wavesmith.isa.r600.encoder import encode, encode_alu
from wavesmith.isa.r600.layouts import layouts
from wavesmith.isa.r600.opcodes import opcodes
from wavesmith.isa.r600.ports import swizzles_fit
from wavesmith.isa.r600.printer import format_instruction
from wavesmith.isa.r600.processors import CHIPS
from wavesmith.isa.r600.program import FetchClause, Flow, TextureFetch, VertexFetch, instructions_of
from wavesmith.isa.r600.rules import violations
from wavesmith.isa.r600.stack import entries_in_use, entries_to_declare, may_push_before


def problems(program, mcpu="cypress", gprs=16, entries=4):
    return [each.message for each in violations(finished(program, mcpu), CHIPS[mcpu], gprs, entries)]


@pytest.mark.parametrize(
    ("mcpu", "text", "code"),
    [
        ("cypress", "LSHL_INT T0.W T0.X #2", "00a01f00900b0060"),
        ("cypress", "BFE_INT T2.W T1.X 0.0 PV.Y", "01001f00fea44060"),
        ("cypress", "LDS_ADD_RET T0.W T1.W", "002c800100200204"),
        ("cypress", "SETGT_UINT T4.W T1.W T3.W bank_swizzle=2", "016c8001101f8860"),
        ("r600", "SIN T0.Y T1.W", "010c0000106e0020"),
    ],
)
def test_known_bytes(mcpu, text, code):
    (instruction,) = bundle(text, mcpu).instructions
    assert encode_alu(instruction, layouts(CHIPS[mcpu]).scale_shift).to_bytes(8, "little").hex() == code


@pytest.mark.parametrize("mcpu", ["r600", "rv770", "cypress", "cayman"])
def test_whatever_decodes_encodes_to_the_same_bytes(mcpu):
    chip, generator, decoded = CHIPS[mcpu], random.Random(1), 0
    fetches = [
        TextureFetch(operation="SAMPLE", gpr=1, source_gpr=2, resource=3),
        VertexFetch(gpr=1, source_gpr=0, buffer=1),
    ]
    clause = alu("CNDE T1.X T2.Y -T3.Z KC0[1].W", "ADD T1.Y |PV.X| T0.X", mcpu=mcpu)
    original = encode(finished([Flow("JUMP", 2, 1), FetchClause("TEX", fetches), clause], mcpu), chip).code
    for _ in range(600):
        code = bytearray(original)
        code[generator.choice([*range(8), *range(32, len(code))])] ^= 1 << generator.randrange(8)
        try:
            program = decode(bytes(code), chip)
        except wavesmith.Error:
            continue
        decoded += 1
        assert encode(program, chip).code == code
        assert all(map(format_instruction, instructions_of(program)))
    assert 300 < decoded < 600


@pytest.mark.parametrize("chip", CHIPS.values(), ids=CHIPS)
def test_no_two_opcodes_share_a_number(chip):
    table = opcodes(chip).alu
    assert len({(opcode.form, opcode.number) for opcode in table.values()}) == len(table)


@pytest.mark.parametrize(("swizzles", "fits"), [((0, 0, 0), False), ((0, 4, 3), True), ((0, 4, 0), False)])
def test_read_ports(swizzles, fits):
    texts = ("MUL T0.X T1.X T2.X", "MUL T0.Y T3.X T1.Y", "MUL T0.Z T2.X T1.Y")
    made = bundle("; ".join(f"{text} bank_swizzle={each}" for text, each in zip(texts, swizzles, strict=True)))
    assert swizzles_fit(made.slots) == fits


@pytest.mark.parametrize(
    ("bundles", "message"),
    [
        (["ADD T0.X T1.X T2.X; ADD T0.Y T3.X T4.X"], "do not fit the ports"),
        (["MOV T0.X T1.X; MULADD T1.X 1.0 0.5 KC0[0].X"], "do not fit the ports"),
        (["ADD T0.X KC0[0].X KC0[0].Z; MOV T0.Y KC0[1].X"], "pairs of constants"),
        (["MOV T0.X KC0[16].X"], "has not locked"),
        (["MOV T0.X PV.X"], "nothing in the x slot"),
        (["MOV T0.X T1.X", "MOV T0.X PS"], "nothing in the trans slot"),
        (["MOV T0.X T1[AR].X"], "no MOVA_INT"),
        (["MOVA_INT T0.X T1.X write=0", "MOVA_INT T0.X T1.X write=0; MOV T0.Y T1[AR].Y"], "cannot use it"),
        (["MOV T0.X T16.X"], "T16 is beyond the 16 registers"),
        (["MOV T0.X T124.X"], "has not been written"),
        (["MOV T0.X OQAP"], "queue is empty"),
        (["LDS_READ_RET T0.X"], "still in the LDS queue"),
        (["LDS_READ_RET T0.X", "ADD_INT T0.X OQAP OQB"], "queue is empty"),
        (["DOT4 T0.X T1.X T1.X; DOT4 T0.Y T1.Y T1.Y"], "must fill the slots x to w"),
        (["MOV T0.X T1.X; BCNT_INT T1.X T1.Y"], "cannot run in the trans slot"),
        (["MOV T0.X T1.X; MOV T0.Y T1.Y slot=4"], "the free y slot would take it"),
        (["KILLGT T0.X T1.X T1.Y; PRED_SETE T0.Y T1.X T1.Y"], "only one PRED_SET or KILL"),
        (["MOV T0.X T1.X update_mask=1"], "only a PRED_SET"),
        (["MBCNT_32LO_ACCUM_PREV_INT T0.X -1"], "in the slot above"),
        (["MOV T0.X #5"] * 65, "has 130 words"),
    ],
)
def test_broken_bundles(bundles, message):
    found = problems([alu(*bundles)])
    assert found and all(message in each for each in found)


def test_an_instruction_in_a_slot_that_it_cannot_use_still_decodes():
    chip = CHIPS["r600"]
    code = encode(finished([alu("ASHR_INT T0.Y T1.X 1 slot=1; MOV T0.Z T1.X", mcpu="r600")], "r600"), chip).code
    assert [each.message for each in violations(decode(code, chip), chip, 2, 0)] == ["it cannot run in the y slot"]


def test_cayman_needs_copies_of_a_transcendental():
    def copies(channels):
        return [alu("; ".join(f"SIN T1.{channel} T0.X" for channel in channels), mcpu="cayman")]

    assert not problems(copies("XYZ"), "cayman")
    assert "x to z" in problems(copies("XY"), "cayman")[0]


def test_fetch_clauses():
    def clause(count, operation="SAMPLE"):
        return [FetchClause("TEX", [TextureFetch(operation=operation, gpr=1, source_gpr=0, resource=0)] * count)]

    assert not problems(clause(9), "rv770")
    assert problems(clause(9), "r600") == ["the clause has 9 fetches, but r600 allows 8"]
    assert "both gradients" in problems(clause(1, "SAMPLE_G"))[0]


def nested_ifs(depth):
    return [when("T0.X") for _ in range(depth)] + [Flow("POP", depth + 1 + at, 1) for at in range(depth)]


@pytest.mark.parametrize(("mcpu", "deepest"), [("rv770", 2), ("cypress", 3), ("cayman", 4)])
def test_one_stack_entry(mcpu, deepest):
    assert not problems(nested_ifs(deepest), mcpu, entries=1)
    assert problems(nested_ifs(deepest + 1), mcpu, entries=1) == [
        "the stack needs 2 entries, but the configuration gives it 1"
    ]


@pytest.mark.parametrize(("mcpu", "deepest"), [("redwood", 3), ("barts", 3), ("cedar", 7)])
def test_the_erratum_of_deep_pushes(mcpu, deepest):
    assert not problems(nested_ifs(deepest), mcpu)
    assert "saves a wrong mask" in problems(nested_ifs(deepest + 1), mcpu)[0]


def test_the_erratum_of_nested_loops():
    program = [
        Flow("LOOP_START_DX10", 6), Flow("LOOP_START_DX10", 5), when("T0.X"), Flow("POP", 4, 1),
        Flow("LOOP_END", 2), Flow("LOOP_END", 1),
    ]  # fmt: skip
    assert not problems(program, "cypress")
    assert "saves a wrong mask" in problems(program, "cayman")[0]
    assert not may_push_before(CHIPS["cayman"], 2, 0)


def test_what_a_compiler_declares_is_enough():
    for chip, loops, pushes in itertools.product(CHIPS.values(), range(3), range(10)):
        assert entries_to_declare(loops, pushes) >= entries_in_use(chip, loops, pushes)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ([Flow("POP", 1, 1)], "lacks the mask"),
        ([when("T0.X"), Flow("JUMP", 3), Flow("POP", 3, 1)], "differs between the paths"),
        ([Flow("LOOP_BREAK", 1)], "in no loop"),
        ([Flow("LOOP_START_DX10", 3), when("T0.X"), Flow("LOOP_END", 1)], "none is on top"),
        ([Flow("JUMP", 9)], "leaves the program"),
        ([Flow("JUMP", 0)], "backwards"),
    ],
)
def test_broken_control_flow(program, message):
    assert any(message in each for each in problems(program))
