"""When each instruction of a wave would issue if the wave had the machine to itself.

That depends on the wave's path alone. What is in flight at a point is a `Moment`, which remembers where each straight
run of code leads from it, so once a loop has settled, timing a run is one look-up.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final, NamedTuple, TypeAlias

from wavesmith.emulator.checks.scoreboard import PlacedTraits
from wavesmith.isa import timing
from wavesmith.isa.kind import ALU_WAIT, MEMORY, NOP, TRANS, VALU, WAIT
from wavesmith.isa.processors import Target
from wavesmith.isa.traits import SCALARS, VECTORS, Traits
from wavesmith.isa.waits.counters import read_wait, traffic_of, wait_rules

MOST_REMEMBERED: Final = 8192  # Moments or passages. A loop whose path keeps changing may never settle.
_BARRIERS: Final = ("s_barrier", "s_barrier_wait")
_SLEEP_CYCLES: Final = 64
# s_delay_alu's codes for the latest vector and transcendental instruction, and for one cycle after a scalar one.
_VALU_DEP_1: Final = 1
_TRANS_DEP_1: Final = 5
_SALU_CYCLE_1: Final = 9
# The fields of s_waitcnt_depctr that await ALU results when they are zero: va_vdst, va_sdst, va_vcc and sa_sdst.
_ALU_WAIT_FIELDS: Final = ((0xF000, VECTORS), (0xE00, SCALARS), (2, SCALARS), (1, SCALARS))


# A straight run of code: the addresses of its first instruction and after its last, and whether that one jumps.
Stretch: TypeAlias = tuple[int, int, bool]
_Reader: TypeAlias = Callable[[int, int], list[PlacedTraits]]  # The instructions from one address up to another.


@dataclass(eq=False, slots=True)
class Passage:
    """A wave's way through a stretch."""

    cycles: int
    instructions: list[tuple[int, int, int, int]]  # Address, cycles since the one before, unit, cycles on that unit.
    barrier: int | None  # The address of the last instruction, if the work-group meets there.
    end: Moment


class _InFlight(NamedTuple):
    """Times are in cycles from now."""

    results: tuple[tuple[int, int], ...] = ()  # Registers that an ALU will write, and when.
    units: tuple[int, ...] = (0,) * timing.UNIT_COUNT  # When each is free.
    accesses: tuple[tuple[int, str], ...] = ()  # When a counter will fall.
    # When the instructions that the codes of s_delay_alu name will complete; the last is the latest scalar one.
    named: tuple[int, ...] = (0,) * (_SALU_CYCLE_1 + 1)
    hints: tuple[int, ...] = ()  # The code of a delay for each of the next instructions.


class Moment:
    def __init__(self, target: Target, in_flight: _InFlight, known: dict[_InFlight, Moment]) -> None:
        self._target = target
        self._in_flight = in_flight
        self._known = known  # Shared by all the moments of a program.
        self._passages: dict[Stretch, Passage] = {}

    @staticmethod
    def at_entry(target: Target) -> Moment:
        return Moment(target, _InFlight(), {})

    def through(self, stretch: Stretch, read: _Reader) -> Passage:
        passage = self._passages.get(stretch)
        if passage is None:
            start, stop, jumps = stretch
            passage = self._passages[stretch] = self._time(read(start, stop), jumps)
        return passage

    def _time(self, run: list[PlacedTraits], jumps: bool) -> Passage:
        wave, instructions = _Wave(self._target, self._in_flight), []
        last = run[-1]
        for traits in run:
            before = wave.now
            unit, busy = wave.issue(traits)
            if jumps and traits is last:
                wave.now += timing.JUMP_CYCLES - self._target.processor.issue_cycles
            instructions.append((traits.pc, wave.now - before, unit, busy))
        if len(self._known) > MOST_REMEMBERED:
            while self._known:
                self._known.popitem()[1]._passages.clear()
        in_flight = wave.in_flight()
        end = self._known.setdefault(in_flight, Moment(self._target, in_flight, self._known))
        return Passage(wave.now, instructions, last.pc if last.instruction.opcode.operation in _BARRIERS else None, end)


class _Wave:
    def __init__(self, target: Target, in_flight: _InFlight) -> None:
        self.now = 0  # When the next instruction can issue at the earliest.
        self._target = target
        self._rules = wait_rules(target.processor)
        self._processor = target.processor
        self._results = list(in_flight.results)
        self._units = list(in_flight.units)
        self._accesses = list(in_flight.accesses)
        self._named = list(in_flight.named)
        self._hints = list(in_flight.hints)

    def in_flight(self) -> _InFlight:
        now = self.now
        return _InFlight(
            tuple([(registers, time - now) for registers, time in self._results if time > now]),
            tuple([time - now if time > now else 0 for time in self._units]),
            tuple([(time - now, counter) for time, counter in self._accesses if time > now]),
            tuple([time - now if time > now else 0 for time in self._named]),
            tuple(self._hints),
        )

    def issue(self, traits: Traits) -> tuple[int, int]:
        """Returns the unit that the instruction occupies, and for how long."""
        instruction, kinds = traits.instruction, traits.kinds
        if self._hints:
            self._obey(self._hints.pop(0))
        unit, busy, latency = timing.instruction_cost(instruction, self._target)
        if unit == timing.NO_UNIT or kinds & WAIT:
            self._control(traits)
            return timing.NO_UNIT, 0
        if kinds & MEMORY:
            self._access(traits, unit, busy, latency)
            return unit, busy
        unstalled = self.now = max(self.now, self._units[unit])
        self._await(traits.reads)
        start = self.now
        self._units[unit] = start + busy
        self.now += self._processor.issue_cycles
        if start + latency > self.now:
            self._results.append((traits.writes, start + latency))
        if self._processor.stalls_in_alu:
            self._name(kinds, start + latency)
            if kinds & VALU:  # A stall that no hint foresaw happens inside the ALU, where it holds up every wave.
                busy += start - unstalled
        return unit, busy

    def _await(self, registers: int) -> None:
        if self._results:
            for written, time in self._results:
                if time > self.now and written & registers:
                    self.now = time
            self._results = [result for result in self._results if result[1] > self.now]

    def _control(self, traits: Traits) -> None:
        instruction, issue_cycles = traits.instruction, self._processor.issue_cycles
        operation = instruction.opcode.operation
        if operation == "s_delay_alu":
            self._take_hints(instruction.operands[0])
            return
        self._await(traits.reads)
        if traits.kinds & WAIT:
            for counter, count in read_wait(self._rules, instruction).items():
                self._drain(counter, count)
        elif traits.kinds & ALU_WAIT:
            for field, registers in _ALU_WAIT_FIELDS:
                if not instruction.operands[0] & field:
                    self._await(registers)
        elif traits.kinds & NOP:
            self.now += issue_cycles * (instruction.operands[0] & 15)
        elif operation == "s_sleep":
            self.now += _SLEEP_CYCLES * (instruction.operands[0] & 127)
        self.now += timing.BARRIER_CYCLES if operation in _BARRIERS else issue_cycles

    def _access(self, traits: Traits, unit: int, busy: int, latency: int) -> None:
        """Accesses queue for their unit without holding up the wave, until a counter is full."""
        streams = self._rules.streams.get(traffic_of(traits.instruction), ())
        counters = [stream.counter for stream in streams if stream.holds is None]
        self._await(traits.reads)
        for counter in counters:
            if len(self._accesses) >= self._rules.limits[counter]:
                self._drain(counter, self._rules.limits[counter] - 1)
        start = max(self.now, self._units[unit])
        self._units[unit] = start + busy
        self._accesses += [(start + latency, counter) for counter in counters]
        self.now += self._processor.issue_cycles

    def _drain(self, counter: str, left: int) -> None:
        times = sorted([time for time, name in self._accesses if name == counter])
        if len(times) > left:
            self.now = max(self.now, times[-1 - left])
            self._accesses = [access for access in self._accesses if access[0] > self.now]

    def _name(self, kinds: int, completion: int) -> None:
        named = self._named
        if kinds & TRANS:
            named[_TRANS_DEP_1 : _TRANS_DEP_1 + 3] = completion, named[_TRANS_DEP_1], named[_TRANS_DEP_1 + 1]
        elif kinds & VALU:
            named[_VALU_DEP_1:_TRANS_DEP_1] = completion, *named[_VALU_DEP_1 : _TRANS_DEP_1 - 1]
        else:
            named[_SALU_CYCLE_1] = completion

    def _take_hints(self, immediate: int) -> None:
        first, skip, second = immediate & 15, (immediate >> 4) & 7, (immediate >> 7) & 15
        self._obey(first)
        self._hints = [*[0] * skip, second] if second else []

    def _obey(self, code: int) -> None:
        self.now = max(self.now, self._named[min(code, _SALU_CYCLE_1)])
