"""Linear-scan register allocation. Each channel is a file of its own, and a group takes the same place in several."""

from __future__ import annotations

from heapq import heappop, heappush
from typing import Final

from wavesmith.isa.r600.abi import GROUP_ID_GPR
from wavesmith.isa.r600.operands import FIRST_TEMPORARY, GPRS, Source
from wavesmith.r600.machine.ir import NEVER, Value
from wavesmith.r600.unit import Unit

# Sets of registers are bit masks. The temporaries cost no occupancy, but last only to the end of a clause.
_TEMPORARIES: Final = (1 << GPRS) - (1 << FIRST_TEMPORARY)
_SOURCES: Final = [Source(register, channel) for register in range(GPRS) for channel in range(4)]
_PLACE_BITS: Final = 9  # A place is 4 * register + channel.
_PLACE_MASK: Final = (1 << _PLACE_BITS) - 1


def allocate_registers(unit: Unit) -> bool:
    """Give each value the lowest register that is free in its channel. Return False if there are too few."""
    function = unit.machine
    free = [((1 << unit.register_limit) - 1) | _TEMPORARIES] * 4  # By channel.
    busy: list[int] = []  # A heap of the live values, each as its end above its place.
    inputs = GROUP_ID_GPR + 1 if unit.function.is_kernel else max(len(unit.function.arguments), 1)
    used = (1 << inputs) - 1

    def take(value: Value, register: int) -> None:
        place = 4 * register + value.channel
        value.number, value.source = register, _SOURCES[place]
        free[value.channel] &= ~(1 << register)
        heappush(busy, (value.end << _PLACE_BITS) | place)

    for value in function.fixed:
        take(value, value.number)
        used |= 1 << value.number
    clauses = function.clause_times[::-1]
    for value in function.values:
        if value.end == NEVER or value.number >= 0:
            continue
        while busy and (busy[0] >> _PLACE_BITS) <= value.start:
            place = heappop(busy) & _PLACE_MASK
            free[place & 3] |= 1 << (place >> 2)
        while clauses and clauses[-1].last < value.start:
            clauses.pop()
        choices = free[value.channel]
        stays_in_clause = clauses and clauses[-1].before < value.start and value.end <= clauses[-1].last + 1
        if stays_in_clause and choices & _TEMPORARIES and value.group is None:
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
