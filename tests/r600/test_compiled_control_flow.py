"""Any graph, as nested ifs and loops, against an interpreter of the graph."""

from random import Random

import numpy as np
import pytest

from support.vliw_kernels import CHIPS, build, kernel, launch, operations, put

FUEL = 40


def graph_source(graph):
    """Each block mixes its number into a hash, whose bits choose the successor. The last block ends."""
    lines = ["%hash = alloca i32, addrspace(5)", "store i32 %id, ptr addrspace(5) %hash"]
    lines += ["%fuel = alloca i32, addrspace(5)", "store i32 0, ptr addrspace(5) %fuel", "br label %b0"]
    for at, targets in enumerate(graph):
        lines.append(f"""b{at}:
          %old{at} = load i32, ptr addrspace(5) %hash
          %product{at} = mul i32 %old{at}, 1664525
          %new{at} = add i32 %product{at}, {at + 1}
          store volatile i32 %new{at}, ptr addrspace(1) %trace
          store i32 %new{at}, ptr addrspace(5) %hash
          %bit{at} = and i32 %new{at}, 4096
          %clear{at} = icmp eq i32 %bit{at}, 0
          %used{at} = load i32, ptr addrspace(5) %fuel
          %more{at} = add i32 %used{at}, 1
          store i32 %more{at}, ptr addrspace(5) %fuel
          %may{at} = icmp ult i32 %used{at}, {FUEL}
          %first{at} = and i1 %clear{at}, %may{at}
          br i1 %first{at}, label %b{targets[0]}, label %b{targets[1]}""")
    lines += [f"b{len(graph)}:", "%result = load i32, ptr addrspace(5) %hash", put("%result")]
    return kernel("%trace = getelementptr i32, ptr addrspace(1) %out, i32 %id\n" + "\n".join(lines))


def interpret(graph, state):
    at = used = 0
    while at < len(graph):
        state = (state * 1664525 + at + 1) % 2**32
        at, used = graph[at][bool(state & 4096) or used >= FUEL], used + 1
    return state


def check(graph, chip, **options):
    code = build(graph_source(graph), chip, **options)
    assert launch(code, dtype=np.uint32).tolist() == [interpret(graph, lane) for lane in range(128)]
    return code


@pytest.mark.parametrize("seed", range(18))
def test_random_graphs_with_irreducible_loops(seed):
    rng = Random(seed)
    size = rng.randint(3, 14)
    graph = [(rng.randint(0, size), rng.randint(at + 1, min(at + 3, size))) for at in range(size)]
    check(graph, CHIPS[seed % 3], opt_level=3 * (seed % 2))


@pytest.mark.parametrize("chip", CHIPS)
def test_a_loop_with_several_exits_is_left_once(chip):
    code = check([(1, 4), (2, 5), (3, 6), (0, 7), (7, 7), (7, 7), (7, 7)], chip)
    assert operations(code).count("LOOP_BREAK") == 4
    assert operations(code).count("LOOP_END") == 1


@pytest.mark.parametrize("chip", CHIPS)
def test_a_continue_passes_a_join(chip):
    code = check([(1, 6), (2, 3), (0, 4), (4, 4), (5, 5), (0, 6)], chip)
    assert "LOOP_CONTINUE" in operations(code)


@pytest.mark.parametrize("chip", CHIPS)
def test_a_break_out_of_three_loops(chip):
    code = check([(1, 1), (2, 2), (6, 3), (2, 4), (1, 5), (0, 7), (7, 7)], chip)
    assert ("PUSH" in operations(code)) == (chip != "cypress")  # The errata of ALU_PUSH_BEFORE.


def test_deep_nesting_needs_a_bounded_stack_and_linear_code():
    short, long = (check([(size, at + 1) for at in range(size)], "cypress") for size in (60, 120))
    assert long.entries["main"].stack_entries == short.entries["main"].stack_entries
    assert len(long.entries["main"].code) < 2.3 * len(short.entries["main"].code)


@pytest.mark.parametrize("chip", CHIPS)
def test_phis_rotate_and_keep_their_last_values(chip):
    body = f"""br label %loop
    loop:
      %a = phi i32 [1, %entry], [%b, %loop]
      %b = phi i32 [2, %entry], [%c, %loop]
      %c = phi i32 [3, %entry], [%a, %loop]
      %i = phi i32 [0, %entry], [%next, %loop]
      %next = add i32 %i, 1
      %again = icmp ult i32 %i, %id
      br i1 %again, label %loop, label %done
    done:
      %tens = mul i32 %i, 10
      %result = add i32 %tens, %a
      {put("%result")}"""
    assert launch(build(kernel(body), chip)).tolist() == [10 * lane + lane % 3 + 1 for lane in range(128)]


@pytest.mark.parametrize("predicate", ["oeq", "une", "olt", "uge", "ole", "ugt", "one", "ueq", "ord", "uno"])
def test_float_conditions_branch_correctly_on_nan(predicate):
    body = f"""%at = getelementptr float, ptr addrspace(1) %in, i32 %id
      %x = load float, ptr addrspace(1) %at
      %holds = fcmp {predicate} float %x, 2.0
      br i1 %holds, label %yes, label %done
    yes:
      {put("1")}
      br label %done
    done:"""
    x = np.resize(np.float32([1, 2, 3, np.nan]), 128)
    relations = {"eq": x == 2, "ne": (x < 2) | (x > 2), "lt": x < 2, "le": x <= 2, "gt": x > 2, "ge": x >= 2}
    expected = (relations | {"rd": x == x, "no": x != x})[predicate[1:]] | (np.isnan(x) & (predicate[0] == "u"))
    assert (launch(build(kernel(body, "ptr addrspace(1) %in"), "cypress"), x) == expected).all()


def test_a_loop_whose_header_is_the_latch_of_another():
    body = f"""br label %outer
    outer:
      %i = phi i32 [0, %entry], [%j, %inner]
      %more = icmp ult i32 %i, %id
      br i1 %more, label %start, label %done
    start:
      %from = add i32 %i, 1
      br label %inner
    inner:
      %j = phi i32 [%from, %start], [%next, %step]
      %low = and i32 %j, 3
      %is_odd = icmp ne i32 %low, 0
      br i1 %is_odd, label %step, label %outer
    step:
      %next = add i32 %j, 1
      br label %inner
    done:
      {put("%i")}"""
    assert launch(build(kernel(body), "cypress")).tolist() == [-(-lane // 4) * 4 for lane in range(128)]
