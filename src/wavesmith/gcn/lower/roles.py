"""Intrinsics that are one instruction, some of whose arguments are modifiers.

A list of roles says what each argument is: `x` a source, `old` the value that the result is merged into or added to,
and otherwise the name of a modifier, followed by `<<n` if the argument starts at its bit n.
"""

from __future__ import annotations

from wavesmith.errors import CompileError
from wavesmith.gcn.lower.context import GcnLowering
from wavesmith.gcn.lower.intrinsics import name_of, whole
from wavesmith.lir.nodes import Node
from wavesmith.llvm.values import Instruction


def known_modifiers(b: GcnLowering, operation: str) -> set[str]:
    return {name for form in b.unit.opcodes[operation].forms.values() for name in form.modifiers}


def assign_roles(b: GcnLowering, call: Instruction, operation: str, roles: str) -> tuple[list[Node], dict[str, int]]:
    """The sources, with the old value last, and the modifiers."""
    sources, old = [], []
    modifiers: dict[str, int] = {}
    for position, role in zip(range(len(call.operands) - 1), roles.split(), strict=True):
        node = whole(b, call, position)
        if role == "x":
            sources.append(node)
        elif role == "old":
            old.append(node)
        elif node.value:
            name, _, shift = role.partition("<<")
            modifiers[name] = modifiers.get(name, 0) | (node.value << int(shift or 0))
            if not _can_encode(b, operation, name, modifiers[name]):
                raise bad_argument(b, call, position, node.value)
    return sources + old, modifiers


def bad_argument(b: GcnLowering, call: Instruction, position: int, value: int) -> CompileError:
    message = f"argument {position + 1} of {name_of(call)} cannot be {value} on {b.unit.processor.name}"
    return CompileError(message, b.location)


def _can_encode(b: GcnLowering, operation: str, name: str, bits: int) -> bool:
    forms = b.unit.opcodes[operation].forms.values()
    return any(name in form.modifiers and bits & ~form.modifiers[name].value_mask == 0 for form in forms)
