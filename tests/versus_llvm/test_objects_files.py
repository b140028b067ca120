"""The assembler, disassembler, writer and linker, judged by llc, llvm-mc, ld.lld and llvm-readelf."""

import re
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import wavesmith
from examples import mandelbrot, matmul, reduce, saxpy
from support.paths import SAMPLES
from tools import llvm_tools
from tools.check import objects
from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.codeobject.assembly.kernel_directives import setting_limits
from wavesmith.isa.occupancy import sgpr_budget
from wavesmith.isa.processors import ALL_PROCESSORS, PROCESSORS, Target

EXAMPLES = [saxpy, reduce, matmul, mandelbrot]
SOURCES = [SAMPLES / "globals.ll", *(Path(example.__file__).with_suffix(".ll") for example in EXAMPLES)]
ONE_OF_EACH_ARCHITECTURE = ["gfx600", "gfx700", "gfx803", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"]

llc = cache(llvm_tools.llc)


def ours(text, mcpu=None):
    return wavesmith.CodeObject(assemble(text, "test.s", mcpu))


def symbols(image):
    table = ELFFile(BytesIO(image)).get_section_by_name(".symtab")
    return {
        symbol.name: (symbol["st_value"], symbol["st_size"], dict(symbol["st_info"]), symbol["st_other"]["visibility"])
        for symbol in table.iter_symbols()
        if symbol["st_info"]["bind"] != "STB_LOCAL"
    }


def relocations(image):
    """A local symbol is given as its section and an offset, since either may stand for the other."""
    file, found = ELFFile(BytesIO(image)), set()
    for table in file.iter_sections("SHT_RELA"):
        for entry in table.iter_relocations():
            symbol = file.get_section(table["sh_link"]).get_symbol(entry["r_info_sym"])
            name, addend = symbol.name, entry["r_addend"]
            if symbol["st_info"]["bind"] == "STB_LOCAL":
                name, addend = file.get_section(symbol["st_shndx"]).name, addend + symbol["st_value"]
            found.add((table.name, entry["r_offset"], entry["r_info_type"], name, addend))
    return found


def assert_same_object(image, expected):
    assert image[:24] + image[48:52] == expected[:24] + expected[48:52]  # The ABI version, type and target.
    assert llvm_tools.sections(image) == llvm_tools.sections(expected)
    assert symbols(image) == symbols(expected)
    assert relocations(image) == relocations(expected)


@pytest.mark.parametrize("mcpu", ONE_OF_EACH_ARCHITECTURE)
@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_llc_output_assembles_and_disassembles(source, mcpu):
    expected = llc(source, mcpu)
    text = llc(source, mcpu, "asm").decode()
    # On gfx600 llvm-mc reserves FLAT_SCRATCH, which is not there, and llc does not.
    assert_same_object(ours(text).relocatable(), llvm_tools.assemble(text, mcpu) if mcpu == "gfx600" else expected)
    text = wavesmith.load(expected).assembly
    assert ".amdhsa_kernel" in text
    assert_same_object(ours(text).relocatable(), expected)
    assert_same_object(llvm_tools.assemble(text, mcpu), expected)


@pytest.mark.parametrize(
    ("name", "mcpu", "flags"), [("lookup.s", "gfx1100", []), ("directives.s", "gfx942", ["-mattr=+sramecc,-xnack"])]
)
def test_directives_mean_what_they_do_to_llvm_mc(name, mcpu, flags):
    text = (SAMPLES / name).read_text()
    expected = llvm_tools.assemble(text, mcpu, *flags)
    assert_same_object(ours(text).relocatable(), expected)
    assert_same_object(llvm_tools.assemble(ours(text).assembly, mcpu, *flags), expected)


@pytest.mark.parametrize("mcpu", ONE_OF_EACH_ARCHITECTURE)
def test_each_kernel_setting_lands_where_llvm_mc_puts_it(mcpu):
    processor = PROCESSORS[mcpu]
    limits = setting_limits(Target(processor, processor.wave_sizes[0]))
    base = {"next_free_vgpr": 256, "next_free_sgpr": 11} | {name: 4 for name in limits if name == "accum_offset"}
    limits |= {"user_sgpr_count": 16, "user_sgpr_kernarg_preload_length": 16, "shared_vgpr_count": 0}
    limits["next_free_sgpr"] = sgpr_budget(Target(processor, 64), 1)
    least = {"accum_offset": 4, "wavefront_size32": 1, "reserve_xnack_mask": limits.get("reserve_xnack_mask")}
    text = ""
    for name in setting_limits(Target(processor, processor.wave_sizes[0])):
        for value in {least.get(name, 0), limits[name]}:
            settings = "".join(f".amdhsa_{key} {number}\n" for key, number in (base | {name: value}).items())
            text += f".text\n.p2align 8\n{name}{value}: s_endpgm\n"
            text += f".rodata\n.amdhsa_kernel {name}{value}\n{settings}.end_amdhsa_kernel\n"
    assert_same_object(ours(text, mcpu).relocatable(), llvm_tools.assemble(text, mcpu))


def test_every_processor_has_llvms_elf_flags():
    for mcpu in ALL_PROCESSORS:
        text = ".amdhsa_code_object_version 6\ns_endpgm\n"
        assert ours(text, mcpu).relocatable()[48:52] == llvm_tools.assemble(text, mcpu)[48:52], mcpu


@pytest.mark.parametrize(("mcpu", "nops"), [("gfx1010", 2), ("gfx1030", 0)])
def test_a_branch_over_63_dwords_is_padded_on_rdna1(mcpu, nops):
    # Padding the second branch gives the first the same distance.
    text = "s_branch one\ns_branch two\n.fill 61, 4, 0xbf820000\none: s_endpgm\ns_endpgm\ntwo: s_endpgm\n"
    code = llvm_tools.sections(ours(text, mcpu).relocatable())[".text"]
    assert (code, len(code)) == (llvm_tools.sections(llvm_tools.assemble(text, mcpu))[".text"], 4 * (66 + nops))


LINKS = {
    "ld.lld": lambda image: llvm_tools.link(image),
    "ours": lambda image: bytes(wavesmith.load(image)),
    "our object, ld.lld": lambda image: llvm_tools.link(ours(wavesmith.load(image).assembly).relocatable()),
    "ld.lld, disassembled, ours": lambda image: bytes(ours(wavesmith.load(llvm_tools.link(image)).assembly)),
}


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
@pytest.mark.parametrize("link", LINKS)
def test_linked_globals_are_found(link, mcpu):
    code = wavesmith.load(LINKS[link](llc(SAMPLES / "globals.ll", mcpu)))
    out = np.zeros(4, np.int32)
    wavesmith.emulate(code, "globals", [out, 1], global_size=(4,), local_size=(4,))
    assert out.tolist() == [-value + 20 + ord('"') for value in (1, 20, 300, 4000)]


def test_both_hash_tables_find_every_exported_symbol():
    names = [f"symbol_{number}_é" for number in range(50)]
    text = ".data\n.quad imported\n" + "".join(f'.globl "{name}"\n"{name}": .byte 0\n' for name in names)
    image = bytes(ours(text, "gfx942"))
    for section in (".hash", ".gnu.hash"):
        table = ELFFile(BytesIO(image)).get_section_by_name(section)
        assert [table.get_symbol(name).name for name in names] == names
        assert table.get_symbol("absent") is None


def test_llvm_reads_the_linked_file_without_a_warning():
    image = bytes(wavesmith.load(llc(SAMPLES / "globals.ll", "gfx942")))
    listing = llvm_tools.run_on(image, "sh", "-c", 'llvm-readelf-22 --all --hash-symbols "$0" 2>&1').decode()
    assert "warning" not in listing
    assert re.findall(r"^ +LOAD .* (R..) 0x1000", listing, re.MULTILINE) == ["R  ", "R E", "RW "]
    assert llvm_tools.metadata(image) == llvm_tools.metadata(llc(SAMPLES / "globals.ll", "gfx942"))


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_line_table_gives_source_lines(is_linked):
    image = llvm_tools.assemble('.file 1 "a.cl"\nk:\n.loc 1 7 3\ns_nop 0\n.loc 1 9 5\ns_endpgm\n' + UNIT, "gfx942")
    code = wavesmith.load(llvm_tools.link(image) if is_linked else image)
    start = code.memory_image(0).symbols["k"]
    assert [str(code.location_at(start + offset)) for offset in (0, 4, 8)] == ["a.cl:7:3", "a.cl:9:5", "None"]
    assert re.search(r"\.loc 1 7 3 .*\s+s_nop 0\s+\.loc 1 9 5 .*\s+s_endpgm", code.assembly)


# A DWARF 4 compilation unit that holds nothing but the offset of its line table.
UNIT = """
.section .debug_abbrev
.byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0
.section .debug_info
.long 12
.short 4
.long 0
.byte 8, 1
.long 0
"""


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.__name__)
def test_examples_are_right_with_llc_too(example, mcpu, capsys):
    example.run_and_check(wavesmith.load(llc(Path(example.__file__).with_suffix(".ll"), mcpu)))
    assert "NumPy's" in capsys.readouterr().out


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
@pytest.mark.parametrize("source", SOURCES[1:], ids=lambda path: path.stem)
def test_compiled_examples_pass_the_object_checks(source, mcpu):
    assert objects.find_problems(wavesmith.compile(source, mcpu=mcpu), source) == []


def test_the_object_checks_notice_another_layout():
    text = llc(SOURCES[1], "gfx942", "asm").decode()
    assert objects.find_problems(ours(text), SOURCES[1]) == []
    (problem,) = objects.find_problems(ours(re.sub(r"(\.offset: +)20\b", r"\g<1>21", text)), SOURCES[1])
    assert "the arguments of saxpy.kd" in problem
