import pytest

from support.host_jit import find, transformed
from wavesmith.llvm.passes import inline
from wavesmith.llvm.passes.inline import inline_calls


def callees(module):
    return sorted(call.operands[-1].name for call in find(module, "call"))


def test_several_returns_and_a_phi_after_the_call():
    module = transformed(
        """
        define internal i32 @clamp(i32 %x) {
          %slot = alloca i32
          store i32 %x, ptr %slot
          %big = icmp sgt i32 %x, 1
          br i1 %big, label %high, label %low
        high:
          ret i32 40
        low:
          %y = load i32, ptr %slot
          ret i32 %y
        }
        define void @main(ptr %p, i32 %n) {
        entry:
          br label %loop
        loop:
          %sum = phi i32 [ 1, %entry ], [ %next, %loop ]
          %a = call i32 @clamp(i32 %n)
          %b = call i32 @clamp(i32 %sum)
          %both = add i32 %a, %b
          %next = add i32 %sum, %both
          %again = icmp slt i32 %next, 100
          br i1 %again, label %loop, label %done
        done:
          store i32 %next, ptr %p
          ret void
        }""",
        inline_calls,
    )
    (main,) = module.functions
    assert not callees(module)
    assert [instruction.op for instruction in main.blocks[0].body] == ["alloca", "alloca"]
    assert [(each.location.line, each.location.inlined_at.line) for each in find(module, "load")] == [
        (10, 18),
        (10, 19),
    ]


def test_recursive_functions_stay_but_their_callers_and_callees_are_inlined():
    module = transformed(
        """
        define internal i32 @less(i32 %x) { %y = sub i32 %x, 1  ret i32 %y }
        define internal i32 @even(i32 %x) {
          %zero = icmp eq i32 %x, 0
          br i1 %zero, label %yes, label %ask
        yes: ret i32 1
        ask:
          %y = call i32 @less(i32 %x)
          %r = call i32 @odd(i32 %y)
          ret i32 %r
        }
        define internal i32 @odd(i32 %x) { %r = call i32 @even(i32 %x)  %s = xor i32 %r, 1  ret i32 %s }
        define internal i32 @outer(i32 %x) { %r = call i32 @even(i32 %x)  ret i32 %r }
        define void @main(ptr %p, i32 %n) { %r = call i32 @outer(i32 %n)  store i32 %r, ptr %p  ret void }""",
        inline_calls,
    )
    assert callees(module) == ["even", "even", "odd"]


@pytest.mark.parametrize(
    ("definition", "respect_noinline", "stays"),
    [
        ("define void @f(i32 %n) noinline { ret void }", False, False),
        ("define void @f(i32 %n) noinline { ret void }", True, True),
        ("define weak void @f(i32 %n) { ret void }", False, True),
        ("define void @f(i32 %n) { %a = alloca i8, i32 %n  ret void }", False, True),
        ("define void @f(i32 %n) { unreachable }", False, False),
    ],
)
def test_which_calls_stay(definition, respect_noinline, stays):
    text = definition + " define void @main(i32 %n) { call void @f(i32 %n)  ret void }"
    module = transformed(text, lambda module: inline_calls(module, respect_noinline), numbers=())
    assert callees(module) == ["f"] * stays


def test_growth_stops_at_the_budget(monkeypatch):
    monkeypatch.setattr(inline, "MAX_FUNCTION_SIZE", 200)
    text = "define internal i32 @f0(i32 %x) { %y = add i32 %x, 3  ret i32 %y }"
    for n in range(12):
        text += f"""
        define internal i32 @f{n + 1}(i32 %x) {{
          %y = call i32 @f{n}(i32 %x)
          %z = call i32 @f{n}(i32 %y)
          ret i32 %z
        }}"""
    text += " define void @main(ptr %p, i32 %n) { %r = call i32 @f12(i32 %n)  store i32 %r, ptr %p  ret void }"
    module = transformed(text, inline_calls)
    assert callees(module)
    assert all(sum(len(block.instructions()) for block in function.blocks) < 400 for function in module.functions)


def test_only_what_is_exported_or_used_is_kept():
    module = transformed(
        """
        @unused = internal global ptr @by_unused
        @table = internal constant [1 x ptr] [ptr @by_table]
        @exported = global ptr getelementptr (i8, ptr @table, i32 1)
        declare void @never_called()
        define internal void @by_unused() { ret void }
        define internal void @by_table() { ret void }
        define linkonce_odr amdgpu_kernel void @kernel() { ret void }""",
        inline_calls,
        numbers=(),
    )
    assert [symbol.name for symbol in module.variables + module.functions] == [
        "table",
        "exported",
        "by_table",
        "kernel",
    ]
