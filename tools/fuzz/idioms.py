"""The shapes that optimisations look for: counted loops, small branches, and arrays."""

from __future__ import annotations

from itertools import product
from random import Random

from .indices import Area, Index, Indices, constant, flags_that_hold
from .memory import INPUT, OUTPUT, READ_ONLY
from .program import COLUMNS_SIZE, MAX_GROUP_SIZE, Expression
from .values import I32

_MAX_TRIPS = 4
_PITCH = 8 * MAX_GROUP_SIZE  # Of the matrix in LDS.


class _Hasher(Indices):
    """The expression's value is a hash of its first operand and of all that it reads."""

    def __init__(self, rng: Random) -> None:
        super().__init__(rng)
        self.code = "$hash = alloca i32, addrspace(5); store i32 $0, ptr addrspace(5) $hash;"

    def hash(self) -> str:
        return self.define("load i32, ptr addrspace(5) $hash")

    def mix(self, name: str, bits: int = 32) -> None:
        if bits == 64:
            self.mix(self.define(f"trunc i64 {self.define(f'lshr i64 {name}, 32')} to i32"))
        if bits != 32:
            name = self.define(f"{'trunc' if bits > 32 else self.rng.choice(('zext', 'sext'))} i{bits} {name} to i32")
        total = self.define(f"add i32 {self.define(f'mul i32 {self.hash()}, 33')}, {name}")
        self.code += f"store i32 {total}, ptr addrspace(5) $hash;"

    def converted(self, name: str, bits: int) -> str:
        """An i32 at another width, with its type."""
        op = "bitcast" if bits == 32 else "trunc" if bits < 32 else "sext"
        return f"i{bits} {self.define(f'{op} i32 {name} to i{bits}')}"

    def finish(self, operands: list[Expression]) -> Expression:
        return Expression(I32, f"{self.code} load i32, ptr addrspace(5) $hash;", operands)


class _Loops(_Hasher):
    def __init__(self, rng: Random, areas: list[Area]) -> None:
        super().__init__(rng)
        self.areas = areas
        self.code += "".join(area.code for area in areas)
        self.terms = [self.masked("$1", 3), self.masked("%n", rng.choice((1, 3)))]

    def loop(self, depth: int) -> None:
        rng, bits = self.rng, self.rng.choice((8, 16, 32, 32, 32, 32, 64, 64))
        head, body, latch, exit = (self.name() for _ in range(4))
        tests_first = rng.random() < 0.3
        start = rng.choice((constant(0, bits), self.offset(bits)))
        if rng.random() < 0.5:
            start = self.binary("add", self.resize(rng.choice(self.terms[:2]), bits), start)
        step = constant(rng.choice((1, 1, 1, 2, 2, 3, 4, 16, -1, -2)), bits)
        if rng.random() < 0.2:
            step = self.binary("add", self.resize(rng.choice(self.terms[:2]), bits), constant(1, bits))
        trips = rng.choice((constant(rng.randrange(_MAX_TRIPS), 32), *[self.masked("$2", _MAX_TRIPS - 1)] * 3))
        trips = self.resize(trips if tests_first else self.binary("add", trips, constant(1, 32)), bits)
        end = self.binary("add", start, self.binary("mul", trips, step))
        values = {(a + k * b) % (1 << bits) for a, b, k in product(start.values, step.values, range(_MAX_TRIPS))}
        counter = Index(self.name(), bits, frozenset(values))
        test = f"icmp {self.predicate(counter, step)} i{bits}"
        slot = self.define(f"alloca i{bits}, addrspace(5)")
        walker = self.start_walking()
        self.code += f"store {start}, ptr addrspace(5) {slot}; br label {head}; {head}:;"
        self.code += f"{counter.name} = load i{bits}, ptr addrspace(5) {slot};"
        self.branch(self.define(f"{test} {counter.name}, {end.name}") if tests_first else "", body, exit, body)
        self.body(counter, depth)
        if walker:
            self.walk(*walker)
        self.branch(self.coin() if rng.random() < 0.2 else "", latch, exit, latch)
        following = self.binary("add", counter, step)
        self.code += f"store {following}, ptr addrspace(5) {slot};"
        if rng.random() < 0.15:
            self.access(following)
        self.branch("" if tests_first else self.define(f"{test} {following.name}, {end.name}"), head, exit, exit)
        if rng.random() < 0.4:  # Lanes that left at different times see different counters.
            self.access(counter._replace(values=counter.values | following.values))

    def predicate(self, counter: Index, step: Index) -> str:
        flags, choices = flags_that_hold("add", counter, step), ["ne"]
        choices += ["ult"] * ("nuw" in flags) + ["slt" if min(step.signed) > 0 else "sgt"] * 2 * ("nsw" in flags)
        return self.rng.choice(choices)

    def branch(self, condition: str, taken: str, other: str, following: str) -> None:
        self.code += f"br i1 {condition}, label {taken}, label {other};" if condition else f"br label {taken};"
        self.code += f"{following}:;"

    def coin(self) -> str:
        return self.define(f"icmp ugt i32 {self.define(f'mul i32 {self.hash()}, 2654435761')}, {1 << 30}")

    def body(self, counter: Index, depth: int) -> None:
        self.terms.append(counter)
        for _ in range(self.rng.randint(1, 2)):
            if self.rng.random() < 0.2:
                arm, join = self.name(), self.name()
                self.branch(self.coin(), arm, join, arm)
                self.access(counter)
                self.branch("", join, "", join)
            else:
                self.access(counter)
        if self.rng.random() < 0.3:
            self.update_in_place()
        if depth:
            self.loop(depth - 1)
        else:
            self.code += "evaluate $3;"
            self.mix("$3")
        self.terms.pop()

    def update_in_place(self) -> None:
        """Each iteration loads what the one before it stored."""
        area = self.rng.choice(self.areas)
        cell = self.define(f"getelementptr i8, {area.pointer} {area.base}, i32 {area.start + 8}")
        self.mix(self.define(f"load i32, {area.pointer} {cell}"))
        total = self.hash()
        self.code += f"store i32 {total}, {area.pointer} {cell};"

    def access(self, counter: Index) -> None:
        rng, size = self.rng, self.rng.choice((1, 2, 4, 4, 4, 8))
        if rng.random() < 0.25:  # No address, so it may wrap as it likes.
            value = self.affine(self.binary("mul", counter, constant(rng.choice((1, 11, 45)), counter.bits)))
            low_bit = self.binary("and", value, constant(rng.choice((1, 1, 2)), value.bits))
            self.mix(low_bit.name, value.bits)  # It is folded away if the compiler takes it to be zero.
            return self.mix(value.name, value.bits)
        area, neighbours = rng.choice([*READ_ONLY, *self.areas]), rng.choice((1, 1, 1, 2, 3))
        pointer = self.address(area, size * neighbours, size, counter)
        for at in range(neighbours):
            self.touch(
                area, self.define(f"getelementptr inbounds i{8 * size}, {area.pointer} {pointer}, i32 {at}"), size
            )
        return None

    def touch(self, area: Area, pointer: str, size: int) -> None:
        bits = 8 * size
        if area in READ_ONLY or self.rng.random() < 0.6:
            self.mix(self.define(f"load i{bits}, {area.pointer} {pointer}, align {size}"), bits)
        else:
            value = self.converted(self.hash(), bits)
            self.code += f"store {value}, {area.pointer} {pointer}, align {size};"

    def start_walking(self) -> tuple[Area, str, int] | None:
        """A pointer that is itself a variable of the loop."""
        if self.rng.random() < 0.75:
            return None
        area, stride = self.rng.choice([INPUT, *self.areas]), self.rng.choice((4, 4, 8, -4))
        reach, slot = abs(stride) * _MAX_TRIPS, self.define(f"alloca {area.pointer}, addrspace(5)")
        low = self.address(area, reach + 4, 4, self.rng.choice(self.terms))
        first = self.define(f"getelementptr inbounds i8, {area.pointer} {low}, i32 {reach * (stride < 0)}")
        self.code += f"store {area.pointer} {first}, ptr addrspace(5) {slot};"
        return area, slot, stride

    def walk(self, area: Area, slot: str, stride: int) -> None:
        pointer = self.define(f"load {area.pointer}, ptr addrspace(5) {slot}")
        self.touch(area, pointer, 4)
        following = self.define(f"getelementptr inbounds i8, {area.pointer} {pointer}, i32 {stride}")
        self.code += f"store {area.pointer} {following}, ptr addrspace(5) {slot};"


def counted_loop(rng: Random, areas: list[Area], operands: list[Expression]) -> Expression:
    """The operands are i32: a seed, a term of the indices, the trip count, and one that the loop evaluates."""
    loops = _Loops(rng, areas)
    loops.loop(depth=rng.random() < 0.25)
    return loops.finish(operands)


def fixed_loop(rng: Random, operands: list[Expression]) -> Expression:
    """One block, tested at the top, to invite unrolling. The operands: two seeds, and one that the loop evaluates."""
    type, step, start = f"i{rng.choice((8, 32, 32, 64))}", rng.choice((1, 1, 2, 3)), rng.choice((0, 0, 1, 5))
    bound, predicate = start + rng.choice((0, 1, 2, 3, 4, 7, 12, 16, 24, 30)), rng.choice(("ult", "slt", "ule", "sle"))
    limit = bound if rng.random() < 0.7 else "$varying"
    narrowing, widening = {"i8": ("zext", "trunc"), "i64": ("trunc", "zext")}.get(type, ("bitcast", "bitcast"))
    following = rng.choice((("$b", "$c"), ("$c", "$a"), ("$c", "$b"), ("$b", "$a")))  # Phis may feed one another.
    code = (
        f"$few = and i32 $1, 3; $varying = {widening} i32 $few to {type};"
        "br label $entry; $entry:; br label $head; $head:;"
        f"$i = phi {type} [{start}, $entry], [$next, $latch]; $a = phi i32 [$0, $entry], [{following[0]}, $latch];"
        f"$b = phi i32 [$1, $entry], [{following[1]}, $latch]; $sum = phi i32 [0, $entry], [$total, $latch];"
        f"$narrow = {narrowing} {type} $i to i32; $h = xor i32 $a, $narrow;"
        f"$go = icmp {predicate} {type} $i, {limit}; br i1 $go, label $body, label $exit;"
        f"$body:; evaluate $2; $p = getelementptr inbounds i32, ptr addrspace(1) %in, {type} $i;"
        "$v = load i32, ptr addrspace(1) $p; $m = mul i32 $h, 33; $w = add i32 $v, $2; $c = add i32 $m, $w;"
        "$total = add i32 $sum, $c; br label $latch; $latch:;"
        f"$next = add {rng.choice(('', 'nsw', 'nuw nsw'))} {type} $i, {step}; br label $head;"
        "$exit:; $x = mul i32 $h, 77; $y = add i32 $x, $b; xor i32 $y, $sum;"
    )
    return Expression(I32, code, operands)


def run_of_accesses(rng: Random, operands: list[Expression]) -> Expression:
    """Elements a fixed or variable step apart, as an unrolled loop leaves them. The operands: a seed and an index."""
    out, size, area = _Loops(rng, []), rng.choice((1, 2, 4, 4, 8)), rng.choice((INPUT, INPUT, OUTPUT))
    first = out.binary("add", rng.choice(out.terms), out.offset(32))
    step, indices = rng.choice((None, None, *out.terms)), [first]
    out.flag_share = rng.choice((0, 0.9, 1))
    for at in range(1, rng.choice((3, 5, 9, 10))):
        indices.append(out.binary("add", *((indices[-1], step) if step else (first, constant(at, 32)))))
    extension, type = rng.choice(("sext", "zext")), f"i{8 * size}"
    bases: dict[int, str] = {}  # Indices on the far side of a wrap need a base of their own.
    for index in indices:
        values = index.signed if extension == "sext" else list(index.values)
        if max(values) - min(values) < 64:
            start = next((start for start in bases if abs(min(values) - start) < 16), min(values))
            if start not in bases:
                bases[start] = out.define(f"getelementptr {type}, {area.pointer} {area.base}, i64 {-start - 8}")
            wide = out.define(f"{extension} {index} to i64")
            out.touch(area, out.define(f"getelementptr {type}, {area.pointer} {bases[start]}, i64 {wide}"), size)
    return out.finish(operands)


def late_use(rng: Random, area: Area, operands: list[Expression]) -> Expression:
    """A load is overtaken by a store, and is used only in an arm. The operands: what is stored, and an index."""
    out = _Loops(rng, [area])
    loaded, stored = (out.address(area._replace(end=area.start + 16), 4, 4, out.terms[0]) for _ in range(2))
    old, arm, join = out.define(f"load i32, {area.pointer} {loaded}"), out.name(), out.name()
    out.code += f"store i32 $0, {area.pointer} {rng.choice((loaded, stored))};"
    out.branch(out.coin(), arm, join, arm)
    out.mix(old)
    out.touch(area, stored, 4)
    out.branch("", join, "", join)
    return out.finish(operands)


def tangle(rng: Random, operands: list[Expression]) -> Expression:
    """Short blocks note the way taken. It stays uniform, since lanes that part meet only at the end.

    The operands: a seed and an index.
    """
    out = _Loops(rng, [])
    way, labels = out.define("alloca i32, addrspace(5)"), [out.name() for _ in range(rng.randint(6, 9))]
    out.code += f"store i32 0, ptr addrspace(5) {way};"
    out.branch("", labels[0], "", labels[0])

    def is_clear(value: str, bits: int) -> str:
        return out.define(f"icmp eq i32 {out.define(f'and i32 {value}, {1 << rng.randrange(bits)}')}, 0")

    for at, following in enumerate(labels[1:], 1):
        so_far, chance = out.define(f"load i32, ptr addrspace(5) {way}"), rng.random()
        further = out.define(f"add i32 {so_far}, {1 << at}")
        out.code += f"store i32 {further}, ptr addrspace(5) {way};"
        if following == labels[-1]:
            out.mix(further)
        if chance < 0.3:
            side = out.name()
            condition, (taken, other) = is_clear("%thread", 5), rng.sample([side, following], 2)
            out.branch(condition, taken, other, side)
            out.touch(OUTPUT, out.address(OUTPUT, 4, 4, out.terms[0]), 4)
            out.branch("", labels[-1], "", following)
        elif chance < 0.75 and labels[at + 1 : -1]:
            condition, (taken, other) = is_clear("%n", 31), rng.sample([following, rng.choice(labels[at + 1 : -1])], 2)
            out.branch(condition, taken, other, following)
        else:
            out.branch("", following, "", following)
    return out.finish(operands)


def short_lives(rng: Random, operands: list[Expression], longest_stride: int) -> Expression:
    """Arrays whose lives overlap at random. The operands are i32: a seed, an index, and one evaluated meanwhile."""
    out, arrays = _Hasher(rng), rng.randint(2, 4)
    index, usual = out.masked("$1", 1), rng.choice((4, 4, 4, 16, 16, 200, 200, longest_stride))
    events = [*range(arrays), *range(arrays), -1]
    alive: dict[int, tuple[str, int]] = {}
    for array in rng.sample(events, len(events)):
        if array < 0:
            out.code += "evaluate $2;"
            out.mix("$2")
        elif array in alive:
            name, stride = alive.pop(array)
            pointer = out.define(f"getelementptr inbounds [{stride} x i8], ptr addrspace(5) {name}, {index}")
            out.mix(out.define(f"load {rng.choice(('', 'volatile'))} i32, ptr addrspace(5) {pointer}"))
            out.code += f"call void @llvm.lifetime.end.p5(ptr addrspace(5) {name});" * (rng.random() < 0.9)
        else:
            stride = rng.choice((usual, usual, 8))
            name = out.define(f"alloca [{2 * stride} x i8], align {rng.choice((4, 8, 16, 32))}, addrspace(5)")
            out.code += f"call void @llvm.lifetime.start.p5(ptr addrspace(5) {name});" * (rng.random() < 0.9)
            for offset in (0, stride):
                out.mix(str(rng.randrange(99)))
                pointer = out.define(f"getelementptr inbounds i8, ptr addrspace(5) {name}, i32 {offset}")
                value = out.hash()
                out.code += f"store i32 {value}, ptr addrspace(5) {pointer};"
            alive[array] = name, stride
    return out.finish(operands)


def indexed_array(rng: Random, operands: list[Expression]) -> Expression:
    """A vector or a private array that is written and read at run-time places. The operands: a seed and two indices."""
    out, length = _Hasher(rng), rng.choice((2, 3, 4, 5, 8, 9, 16))
    bits = rng.choice((8, 16, 32, 32, 32, 64) if length < 9 else (16, 32))
    vector, array = f"<{length} x i{bits}>", f"[{length} x i{bits}]"
    places = [out.define(f"urem i32 {index}, {length}") for index in ("$1", "$2")] * 2 + [str(rng.randrange(length))]
    content = out.define(f"load {vector}, ptr addrspace(1) %in, align 8")
    memory = out.define(f"alloca {array}, align 16, addrspace(5)") if rng.random() < 0.6 else ""
    if memory and rng.random() < 0.3:
        out.code += f"call void @llvm.memset.p5.i32(ptr addrspace(5) {memory}, i8 7, i32 {length * bits // 8}, i1 0);"
    elif memory:
        out.code += f"store {vector} {content}, ptr addrspace(5) {memory}, align 16;"
    for writes in (*rng.choices((False, True, True), k=2), False, False):
        place = rng.choice(places)
        new = out.converted(out.hash(), bits)
        element = memory and out.define(
            f"getelementptr inbounds {array}, ptr addrspace(5) {memory}, i32 0, i32 {place}"
        )
        if not writes:
            read = (
                f"load i{bits}, ptr addrspace(5) {element}"
                if memory
                else f"extractelement {vector} {content}, i32 {place}"
            )
            out.mix(out.define(read), bits)
        elif memory:
            out.code += f"store {new}, ptr addrspace(5) {element};"
        else:
            content = out.define(f"insertelement {vector} {content}, {new}, i32 {place}")
    return out.finish(operands)


def lds_column(rng: Random, operands: list[Expression]) -> Expression:
    """Each lane has a column of a matrix in LDS, whose rows invite paired accesses. The operand is a seed."""
    out, size = _Hasher(rng), rng.choice((4, 4, 8))
    rows = rng.sample(range(rng.choice((3, 4, COLUMNS_SIZE // _PITCH))), 3)
    column = out.define("getelementptr inbounds i64, ptr addrspace(3) @columns, i32 %lane")
    cells = [out.define(f"getelementptr inbounds i8, ptr addrspace(3) {column}, i32 {_PITCH * row}") for row in rows]
    values = [out.converted(out.define(f"mul i32 $0, {row + 2}"), 8 * size) for row in rows]
    for cell, value in zip(cells, values, strict=True):
        out.code += f"store {value}, ptr addrspace(3) {cell}, align {size};"
    out.code += 'fence syncscope("singlethread") seq_cst;'
    for cell in rng.sample(cells, 3):
        out.mix(out.define(f"load i{8 * size}, ptr addrspace(3) {cell}, align {size}"), 8 * size)
    return out.finish(operands)


def indirect_call(choice: Expression, argument: Expression) -> Expression:
    code = (
        "$odd = trunc i32 $0 to i1; $callee = select i1 $odd, ptr @scramble, ptr @triangle; call i32 $callee(i32 $1);"
    )
    return Expression(I32, code, [choice, argument])


def guarded_load(rng: Random, index: Expression, otherwise: Expression) -> Expression:
    """It would fault if it ran in the lanes that skip it."""
    code = (
        f"$at = and i32 $0, {rng.choice((0x1000_000F, 0x4001, 0x8000_0002))}; $ok = icmp ult i32 $at, 16;"
        "br label $test; $test:; br i1 $ok, label $arm, label $join;"
        "$arm:; $p = getelementptr inbounds i32, ptr addrspace(1) %in, i32 $at; $v = load i32, ptr addrspace(1) $p;"
        "br label $join; $join:; phi i32 [$v, $arm], [$1, $test];"
    )
    return Expression(I32, code, [index, otherwise])
