import pytest

from support.host_jit import each_function, find, transformed
from wavesmith.llvm.passes.infer_address_spaces import infer_address_spaces
from wavesmith.llvm.types import CONSTANT, FLAT, GLOBAL, LOCAL

LDS = "addrspacecast (ptr addrspace(3) @lds to ptr)"


def inferred(text, numbers=range(4)):
    text = "@lds = internal addrspace(3) global [64 x i32] zeroinitializer\n" + text
    return transformed(text, each_function(infer_address_spaces), numbers=numbers)


def spaces(module):
    return [access.operands[0].type.address_space for access in find(module, "load", "store")]


def test_pointers_that_walk_through_a_loop():
    module = inferred(f"""
        define amdgpu_kernel void @main(ptr %p, i32 %n) {{
        entry:
          %end = getelementptr i32, ptr %p, i32 %n
          br label %loop
        loop:
          %global = phi ptr [ %p, %entry ], [ %global.next, %loop ]
          %local = phi ptr [ getelementptr (i32, ptr {LDS}, i32 2), %entry ], [ %local.next, %loop ]
          %x = load i32, ptr %global
          store i32 %x, ptr %local
          %global.next = getelementptr i32, ptr %global, i32 1
          %local.next = getelementptr i32, ptr %local, i32 1
          %again = icmp ult ptr %global, %end
          br i1 %again, label %loop, label %done
        done:
          %y = load i32, ptr %local
          store i32 %y, ptr %global.next
          ret void
        }}""")
    assert spaces(module) == [GLOBAL, LOCAL, LOCAL, GLOBAL]
    assert [phi.type.address_space for phi in find(module, "phi")] == [GLOBAL, LOCAL]


def test_a_choice_between_two_spaces_stays_flat():
    module = inferred(f"""
        define amdgpu_kernel void @main(ptr %p, i32 %n) {{
          %odd = trunc i32 %n to i1
          %q = select i1 %odd, ptr %p, ptr {LDS}
          store i32 %n, ptr %q
          ret void
        }}""")
    assert spaces(module) == [FLAT]


def test_null_becomes_the_null_of_the_space():
    module = inferred(
        f"""
        define ptr addrspace(3) @f(i1 %c) {{
          %q = select i1 %c, ptr {LDS}, ptr null
          %r = addrspacecast ptr %q to ptr addrspace(3)
          ret ptr addrspace(3) %r
        }}""",
        numbers=(),
    )
    assert [select.operands[2].bits for select in find(module, "select")] == [0xFFFFFFFF]


@pytest.mark.parametrize(
    ("header", "pointer", "space"),
    [
        ("void @f(ptr %p)", "getelementptr i8, ptr %p, i32 4", FLAT),
        ("amdgpu_kernel void @f(ptr addrspace(4) byref(ptr) %p)", "load ptr, ptr addrspace(4) %p", GLOBAL),
        ("amdgpu_kernel void @f({ i32, ptr } %p)", "extractvalue { i32, ptr } %p, 1", GLOBAL),
        ("amdgpu_kernel void @f(ptr addrspace(1) %p)", "load ptr, ptr addrspace(1) %p", FLAT),
        ("amdgpu_kernel void @f(i64 %p)", "inttoptr i64 %p to ptr", FLAT),
        ("amdgpu_kernel void @f(i64 %p)", "getelementptr i8, ptr null, i64 %p", FLAT),
        ("void @f(ptr addrspace(4) %p)", "addrspacecast ptr addrspace(4) %p to ptr", CONSTANT),
    ],
)
def test_where_a_pointer_comes_from(header, pointer, space):
    module = inferred(f"define {header} {{ %q = {pointer}  %x = load i32, ptr %q  ret void }}", numbers=())
    assert spaces(module)[-1] == space
