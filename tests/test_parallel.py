"""Compiling in several processes, and from executors, gives what one process gives."""

import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest

import wavesmith
from support.debug_ir import with_debug_info, without_marks
from wavesmith import compiler
from wavesmith.gcn import pipeline
from wavesmith.gcn.shares import RESULTS
from wavesmith.gcn.unit import Unit
from wavesmith.location import Location
from wavesmith.options import Options

GLOBAL = "ptr addrspace(1)"
SPILLS = "".join(f"  %x{i} = load volatile i32, {GLOBAL} %p @{i + 1}@40\n" for i in range(70))
SPILLS += "".join(f"  store volatile i32 %x{i}, {GLOBAL} %p @{i + 1}@41\n" for i in range(70))
# Each function leaves something of its own for the object file.
MODULE = f"""\
@tile = addrspace(3) global [64 x i32] poison
@table = addrspace(1) global i32 5
define i32 @callee(i32 %x) noinline {{ @1
  %slot = alloca [8 x i32], addrspace(5) @2
  store volatile i32 %x, ptr addrspace(5) %slot @3@4
  %y = load i32, {GLOBAL} @table @5
  ret i32 %y @6
}}
define amdgpu_kernel void @calls({GLOBAL} %p) {{ @10
  %r = call i32 @callee(i32 1) @11
  store i32 %r, {GLOBAL} %p @3@12
  ret void @13
}}
define amdgpu_kernel void @spills({GLOBAL} %p) "amdgpu-flat-work-group-size"="1,64" {{ @20
{SPILLS}  store volatile i32 1, ptr addrspace(3) @tile @42
  ret void @43
}}
define amdgpu_kernel void @hidden({GLOBAL} inreg %p) "amdgpu-no-implicitarg-ptr" {{ @50
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr() @51
  %size = load i32, ptr addrspace(4) %hidden @3@52
  store i32 %size, {GLOBAL} %p @53
  ret void @54
}}
"""
BAD = "".join(
    f"define amdgpu_kernel void @k{i}() {{\n  {line}\n  ret void\n}}\n"
    for i, line in enumerate(["", 'fence syncscope("first") acquire', 'fence syncscope("second") acquire'])
)


def summary(code):
    return bytes(code), code.assembly, [str(warning) for warning in code.warnings]


@pytest.mark.parametrize(
    "source", [without_marks(MODULE), with_debug_info(MODULE, "source.cl")], ids=["plain", "debug"]
)
@pytest.mark.parametrize(("mcpu", "lds_spills"), [("gfx1100", False), ("gfx1100", True), ("gfx942", None)])
def test_several_processes_make_the_same_code(source, mcpu, lds_spills):
    options = {"mcpu": mcpu, "max_vgprs": 60, "lds_spills": lds_spills}
    expected = summary(wavesmith.compile(source, **options))
    assert summary(wavesmith.compile(source, jobs=2, **options)) == expected
    assert summary(wavesmith.compile(source, jobs=9, **options)) == expected


def test_each_function_is_compiled_by_one_share():
    parts = [compiler._compile_share([("m", without_marks(MODULE))], Options("gfx942"), i, 2) for i in (0, 1)]
    assert [list(part) for part in parts] == [[2], [0, 1, 3]]


def test_all_that_the_object_file_needs_of_a_unit_comes_back(monkeypatch):
    read, assemble = set(), pipeline.assemble_object

    def note(unit, name):
        if not hasattr(Unit, name):
            read.add(name)
        return object.__getattribute__(unit, name)

    def watch(*arguments):
        monkeypatch.setattr(Unit, "__getattribute__", note)
        return assemble(*arguments)

    monkeypatch.setattr(pipeline, "assemble_object", watch)
    wavesmith.compile(without_marks(MODULE), mcpu="gfx942", max_vgprs=60)
    same_everywhere = {"program", "function", "target", "processor", "options", "settings", "opcodes", "stack_scale"}
    same_everywhere |= {"references", "shader", "lds"}  # Their layouts are fixed before the passes.
    assert "encoded" in read
    assert read - same_everywhere <= set(RESULTS)


@pytest.mark.parametrize("jobs", [1, 2, 3])
def test_the_first_error_is_reported(jobs):
    with pytest.raises(wavesmith.CompileError, match=r"<input>:6:3: .*'first'") as caught:
        wavesmith.compile(BAD, mcpu="gfx942", jobs=jobs)
    assert "first" in caught.value.source_line


@pytest.mark.parametrize(
    "make_executor",
    [lambda: ThreadPoolExecutor(3), lambda: ProcessPoolExecutor(1, get_context("spawn"))],
    ids=["threads", "spawned"],
)
def test_results_and_errors_come_back_from_an_executor(make_executor):
    source, options = with_debug_info(MODULE, "source.cl"), {"mcpu": "gfx1100", "max_vgprs": 60, "lds_spills": False}
    with make_executor() as executor:
        good = [executor.submit(wavesmith.compile, source, **options) for _ in range(3)]
        bad, refused = (executor.submit(wavesmith.compile, BAD, mcpu="gfx942", opt_level=level) for level in (3, 7))
    expected = summary(wavesmith.compile(source, **options))
    assert expected[2]
    assert [summary(future.result()) for future in good] == [expected] * 3
    assert isinstance(bad.exception(), wavesmith.CompileError)
    assert (bad.exception().location.line, "first" in bad.exception().source_line) == (6, True)
    assert type(refused.exception()) is wavesmith.Error


def test_an_error_pickles_however_deeply_it_was_inlined():
    location = Location("source.cl", 1)
    for line in range(2, 1000):
        location = Location("source.cl", line, 1, location)
    error = wavesmith.CompileError("wrong", location)
    copy = pickle.loads(pickle.dumps(error))
    assert str(copy) == str(error)
    assert [link.line for link in copy.location.chain()] == list(range(999, 0, -1))
