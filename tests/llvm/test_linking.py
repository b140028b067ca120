"""Several inputs become one code object."""

import sys

import numpy as np
import pytest
from llvmlite import binding

import wavesmith

CALLER = """
@bias = external addrspace(1) global i32
@table = addrspace(1) global [1 x ptr] [ptr @scale]
declare i32 @scale(i32)
define internal i32 @helper(i32 %x) noinline {
  %y = add i32 %x, 1
  ret i32 %y
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %bias = load i32, ptr addrspace(1) @bias
  %a = call i32 @helper(i32 %bias)
  %b = call i32 @scale(i32 %a)
  %pointer = load ptr, ptr addrspace(1) @table
  %c = call i32 %pointer(i32 %b)
  store i32 %c, ptr addrspace(1) %out
  ret void
}
"""
BIAS = "@bias = addrspace(1) global i32 4"


def library(factor, linkage="", name="scale"):
    return f"""
define internal i32 @helper(i32 %x) noinline {{
  %y = mul i32 %x, {factor}
  ret i32 %y
}}
define {linkage} i32 @{name}(i32 %x) {{
  %y = call i32 @helper(i32 %x)
  ret i32 %y
}}
"""


def run(*link, **options):
    out = np.zeros(1, np.int32)
    code = wavesmith.compile(CALLER, mcpu="gfx1100", link=link, verify=True, **options)
    wavesmith.emulate(code, "k", [out], global_size=(1,), local_size=(1,))
    return out[0]


def test_calls_variables_and_pointers_cross_inputs_and_local_names_stay_apart():
    assert run(library(3), BIAS) == (4 + 1) * 3 * 3
    assert run(library(3), BIAS, jobs=2) == (4 + 1) * 3 * 3


@pytest.mark.parametrize(
    ("first", "second", "factor"),
    [
        ("weak", "", 7),
        ("", "weak", 3),
        ("weak", "weak", 3),
        ("linkonce_odr", "weak", 7),
        ("available_externally", "", 7),
    ],
)
def test_the_strongest_definition_wins(first, second, factor):
    assert run(library(3, first), library(7, second), BIAS) == 5 * factor**2


def test_an_alias_defines_a_function():
    assert run(library(3, "internal", "hidden") + "@scale = alias i32 (i32), ptr @hidden", BIAS) == 45


def test_what_is_not_used_is_not_read():
    unused = "define linkonce_odr void @unused() {\n  call void @llvm.amdgcn.from.the.future()\n  ret void\n}"
    assert run(library(3) + unused, BIAS) == 45


@pytest.mark.parametrize(
    ("link", "message"),
    [
        ([library(3), library(3), BIAS], r"<link 2>:6:1: error: 'scale' is defined at <link 1>:6:1 too"),
        ([library(3).replace("i32", "i64"), BIAS], r"<input>:4:1: .*a function i32 \(i32\) here, but .*i64 \(i64\)"),
        ([library(3), BIAS.replace("(1)", "(4)")], "in address space 1 here, but a variable in address space 4"),
        ([library(3).replace("mul", "mull"), BIAS], "<link 1>:3:"),
    ],
)
def test_inputs_that_disagree(link, message):
    with pytest.raises(wavesmith.CompileError, match=message) as caught:
        run(*link)
    assert caught.value.source_line


def test_an_undefined_function_is_a_relocation_in_an_object_and_an_error_in_a_linked_file():
    code = wavesmith.compile(CALLER, mcpu="gfx1100", link=[BIAS])
    assert "scale@" in wavesmith.load(code.relocatable()).assembly
    with pytest.raises(wavesmith.CompileError, match="<input>:4:1: error: the function 'scale' is not defined"):
        bytes(code)


def test_a_function_with_lds_cannot_be_left_for_a_linker():
    source = "@x = addrspace(3) global i32 undef\ndefine void @f() {\n  store i32 1, ptr addrspace(3) @x\n  ret void\n}"
    with pytest.raises(wavesmith.CompileError, match=r":2:1: .*'f' uses LDS"):
        wavesmith.compile(source, mcpu="gfx942").relocatable()


def test_common_variables_and_dynamic_lds_get_the_most_that_any_input_asks():
    first = """
@shared = common addrspace(1) global [1 x i32] zeroinitializer
@static = addrspace(3) global i8 undef
@dynamic = external addrspace(3) global [0 x i8], align 4
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store volatile i8 0, ptr addrspace(3) @static
  store volatile i32 1, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @shared, i32 99999)
  store ptr addrspace(3) @dynamic, ptr addrspace(1) %out
  ret void
}"""
    second = """
@shared = common addrspace(1) global [100000 x i32] zeroinitializer
@dynamic = external addrspace(3) global [0 x i8], align 64"""
    code, out = wavesmith.compile(first, mcpu="gfx942", link=[second]), np.zeros(1, np.int32)
    wavesmith.emulate(code, "k", [out], global_size=(1,), local_size=(1,))
    assert out[0] == 64


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize(("version", "expected"), [(11000, 5 * 3 * 3), (-1, 5 * 7 * 7), (9402, None)])
def test_a_librarys_code_for_other_settings_is_not_compiled(version, expected, level):
    source = """
@version = external addrspace(4) constant i32
define i32 @scale(i32 %x) {
entry:
  %version = load i32, ptr addrspace(4) @version
  %offset = add i32 %version, -9000
  %is.old = icmp ult i32 %offset, 1000
  br i1 %is.old, label %old, label %join
old:
  %broadcast = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 322, i32 15, i32 15, i1 true)
  br label %join
join:
  %y = phi i32 [ %broadcast, %old ], [ %x, %entry ]
  %is.known = icmp sgt i32 %version, 0
  %factor = select i1 %is.known, i32 3, i32 7
  %z = mul i32 %y, %factor
  ret i32 %z
}"""
    link = source, f"@version = linkonce_odr addrspace(4) constant i32 {version}", BIAS
    if expected is None:
        with pytest.raises(wavesmith.CompileError, match="not supported on gfx1100"):
            run(*link, opt_level=level)
    else:
        assert run(*link, opt_level=level) == expected


def test_bitcode(monkeypatch):
    bitcode = binding.parse_assembly(library(3)).as_bitcode()
    assert run(bitcode, BIAS) == 45
    with pytest.raises(wavesmith.CompileError, match="cannot read this bitcode"):
        run(bitcode[:64], BIAS)
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    with pytest.raises(wavesmith.CompileError, match=r"pip install 'wavesmith\[bitcode\]'"):
        run(bitcode, BIAS)


def test_a_source_needs_clang(tmp_path, monkeypatch):
    (tmp_path / "k.cl").write_text("kernel void k() {}")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("WAVESMITH_CLANG", raising=False)
    with pytest.raises(wavesmith.Error, match="need clang, which is not on the PATH"):
        wavesmith.compile(tmp_path / "k.cl", mcpu="gfx942")
