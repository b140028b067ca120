"""Objects of llvm-mc and ld.lld, whose layout differs from ours, through `dis` and `as`."""

import subprocess

import numpy as np
import pytest

import wavesmith
from support.assembling import LOOKUP, build
from tools import llvm_tools

MCPU = "gfx1100"
SQUARES = "\taddress_of 4, 5, squares\n"
LOW, HIGH = "s_add_u32 s4, s4, squares@rel32@lo+{}", "s_addc_u32 s5, s5, squares@rel32@hi+{}"


def linked_with(*steps):
    """lookup.s, which finds its table of squares by these steps."""
    assert SQUARES in LOOKUP
    source = LOOKUP.replace(SQUARES, "\n".join(["s_getpc_b64 s[4:5]", *steps, ""]))
    return wavesmith.load(llvm_tools.link(llvm_tools.assemble(source, MCPU)))


def run(code):
    out = np.zeros(8, np.int32)
    wavesmith.emulate(code, "lookup", [out], global_size=(8,), local_size=(8,), check=False)
    return out.tolist()


@pytest.mark.parametrize(
    "steps",
    [
        (LOW.format(4), HIGH.format(12)),
        ("s_nop 0", LOW.format(8), "v_nop", HIGH.format(20)),
        ("s_add_u32 s4, squares@rel32@lo+4, s4", "s_addc_u32 s5, squares@rel32@hi+12, s5"),
    ],
)
def test_an_address_that_is_added_to_the_pc_follows_its_section(steps):
    assert run(build(linked_with(*steps).assembly)) == [2 * i * i + 49 for i in range(8)]


@pytest.mark.parametrize(
    "steps",
    [
        ("s_branch 0", LOW.format(8), HIGH.format(16)),
        (LOW.format(4), "s_addc_u32 s5, s5, -1"),
        ("s_mov_b32 s6, squares@rel32@lo+4", "s_add_u32 s4, s4, s6", "s_addc_u32 s5, s5, -1"),
        ("s_mov_b64 s[6:7], s[4:5]", "s_add_u32 s4, s6, squares@rel32@lo+8", "s_addc_u32 s5, s7, squares@rel32@hi+16"),
    ],
)
def test_any_other_distance_to_a_section_that_would_move_is_refused(steps):
    code = linked_with(*steps)
    assert run(code) == [2 * i * i + 49 for i in range(8)]
    with pytest.raises(wavesmith.CompileError, match="may lead to another section by a fixed distance"):
        build(code.assembly)
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        llvm_tools.assemble(code.assembly, MCPU)
    assert b"may lead to another section" in refusal.value.stderr


def test_a_fixed_distance_is_allowed_where_nothing_moves():
    source = LOOKUP.replace(SQUARES, f"s_getpc_b64 s[4:5]\ns_branch 0\n{LOW.format(8)}\n{HIGH.format(16)}\n")
    text = wavesmith.load(bytes(build(source))).assembly
    assert "Do not move the sections" in text
    assert run(build(text)) == [2 * i * i + 49 for i in range(8)]


def test_a_common_symbol_gets_its_room():
    source = LOOKUP.replace("calls:\n\t.zero 4", ".hidden calls\n.comm calls, 4, 4")
    code = wavesmith.load(llvm_tools.assemble(source, MCPU))
    assert run(build(code.assembly)) == run(code) == [2 * i * i + 49 for i in range(8)]


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ('.section .note.other,"a",@note\n.long 4, 0, 77\n.asciz "AMD"', "the note 'AMD' of type 77"),
        ('.section .hooks,"aw",@init_array\n.quad 0', "the section .hooks, of type SHT_INIT_ARRAY"),
        ('.section .aside,""\n.globl aside\naside: .long 0', "the symbol 'aside'"),
    ],
)
def test_what_text_cannot_say_is_refused(addition, message):
    text = wavesmith.load(llvm_tools.assemble(f"{LOOKUP}\n{addition}\n", MCPU)).assembly
    with pytest.raises(wavesmith.CompileError, match=f"cannot express {message}"):
        build(text)
