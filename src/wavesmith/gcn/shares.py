"""Divide a module's functions among processes, each of which has parsed the module for itself.

Parsing again costs less than pickling the IR would. Only the finished code travels.
"""

from __future__ import annotations

from typing import Final

from wavesmith.codeobject.code import CodeObject
from wavesmith.errors import Error
from wavesmith.gcn.package.object import assemble_object
from wavesmith.gcn.pipeline import compile_unit
from wavesmith.gcn.unit import Program, Unit

# What the passes leave in a unit for the object file.
RESULTS: Final = ("needs", "frame", "entry", "emitted", "encoded", "usage")

# By a unit's position: its RESULTS, or else why there are none.
Outcomes = dict[int, list[object] | Error]


def compile_share(units: list[Unit], share: int, shares: int) -> Outcomes:
    """Compile one share of the units, up to its first error, where a single process would stop too."""
    outcomes: Outcomes = {}
    for position in _divide(units, shares)[share]:
        unit = units[position]
        try:
            compile_unit(unit)
        except Error as error:
            outcomes[position] = error
            break
        outcomes[position] = [getattr(unit, name) for name in RESULTS]
    return outcomes


def join_shares(program: Program, units: list[Unit], outcomes: Outcomes) -> CodeObject:
    """Make the object from all shares' outcomes, or raise the error that a single process would have met first."""
    for position, unit in enumerate(units):
        outcome = outcomes[position]
        if isinstance(outcome, Error):
            raise outcome
        for name, result in zip(RESULTS, outcome, strict=True):
            setattr(unit, name, result)
    return CodeObject(assemble_object(program, units))


def _divide(units: list[Unit], shares: int) -> list[list[int]]:
    """Give each function in turn, from the largest down, to the share with the fewest instructions."""
    sizes = [sum(len(block.body) + 1 for block in unit.function.blocks) for unit in units]
    totals = [0] * shares
    positions: list[list[int]] = [[] for _ in range(shares)]
    for position in sorted(range(len(units)), key=lambda position: -sizes[position]):
        lightest = totals.index(min(totals))
        totals[lightest] += sizes[position]
        positions[lightest].append(position)
    return [sorted(share) for share in positions]
