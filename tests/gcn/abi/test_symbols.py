"""The names, aliases and sections that a code object gives the outside world."""

import io

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import wavesmith
from support.annotated_kernels import compiled, kernel, run
from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.codeobject.linker import link


def symbols(code, table=".dynsym"):
    return {
        symbol.name: symbol.entry
        for symbol in ELFFile(io.BytesIO(bytes(code))).get_section_by_name(table).iter_symbols()
    }


def test_numeric_names_lose_their_quotes():
    source = """
@0 = addrspace(1) global i32 100
@"0" = addrspace(1) global i32 20
@"\\220\\22" = addrspace(1) global i32 3
define i32 @"7"() noinline {
  %a = load i32, ptr addrspace(1) @0
  %b = load i32, ptr addrspace(1) @"0"
  %c = load i32, ptr addrspace(1) @"\\220\\22"
  %ab = add i32 %a, %b
  %abc = add i32 %ab, %c
  ret i32 %abc
}
define amdgpu_kernel void @"123"(i32 %0, ptr addrspace(1) %"0") {
  %x = call i32 @"7"()
  store i32 %x, ptr addrspace(1) %"0"
  ret void
}"""
    direct = wavesmith.compile(source, mcpu="gfx1100")
    for code in (direct, wavesmith.load(link(assemble(direct.assembly, "listing")))):
        assert set(symbols(code)) == {"", "0", '"0"', "__unnamed_0", "7", "123", "123.kd"}
        assert [argument.name for argument in code.kernels["123"].arguments] == [None, "0"]
        out = np.zeros(1, np.int32)
        wavesmith.emulate(code, "123", [0, out], global_size=(1,), local_size=(1,))
        assert out[0] == 123


ALIASES = """
@table = internal addrspace(1) global [2 x i32] [i32 5, i32 6]
@second = alias i32, getelementptr (i32, ptr addrspace(1) @table, i32 1)
@get = weak alias i32 (), ptr @hidden_get
@unshared = internal alias i32 (), ptr @hidden_get
define internal i32 @hidden_get() {
  %x = load i32, ptr addrspace(1) @second
  ret i32 %x
}"""
CALL = "%x = call i32 @get()\nstore i32 %x, ptr addrspace(1) %out"


@pytest.mark.parametrize("is_linked", [False, True])
def test_an_alias_has_a_symbol_and_keeps_what_it_names(is_linked):
    code = compiled("", CALL, "declare i32 @get()", link=[ALIASES]) if is_linked else compiled("", CALL, ALIASES)
    assert run(code, np.zeros(1, np.int32))[0] == 6
    exported, every = symbols(code), symbols(code, ".symtab")
    assert set(exported) == {"", "k", "k.kd", "second", "get"}
    assert (exported["second"].st_value, exported["second"].st_size) == (every["table"].st_value + 4, 4)
    assert (exported["get"].st_value, exported["get"].st_size) == (
        every["hidden_get"].st_value,
        every["hidden_get"].st_size,
    )
    assert dict(exported["get"].st_info) == {"bind": "STB_WEAK", "type": "STT_FUNC"}
    assert set(symbols(link(assemble(code.assembly, "listing")))) == set(exported)


def test_a_definition_in_another_input_replaces_a_weak_alias():
    strong = "define i32 @get() {\n  ret i32 9\n}"
    assert run(compiled("", CALL, ALIASES, link=[strong]), np.zeros(1, np.int32))[0] == 9
    with pytest.raises(wavesmith.CompileError, match="an initializer uses"):
        compiled("", CALL, ALIASES + "\n@pointer = addrspace(1) global ptr @get", link=[strong])
    with pytest.raises(wavesmith.CompileError, match="'get' is defined at"):
        compiled("", CALL, ALIASES.replace("weak ", ""), link=[strong])


def test_nothing_takes_the_name_of_a_descriptor():
    with pytest.raises(wavesmith.CompileError, match="descriptor"):
        compiled("", "", "@k.kd = alias void (), ptr @k")


def test_variables_lie_in_the_sections_that_they_name():
    variables = """
@a = addrspace(1) constant i32 5, section "entries"
@apart = addrspace(1) global i32 1
@b = addrspace(1) global i32 0, section "entries"
@c = addrspace(1) constant i32 3, section "fixed"
"""
    body = """store volatile i32 2, ptr addrspace(1) @b
  %a = load volatile i32, ptr addrspace(1) @a
  %b = load volatile i32, ptr addrspace(1) @b
  %c = load volatile i32, ptr addrspace(1) @c
  %ab = mul i32 %a, %b
  %x = add i32 %ab, %c
  store i32 %x, ptr addrspace(1) %out"""
    code = wavesmith.compile(kernel("", body, variables), mcpu="gfx942")
    for data in (bytes(code), code.relocatable(), link(assemble(code.assembly, "listing"))):
        file = ELFFile(io.BytesIO(data))
        assert file.get_section_by_name("entries").data() == np.array([5, 0], np.int32).tobytes()
        assert [file.get_section_by_name(name)["sh_flags"] for name in ("entries", "fixed")] == [3, 2]
        assert run(wavesmith.load(data), np.zeros(1, np.int32))[0] == 13
