"""Control-flow instructions, and the lane masks that they keep (Evergreen manual, 3.6 and 3.7)."""

from __future__ import annotations

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.r600.machine import (
    ACTIVE,
    ACTIVE_AFTER_CLAUSE,
    AWAITS_RETURN,
    AWAITS_SCRATCH,
    BROKEN,
    PARKED,
    PREDICATE,
    STACK,
    VALID,
    Batch,
)
from wavesmith.emulator.waves import Registers
from wavesmith.isa.r600.flow import LOOP, POPS_AFTER
from wavesmith.isa.r600.program import AluClause, Flow


def begin_clause(batch: Batch, clause: AluClause, stack: str) -> None:
    state = batch.registers
    if clause.operation == "ALU_PUSH_BEFORE":
        state[STACK + len(stack)] = state[ACTIVE]
    state[PREDICATE] = state[ACTIVE_AFTER_CLAUSE] = state[ACTIVE]


def end_clause(batch: Batch, clause: AluClause, stack: str) -> None:
    state = batch.registers
    state[ACTIVE] = state[ACTIVE_AFTER_CLAUSE]
    if clause.operation == "ALU_ELSE_AFTER":
        _invert(state, stack)
    _pop(state, stack, POPS_AFTER.get(clause.operation, 0), np.ones((1, 1), np.bool_))


def run_flow(batch: Batch, flow: Flow, stack: str) -> Array | None:
    """Run an instruction on the stack as it stands before it. Return which waves jump, if any can."""
    state, operation = batch.registers, flow.operation
    if operation == "POP":
        _pop(state, stack, flow.pop_count, np.ones((1, 1), np.bool_))
    if flow.valid_pixels:
        state[ACTIVE] = state[ACTIVE] & state[VALID]
    if operation in ("PUSH", "LOOP_START_DX10"):
        state[STACK + len(stack)] = state[ACTIVE]
    elif operation == "ELSE":
        _invert(state, stack)
    elif operation == "WAIT_ACK" and not flow.target:  # Otherwise it lets that many stay outstanding.
        state[AWAITS_RETURN] = state[AWAITS_SCRATCH] = np.zeros((1, 1), np.bool_)

    if operation in ("JUMP", "ELSE", "LOOP_START_DX10"):
        jumps = _is_empty(state[ACTIVE])
        _pop(state, stack, flow.pop_count, jumps)
        return jumps
    if operation in ("LOOP_BREAK", "LOOP_CONTINUE"):
        for flag in (PARKED, BROKEN) if operation == "LOOP_BREAK" else (PARKED,):
            state[flag] = state[flag] | state[ACTIVE]
        state[ACTIVE] = np.zeros((1, 1), np.bool_)
        return _is_empty(state[STACK + stack.rindex(LOOP)] & ~state[PARKED])
    if operation == "LOOP_END":
        entered = state[STACK + len(stack) - 1]
        staying = entered & ~state[BROKEN] & (state[VALID] if flow.valid_pixels else True)
        leaves = _is_empty(staying)
        state[ACTIVE] = resumed = np.where(leaves, entered, staying)
        state[PARKED], state[BROKEN] = state[PARKED] & ~resumed, state[BROKEN] & ~resumed
        return ~leaves
    return None


def _is_empty(mask: Array) -> Array:
    return np.asarray(~mask.any(axis=1, keepdims=True))


def _invert(state: Registers, stack: str) -> None:
    state[ACTIVE] = state[STACK + len(stack) - 1] & ~state[ACTIVE] & ~state[PARKED]


def _pop(state: Registers, stack: str, count: int, waves: Array) -> None:
    if count:
        state[ACTIVE] = np.where(waves, state[STACK + len(stack) - count] & ~state[PARKED], state[ACTIVE])
