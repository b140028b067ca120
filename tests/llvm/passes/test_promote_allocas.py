import pytest

from support.host_jit import each_function, find, transformed
from wavesmith.llvm import types
from wavesmith.llvm.passes.promote_allocas import promote_allocas


def promoted(body):
    return transformed(f"define void @main(ptr %p, i32 %n) {{\n{body}\nret void }}", each_function(promote_allocas))


def test_a_loop_gets_only_the_phis_that_it_needs():
    module = promoted("""
        entry:
          %i = alloca i32
          %temporary = alloca i32
          %unchanged = alloca i32
          call void @llvm.lifetime.start.p0(ptr %i)
          store i32 0, ptr %i
          store i32 %n, ptr %unchanged
          br label %loop
        loop:
          %a = load i32, ptr %i
          store i32 %a, ptr %temporary
          br label %latch
        latch:
          %b = load i32, ptr %temporary
          %c = add i32 %b, 1
          store i32 %c, ptr %i
          %limit = load i32, ptr %unchanged
          %again = icmp slt i32 %c, %limit
          br i1 %again, label %loop, label %done
        done:
          store i32 %c, ptr %p""")
    assert [instruction.op for instruction in find(module, "alloca", "load", "call", "phi")] == ["phi"]


def test_a_pointer_copied_inside_a_struct_frees_what_it_points_to():
    module = promoted("""
        %x = alloca i32
        %first = alloca { i32, ptr }
        %middle = alloca { i32, ptr }
        %last = alloca { i32, ptr }
        %field = getelementptr { i32, ptr }, ptr %first, i32 0, i32 1
        store ptr %x, ptr %field
        call void @llvm.memcpy.p0.p0.i64(ptr %middle, ptr %first, i64 16, i1 false)
        call void @llvm.memcpy.p0.p0.i64(ptr %last, ptr %middle, i64 16, i1 false)
        %copy = getelementptr i8, ptr %last, i32 8
        %q = load ptr, ptr %copy
        store i32 %n, ptr %q
        %v = load i32, ptr %x
        store i32 %v, ptr %p""")
    assert not find(module, "alloca", "ptrtoint")


def test_a_byte_seen_as_i1_keeps_its_other_bits():
    module = promoted("""
        %x = alloca i8
        store i1 true, ptr %x
        call void @llvm.memcpy.p0.p0.i64(ptr %x, ptr %p, i64 1, i1 false)
        %q = getelementptr i8, ptr %p, i32 9
        call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %x, i64 1, i1 false)""")
    assert not find(module, "alloca")


def test_storing_a_struct_in_a_branch_leaves_the_bytes_around_it():
    module = promoted("""
          %x = alloca [4 x i64]
          call void @llvm.memset.p0.i64(ptr %x, i8 7, i64 32, i1 false)
          %odd = trunc i32 %n to i1
          br i1 %odd, label %set, label %done
        set:
          %second = getelementptr i64, ptr %x, i32 1
          store { i32, <2 x i16> } { i32 1, <2 x i16> <i16 2, i16 3> }, ptr %second
          br label %done
        done:
          %all = load <8 x float>, ptr %x, align 8
          store <8 x float> %all, ptr %p, align 1""")
    assert not find(module, "alloca")


@pytest.mark.parametrize(
    "use",
    [
        "%q = getelementptr i32, ptr %x, i32 %n  store i32 5, ptr %q",
        "store volatile i32 5, ptr %x",
        "%i = ptrtoint ptr %x to i64  %q = inttoptr i64 %i to ptr  store i32 5, ptr %q",
        "call void @llvm.memset.p0.i32(ptr %x, i8 5, i32 %n, i1 false)",
        "%old = atomicrmw add ptr %x, i32 5 monotonic",
    ],
)
def test_an_alloca_that_must_stay_moves_to_private_memory(use):
    module = promoted(f"""
        %x = alloca [4 x i32]
        call void @llvm.lifetime.start.p0(ptr %x)
        store [4 x i32] zeroinitializer, ptr %x
        {use}
        %all = load [4 x i32], ptr %x
        store [4 x i32] %all, ptr %p""")
    assert [alloca.type.address_space for alloca in find(module, "alloca")] == [types.PRIVATE]
