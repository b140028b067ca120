"""Checks of lowered IR and machine IR. A failure is a bug in the pass before, so it is an AssertionError."""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.machine import (
    AGPR,
    CONSTANT,
    END,
    FIXED,
    JUMP,
    ON_SCC,
    SGPR,
    VGPR,
    Instr,
    MachineFunction,
    Value,
)
from wavesmith.ir.lowered import Node, Procedure
from wavesmith.isa.opcode import ACCEPTS_AGPR, ACCEPTS_SGPR, ACCEPTS_VGPR, READS_SCC, WRITES_SCC

_ACCEPTED: Final = {SGPR: ACCEPTS_SGPR, VGPR: ACCEPTS_VGPR, AGPR: ACCEPTS_AGPR}


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def verify_procedure(procedure: Procedure) -> None:
    defined: set[Node] = set()
    for block in procedure.blocks:
        for successor in block.successors:
            is_back_edge = successor.loop is not None and successor.loop.latch is block and successor.is_loop_header
            _require(successor.index > block.index or is_back_edge, f"block{block.index} branches backwards")
        for phi in block.phis:
            _require(len(phi.operands) == len(block.predecessors), "a phi does not match its block's predecessors")
            _require(all(operand.width == phi.width for operand in phi.operands), "a phi's operand has another width")
        defined.update(block.phis)
        for node in (*block.body, block.terminator):
            for operand in node.operands:
                is_available = operand in defined or operand.op in ("const", "undef")
                _require(is_available, f"{node.op} at {node.location} reads {operand.op} before it is defined")
            _require(node.width == 1 or node.width % 32 == 0, f"{node.op} at {node.location} has {node.width} bits")
            _require(node.possible >> node.width == 0, f"{node.op} at {node.location} may set bits that it lacks")
            defined.add(node)


def verify_machine_function(function: MachineFunction) -> None:
    defined: set[Value] = set()
    for block in function.blocks:
        count = {END: 0, JUMP: 1}.get(block.branch, 2)
        _require(len(block.linear_successors) == count, f"block{block.index} does not have {count} successors")
        for phi in block.phis:
            _require(set(phi.sources) == set(block.predecessors(phi.result.file)), "a phi does not match its edges")
            _require(all(x.file in (phi.result.file, CONSTANT) for x in phi.sources.values()), "a phi mixes files")
            defined.add(phi.result)
        has_scc = False
        for instr in block.body:
            where = f"{instr.op} at {instr.location}"
            _require(all(value in defined for value in instr.reads), f"{where} reads a value before it is defined")
            _require(has_scc or not instr.flags & READS_SCC, f"{where} reads SCC, which nothing has set")
            is_first = all(value.is_variable or value not in defined for value in instr.writes)
            _require(is_first or instr.op == "reload", f"{where} defines a value again")
            _verify_files(instr, where)
            defined.update(instr.writes)
            has_scc = has_scc or instr.flags & WRITES_SCC != 0
        _require(has_scc or block.branch != ON_SCC, f"block{block.index} branches on SCC, which nothing has set")


def _verify_files(instr: Instr, where: str) -> None:
    operands = instr.results + instr.sources
    _require(all(x.file == operand[0].file for operand in operands for x in operand), f"{where} mixes files in a tuple")
    for operand, wanted in zip(operands, () if instr.opcode is None else instr.opcode.operands, strict=False):
        file = operand[0].file
        _require(
            file == FIXED or wanted.accepts & _ACCEPTED.get(file, 0) != 0, f"{where} cannot take its {wanted.name}"
        )
