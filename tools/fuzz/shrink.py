"""Make a failing program as small as greedy edits can."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, replace
from typing import TypeVar

from .program import VOID, Block, Expression, Function, Program

Part = TypeVar("Part", Block, Expression, Function, Program)


def shrink(program: Program, still_fails: Callable[[], bool]) -> None:
    """Edits the program in place."""
    shrinker = _Shrinker(program, still_fails)
    size = None
    while size != (size := len(program.text())):
        shrinker.attempt(program, replace(program, groups=1))
        for function in reversed(program.functions):
            if f"@{function.name}(" in program.text():
                shrinker.function(function)


class _Shrinker:
    def __init__(self, program: Program, still_fails: Callable[[], bool]) -> None:
        self.program = program
        self.still_fails = still_fails

    def attempt(self, part: Part, simpler: Part) -> bool:
        before = replace(part)
        if all(getattr(part, field.name) == getattr(simpler, field.name) for field in fields(part)):
            return False
        vars(part).update(vars(simpler))
        if self.still_fails():
            return True
        vars(part).update(vars(before))
        return False

    def function(self, function: Function) -> None:
        for block in reversed(self.reachable(function)):
            self.statements(block)
        for index, block in enumerate(function.blocks):
            if block.selector is not None and block in self.reachable(function):
                forward = sorted({target for target in block.targets if target > index}, reverse=True)
                any(self.attempt(block, Block(block.statements, [target])) for target in forward)
        reachable = self.reachable(function)
        for block in function.blocks:
            if block not in reachable:
                vars(block).update(vars(Block()))
        roots = [root for block in reachable for root in (*block.statements, block.selector, block.trips) if root]
        for root in [*roots, *filter(None, [function.result])]:
            self.expression(root)
        text = self.program.text()
        for index, initial in enumerate(function.initial):
            if f"load {initial.type}, ptr addrspace(5) %v{index}\n" in text:
                self.expression(initial)
            else:
                function.initial[index] = Expression(initial.type, "zeroinitializer")

    def reachable(self, function: Function) -> list[Block]:
        found = [0]
        for index in found:
            found += {target for target in function.blocks[index].targets if target not in found}
        return [function.blocks[index] for index in sorted(found)]

    def statements(self, block: Block) -> None:
        step = len(block.statements)
        while step:
            for at in reversed(range(0, len(block.statements), step)):
                self.attempt(block, replace(block, statements=block.statements[:at] + block.statements[at + step :]))
            step //= 2

    def expression(self, expression: Expression) -> None:
        if expression.type != VOID and ";" in expression.code:
            same_type = [operand for operand in expression.operands if operand.type == expression.type]
            for simpler in (Expression(expression.type, "zeroinitializer"), *same_type):
                if self.attempt(expression, simpler):
                    return self.expression(expression)
        for operand in expression.operands:
            self.expression(operand)
        return None
