"""The ways in which AMD GPU back ends have miscompiled, each as a kernel that runs.

Three run elsewhere: a missing waterfall loop in test_buffers, a ballot that is moved across a branch in
test_cross_lane, and division near 2^24 in test_integers. The emulator checks waits and the descriptor in every run.
"""

from itertools import product

import pytest

from support.compiling import check, check_kernel, signed, to_bits, to_number

TIGHT = {"max_vgprs": 16, "max_sgprs": 24}
SOME_ALL_AND_NO_LANES = pytest.mark.parametrize("limit", [0, 1, 40, 100])


def loads(name, count, index="%three"):
    """Values that must each have a register: %NAME0, %NAME1 ..., equal to the index plus 0, 1 ..."""
    lines = [f"%{name}.at = getelementptr i32, ptr addrspace(1) %memory, i32 {index}"]
    for k in range(count):
        lines.append(f"%{name}{k}.at = getelementptr i32, ptr addrspace(1) %{name}.at, i32 {k}")
        lines.append(f"%{name}{k} = load i32, ptr addrspace(1) %{name}{k}.at")
    return "\n".join(lines)


def hash_of(name, count, start, result):
    """Code that mixes those values into `start`, one after another, as `hashed` does."""
    lines, total = [], start
    for k in range(count):
        lines.append(f"{result}.times{k} = mul i32 {total}, 31")
        total = result if k == count - 1 else f"{result}.{k}"
        lines.append(f"{total} = xor i32 {result}.times{k}, %{name}{k}")
    return "\n".join(lines)


def hashed(total, first, count):
    for value in range(first, first + count):
        total = total * 31 ^ value
    return total


def test_a_counter_and_a_boolean_differ_by_lane_after_a_divergent_loop():
    body = """br label %loop
loop:
  %i = phi i32 [ %three, %entry ], [ %next, %loop ]
  %odd = trunc i32 %i to i1
  %next = add i32 %i, 1
  %again = icmp ult i32 %i, %id
  br i1 %again, label %loop, label %done
done:
  %result = select i1 %odd, i32 %i, i32 -1"""
    check_kernel(body, lambda id: max(id, 3) if max(id, 3) % 2 else -1)


def test_an_outer_phi_gets_each_lanes_last_values_from_an_inner_loop():
    body = """%trips = and i32 %id, 3
  br label %outer
outer:
  %round = phi i32 [ 0, %entry ], [ 1, %latch ]
  %count = phi i32 [ 0, %entry ], [ %i, %latch ]
  %was_odd = phi i1 [ false, %entry ], [ %odd, %latch ]
  %is_done = icmp eq i32 %round, 1
  br i1 %is_done, label %done, label %inner
inner:
  %i = phi i32 [ 0, %outer ], [ %next, %inner ]
  %odd = trunc i32 %i to i1
  %next = add i32 %i, 1
  %again = icmp ult i32 %i, %trips
  br i1 %again, label %inner, label %latch
latch:
  br label %outer
done:
  %sign = select i1 %was_odd, i32 100, i32 0
  %result = add i32 %sign, %count"""
    check_kernel(body, lambda id: id % 4 + 100 * (id % 2))


def test_booleans_keep_their_inactive_lanes_through_nested_branches_and_a_back_edge():
    body = """br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %flag = phi i1 [ true, %entry ], [ %merged, %join ]
  %bits = lshr i32 %id, %i
  %low = trunc i32 %bits to i1
  br i1 %low, label %outer, label %join
outer:
  %is_large = icmp ugt i32 %bits, 9
  br i1 %is_large, label %inner, label %join
inner:
  %flipped = xor i1 %flag, true
  br label %join
join:
  %merged = phi i1 [ %flag, %loop ], [ false, %outer ], [ %flipped, %inner ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %three
  br i1 %again, label %loop, label %done
done:
  %result = zext i1 %merged to i32"""

    def expected(id):
        flag = True
        for bits in (id, id >> 1, id >> 2):
            flag = bits > 9 and not flag if bits & 1 else flag
        return int(flag)

    check_kernel(body, expected)


@SOME_ALL_AND_NO_LANES
def test_spills_at_a_join_keep_every_lane(limit):
    body = f"""{loads("a", 20, "%id")}
  %is_taken = icmp ult i32 %id, {limit}
  br i1 %is_taken, label %arm, label %join
arm:
  {loads("b", 12, "%a7")}
  {hash_of("a", 20, "%b11", "%inner")}
  {hash_of("b", 12, "%inner", "%more")}
  br label %join
join:
  %start = phi i32 [ %a3, %entry ], [ %more, %arm ]
  {hash_of("a", 20, "%start", "%result")}"""
    check_kernel(
        body, lambda id: hashed(hashed(hashed(id + 18, id, 20), id + 7, 12) if id < limit else id + 3, id, 20), **TIGHT
    )


@SOME_ALL_AND_NO_LANES
def test_sgprs_for_the_second_arm_survive_pressure_in_the_first(limit):
    body = f"""{loads("a", 16)}
  %is_taken = icmp ult i32 %id, {limit}
  br i1 %is_taken, label %first, label %second
first:
  {loads("b", 30, "%a5")}
  {hash_of("b", 30, "%b29", "%x")}
  {hash_of("b", 30, "%x", "%y")}
  br label %join
second:
  {hash_of("a", 16, "%id", "%z")}
  br label %join
join:
  %result = phi i32 [ %y, %first ], [ %z, %second ]"""
    check_kernel(body, lambda id: hashed(hashed(37, 8, 30), 8, 30) if id < limit else hashed(id, 3, 16), **TIGHT)


@pytest.mark.parametrize("limit", [1, 40])
def test_sgprs_spilled_to_lanes_survive_calls_under_a_partial_exec(limit):
    """The callee spills too."""
    prelude = f"""define internal i32 @busy(ptr addrspace(1) inreg %memory, i32 %x) noinline {{
  {loads("c", 50, "%x")}
  {hash_of("c", 50, "%c49", "%y")}
  {hash_of("c", 50, "%y", "%z")}
  ret i32 %z
}}"""
    body = f"""{loads("a", 50)}
  %is_taken = icmp ult i32 %id, {limit}
  br i1 %is_taken, label %arm, label %join
arm:
  %first = call i32 @busy(ptr addrspace(1) inreg %memory, i32 %id)
  %low = and i32 %first, 255
  %second = call i32 @busy(ptr addrspace(1) inreg %memory, i32 %low)
  br label %join
join:
  %start = phi i32 [ %id, %entry ], [ %second, %arm ]
  {hash_of("a", 50, "%start", "%result")}"""

    def busy(x):
        return hashed(hashed(x + 49, x, 50), x, 50)

    def expected(id):
        return hashed(busy(busy(id) & 255) if id < limit else id, 3, 50)

    check_kernel(body, expected, prelude, processors=("gfx942", "gfx1201"), max_vgprs=48, max_sgprs=48)


def test_a_block_that_no_lane_enters_neither_loads_nor_traps():
    body = """%never = icmp ugt i32 %id, 1000
  %wild = inttoptr i32 %three to ptr addrspace(4)
  br i1 %never, label %load, label %join
load:
  %value = load i32, ptr addrspace(4) %wild
  br label %join
join:
  %result = phi i32 [ %id, %entry ], [ %value, %load ]
  br i1 %never, label %trap, label %done
trap:
  call void @llvm.trap()
  br label %done
done:"""
    check_kernel(body, lambda id: id)


def test_scc_survives_spills_and_far_stack_addresses_in_a_carry_chain():
    body = f"""%array = alloca [3000 x i32], addrspace(5)
  {loads("a", 30)}
  %index = mul i32 %three, 900
  %at = getelementptr i32, ptr addrspace(5) %array, i32 %index
  %wide = load i256, ptr addrspace(1) %a.at, align 4
  %negated = sub i256 0, %wide
  store volatile i256 %negated, ptr addrspace(5) %at, align 4
  %is_less = icmp ult i256 %wide, %negated
  %chosen = select i1 %is_less, i32 7, i32 0
  %last = getelementptr i32, ptr addrspace(5) %at, i32 %chosen
  %top = load volatile i32, ptr addrspace(5) %last
  {hash_of("a", 30, "%top", "%result")}"""
    check_kernel(body, lambda id: hashed(~10, 3, 30), **TIGHT)


def test_an_irreducible_loop_with_a_break_out_of_two_levels():
    body = """br label %outer
outer:
  %round = phi i32 [ 0, %entry ], [ %next, %again ]
  %x = phi i32 [ %id, %entry ], [ %r, %again ]
  %odd = trunc i32 %x to i1
  br i1 %odd, label %left, label %right
left:
  %l0 = phi i32 [ %x, %outer ], [ %r, %right ]
  %l = add i32 %l0, 7
  %is_over = icmp ugt i32 %l, 150
  br i1 %is_over, label %done, label %right
right:
  %r0 = phi i32 [ %x, %outer ], [ %l, %left ]
  %r = add i32 %r0, %three
  %low = and i32 %r, 7
  switch i32 %low, label %again [ i32 1, label %left  i32 2, label %left  i32 4, label %left  i32 6, label %done ]
again:
  %next = add i32 %round, 1000
  br label %outer
done:
  %last = phi i32 [ %l, %left ], [ %r, %right ]
  %result = add i32 %last, %round"""

    def expected(x):
        rounds, goes_left = 0, x & 1
        while True:
            if goes_left and (x := x + 7) > 150:
                return x + rounds
            if (x := x + 3) & 7 == 6:
                return x + rounds
            rounds += 0 if x & 7 in (1, 2, 4) else 1000
            goes_left = x & 7 in (1, 2, 4) or x & 1

    check_kernel(body, expected)


def test_loads_of_every_counter_are_used_in_the_next_iteration():
    body = """%flat = addrspacecast ptr addrspace(1) %memory to ptr
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %scalar = phi i32 [ 0, %entry ], [ %s, %loop ]
  %vector = phi i32 [ 0, %entry ], [ %v, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %result, %loop ]
  %both = add i32 %scalar, %vector
  %result = add i32 %sum, %both
  %next = add i32 %i, 1
  %s.at = getelementptr i32, ptr addrspace(1) %memory, i32 %next
  %s = load i32, ptr addrspace(1) %s.at
  %v.at = getelementptr [2 x i32], ptr %flat, i32 %id, i32 %i
  %v = load i32, ptr %v.at
  %again = icmp ult i32 %i, %three
  br i1 %again, label %loop, label %done
done:"""
    check_kernel(body, lambda id: sum(i + 1 + 2 * id + i for i in range(3)))


def test_a_uniform_address_is_read_before_and_after_it_is_written():
    body = """%at = getelementptr i32, ptr addrspace(1) %memory, i32 %three
  %before = load i32, ptr addrspace(1) %at
  %also = getelementptr i32, ptr addrspace(1) %memory, i32 3
  store i32 500, ptr addrspace(1) %also
  %after = load i32, ptr addrspace(1) %at
  %result = add i32 %before, %after"""
    check_kernel(body, lambda id: 503, threads=32)


def test_waves_exchange_through_lds_in_a_loop():

    barrier = """fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""
    body = f"""%own = getelementptr i32, ptr addrspace(3) @lds, i32 %id
  %shifted = add i32 %id, 67
  %source = urem i32 %shifted, 200
  %other = getelementptr i32, ptr addrspace(3) @lds, i32 %source
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %x = phi i32 [ %id, %entry ], [ %result, %loop ]
  store i32 %x, ptr addrspace(3) %own
  {barrier}
  %result = load i32, ptr addrspace(3) %other
  {barrier}
  %next = add i32 %i, 1
  %again = icmp ult i32 %i, %three
  br i1 %again, label %loop, label %done
done:"""
    check_kernel(body, lambda id: (id + 3 * 67) % 200, "@lds = addrspace(3) global [200 x i32] poison", threads=200)


@pytest.mark.parametrize("index", ["%id", "%three"])
@pytest.mark.parametrize("space", [0, 1, 3, 5])
def test_a_base_outside_its_object_with_offsets_at_the_ends_of_each_field(space, index):
    offsets = [sign * (1 << bits) + step for bits in (11, 12, 16, 20, 23) for sign in (1, -1) for step in (0, -4)]
    pointer, array = f"ptr addrspace({space})", {0: "%flat", 1: "%memory", 3: "@lds", 5: "%private"}[space]
    lines = [
        "%private = alloca [80 x i32], addrspace(5)",
        "%flat = addrspacecast ptr addrspace(5) %private to ptr",
        f"%slot = getelementptr i32, {pointer} {array}, i32 {index}",
        f"store volatile i32 {index}, {pointer} %slot",
        "%sum0 = add i32 0, 0",
    ]
    for k, offset in enumerate(offsets):
        lines += [
            f"%back{k} = mul i32 %less_two, {-offset}",
            f"%base{k} = getelementptr i8, {pointer} %slot, i32 %back{k}",
            f"%at{k} = getelementptr i8, {pointer} %base{k}, i32 {offset}",
            f"%x{k} = load i32, {pointer} %at{k}",
            f"%sum{k + 1} = add i32 %sum{k}, %x{k}",
        ]
    body = "\n".join(["%less_two = sub i32 %three, 2", *lines, f"%result = add i32 %sum{len(offsets)}, 0"])
    prelude = "@lds = addrspace(3) global [80 x i32] poison"
    check_kernel(body, lambda id: len(offsets) * (id if index == "%id" else 3), prelude, threads=32)


@pytest.mark.parametrize("index", ["%id", "%three"])
def test_wide_phis_rotate_and_a_partly_used_one_spills(index):
    t, count = "<4 x i32>", 7
    lines = [f"%p{k} = getelementptr i32, ptr addrspace(1) %base, i32 {4 * k}" for k in range(count)]
    lines += [f"%in{k} = load {t}, ptr addrspace(1) %p{k}, align 4" for k in range(count)]
    lines += ["br label %loop", "loop:", "%i = phi i32 [ 0, %entry ], [ %next, %loop ]"]
    lines += [f"%v{k} = phi {t} [ %in{k}, %entry ], [ %v{(k + 1) % count}, %loop ]" for k in range(count)]
    lines += ["%next = add i32 %i, 1", f"%again = icmp ult i32 %i, {index}", "br i1 %again, label %loop, label %done"]
    lines += ["done:", *(f"%e{k} = extractelement {t} %v{k}, i32 {k % 4}" for k in range(count))]
    body = f"%base = getelementptr i32, ptr addrspace(1) %memory, i32 {index}\n" + "\n".join(lines)

    def expected(id):
        turns, total = id if index == "%id" else 3, 0
        for k in range(count):
            total = total * 31 ^ turns + 4 * ((k + turns) % count) + k % 4
        return total

    check_kernel(f"{body}\n{hash_of('e', count, '0', '%result')}", expected, threads=12, **TIGHT)


def test_halves_and_bytes_of_one_value_get_their_own_extensions():
    low, high = "$l = trunc i32 %a to i16", "$s = lshr i32 %a, 16; $h = trunc i32 $s to i16"
    cases = {
        f"i32: {low}; $x = sext i16 $l to i32; $y = zext i16 $l to i32; mul i32 $x, $y": lambda a: (
            signed(a & 0xFFFF, 16) * (a & 0xFFFF)
        ),
        f"i1: {low}; {high}; icmp slt i16 $l, $h": lambda a: signed(a & 0xFFFF, 16) < signed(a >> 16, 16),
        f"i16: {low}; {high}; $t = ashr i16 $h, 9; $u = lshr i16 $l, 9; sub i16 $t, $u": lambda a: (
            (signed(a, 32) >> 25) - ((a & 0xFFFF) >> 9)
        ),
        f"float: {high}; $b = trunc i16 $h to i8; uitofp i8 $b to float": lambda a: to_bits("float", a >> 16 & 255),
        f"half: {low}; {high}; $x = bitcast i16 $l to half; $y = bitcast i16 $h to half; fsub half $y, $x": lambda a: (
            to_bits("half", to_number("half", a >> 16) - to_number("half", a & 0xFFFF))
        ),
    }
    check(["i32"], [(x << 16 | y,) for x, y in product((0, 0x00FF, 0x3C80, 0x8000, 0xC1FF), repeat=2)], cases)


def test_folds_keep_signed_zeros_nans_and_denormals():
    def on_float(function):
        return lambda a: to_bits("float", function(to_number("float", a)))

    cases = {
        "float: fadd float %a, 0.0": on_float(lambda x: x + 0.0),
        "float: fsub float 0.0, %a": on_float(lambda x: 0.0 - x),
        "float: fmul float %a, 0.0": on_float(lambda x: x * 0.0),
        "float: fsub float %a, %a": on_float(lambda x: x - x),
        "float: fdiv float %a, 0x47E0000000000000": on_float(lambda x: x / 2.0**127),
        "i1: $c = fcmp olt float %a, 0.0; xor i1 $c, true": lambda a: not to_number("float", a) < 0,
        "i32: $n = fneg float %a; bitcast float $n to i32": lambda a: a ^ 1 << 31,
    }
    numbers = [0, 1, 0x3FC0_0000, 0x7F80_0000, 0x7FA0_0000]
    check(["float"], [(bits | sign << 31,) for bits in numbers for sign in range(2)], cases)


@pytest.mark.parametrize(("integer", "real"), [("i16", "half"), ("i32", "float"), ("i64", "double")])
def test_inline_constants_of_one_width_are_literals_at_another(integer, real):
    size = int(integer[1:])
    patterns = {to_bits(type, x) for type in ("half", "float", "double") for x in (1, -4)}
    patterns |= {64, 65, 0xFFF0, 0xFFFF_FFF0, 0x8000_0000, (1 << 64) - 16, (1 << 64) - 17, 0x3FF0_0000}
    cases = {}
    for bits in {pattern % (1 << size) for pattern in patterns}:
        cases[f"{integer}: add {integer} %a, {bits}"] = lambda a, b, bits=bits: a + bits
        cases[f"i1: icmp eq {integer} %a, {bits}"] = lambda a, b, bits=bits: a == bits
        cases[f"{real}: $c = bitcast {integer} {bits} to {real}; fmul {real} %b, $c"] = lambda a, b, bits=bits: to_bits(
            real, 3 * to_number(real, bits)
        )
    check([integer, real], [(bits % (1 << size), to_bits(real, 3)) for bits in sorted(patterns)], cases)


def test_a_load_stays_where_it_is_when_its_scalar_address_has_no_room_to_rise():
    body = f"""{loads("a", 30)}
  {hash_of("a", 30, "%id", "%x")}
  %index = shl i32 %three, 4
  %at = getelementptr i8, ptr addrspace(1) %memory, i32 %index
  %byte = load i8, ptr addrspace(1) %at
  %wide = zext i8 %byte to i32
  %value = add i32 %wide, %index
  {hash_of("a", 30, "%value", "%y")}
  %result = add i32 %x, %y"""
    check_kernel(body, lambda id: hashed(id, 3, 30) + hashed(12 + 48, 3, 30), **TIGHT)


@pytest.mark.parametrize("count", [3, 13])
def test_the_address_of_a_callee_outlives_a_call(count):
    prelude = "define internal i32 @next(i32 %x) noinline {\n%y = add i32 %x, 1\nret i32 %y\n}"
    body = f"""{loads("a", count)}
  br label %loop
loop:
  %x = phi i32 [ %id, %entry ], [ %y, %loop ]
  %y = call i32 @next(i32 %x)
  %again = icmp ult i32 %y, %three
  br i1 %again, label %loop, label %done
done:
  {hash_of("a", count, "%y", "%result")}"""
    check_kernel(body, lambda id: hashed(max(id + 1, 3), 3, count), prelude, max_vgprs=48, max_sgprs=48)


@pytest.mark.parametrize("element", ["<2 x i16>", "<4 x i8>", "<32 x i1>"])
def test_an_array_of_small_vectors_goes_through_a_phi(element):
    t = f"[2 x {element}]"
    body = f"""%at = getelementptr i32, ptr addrspace(1) %memory, i32 %id
  %first = load {t}, ptr addrspace(1) %memory
  %odd = trunc i32 %id to i1
  br i1 %odd, label %arm, label %join
arm:
  %second = load {t}, ptr addrspace(1) %at, align 4
  br label %join
join:
  %both = phi {t} [ %first, %entry ], [ %second, %arm ]
  %last = extractvalue {t} %both, 1
  %result = bitcast {element} %last to i32"""
    check_kernel(body, lambda id: id + 1 if id % 2 else 1)


@pytest.mark.parametrize("gap", range(7))
def test_a_hazard_reaches_from_inline_assembly_across_a_branch_and_a_back_edge(gap):
    """On CDNA the lane read needs four wait states after the SGPR's write, and RDNA4 needs a wait."""
    filler = r"s_sleep 0\0A" * gap
    body = f"""br label %loop
loop:
  %lane = phi i32 [ 0, %entry ], [ %following, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  %read = call i32 asm sideeffect "v_readlane_b32 $0, $1, $2", "=s,v,s"(i32 %three, i32 %lane)
  %total = add i32 %sum, %read
  %bigger = add i32 %lane, 1
  %again = icmp ult i32 %bigger, 3
  %following = call i32 asm sideeffect "v_readfirstlane_b32 $0, $1", "=s,v"(i32 %bigger)
  br i1 %again, label %latch, label %done
latch:
  call void asm sideeffect "{filler}", ""()
  br label %loop
done:
  %result = add i32 %total, %id"""
    check_kernel(body, lambda id: 9 + id)


@pytest.mark.parametrize("detour", [3, 4])
def test_a_short_block_that_no_lane_reaches_leaves_a_uniform_phi_alone(detour):
    """%leave lies between %choose and its successors, so the wave passes %short whether or not lanes go there."""
    body = f"""%at = getelementptr i32, ptr addrspace(1) %memory, i32 %id
  %enters = icmp ne i32 %three, 0
  br i1 %enters, label %split, label %short
split:
  %stays = icmp ult i32 %id, 40
  br i1 %stays, label %choose, label %leave
choose:
  store i32 7, ptr addrspace(1) %at
  %detours = icmp eq i32 %three, {detour}
  br i1 %detours, label %short, label %join
leave:
  store i32 9, ptr addrspace(1) %at
  br label %done
short:
  %product = mul i32 %three, 77
  br label %join
join:
  %uniform = phi i32 [ 1, %choose ], [ %product, %short ]
  store volatile i32 %uniform, ptr addrspace(1) %at
  br label %done
done:
  %result = load i32, ptr addrspace(1) %at"""
    check_kernel(body, lambda id: 9 if id >= 40 else 231 if detour == 3 else 1)
