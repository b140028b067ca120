"""The text of a code object assembles to the same program, or holds an .error that says why it would not."""

import random
from io import BytesIO

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import wavesmith
from support.assembling import LOOKUP, build
from support.isa_samples import legal_instructions, target_of
from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.isa.encoder import Encoder

LOADED = 2  # SHF_ALLOC


def as_words(data):
    return ".long " + ", ".join(map(hex, np.frombuffer(data, np.uint32)))


def loaded_parts(image):
    """What a linker takes from a relocatable object, read without wavesmith."""
    file = ELFFile(BytesIO(image))
    sections = list(file.iter_sections())

    def place(symbol, addend=0):
        index = symbol["st_shndx"]
        home = sections[index].name if isinstance(index, int) and index < len(sections) else (index, symbol.name)
        return home, (symbol["st_value"] + addend) % (1 << 64)

    parts = set()
    for section in sections:
        if section["sh_type"] in ("SHT_PROGBITS", "SHT_NOBITS") and section["sh_flags"] & LOADED and section["sh_size"]:
            content = section.data() if section["sh_type"] == "SHT_PROGBITS" else section["sh_size"]
            parts.add((section.name, section["sh_flags"] & 7, content))
        elif section["sh_type"] == "SHT_RELA" and sections[section["sh_info"]]["sh_flags"] & LOADED:
            for entry in (each for each in section.iter_relocations() if each["r_info_type"]):
                target = place(sections[section["sh_link"]].get_symbol(entry["r_info_sym"]), entry["r_addend"])
                parts.add((sections[section["sh_info"]].name, entry["r_offset"], entry["r_info_type"], target))
        elif section["sh_type"] == "SHT_SYMTAB":
            defined = (each for each in section.iter_symbols() if each["st_shndx"] != "SHN_UNDEF")
            parts |= {(each.name, place(each)) for each in defined if each["st_info"]["bind"] != "STB_LOCAL"}
    return parts


def has_distinct_section_names(image):
    names = [section.name for section in ELFFile(BytesIO(image)).iter_sections()]
    return len(set(names)) == len(names)


@pytest.mark.parametrize("mcpu", ["gfx600", "gfx803", "gfx90a", "gfx950", "gfx1010", "gfx1100", "gfx1200"])
def test_instructions_with_flipped_bits_keep_their_bytes(mcpu):
    rng, target, code = random.Random(0), target_of(mcpu), b""
    for instruction in rng.sample(legal_instructions(target, 1), 600):
        encoded = Encoder(target).encode(instruction)
        flips = sum({1 << rng.randrange(8 * len(encoded)) for _ in range(rng.randint(1, 3))})
        code += (int.from_bytes(encoded, "little") ^ flips).to_bytes(len(encoded), "little")
    assert assemble(build(as_words(code), mcpu).assembly, "again.s").sections[".text"].data == code


@pytest.mark.parametrize(
    ("mcpu", "text"),
    [
        ("gfx1010", "s_branch 63\n.rept 64\ns_sleep 1\n.endr"),  # A label there would bring an s_nop.
        ("gfx1100", "s_branch 1\ns_mov_b32 s0, 0x12345\ns_branch 500\ns_branch -500"),
        ("gfx1100", ".long 0xbe8000ff, 1, 0x7e0002ff, 0x3f800000"),  # Literals that could be inline.
    ],
)
def test_odd_code_keeps_its_bytes(mcpu, text):
    original = build(text, mcpu)
    assert build(original.assembly).relocatable() == original.relocatable()


def test_the_wave_size_survives_without_a_kernel():
    original = build("v_cmp_eq_u32 vcc, v0, v1\nv_cndmask_b32 v0, v1, v2, s[4:5]", "gfx1100", 64)
    assert build(original.assembly).relocatable() == original.relocatable()


def test_a_mutated_object_assembles_to_the_same_or_is_refused():
    rng, original, outcomes = random.Random(0), build(LOOKUP).relocatable(), []
    for _ in range(400):
        data = bytearray(original)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        try:
            text = wavesmith.load(data).assembly
        except wavesmith.Error:
            continue
        outcomes.append(".error" in text)
        if ".error" in text:
            with pytest.raises(wavesmith.CompileError, match="this text"):
                build(text)
        elif has_distinct_section_names(data):  # Otherwise the text makes names up.
            assert loaded_parts(build(text).relocatable()) == loaded_parts(data)
    assert 0 < sum(outcomes) < len(outcomes) / 10


def with_field(image, section, position, value):
    """Changes a byte of a section's header."""
    file, data = ELFFile(BytesIO(image)), bytearray(image)
    data[file["e_shoff"] + file["e_shentsize"] * file.get_section_index(section) + position] = value
    return data


@pytest.mark.parametrize(
    ("is_linked", "section", "position", "value", "message"),
    [
        (False, ".data", 9, 4, "cannot express the flags 0x400 of the section .data"),
        (False, ".text.helpers", 8, 2, "does not reproduce the flags, size or alignment of the section .text.helpers"),
        (False, ".rela.text", 8, 2, "cannot express the section .rela.text, of type SHT_RELA"),
        (True, ".data", 24, 0, "that no segment loads the section .data at its address"),
    ],
)
def test_what_text_cannot_say_is_named(is_linked, section, position, value, message):
    image = bytes(build(LOOKUP)) if is_linked else build(LOOKUP).relocatable()
    with pytest.raises(wavesmith.CompileError, match=message):
        build(wavesmith.load(with_field(image, section, position, value)).assembly)
