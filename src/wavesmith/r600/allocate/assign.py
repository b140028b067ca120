"""Linear-scan register allocation. Each channel is a file of its own, and a group takes the same place in several."""

from __future__ import annotations

from heapq import heappop, heappush
from typing import Final

from wavesmith.isa.r600.abi import GROUP_ID_GPR
from wavesmith.isa.r600.operands import FIRST_TEMPORARY, GPRS, Source
from wavesmith.r600.machine.ir import NEVER, Value
from wavesmith.r600.unit import Unit

_TEMPORARIES: Final = (1 << GPRS) - (1 << FIRST_TEMPORARY)  # They cost nothing, but last only to the end of a clause.
_SOURCES: Final = [Source(register, channel) for register in range(GPRS) for channel in range(4)]
_PLACE_BITS: Final = 9


def allocate_registers(unit: Unit) -> bool:
    """False if there are too few."""
    function = unit.machine
    free = [(1 << unit.register_limit) - 1 | _TEMPORARIES] * 4
    busy: list[int] = []  # A heap of each one's end, register and channel.
    used = (2 << GROUP_ID_GPR if unit.function.is_kernel else 1 << max(len(unit.function.arguments), 1)) - 1

    def take(value: Value, register: int) -> None:
        place = 4 * register + value.channel
        value.number, value.source = register, _SOURCES[place]
        free[value.channel] &= ~(1 << register)
        heappush(busy, value.end << _PLACE_BITS | place)

    for value in function.fixed:
        take(value, value.number)
        used |= 1 << value.number
    clauses = function.clause_times[::-1]
    for value in function.values:
        if value.end == NEVER or value.number >= 0:
            continue
        while busy and busy[0] >> _PLACE_BITS <= value.start:
            place = heappop(busy) & (1 << _PLACE_BITS) - 1
            free[place & 3] |= 1 << (place >> 2)
        while clauses and clauses[-1][1] < value.start:
            clauses.pop()
        choices = free[value.channel]
        is_local = clauses and clauses[-1][0] < value.start and value.end <= clauses[-1][1] + 1
        if is_local and choices & _TEMPORARIES and value.group is None:
            choices &= _TEMPORARIES
        else:
            choices &= ~_TEMPORARIES
            for member in value.group or ():
                choices &= free[member.channel]
            if not choices:
                return False
            used |= choices & -choices
        register = (choices & -choices).bit_length() - 1
        for member in value.group or (value,):
            take(member, register)
    function.registers = used.bit_length()
    return function.registers <= unit.register_limit
