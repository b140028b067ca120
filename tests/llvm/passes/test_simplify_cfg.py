import random

import pytest

from support.host_jit import each_function, transformed
from wavesmith.llvm.passes.simplify_cfg import simplify_cfg


def simplified(body, apply=simplify_cfg):
    text = f"define void @main(ptr %p, i32 %n) {{\nentry:\n%odd = trunc i32 %n to i1\n{body}\nret void }}"
    return transformed(text, each_function(apply)).functions[0]


def names(function):
    return [block.name for block in function.blocks]


DIAMOND = """
           br i1 %odd, label %left, label %right
    left:  br label %join
    right: br label %join
    join:  %v = phi i32 [ 1, %left ], [ 2, %right ]
           store i32 %v, ptr %p"""


def test_constants_fold_through_phis():
    function = simplified("""
               switch i32 2, label %dead [ i32 1, label %dead  i32 2, label %join ]
        dead:  br label %join
        join:  %c = phi i1 [ true, %dead ], [ false, %entry ]
               br i1 %c, label %yes, label %no
        yes:   store i32 1, ptr %p
               br label %no
        no:    store i8 2, ptr %p""")
    assert names(function) == ["entry"]


def test_one_of_two_empty_arms_stays_to_carry_its_value():
    assert names(simplified(DIAMOND)) == ["entry", "right", "join"]


def test_nested_loops_stay_two_loops():
    function = simplified("""
               br label %outer
        outer: br label %inner
        inner: %x = load i32, ptr %p
               %y = lshr i32 %x, 1
               store i32 %y, ptr %p
               %bit = trunc i32 %x to i1
               br i1 %bit, label %inner, label %latch
        latch: %more = icmp ugt i32 %y, %n
               br i1 %more, label %outer, label %done
        done:""")
    assert "outer" in names(function)


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_of_empty_blocks_and_phis(seed):
    rng = random.Random(seed)
    count = 10
    targets = [
        [rng.randint(block + 1, min(block + 3, count)) for _ in range(rng.choice((1, 1, 2, 3)))]
        for block in range(count)
    ]
    lines = ["br label %b0"]
    for block in range(count + 1):
        lines.append(f"b{block}:")
        values = [rng.randrange(2) for _ in range(count)]
        entries = [
            f"[ {values[source]}, %b{source} ]" for source in range(count) for each in targets[source] if each == block
        ]
        if entries and (block == count or rng.random() < 0.4):
            lines.append(f"%v{block} = phi i8 {', '.join(entries)}")
            lines.append(f"%p{block} = getelementptr i8, ptr %p, i32 {block}  store i8 %v{block}, ptr %p{block}")
        if block < count:
            default, *others = (f"label %b{target}" for target in targets[block])
            cases = " ".join(f"i32 {key}, {label}" for key, label in zip(rng.sample(range(4), 2), others, strict=False))
            lines.append(f"switch i32 %n, {default} [ {cases} ]" if others else f"br {default}")
    simplified("\n".join(lines))
