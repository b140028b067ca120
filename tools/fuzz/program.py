"""A random program as a tree, and its text.

Every variable starts with a value, or a flag that says it has none, and every expression is defined for all operands.
So any part can be removed or replaced by another of its type. Variables are allocas until SROA makes phis.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from wavesmith.isa.processors import find_processor
from wavesmith.isa.r600.processors import CHIPS
from wavesmith.isa.table import opcode_table

from .values import Type

VOID = Type("void")
INPUT_SIZE = 4096  # %in points at its middle.
OUTPUT_SIZE = 2048  # For each thread; %out points at the middle of the thread's part.
SPARE_SIZE = 384  # The end of that part, which is not compared.
PRIVATE_SIZE = 64
LDS_SIZE = 64  # For each thread.
CELLS_SIZE = 448  # What all threads update atomically.
TABLE_SIZE = 128  # A constant.
COLUMNS_SIZE = 24 << 10  # In LDS.
MAX_GROUP_SIZE = 96
MAX_EXCHANGES = 4

_PARAMETERS = "ptr addrspace(1) {0} {1} %in, ptr addrspace(1) {0} %out, ptr addrspace(1) {0} %cells, i32 %n"

_SMALL_FUNCTIONS = """
define internal i32 @scramble(i32 %x) noinline {
  %y = mul i32 %x, 40503
  ret i32 %y
}
define internal i32 @triangle(i32 %x) noinline {
  %n = and i32 %x, 3
  %is_last = icmp eq i32 %n, 0
  br i1 %is_last, label %last, label %more
more:
  %less = sub i32 %x, 1
  %rest = call i32 @triangle(i32 %less)
  %sum = add i32 %rest, %x
  ret i32 %sum
last:
  ret i32 %x
}
"""


class Target(NamedTuple):
    mcpu: str
    wave_size: int


# The usual ones of each family are repeated.
FAMILIES = (
    [Target("gfx1100", 32)] * 4 + [Target("gfx1100", 64)] * 2 + [Target("gfx1150", 32)],
    [Target("gfx942", 64)] * 4 + [Target("gfx90a", 64), Target("gfx908", 64), Target("gfx950", 64)],
    [Target("gfx1201", 32)] * 2 + [Target("gfx1201", 64)],
    [Target(mcpu, size) for mcpu in ("gfx1030", "gfx1010") for size in (32, 64)]
    + [Target(mcpu, 64) for mcpu in ("gfx906", "gfx900", "gfx803", "gfx803", "gfx700", "gfx600", "gfx600", "gfx601")],
)


def targets_for(turn: int, mcpu: str | None) -> list[Target]:
    """The next family, unless one processor is wanted."""
    if mcpu is None:
        return FAMILIES[turn % len(FAMILIES)]
    if mcpu in CHIPS:
        return [Target(mcpu, CHIPS[mcpu].wave_size)]
    return [Target(mcpu, size) for size in find_processor(mcpu).wave_sizes]


def has_operation(mcpu: str, operation: str) -> bool:
    return mcpu not in CHIPS and operation in opcode_table(find_processor(mcpu))


def has_flat_pointers(mcpu: str | None) -> bool:
    return mcpu is None or mcpu in CHIPS or has_operation(mcpu, "flat_load_b32")


@dataclass(eq=False)
class Expression:
    """In `code`, instructions end in `;`, `$0` is an operand and `$a` a local name. The last instruction is the value.

    A literal or a parameter has no `;`. `$a:;` is a label. Operands are evaluated first, or else at `evaluate $0;`.
    """

    type: Type
    code: str
    operands: list[Expression] = field(default_factory=list)
    oracle_code: str = ""  # The same in other instructions, if the oracle lacks those of `code` or gets them wrong.


Respelling = Callable[[str], list[str]]  # From one instruction of an expression's code to those that replace it.


@dataclass(eq=False)
class Block:
    """It goes to the target that `selector` picks: an i1 picks the first for true, and a switch's default is first.

    A switch is on the selector's low three bits plus the least case; with eight cases its default is unreachable.
    With no target it returns. If `trips` is set, the first target is an earlier block and the branch has a counter.
    """

    statements: list[Expression] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    selector: Expression | None = None
    cases: list[int] = field(default_factory=list)
    trips: Expression | None = None  # Of type i32; the low two bits count.
    restarts: bool = False  # The counter starts again when the loop is left.


@dataclass(eq=False)
class Function:
    name: str
    parameters: list[Type]
    variables: list[Type]
    initial: list[Expression]  # For each variable.
    optional: set[int]  # The variables that may be poison, as their flags say.
    blocks: list[Block]
    result: Expression | None = None  # The kernel has none.
    attributes: str = ""


@dataclass(eq=False)
class Program:
    functions: list[Function]  # The kernel is last.
    group_size: int
    groups: int
    input: bytes
    n: int
    is_noalias: bool
    target: Target | None = None  # A program with a processor's own intrinsics is for that one, in one wave size.
    is_for_r600: bool = False  # It has no doubles, bfloats, denormal floats, 64-bit atomics or recursion.
    crosses_lanes: bool = False
    flushed: tuple[Type, ...] = ()  # The types whose denormals count as zero.
    constants: dict[str, bytes] = field(default_factory=dict)  # By name.

    def text(self, for_oracle: Respelling | None = None) -> str:
        """It calls @thread, @lane, @barrier and the like, which the host and the GPU each define in their own way."""
        texts = [_Writer(self.functions[-1], for_oracle).text(self.is_noalias)]
        for function in reversed(self.functions[:-1]):
            if any(f"@{function.name}(" in text for text in texts):
                texts.append(_Writer(function, for_oracle).text(False))
        body = "\n".join(reversed(texts))
        constants = self.constants | {"@table": self.input[-TABLE_SIZE:]}
        definitions = {
            **{name: _define_constant(name, data) for name, data in constants.items() if name in body},
            "@columns": f"@columns = internal addrspace(3) global [{COLUMNS_SIZE} x i8] poison, align 16\n",
            "@scramble": _SMALL_FUNCTIONS,
        }
        return "".join(text for name, text in definitions.items() if name in body) + body


def _define_constant(name: str, data: bytes) -> str:
    escaped = "".join(f"\\{byte:02X}" for byte in data)
    return f'{name} = internal addrspace(4) constant [{len(data)} x i8] c"{escaped}", align 16\n'


class _Writer:
    def __init__(self, function: Function, for_oracle: Respelling | None) -> None:
        self.function = function
        self.for_oracle = for_oracle
        self.lines: list[str] = []
        self.allocas: list[str] = []
        self.numbers = count()

    def value(self, expression: Expression) -> str:
        if ";" not in expression.code:
            return expression.code
        operands = {
            index: self.value(operand)
            for index, operand in enumerate(expression.operands)
            if f"evaluate ${index};" not in expression.code
        }
        prefix = f"%t{next(self.numbers)}"
        code = (self.for_oracle and expression.oracle_code) or expression.code
        *steps, last, _ = (step.strip() for step in code.split(";"))
        steps.append(last if expression.type == VOID else f"$ = {last}")
        if self.for_oracle:
            steps = [new for step in steps for new in self.for_oracle(step)]
        for step in steps:
            if step.startswith("evaluate"):
                operands[int(step[-1])] = self.value(expression.operands[int(step[-1])])
                continue
            line = re.sub(r"\$(\d+)", lambda match: operands[int(match[1])], step).replace("$", prefix)
            (self.allocas if "= alloca" in line else self.lines).append(line[1:] if line.endswith(":") else line)
        return prefix

    def text(self, is_noalias: bool) -> str:
        function = self.function
        for index, block in enumerate(function.blocks):
            if block.trips is not None:
                self.lines += [f"%c{index} = alloca i32, addrspace(5)", f"store i32 0, ptr addrspace(5) %c{index}"]
        for index, (type, initial) in enumerate(zip(function.variables, function.initial, strict=True)):
            self.lines.append(f"%v{index} = alloca {type}, addrspace(5)")
            self.lines.append(f"store {type} {self.value(initial)}, ptr addrspace(5) %v{index}")
            if index in function.optional:
                self.lines += [f"%set{index} = alloca i1, addrspace(5)", f"store i1 0, ptr addrspace(5) %set{index}"]
        self.lines.append("br label %b0")
        for index, block in enumerate(function.blocks):
            self.lines.append(f"b{index}:")
            for statement in block.statements:
                self.value(statement)
            self.terminator(index, block)
        body = "\n  ".join(self.allocas + self.lines)
        parameters = _PARAMETERS.format("noalias" * is_noalias, "readonly" * is_noalias)
        if function.result is None:
            header = f"amdgpu_kernel void @main({parameters.replace('%out', '%outputs')})"
        else:
            parameters += "".join(f", {type} %p{index}" for index, type in enumerate(function.parameters))
            header = f"internal {function.result.type} @{function.name}({parameters})"
        return f"define {header} {function.attributes} {{\n  {self.prologue(body)}\n  {body}\n}}\n"

    def prologue(self, body: str) -> str:
        lines = ["%thread = call i32 @thread()", "%lane = call i32 @lane()"]
        if self.function.result is None:
            lines += [
                f"%part = mul nuw nsw i32 %thread, {OUTPUT_SIZE}",
                "%start = getelementptr inbounds i8, ptr addrspace(1) %outputs, i32 %part",
                f"%out = getelementptr inbounds i8, ptr addrspace(1) %start, i32 {OUTPUT_SIZE // 2}",
                "%exchanges = alloca i32, addrspace(5)",
                "store i32 0, ptr addrspace(5) %exchanges",
            ]
        lines.append(f"%middle = getelementptr inbounds i8, ptr addrspace(1) %in, i32 {INPUT_SIZE // 2}")
        if "%cursor" in body:
            lines += [
                "%cursor = alloca ptr, addrspace(5)",
                "%flat = addrspacecast ptr addrspace(1) %out to ptr",
                "store ptr %flat, ptr addrspace(5) %cursor",
            ]
        if "%spare1" in body:
            lines.append(f"%spare1 = getelementptr i8, ptr addrspace(1) %out, i32 {OUTPUT_SIZE // 2 - SPARE_SIZE}")
        if "%spare5" in body:
            lines.append(f"%spare5 = alloca [{SPARE_SIZE} x i8], align 16, addrspace(5)")
        if "%private" in body:
            lines += [
                f"%private = alloca [{PRIVATE_SIZE} x i8], align 16, addrspace(5)",
                f"call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) align 16 %private, ptr addrspace(1) align 16 %in, "
                f"i32 {PRIVATE_SIZE}, i1 false)",
            ]
        if "@tallies" in body:
            lines.append("call void @clear_tallies()")
        if "%local" in body:
            lines += [
                f"%local = getelementptr inbounds [{LDS_SIZE} x i8], ptr addrspace(3) @locals, i32 %lane",
                f"call void @llvm.memcpy.p3.p1.i32(ptr addrspace(3) align 16 %local, ptr addrspace(1) align 16 %in, "
                f"i32 {LDS_SIZE}, i1 false)",
            ]
        return "\n  ".join(lines)

    def terminator(self, index: int, block: Block) -> None:
        labels, result = [f"label %b{target}" for target in block.targets], self.function.result
        if not labels:
            line = "ret void" if result is None else f"ret {result.type} {self.value(result)}"
        elif block.selector is None:
            line = f"br {labels[0]}"
        elif block.cases:
            type, least = block.selector.type, min(block.cases)
            key = Expression(type, f"$a = and {type} $0, 7; add {type} $a, {least};", [block.selector])
            cases = " ".join(f"{type} {case}, {label}" for case, label in zip(block.cases, labels[1:], strict=True))
            default = f"label %never{index}" if len(block.cases) == 8 else labels[0]
            line = f"switch {type} {self.value(key)}, {default} [ {cases} ]\n  never{index}:\n  unreachable"
        else:
            line = f"br i1 {self.value(_counted(index, block, block.selector))}, {labels[0]}, {labels[1]}"
        self.lines.append(line)


def _counted(index: int, block: Block, condition: Expression) -> Expression:
    """The last block that a thread would visit for ever must fall through at some time, so every program ends."""
    if block.trips is None:
        return condition
    code = (
        f"$a = load i32, ptr addrspace(5) %c{index}; $b = add i32 $a, 1; $c = and i32 $0, 3; $d = icmp ult i32 $a, $c;"
        f"$e = select i1 {'$d' if block.restarts else 'true'}, i32 $b, i32 0; store i32 $e, ptr addrspace(5) %c{index};"
        "and i1 $d, $1;"
    )
    return Expression(condition.type, code, [block.trips, condition])
