"""Every opcode and encoding, with llvm-mc and llvm-objdump as the judges."""

import random
import re
from functools import cache

import pytest

from support.isa_samples import FAMILIES, SIBLINGS, legal_instructions, random_instruction, target_of
from support.paths import EXAMPLES
from tools.check import assembler, encodings
from tools.opcodes.inherit import MODELS
from tools.opcodes.llvm import Llvm
from wavesmith.errors import CompileError, Error
from wavesmith.isa.decoder import Decoder
from wavesmith.isa.encoder import Encoder
from wavesmith.isa.legality import find_violation
from wavesmith.isa.opcode import ACCEPTS_INLINE
from wavesmith.isa.operands import INLINE_HALF, INLINE_INVERSE_TWO_PI, LITERAL, constant_bits
from wavesmith.isa.parser import parse_instruction
from wavesmith.isa.printer import format_instruction
from wavesmith.isa.syntax.quirks import is_beyond_llvm
from wavesmith.isa.table import opcode_table
from wavesmith.location import Location

TARGETS = [*map(target_of, FAMILIES), target_of("gfx1100", 64), target_of("gfx1200", 64)]
MAIN_TARGETS = [target_of(name) for name in ("gfx942", "gfx1100", "gfx1200")]
EXAMPLE_FILES = sorted(EXAMPLES.glob("*.ll"))


def for_each(targets):
    return pytest.mark.parametrize("target", targets, ids=lambda target: f"{target.processor.name}-{target.wave_size}")


def llvm_for(target):
    return Llvm(target.processor.name, f"+wavefrontsize{target.wave_size}")


@cache
def samples(target):
    """Instructions with their text and bytes, less the few that are printed as data."""
    instructions = legal_instructions(target, each=2)
    printed = [(instruction, format_instruction(instruction, target)) for instruction in instructions]
    spelt = [(one, text, Encoder(target).encode(one)) for one, text in printed if not text.startswith(".long")]
    assert len(spelt) > 0.85 * len(instructions)
    return spelt


def assembled(text, target):
    try:
        return Encoder(target).encode(parse_instruction(text, target, Location("test.s", 1)))
    except CompileError as error:
        return error.message


def disagreements(texts, target):
    """The texts that LLVM takes and that we do not assemble to its bytes."""
    codes = llvm_for(target).assemble(texts)
    assert sum(code is not None for code in codes) > len(texts) / 2
    return [text for text, code in zip(texts, codes, strict=True) if code and assembled(text, target) != code]


@for_each(TARGETS)
def test_llvm_assembles_our_text_to_our_bytes(target):
    codes = llvm_for(target).assemble([text for _, text, _ in samples(target)])
    assert [text for (_, text, ours), theirs in zip(samples(target), codes, strict=True) if ours != theirs] == []


@for_each([target for target in TARGETS if target.processor.generation not in MODELS])
def test_we_assemble_llvms_text(target):
    # With a literal, LLVM prints some constants in a form that it does not read back.
    codes = [code for instruction, _, code in samples(target) if LITERAL not in instruction.operands]
    results = zip(codes, llvm_for(target).round_trip(codes), strict=True)
    faithful = {result[0]: code for code, result in results if result and result[1] == code}
    assert len(faithful) > 0.8 * len(codes)
    assert [text for text, code in faithful.items() if assembled(text, target) != code] == []


def test_register_halves_printed_as_data_are_llvms_too():
    target = target_of("gfx1200")
    halves = [
        instruction
        for instruction in legal_instructions(target, each=2)
        if instruction.modifiers.get("op_sel") and min(instruction.operands) > LITERAL
    ]
    texts = [format_instruction(instruction, target) for instruction in halves]
    data = [re.fullmatch(r"\.long (.*) /\* (.*) \*/", text) for text in texts if text.startswith(".long")]
    words = [b"".join(int(word, 16).to_bytes(4, "little") for word in match[1].split(",")) for match in data]
    assert len(data) > 100
    assert Llvm("gfx1200", "+real-true16").assemble([match[2] for match in data]) == words


@for_each(MAIN_TARGETS)
def test_without_a_suffix_we_choose_llvms_encoding(target):
    # LLVM folds a modifier into a constant of any type, and loses v_cndmask's second |abs| in short DPP.
    plain = [text for _, text, _ in samples(target) if not re.search(r"neg\(|\|-?\d|v_cndmask.*dpp", text)]
    assert disagreements([re.sub(r"_e32|_e64|_dpp|_sdwa", "", text) for text in plain], target) == []


@for_each(MAIN_TARGETS)
def test_what_we_call_illegal_llvm_cannot_assemble(target):
    rng = random.Random(1)
    refused = {}
    for opcode in opcode_table(target.processor):
        instruction = random_instruction(rng, opcode, rng.choice([*opcode.encodings][:2]), target)
        violation = find_violation(instruction, target)
        if (
            violation
            and not is_beyond_llvm(instruction, target.processor)
            and re.search("multiple|even|constant bus|the offset|past the last", violation.message)
        ):
            refused[format_instruction(instruction, target)] = violation
    texts = [text for text in refused if "_e32" in text or "_e64" in text or text[:2] != "v_"]
    assert len(texts) > 20
    assert [text for text, code in zip(texts, llvm_for(target).assemble(texts), strict=True) if code] == []


@for_each(MAIN_TARGETS)
def test_no_flipped_bit_goes_unnoticed(target):
    """The decoder refuses the bytes, or makes of them what LLVM does."""
    rng = random.Random(2)
    flipped = [
        (int.from_bytes(code, "little") ^ 1 << rng.randrange(8 * len(code))).to_bytes(len(code) + 4, "little")
        for instruction, _, code in samples(target)
        if "SDWA" not in instruction.encoding  # An undefined selection crashes llvm-objdump.
    ]
    decoder = Decoder(target)
    wrong, compared = [], 0
    for code, result in zip(flipped, llvm_for(target).round_trip(flipped), strict=True):
        if result is None or not code.startswith(result[1]):
            continue
        try:
            instruction, size = decoder.decode(code, 0)
        except Error:
            if not re.match(r"v_pk_fmac|s_endpgm|v_dual.*lds_direct", result[0]):
                wrong.append(result[0])
            continue
        compared += 1
        if size != len(result[1]) or Encoder(target).encode(instruction) != result[1]:
            wrong.append(result[0])
    assert compared > len(flipped) / 2
    assert wrong == []


@for_each([target_of(name) for name in ("gfx950", "gfx1100", "gfx1200")])
def test_operand_types_make_the_same_bits_inline(target):
    """LLVM inlines the bits of 1.0 only where they are 1.0 in the operand's own format."""
    texts = {}
    for instruction, _, _ in samples(target):
        opcode = instruction.opcode
        # LLVM does not know the formats of scalar halves and of accumulators.
        if instruction.encoding not in ("VOP3", "VOP3P", "SOP1", "SOP2", "SOPC") or re.match(
            r"s_.*f16|v_s_.*f16|v_wmma", opcode.operation
        ):
            continue
        for index, operand in enumerate(opcode.operands):
            if operand.accepts & ACCEPTS_INLINE and operand.type != "i16" and not operand.is_half:
                marked = type(instruction)(opcode, instruction.encoding, list(instruction.operands), literal=0x1234)
                marked.operands[index] = INLINE_HALF + 2
                if marked.operands.count(INLINE_HALF + 2) == 1 and INLINE_INVERSE_TWO_PI not in marked.operands:
                    bits = constant_bits(INLINE_HALF + 2, operand.type)
                    text = format_instruction(marked, target).replace(" 1.0", f" {bits:#x}")
                    texts[text] = Encoder(target).encode(marked)
    texts = {text: code for text, code in texts.items() if assembled(text, target) == code}
    assert len(texts) > 1000
    codes = llvm_for(target).assemble(list(texts))
    assert [text for text, code in zip(texts, codes, strict=True) if code != texts[text]] == []


@for_each([target_of("gfx942"), target_of("gfx1100")])
def test_numbers(target):
    templates = [
        "s_mov_b32 s0, {}", "s_mov_b64 s[0:1], {}", "v_add_f32 v0, {}, v1", "v_add_f16 v0, {}, v1",
        "v_fract_f64 v[0:1], {}", "v_cvt_f16_u16 v0, {}", "v_pk_add_f16 v0, {}, v1", "v_pk_add_u16 v0, {}, v1",
        "s_movk_i32 s0, {}",
    ]  # fmt: skip
    numbers = [
        "0", "64", "65", "-16", "-17", "-100", "0xffff", "0x8000", "0xffffffff", "0xfffffff0", "0x3ff00000", "1.5",
        "-0.0", "0.0", "-4.0", "1e3", "0x1.8p1", "010", "0b101", "'a'", "1+2*3", "1|2+4", "~0 >> 60", "-7/2", "-7%4",
        "3 < 4", "1 && 0 || 2", "!5", "max(3, 90, 4)",
    ]  # fmt: skip
    texts = [template.format(number) for template in templates for number in numbers]
    # Where a 16-bit integer belongs, LLVM takes a float's low bits, which are 0; wavesmith refuses.
    floats = [f"v_cvt_f16_u16 v0, {number}" for number in ("1.5", "-0.0", "1e3", "0x1.8p1")]
    assert disagreements(texts, target) == [*floats, "s_movk_i32 s0, 0.0"]


@pytest.mark.parametrize("family", sorted({*FAMILIES} - {*SIBLINGS}))
def test_llcs_code_for_the_examples(family):
    codes = {code for example in EXAMPLE_FILES for code in encodings.instructions_of(example, family)}
    assert len(codes) > 100
    assert encodings.failures(sorted(codes), family) == []


def test_the_check_of_a_folder_of_tests_counts_what_differs():
    lines = [
        "width = 2",
        "tbuffer_load_format_x v1, off, s[4:7], dfmt:15, nfmt:width, s1",
        "s_sendmsg sendmsg(MSG_GS, GS_OP_EMIT, 1)",
        "v_fract_f64 v[0:1], 0.1",  # llvm-mc drops the low half.
        "v_frob v0",
    ]
    outcomes = assembler.outcomes(assembler.Llvm("gfx600"), lines, set())
    assert [outcome is None for outcome in outcomes] == [True, True, False]
