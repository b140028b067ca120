import pytest

from support.host_jit import each_function, find, transformed
from wavesmith.llvm.passes.expand_memory_intrinsics import expand_memory_intrinsics

CALLS = {
    "copy": "memcpy.p0.p0.i32(ptr %far, ptr %p",
    "move up": "memmove.p0.p0.i32(ptr %near, ptr %p",
    "move down": "memmove.p0.p0.i32(ptr %p, ptr %near",
    "move between spaces": "memmove.p1.p0.i32(ptr addrspace(1) %global, ptr %p",
    "fill": "memset.p0.i32(ptr %near, i8 171",
    "fill with a variable": "memset.p0.i32(ptr %near, i8 %byte",
}


@pytest.mark.parametrize("length", ["0", "31", "128", "129", "255", "%n"])
@pytest.mark.parametrize("kind", CALLS)
def test_the_same_bytes_are_written(kind, length):
    text = f"""
        define void @main(ptr %p, i32 %n) {{
        entry:
          %near = getelementptr i8, ptr %p, i32 3
          %far = getelementptr i8, ptr %p, i32 501
          %global = addrspacecast ptr %near to ptr addrspace(1)
          %byte = trunc i32 %n to i8
          call void @llvm.{CALLS[kind]}, i32 {length}, i1 false)
          br label %next
        next:
          %q = phi ptr [ %far, %entry ]
          store i8 0, ptr %q
          ret void
        }}"""
    module = transformed(text, each_function(expand_memory_intrinsics), numbers=(0, 1, 15, 16, 17, 32, 203))
    assert not find(module, "call")
    assert all(store.operands[1].type.size <= 16 for store in find(module, "store"))


def test_alignment_and_volatility_carry_over():
    text = """
        define void @f(ptr %a, ptr %b) {
          call void @llvm.memcpy.p0.p0.i64(ptr align 32 %a, ptr align 2 %b, i64 21, i1 true)
          ret void
        }"""
    module = transformed(text, each_function(expand_memory_intrinsics), numbers=())
    assert [store.align for store in find(module, "store")] == [32, 16, 4]
    assert [load.align for load in find(module, "load")] == [2, 2, 2]
    assert all(access.flags for access in find(module, "load", "store"))
