import random

import pytest

from support.host_jit import each_function, transformed
from support.random_memory_programs import random_program
from wavesmith.llvm.passes.expand_memory_intrinsics import expand_memory_intrinsics
from wavesmith.llvm.passes.infer_address_spaces import infer_address_spaces
from wavesmith.llvm.passes.inline import inline_calls
from wavesmith.llvm.passes.promote_allocas import promote_allocas
from wavesmith.llvm.passes.simplify_cfg import simplify_cfg

PASSES = [
    inline_calls,
    *map(each_function, (promote_allocas, expand_memory_intrinsics, infer_address_spaces, simplify_cfg)),
]


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_keep_their_meaning(seed):
    passes = PASSES if seed % 2 else random.Random(seed).choices(PASSES, k=6)
    transformed(random_program(seed), *passes)


def test_long_chains_of_calls_blocks_and_pointers_need_no_recursion():
    count = 1500
    link = """
        define internal void @f{0}(ptr %p, i32 %n) {{
          %slot = alloca ptr
          store ptr %p, ptr %slot
          %q = load ptr, ptr %slot
          %r = getelementptr i8, ptr %q, i32 {2}
          call void @f{1}(ptr %r, i32 %n)
          ret void
        }}"""
    text = "".join(link.format(index, index + 1, index % 2) for index in range(count))
    text += f"""
        define internal void @f{count}(ptr %p, i32 %n) {{ store i32 %n, ptr %p, align 1  ret void }}
        define amdgpu_kernel void @main(ptr %p, i32 %n) {{ call void @f0(ptr %p, i32 %n)  ret void }}"""
    (main,) = transformed(text, *PASSES).functions
    assert len(main.blocks) == 1
