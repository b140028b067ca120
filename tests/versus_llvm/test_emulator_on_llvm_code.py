"""Runs LLVM's code on the emulator, with every check on, and compares the results with NumPy's."""

import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import wavesmith
from examples import matmul, reduce
from tools import llvm_tools

TARGETS = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1100/64", "gfx1150", "gfx1201", "gfx1201/64"]
TARGETS += ["gfx600", "gfx700", "gfx803", "gfx900", "gfx1010", "gfx1030/64"]
MAIN_TARGETS = ["gfx600", "gfx803", "gfx942", "gfx1100", "gfx1201"]
TYPES = {"half": np.float16, "float": np.float32, "double": np.float64, "i32": np.uint32, "i64": np.uint64}


@cache
def compiled(source, target, *flags):
    mcpu, _, wave_size = target.partition("/")
    flags += ("-mattr=+wavefrontsize64",) if wave_size else ()
    command = ["llc-22", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", "-filetype=obj", *flags, "-o", "-"]
    return wavesmith.load(llvm_tools.link(subprocess.check_output(command, input=source.encode())))


def elementwise(body, kind, target, a, b, functions="", flags=(), **options):
    """`body` makes %r from %a and %b."""
    source = f"""{functions}
        define amdgpu_kernel void @test(ptr addrspace(1) %as, ptr addrspace(1) %bs) {{
          %item = call i32 @llvm.amdgcn.workitem.id.x()
          %group = call i32 @llvm.amdgcn.workgroup.id.x()
          %first = mul i32 %group, 128
          %i = add i32 %first, %item
          %pa = getelementptr T, ptr addrspace(1) %as, i32 %i
          %pb = getelementptr T, ptr addrspace(1) %bs, i32 %i
          %a = load T, ptr addrspace(1) %pa
          %b = load T, ptr addrspace(1) %pb
          {body}
          store T %r, ptr addrspace(1) %pa
          ret void
        }}""".replace(" T", f" {kind}").replace("(T", f"({kind}")
    result = a.copy()
    code = compiled(source, target, *flags)
    wavesmith.emulate(code, "test", [result, b], global_size=(len(a),), local_size=(128,), **options)
    return result


def any_bits(kind):
    """Two arrays of random bits, in which zeros, infinities and the ends of the range meet each other too."""
    dtype = np.dtype(TYPES[kind])
    values = np.frombuffer(np.random.default_rng(0).bytes(40000 * dtype.itemsize), dtype).reshape(2, -1).copy()
    limits = np.finfo(dtype)
    ends = np.array([0, -0.0, 1, -3, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal], dtype)
    values[:, : len(ends) ** 2] = np.reshape(np.meshgrid(ends, ends), (2, -1))
    return values


def assert_same_floats(found, expected):
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


@pytest.mark.parametrize("approximate", ["nearest", "up", "down"])
@pytest.mark.parametrize("kind", ["half", "float", "double"])
@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_division_and_square_root_are_correctly_rounded(target, kind, approximate):
    a, b = any_bits(kind)
    with np.errstate(all="ignore"):
        assert_same_floats(elementwise("%r = fdiv T %a, %b", kind, target, a, b, approximate=approximate), a / b)
        if kind != "half":  # For a half, LLVM trusts the instruction.
            found = elementwise("%r = call T @llvm.sqrt(T %a)", kind, target, a, b, approximate=approximate)
            assert_same_floats(found, np.sqrt(a))


@pytest.mark.parametrize("kind", ["i32", "i64"])
@pytest.mark.parametrize("target", TARGETS)
def test_integer_division(target, kind):
    random, dtype = np.random.default_rng(0), TYPES[kind]
    shifts = random.integers(0, int(kind[1:]), (2, 4000), dtype)
    a, b = random.integers(0, np.iinfo(dtype).max, (2, 4000), dtype) >> shifts | 1
    np.testing.assert_array_equal(elementwise("%r = udiv T %a, %b", kind, target, a, b), a // b)


# Where scratch is a buffer, llc-22 forgets to divide the stack pointer by the wave size for a dynamic alloca's address.
@pytest.mark.parametrize("target", [each for each in TARGETS if each.startswith(("gfx94", "gfx95", "gfx11", "gfx12"))])
def test_recursion_with_a_dynamic_stack(target):
    functions = """define i32 @triangle(i32 %n, ptr %outer) noinline {
          %count = add i32 %n, 1
          %slots = alloca i32, i32 %count, addrspace(5)
          %slot = getelementptr i32, ptr addrspace(5) %slots, i32 %n
          %generic = addrspacecast ptr addrspace(5) %slot to ptr
          %before = load volatile i32, ptr %outer
          %sum = add i32 %before, %n
          store volatile i32 %sum, ptr %generic
          %done = icmp eq i32 %n, 0
          br i1 %done, label %end, label %deeper
        deeper:
          %less = sub i32 %n, 1
          %rest = call i32 @triangle(i32 %less, ptr %generic)
          ret i32 %rest
        end:
          ret i32 %sum
        }"""
    body = "%start = addrspacecast ptr addrspace(1) %pb to ptr\n %r = call i32 @triangle(i32 %a, ptr %start)"
    a, b = np.random.default_rng(0).integers(0, 9, (2, 200), np.uint32)
    np.testing.assert_array_equal(elementwise(body, "i32", target, a, b, functions), b + a * (a + 1) // 2)


def test_a_return_address_is_no_hazard_on_rdna4():
    functions = """define i32 @leaf(i32 %n) noinline {
          ret i32 %n
        }
        define i32 @twice(i32 %n) noinline {
          %once = call i32 @leaf(i32 %n)
          %r = add i32 %once, %n
          ret i32 %r
        }"""
    a = np.arange(64, dtype=np.uint32)
    np.testing.assert_array_equal(elementwise("%r = call i32 @twice(i32 %a)", "i32", "gfx1201", a, a, functions), 2 * a)


@pytest.mark.parametrize("target", TARGETS)
def test_vectors_indexed_at_run_time(target):
    body = f"""%table = insertelement <32 x i32> <{", ".join(f"i32 {n * n}" for n in range(32))}>, i32 7, i32 %a
        %r = extractelement <32 x i32> %table, i32 %b"""
    a, b = np.random.default_rng(0).integers(0, 32, (2, 300), np.uint32)
    np.testing.assert_array_equal(elementwise(body, "i32", target, a, b), np.where(a == b, 7, b * b))


@pytest.mark.parametrize("strategy", ["DPP", "Iterative", "None"])
@pytest.mark.parametrize("target", TARGETS)
def test_an_atomic_scanned_across_the_wave_gives_each_lane_its_own_range(target, strategy):
    body = '%r = atomicrmw add ptr addrspace(1) @total, i32 %a syncscope("agent") monotonic'
    a = np.random.default_rng(0).integers(1, 99, 300, np.uint32)
    flags = (f"-amdgpu-atomic-optimizer-strategy={strategy}",)
    starts = elementwise(body, "i32", target, a, a, "@total = protected addrspace(1) global i32 0", flags, seed=1)
    order = np.argsort(starts)
    np.testing.assert_array_equal(starts[order], np.cumsum(a[order]) - a[order])


@pytest.mark.parametrize("example", [matmul, reduce])
@pytest.mark.parametrize("target", TARGETS)
def test_examples_that_share_data_through_lds(target, example, capsys):
    example.run_and_check(compiled(Path(example.__file__).with_suffix(".ll").read_text(), target))
    assert "NumPy" in capsys.readouterr().out


@pytest.mark.parametrize("version", [400, 500, 600])
def test_each_code_object_version_finds_its_hidden_arguments_and_apertures(version):
    functions = f"""@shared = addrspace(3) global i32 poison
        !llvm.module.flags = !{{!0}}
        !0 = !{{i32 1, !"amdhsa_code_object_version", i32 {version}}}"""
    body = f"""%hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %place = getelementptr i8, ptr addrspace(4) %hidden, i32 {0 if version == 400 else 40}
        %offset = load i32, ptr addrspace(4) %place
        store volatile i32 %offset, ptr addrspacecast (ptr addrspace(3) @shared to ptr)
        %r = load volatile i32, ptr addrspace(3) @shared"""
    a = np.zeros(128, np.uint32)
    assert (elementwise(body, "i32", "gfx942", a, a, functions, global_offset=(77,)) == 77).all()
