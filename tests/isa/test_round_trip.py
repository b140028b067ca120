"""The encoder, decoder, printer and parser undo one another, and refuse what they cannot handle."""

import random
import re

import pytest

from support.isa_samples import FAMILIES, legal_instructions, target_of
from wavesmith.errors import CompileError, Error
from wavesmith.isa.decoder import Decoder
from wavesmith.isa.encoder import Encoder, instruction_size
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.operands import LITERAL, OFF, VGPR0
from wavesmith.isa.parser import parse_instruction
from wavesmith.isa.printer import format_instruction
from wavesmith.isa.table import opcode_table
from wavesmith.location import Location

HERE = Location("test.s", 1)
RDNA3 = target_of("gfx1100")


def contents(instruction):
    if instruction.encoding == "VOPD":
        return contents(instruction.x), contents(instruction.y)
    modifiers = {name: value for name, value in instruction.modifiers.items() if name != "vaddr_dwords"}
    return instruction.opcode, instruction.encoding, instruction.operands, modifiers, instruction.literal


@pytest.mark.parametrize("family", FAMILIES)
def test_every_encoding_survives_bytes_and_text(family):
    target = target_of(family)
    encoder, decoder = Encoder(target), Decoder(target)
    for instruction in legal_instructions(target, each=1):
        code = encoder.encode(instruction)
        decoded, size = decoder.decode(b"\xff" * 4 + code + b"\xff" * 4, 4)
        text = format_instruction(instruction, target)
        assert size == len(code) == instruction_size(instruction), text
        assert (decoded.opcode, decoded.operands) == (instruction.opcode, instruction.operands), text
        assert encoder.encode(decoded) == code, text
        parsed = parse_instruction(re.sub(r"^\.long.*/\* (.*) \*/", r"\1", text), target, HERE)
        assert contents(parsed) == contents(decoded), text


@pytest.mark.parametrize("family", ["gfx600", "gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1200"])
def test_random_bytes_are_an_instruction_that_prints_or_an_error(family):
    target = target_of(family)
    decoder, rng = Decoder(target), random.Random(0)
    refused = 0
    for _ in range(5000):
        try:
            instruction, _ = decoder.decode(rng.randbytes(rng.choice([0, 3, 4, 8, 16, 20, 20])), 0)
        except Error:
            refused += 1
        else:
            assert instruction.opcode.name.removeprefix("v_") in format_instruction(instruction, target)
    assert 1000 < refused < 4500


@pytest.mark.parametrize("family", ["gfx700", "gfx942", "gfx1030", "gfx1200"])
def test_damaged_text_is_an_instruction_or_a_located_error(family):
    target = target_of(family)
    rng = random.Random(0)
    junk = [
        *"[](),:|-@'\"é²\t/.",
        "",
        "::",
        "1e999",
        "9" * 40,
        "0x",
        "v300",
        "1.5",
        "off",
        "null",
        "neg(",
        "x@abs32@lo",
    ]
    refused = 0
    for instruction in legal_instructions(target, each=1):
        tokens = re.findall(r"\w+|\W", format_instruction(instruction, target))
        tokens[rng.randrange(len(tokens))] = rng.choice(junk + tokens)
        text = "".join(tokens)
        try:
            assert Encoder(target).encode(parse_instruction(text, target, HERE))
        except CompileError as error:
            assert 1 <= error.location.column <= len(text) + 1
            refused += 1
    assert refused > 500


def test_the_write_back_that_llc_emits_for_gfx90a_is_decoded():
    target = target_of("gfx90a")
    instruction, size = Decoder(target).decode(bytes.fromhex("00c0a0e000000000"), 0)
    assert (format_instruction(instruction, target), size) == ("buffer_wbl2", 8)


def test_a_cut_off_literal_is_an_error():
    code = Encoder(RDNA3).encode(parse_instruction("s_mov_b32 s0, 0x1234", RDNA3, HERE))
    with pytest.raises(Error, match="ends in the middle"):
        Decoder(RDNA3).decode(code[:6], 0)


@pytest.mark.parametrize(
    ("operation", "encoding", "operands", "modifiers"),
    [
        ("global_load_b32", "GLOBAL", [VGPR0, VGPR0, OFF], {"offset": 4096}),
        ("flat_load_b32", "FLAT", [VGPR0, VGPR0], {"offset": -4}),
        ("v_add_f32", "VOP2", [VGPR0, VGPR0, VGPR0], {"neg": 1}),
        ("v_and_b32", "VOP3", [VGPR0, VGPR0, VGPR0], {"neg": 1}),
        ("v_and_b32", "VOP2", [VGPR0, VGPR0, VGPR0], {"src0_sel": 0}),
        ("v_mov_b32", "VOP1", [VGPR0, VGPR0], {"dpp_ctrl": 0}),
        ("v_add_f32", "VOP2", [VGPR0, VGPR0, 4], {}),
        ("v_add_f16", "VOP2", [VGPR0 + 128, VGPR0, VGPR0], {}),
        ("v_cmp_eq_u32", "VOPC", [4, VGPR0, VGPR0], {}),
        ("v_add3_u32", "VOP3_DPP", [VGPR0, VGPR0, VGPR0, LITERAL], {}),
        ("s_branch", "SOPP", [1 << 16], {}),
        ("s_branch", "SOPP", [1 << 15], {}),
    ],
)
def test_the_encoder_drops_no_bits(operation, encoding, operands, modifiers):
    instruction = Instruction(opcode_table(RDNA3.processor)[operation], encoding, operands, modifiers)
    with pytest.raises((KeyError, ValueError)):
        Encoder(RDNA3).encode(instruction)
