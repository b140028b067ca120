"""Make the program that a seed stands for."""

from __future__ import annotations

from random import Random
from typing import NamedTuple

from wavesmith.isa.r600.processors import CHIPS

from . import atomics, buffers, dots, idioms, memory, promises
from .cross_lane import CrossLane
from .expressions import Expressions, binary, bits_of, diamond, field_of, from_bits, resize, struct_of
from .fast_maths import FastMaths
from .matrices import Matrices
from .program import (
    INPUT_SIZE,
    MAX_EXCHANGES,
    MAX_GROUP_SIZE,
    VOID,
    Block,
    Expression,
    Function,
    Program,
    Target,
    has_flat_pointers,
    targets_for,
)
from .styles import CROSS_LANE_STYLE, IDIOMS, STYLES, TOPICS, Style
from .values import (
    DOUBLE,
    FLOAT,
    HALF,
    I1,
    I8,
    I16,
    I32,
    I64,
    Type,
    boundary_integer,
    fit_for_r600,
    literal,
    random_bytes,
    random_type,
)

_MAX_CALLS = 3
_MAX_LOOPS = 6
_MAX_RESTARTING_LOOPS = 2  # Their trip counts multiply.


class _Machine(NamedTuple):
    """What the functions of a program may count on."""

    mcpu: str | None
    target: Target | None
    flushed: tuple[Type, ...]
    mode_attributes: str


def _choose_machine(rng: Random, style: Style, target: Target | None, mcpu: str | None) -> _Machine:
    if mcpu in CHIPS:
        return _Machine(mcpu, target, (FLOAT,), "")
    if not style.flush_share or rng.random() >= style.flush_share:
        return _Machine(mcpu, target, (), "")
    suffix, flushed = rng.choice((("-f32", (FLOAT,)), ("", (HALF, FLOAT, DOUBLE))))
    attributes = f'"denormal-fp-math{suffix}"="preserve-sign,preserve-sign" '
    return _Machine(mcpu, target, flushed, attributes + rng.choice(("", '"amdgpu-ieee"="false" ')))


def generate(seed: int, crosses_lanes: bool = False, mcpu: str | None = None, topic: str | None = None) -> Program:
    rng = Random(seed)
    style = CROSS_LANE_STYLE if crosses_lanes else rng.choice(TOPICS[topic] if topic else STYLES)
    target = rng.choice(targets_for(seed, mcpu)) if crosses_lanes or style.needs_target else None
    mcpu = target.mcpu if target else mcpu
    machine = _choose_machine(rng, style, target, mcpu)
    matrices = Matrices(rng, target) if target and "dot" in style.weights else None
    allowed = fit_for_r600 if mcpu in CHIPS else lambda type: type
    group_size = rng.choice((7, 45, 64, 64, 70) if crosses_lanes else (1, 1, 7, 32, 45, 64, 70, MAX_GROUP_SIZE))
    if matrices and matrices.products:  # They need whole waves.
        group_size = 64
    palette = [I1, I32, *(allowed(style.draw_type(rng)) for _ in range(rng.choice(style.extra_types)))]
    if rng.random() < 0.2 and not crosses_lanes:
        # No booleans: the oracle passes an aggregate's on the stack with junk above them, and reads the junk too.
        members = [type for type in (*palette, allowed(random_type(rng))) if type != I1]
        fields = tuple(rng.choices(members, k=rng.randint(1, 3)))
        palette.append(rng.choice((Type("struct", fields=fields), Type("array", fields=(fields[0],) * len(fields)))))
    functions: list[Function] = []
    for number in range(rng.choice((0, 1, 1, 2)) if "call" in style.weights else 0):
        functions.append(_Generator(rng, style, palette, functions, machine).callee(f"f{number}"))
    functions.append(_Generator(rng, style, palette, functions, machine).kernel(group_size, matrices))
    groups = 3 if group_size == 1 else rng.choice((1, 1, 2))
    input = random_bytes(rng, INPUT_SIZE)
    return Program(
        functions,
        group_size,
        groups,
        input,
        n=rng.getrandbits(31),
        is_noalias=rng.random() < 0.5,
        target=target,
        is_for_r600=mcpu in CHIPS,
        crosses_lanes=crosses_lanes,
        flushed=machine.flushed,
        constants=matrices.constants if matrices else {},
    )


class _Generator:
    """Makes one function. Variables that start uniform are assigned only from one another."""

    def __init__(
        self, rng: Random, style: Style, palette: list[Type], callees: list[Function], machine: _Machine
    ) -> None:
        self.machine, mcpu = machine, machine.mcpu
        self.rng, self.style, self.palette, self.callees = rng, style, palette, list(callees)
        self.expressions = Expressions(rng, palette, mcpu in CHIPS, machine.flushed)
        self.widest_atomic = I32 if mcpu in CHIPS else I64
        self.expressions.leaf = self.leaf
        self.variables = [*palette, *palette]
        self.is_uniform = [True] * len(palette) + [False] * len(palette)
        uniform_share, room = rng.choice((0.1, 0.5, 0.9)), rng.choice(style.extra_dwords)
        while room > 0:
            self.variables.append(rng.choice(palette))
            self.is_uniform.append(rng.random() < uniform_share)
            room -= max(self.variables[-1].length, (self.variables[-1].bits + 31) // 32, 1)
        self.divergent_share = rng.choice((0.0, 0.2, 0.5, 0.5, 1.0))  # Of the branches.
        self.areas = [memory.SCRIBBLE, *rng.choice(([], [], [memory.PRIVATE]))]
        self.areas += rng.choice(([], [], [memory.CURSOR])) * has_flat_pointers(mcpu)
        self.cells = [atomics.GLOBAL_CELLS, atomics.GLOBAL_CELLS, atomics.FLAT_CELLS]
        self.optional = {index for index in range(len(self.variables)) if rng.random() < 0.1}
        target = machine.target if style is CROSS_LANE_STYLE else None
        self.cross_lane = target and CrossLane(rng, target, lambda type: self.value(type, rng.random() < 0.15))
        self.cross_lane_depth = 0  # How many more cross-lane operations may nest here.
        self.wants_uniform = False
        self.blocks: list[Block] = []
        self.loops = self.calls = self.observed = 0

    def kernel(self, group_size: int, matrices: Matrices | None) -> Function:
        rng = self.rng
        self.areas += rng.choice(([], [], [memory.LOCAL]))
        self.cells += [atomics.GROUP_CELLS] * 2 * (memory.LOCAL in self.areas)
        exchanges = rng.choice((0, 0, 1, MAX_EXCHANGES // 2)) if "burst" in self.style.weights else 0
        if exchanges:  # A header of its own keeps the loop around the barriers apart from divergent ones.
            self.blocks.append(Block([self.store()], [1]))
        for _ in range(exchanges):
            self.region(rng.randint(2, 3), may_return=False)
            self.blocks.append(Block([self.exchange(group_size)], [len(self.blocks) + 1]))
        if exchanges and rng.random() < 0.5:
            last = self.blocks[-1]
            last.targets, last.selector, last.trips = [0, *last.targets], Expression(I1, "true"), Expression(I32, "1")
        self.converged_stretches(rng.randint(1, 2))
        if matrices and matrices.products:
            self.multiply_matrices(matrices)
        self.region(rng.choice(self.style.blocks), may_return=True)
        self.blocks.append(Block(self.observations()))
        sizes = rng.choice((f"1,{group_size}", f"{group_size},{group_size}", "1,256", "1,1024"))
        attributes = f'{self.machine.mode_attributes}"amdgpu-flat-work-group-size"="{sizes}"'
        if rng.random() < 0.3:
            attributes += f" !reqd_work_group_size !{{i32 {group_size}, i32 1, i32 1}}"
        return Function("main", [], self.variables, self.initial_values(), self.optional, self.blocks, None, attributes)

    def callee(self, name: str) -> Function:
        rng = self.rng
        self.loops = _MAX_LOOPS - 2
        self.converged_stretches(1)
        self.region(rng.randint(2, 4), may_return=True)
        self.blocks.append(Block([self.store() for _ in range(2)]))
        initial = self.initial_values()
        parameters = rng.choices(self.palette, k=rng.choice((0, 2, 5, 40 if len(self.palette) < 4 else 12)))
        for index, type in enumerate(parameters):
            variable = rng.choice([at for at, other in enumerate(self.variables) if other == type])
            initial[variable] = Expression(type, f"%p{index}")
        result = self.value(rng.choice(self.palette), False)
        attributes = rng.choice(("alwaysinline", "", "noinline", "noinline", "noinline"))
        attributes += " convergent" * bool(self.cross_lane) + f" {self.machine.mode_attributes}"
        return Function(name, parameters, self.variables, initial, self.optional, self.blocks, result, attributes)

    def initial_values(self) -> list[Expression]:
        values = []
        for at, (type, is_uniform) in enumerate(zip(self.variables, self.is_uniform, strict=True)):
            index = Expression(I32, self.rng.choice(("%n", "%n", "0")) if is_uniform else "%thread")
            if at in self.optional:
                values.append(Expression(type, "poison"))
            elif self.rng.random() < 0.15:
                values.append(self.expressions.constant(type))
            elif type.kind == "i" and self.rng.random() < (0.3 if self.style.depth else 0.9):
                mixed = Expression(I32, f"$a = mul i32 $0, {self.rng.getrandbits(32)}; ashr i32 $a, 9;", [index])
                values.append(from_bits(mixed, type))
            else:
                values.append(memory.load(type, memory.place(self.rng, memory.INPUT, 64, index)))
        return values

    def observations(self) -> list[Expression]:
        statements, offset = [], memory.OUTPUT.start
        for index in range(len(self.variables)):
            for value in (
                memory.scalars_of(self.read(index)) if self.rng.random() < 0.85 or self.variables[index] == I32 else ()
            ):
                offset += -offset % 4 + (64 if memory.SCRIBBLE.start - 32 < offset < memory.SCRIBBLE.end else 0)
                statements.append(memory.store(value, memory.fixed_place(memory.OUTPUT, offset, 4)))
                offset += value.type.size
        return statements

    # Control flow

    def region(self, size: int, may_return: bool) -> None:
        """Blocks that all lead to the one after them. A region of one block is a longer run of statements."""
        rng, first = self.rng, len(self.blocks)
        end, reach = first + size, rng.choice((2, 3, size))
        for index in range(first, end):
            block = Block(
                [
                    self.statement()
                    for _ in range(rng.choice((0, 1, 1, 2, 3)) if size > 1 else 12 if self.style.depth else 4)
                ]
            )
            self.blocks.append(block)
            later = [rng.randint(index + 1, min(index + reach, end)) for _ in range(6)]
            is_uniform, chance = rng.random() >= self.divergent_share, rng.random()
            if chance < 0.1:
                block.targets = [later[0]]
            elif chance < 0.14 and may_return and index > first + 1:
                block.statements.append(self.store())
            elif chance < 0.22:
                self.switch(block, [index + 1, *later[: rng.randint(1, 6)]], is_uniform)
            elif chance < 0.6 and self.loops < _MAX_LOOPS:
                block.targets = [rng.randint(max(first, index - reach), index), rng.choice((index + 1, later[0]))]
                block.selector = self.condition(is_uniform) if rng.random() < 0.4 else Expression(I1, "true")
                block.trips = self.value(I32, is_uniform, 0)
                block.restarts = self.loops < _MAX_RESTARTING_LOOPS
                self.loops += 1
            else:
                block.targets = rng.sample([index + 1, min(later[0] + 1, end)], 2)
                block.selector = self.condition(is_uniform)

    def converged_stretches(self, count: int) -> None:
        """Which lanes run together is defined only where all paths meet, and in the plain shapes of one statement."""
        for _ in range(count if self.cross_lane else 0):
            self.region(self.rng.randint(2, 3), may_return=False)
            self.cross_lane_depth = 2
            self.blocks.append(Block([self.statement() for _ in range(3)], [len(self.blocks) + 1]))
            self.cross_lane_depth = 0

    def multiply_matrices(self, matrices: Matrices) -> None:
        """Where all paths have met, so that every lane takes part."""
        for _ in range(self.rng.randint(1, 2)):
            self.region(self.rng.randint(2, 3), may_return=False)
            totals = [matrices.make(self.value(I32, False, 0)) for _ in range(self.rng.randint(1, 2))]
            self.blocks.append(Block([self.tally(total, False) for total in totals], [len(self.blocks) + 1]))

    def condition(self, is_uniform: bool) -> Expression:
        if self.rng.random() < 0.5:
            return self.value(I1, is_uniform, 1)
        code = f"$a = and i32 $0, {self.rng.choice((1, 2, 3, 6, 32))}; icmp {self.rng.choice(('eq', 'ne'))} i32 $a, 0;"
        return Expression(I1, code, [self.value(I32, is_uniform, 0)])

    def switch(self, block: Block, targets: list[int], is_uniform: bool) -> None:
        rng = self.rng
        type = rng.choice([type for type in self.palette if type.kind == "i" and type.bits > 3 and not type.length])
        low = min(boundary_integer(rng, type.bits), (1 << type.bits) - 8) * rng.randrange(2)
        block.selector = self.value(type, is_uniform)
        block.targets = rng.sample(targets, len(targets)) if rng.random() < 0.7 else rng.choices(targets, k=9)
        block.cases = [low + case for case in rng.sample(range(8), len(block.targets) - 1)]

    # Statements

    def statement(self) -> Expression:
        rng, index = self.rng, self.rng.randrange(len(self.variables))
        type, is_uniform = self.variables[index], self.is_uniform[index]
        mcpu = self.machine.mcpu or ""
        is_possible = {
            "count": type.kind == "i", "call": self.may_call(),
            "cursor": memory.CURSOR in self.areas, "indirect": not self.expressions.is_for_r600,
            "buffer": not self.expressions.is_for_r600, "dot": "dot" in self.style.weights and dots.has_dots(mcpu),
        }  # fmt: skip
        weights = {kind: weight for kind, weight in self.style.weights.items() if is_possible.get(kind, True)}
        match rng.choices(list(weights), list(weights.values()))[0]:
            case "store":
                return self.store()
            case "observe":
                return self.observe(self.value(rng.choice(self.palette), is_uniform, self.style.depth))
            case "call":
                return self.call(rng.choice(self.callees))
            case "cursor":
                return memory.move_cursor(rng, rng.choice([area for area in self.areas if area.space]))
            case "shared atomic":
                word = rng.choice((I32, I32, self.widest_atomic))
                value = self.value(word, rng.random() < 0.6) if rng.random() < 0.8 else Expression(word, "1")
                return atomics.shared_atomic(rng, rng.choice(self.cells), value, self.index(rng.random() < 0.7))
            case "guard":
                other = self.statement() if rng.random() < 0.4 else Expression(VOID, "")
                return diamond(self.condition(rng.random() < 0.3), self.statement(), other)
            case kind if kind in IDIOMS:
                return self.tally(self.idiom(kind, is_uniform), is_uniform)
            case "exact float" | "unjudged" as kind:
                floats = [type for type in self.palette if type.kind == "f"]
                maths = FastMaths(
                    rng, mcpu, rng.choice(floats or [FLOAT]), lambda type: self.value(type, is_uniform, 0)
                )
                return self.observe(maths.exact()) if kind == "exact float" else maths.unjudged()
            case "promise":
                return self.observe(promises.frozen(rng, self.words(2, is_uniform)))
            case "dot":
                return self.tally(dots.dot_product(rng, mcpu, self.words(3, is_uniform)), is_uniform)
            case "buffer":
                access = buffers.access(rng, mcpu, self.words(2, is_uniform))
                return access if access.type == VOID else self.tally(access, is_uniform)
            case "block":
                return memory.block_operation(rng, self.areas, self.value(I8, is_uniform, 0), self.index(is_uniform))
            case "own atomic":
                word = rng.choice((I8, I16, I32, I32, self.widest_atomic))
                area = rng.choice([area for area in self.areas if area.space in (1, 3)])
                return self.tally(
                    atomics.own_atomic(rng, area, self.value(word, False), self.value(word, False)), False
                )
            case "burst":
                area, start = rng.choice([*memory.READ_ONLY[1:], *self.areas]), self.value(I64, is_uniform, 0)
                return self.tally(memory.burst(rng, area, start, self.index(is_uniform)), is_uniform)
            case "round trip":
                value = memory.round_trip(rng, self.value(type, is_uniform, 0), self.index(is_uniform))
            case "count":
                value = binary("add", self.read(index), Expression(type, literal(type, 1)))
            case kind:
                value = self.value(type, is_uniform, 0 if kind == "copy" else self.style.depth)
        return self.write(index, value)

    def idiom(self, kind: str, is_uniform: bool) -> Expression:
        rng = self.rng
        first, second = (self.value(I32, is_uniform or rng.random() < 0.3, 0) for _ in range(2))
        if kind == "guarded load":
            return idioms.guarded_load(rng, first, second)
        if kind == "indirect":
            return idioms.indirect_call(first, second)
        if kind == "run":
            return idioms.run_of_accesses(rng, [first, second])
        if kind == "late use":
            return idioms.late_use(rng, rng.choice(self.areas), [first, second])
        if kind == "tangle":
            return idioms.tangle(rng, [first, second])
        if kind == "column":
            return idioms.lds_column(rng, [first])
        if kind == "indexed":
            return idioms.indexed_array(rng, [first, second, self.value(I32, is_uniform, 0)])
        inner = self.idiom("arrays", is_uniform) if rng.random() < 0.1 else self.value(I32, is_uniform)
        if kind == "fixed loop":
            return idioms.fixed_loop(rng, [first, second, inner])
        if kind == "arrays":
            return idioms.short_lives(rng, [first, second, inner], 100 if self.expressions.is_for_r600 else 2100)
        trips = self.value(I32, is_uniform or rng.random() < 0.6, 0)
        return idioms.counted_loop(rng, [memory.OUTPUT, *self.areas], [first, second, trips, inner])

    def words(self, count: int, is_uniform: bool) -> list[Expression]:
        return [
            self.expressions.constant(I32) if self.rng.random() < 0.15 else self.value(I32, is_uniform, 0)
            for _ in range(count)
        ]

    def tally(self, value: Expression, is_uniform: bool) -> Expression:
        """Add it to a variable, so that a wrong value still shows after later statements."""
        index = self.palette.index(I32) + (0 if is_uniform else len(self.palette))
        return self.write(index, binary("add", self.read(index), resize(value, I32)))

    def observe(self, value: Expression) -> Expression:
        """Store it where nothing is likely to overwrite it."""
        value = self.rng.choice(memory.scalars_of(value))
        self.observed = (self.observed + 32) % (memory.OUTPUT.end - 64)
        return memory.store(value, memory.fixed_place(memory.OUTPUT, self.observed + 32, 4))

    def store(self) -> Expression:
        rng = self.rng
        value = rng.choice(memory.scalars_of(self.value(rng.choice(self.palette), rng.random() < 0.3)))
        area = rng.choice([memory.OUTPUT, *self.areas])
        return memory.store(value, memory.place(rng, area, value.type.size, self.index(rng.random() < 0.3)))

    def index(self, is_uniform: bool) -> Expression:
        return self.expressions.constant(I32) if self.rng.random() < 0.5 else self.value(I32, is_uniform, 0)

    def may_call(self) -> bool:
        return bool(self.callees) and self.calls < _MAX_CALLS and bool(self.cross_lane_depth or not self.cross_lane)

    def call(self, callee: Function) -> Expression:
        assert callee.result is not None
        self.calls += 1
        type = callee.result.type
        arguments = "".join(f", {parameter} ${index}" for index, parameter in enumerate(callee.parameters))
        fixed = "ptr addrspace(1) %in, ptr addrspace(1) %out, ptr addrspace(1) %cells, i32 %n"
        operands = [self.value(parameter, self.rng.random() < 0.3, 0) for parameter in callee.parameters]
        result = Expression(type, f"call {type} @{callee.name}({fixed}{arguments});", operands)
        return self.write(self.rng.choice([at for at, other in enumerate(self.variables) if other == type]), result)

    def exchange(self, group_size: int) -> Expression:
        index = self.rng.choice([at for at, type in enumerate(self.variables) if not type.fields])
        type = self.variables[index]
        word = resize(bits_of(self.value(type, False)), self.rng.choice((I32, I64)))
        return self.write(index, from_bits(memory.exchange(word, self.value(I32, False), group_size), type))

    # Values

    def read(self, index: int) -> Expression:
        type = self.variables[index]
        code = f"load {type}, ptr addrspace(5) %v{index};"
        if index in self.optional:
            code = f"$a = {code} $b = load i1, ptr addrspace(5) %set{index};"
            code += f"select i1 $b, {type} $a, {type} zeroinitializer;"
        return Expression(type, code)

    def write(self, index: int, value: Expression) -> Expression:
        code = f"store {value.type} $0, ptr addrspace(5) %v{index};"
        flag = f"store i1 true, ptr addrspace(5) %set{index};" if index in self.optional else ""
        return Expression(VOID, flag + code, [value])

    def value(self, type: Type, is_uniform: bool, depth: int = 1) -> Expression:
        outer, self.wants_uniform = self.wants_uniform, is_uniform
        value = self.expressions.make(type, depth)
        self.wants_uniform = outer
        return value

    def leaf(self, type: Type) -> Expression:
        rng, is_uniform = self.rng, self.wants_uniform or self.rng.random() < 0.25
        if self.cross_lane and rng.random() < 0.12 * self.cross_lane_depth**2:
            self.cross_lane_depth -= 1
            value = self.cross_lane.make(type)
            self.cross_lane_depth += 1
            return value
        if rng.random() < 0.04:
            return self.expressions.constant(type)
        if rng.random() < 0.08 and self.style.depth:
            area = memory.INPUT if is_uniform and rng.random() < 0.7 else rng.choice([memory.INPUT, *self.areas])
            size = max(part.size for part in type.fields or (type,))
            if size <= 48:
                return memory.load(type, memory.place(rng, area, size, self.index(is_uniform)))
        readable = [self.read(at) for at in range(len(self.variables)) if self.is_uniform[at] == is_uniform]
        readable += [field_of(value, at) for value in list(readable) for at in range(len(value.type.fields))]
        if matching := [value for value in readable if value.type == type]:
            return rng.choice(matching)
        if type.fields:
            return struct_of(type, [self.leaf(field) for field in type.fields])
        source = rng.choice([value for value in readable if not value.type.fields and value.type != I1])
        repeated = resize(bits_of(source), Type("i", type.total_bits), "sext")
        return from_bits(repeated, type)
