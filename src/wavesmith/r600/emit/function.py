"""From scheduled and allocated machine IR to the hardware's control-flow program."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from wavesmith.isa.r600 import stack
from wavesmith.isa.r600.operands import (
    KCACHE_LINE,
    KCACHE_WINDOW,
    LITERAL,
    SELECT_NONE,
    SELECT_ONE,
    SELECT_ZERO,
    Source,
    kcache,
)
from wavesmith.isa.r600.program import (
    TRANS_SLOT,
    Alu,
    AluClause,
    BufferWrite,
    Bundle,
    Control,
    Export,
    FetchClause,
    Flow,
    Lock,
    Output,
    ScratchFetch,
    TextureFetch,
    VertexFetch,
)
from wavesmith.lir.passes import nest
from wavesmith.location import Location
from wavesmith.r600.machine import ir as machine
from wavesmith.r600.machine.ir import (
    CONSTANT,
    CONSTANT_BANK_SHIFT,
    GLOBAL_MEMORY,
    PRIVATE_MEMORY,
    REGISTER,
    UNUSED,
    WINDOW_DWORDS,
    Clause,
    Computation,
    Packet,
    Segment,
    Transfer,
    Value,
)
from wavesmith.r600.unit import Unit

_LITERALS: Final = [Source(LITERAL, channel) for channel in range(4)]
_NO_LOCK: Final = Lock()
_NOTHING: Final = (SELECT_NONE,) * 4

# Writes that may not have finished. Each kind takes a path of its own.
_IN_FLIGHT: Final = {"MEM_RAT": 1, "MEM_RAT_CACHELESS": 2, "MEM_SCRATCH": 4}
_TO_GLOBAL_MEMORY: Final = 3
_TO_SCRATCH: Final = 4


def emit_program(unit: Unit) -> None:
    emitter = _Emitter(unit)
    if unit.stage == "vs":  # The driver's fetch shader loads the inputs.
        emitter.flow("CALL_FS")
        unit.stack_entries = 1
    for segment in unit.machine.segments:
        emitter.add_segment(segment)
    if unit.stack_entries > stack.MAX_ENTRIES:
        raise unit.error("the control flow is nested too deeply for the hardware's stack")
    unit.code = emitter.program


class _Construct:
    """An if or a loop that is open."""

    __slots__ = ("departures", "in_flight", "opening")

    def __init__(self, opening: Flow, in_flight: int) -> None:
        self.opening = opening
        self.in_flight = in_flight  # On the paths that skip to its end.
        self.departures: list[Flow] = []


class _Emitter:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.chip = unit.chip
        self.program: list[Control] = []
        self.location: Location = unit.function.location
        self.ifs: list[_Construct] = []
        self.loops: list[_Construct] = []
        self.in_flight = 0
        self.loop_writes = _writes_by_loop(unit.machine.segments)
        self.last_exports: dict[int, tuple[Export, bool]] = {}  # By kind, with whether every lane reaches it.

    def flow(self, operation: str, pop_count: int = 0) -> Flow:
        flow = Flow(operation, 0, pop_count, location=self.location)
        if operation in ("PUSH", "POP", "LOOP_START_DX10"):  # The last is given its own target at its end.
            flow.target = len(self.program) + 1
        self.program.append(flow)
        return flow

    def wait(self, kinds: int) -> None:
        if self.in_flight & kinds:
            self.flow("WAIT_ACK")
            self.in_flight = 0

    def add_segment(self, segment: Segment) -> None:
        for clause in segment.clauses:
            if clause.packets:
                self.program.append(_alu_clause(clause))
            elif clause.transfers[0].fetches:
                self.add_fetches(clause.transfers)
            else:
                for transfer in clause.transfers:
                    self.add_control(transfer)
        self.location, ending = segment.location, segment.ending
        if ending == machine.IF:
            self.open_if()
        elif ending == nest.ELSE:
            construct = self.ifs[-1]
            construct.opening.target, construct.opening.pop_count = len(self.program), 0
            construct.opening = self.flow("ELSE", 1)
            self.in_flight = construct.in_flight = self.in_flight | construct.in_flight
        elif ending == nest.END_IF:
            self.close_if(bool(segment.clauses and segment.clauses[-1].packets))
        elif ending == nest.LOOP:
            self.in_flight |= self.loop_writes[segment]
            self.loops.append(_Construct(self.flow("LOOP_START_DX10"), self.in_flight))
            self.note_depth()
        elif ending == nest.END_LOOP:
            self.close_loop()
        elif ending == machine.END:
            self.end()
        else:
            self.loops[-1].departures.append(self.flow("LOOP_BREAK" if ending == nest.BREAK else "LOOP_CONTINUE"))

    def note_depth(self) -> None:
        entries = stack.entries_to_declare(len(self.loops), len(self.ifs))
        self.unit.stack_entries = max(self.unit.stack_entries, entries)

    def open_if(self) -> None:
        if stack.may_push_before(self.chip, len(self.loops), len(self.ifs)):
            self.program[-1].operation = "ALU_PUSH_BEFORE"
        else:
            test = self.program.pop()
            self.flow("PUSH")
            self.program.append(test)
        self.ifs.append(_Construct(self.flow("JUMP", 1), self.in_flight))
        self.note_depth()

    def close_if(self, ends_in_alu_clause: bool) -> None:
        if ends_in_alu_clause:
            self.program[-1].operation = "ALU_POP_AFTER"
        else:
            self.flow("POP", 1)
        construct = self.ifs.pop()
        construct.opening.target = len(self.program)
        self.in_flight |= construct.in_flight

    def close_loop(self) -> None:
        loop = self.loops.pop()
        for departure in loop.departures:
            departure.target = len(self.program)
        self.flow("LOOP_END").target = loop.opening.target
        loop.opening.target = len(self.program)
        self.in_flight = loop.in_flight

    def end(self) -> None:
        """The last export of each kind must say so, and must not be skipped."""
        for export, is_certain in self.last_exports.values():
            if not is_certain:
                export = replace(export, swizzle=_NOTHING)
                self.program.append(export)
            export.operation = "EXPORT_DONE"
        self.flow("END" if self.chip.has_end_instruction else "NOP").end_of_program = not self.chip.has_end_instruction

    def add_control(self, transfer: Transfer) -> None:
        control, self.location = transfer.control, transfer.location
        if not isinstance(control, Output):
            self.wait(_TO_GLOBAL_MEMORY)
            return
        control.location = transfer.location
        control.gpr, control.index_gpr = _register(transfer.sources[:4]), _register(transfer.sources[4:])
        if isinstance(control, Export):
            control.swizzle = _swizzle(transfer.sources, SELECT_NONE)
            self.last_exports[control.kind] = control, not self.ifs and not self.loops
        elif isinstance(control, BufferWrite) and (kind := _IN_FLIGHT.get(control.operation, 0)):
            if kind == _TO_SCRATCH:
                control.array_size = self.unit.machine.scratch_vectors - 1
            else:
                control.valid_pixels = self.unit.stage == "ps"  # Killed and helper pixels must write nothing.
                self.wait(_TO_GLOBAL_MEMORY ^ kind)
            self.in_flight |= kind
        self.program.append(control)

    def add_fetches(self, transfers: list[Transfer]) -> None:
        self.location = transfers[0].location
        for transfer in transfers:
            self.wait({GLOBAL_MEMORY: _TO_GLOBAL_MEMORY, PRIVATE_MEMORY: _TO_SCRATCH}.get(transfer.memory, 0))
        # The vertex cache is not for kernels' memory.
        uses_vertex_cache = self.chip.has_vertex_cache and not (self.chip.has_compute and self.unit.function.is_kernel)
        clause = None
        for transfer in transfers:
            operation = "VTX" if uses_vertex_cache and isinstance(transfer.fetches[0], VertexFetch) else "TEX"
            if clause is None or clause.operation != operation:
                self.program.append(clause := FetchClause(operation, [], location=transfer.location))
            clause.fetches += transfer.fetches
            self.complete_fetches(transfer)

    def complete_fetches(self, transfer: Transfer) -> None:
        for at, fetch in enumerate(transfer.fetches):
            sources = transfer.sources[4 * at : 4 * at + 4]
            fetch.location, fetch.source_gpr, fetch.swizzle = transfer.location, _register(sources), _NOTHING
            if isinstance(fetch, TextureFetch):
                fetch.source_swizzle = _swizzle(sources, SELECT_ZERO)
            elif isinstance(fetch, VertexFetch | ScratchFetch) and sources:
                fetch.source_channel = sources[0].channel
            if isinstance(fetch, ScratchFetch):
                fetch.array_size = self.unit.machine.scratch_vectors - 1
        components = {result.channel: at for at, result in enumerate(transfer.results) if result is not UNUSED}
        transfer.fetches[-1].gpr = _register(transfer.results)
        transfer.fetches[-1].swizzle = tuple([components.get(channel, SELECT_NONE) for channel in range(4)])


def _writes_by_loop(segments: list[Segment]) -> dict[Segment, int]:
    """The kinds of write in each loop, by the segment that opens it."""
    found: dict[Segment, int] = {}
    open_loops: list[Segment] = []
    for segment in segments:
        for operation in segment.operations if open_loops else ():
            if isinstance(operation, Transfer) and operation.control is not None:
                found[open_loops[-1]] |= _IN_FLIGHT.get(operation.control.operation, 0)
        if segment.ending == nest.LOOP:
            open_loops.append(segment)
            found[segment] = 0
        elif segment.ending == nest.END_LOOP:
            inner = found[open_loops.pop()]
            if open_loops:
                found[open_loops[-1]] |= inner
    return found


def _register(values: list[Value]) -> int:
    for value in values:
        if value.kind == REGISTER:
            return value.number
    return 0


def _swizzle(values: list[Value], unused: int) -> tuple[int, ...]:
    return tuple(
        unused
        if value is UNUSED
        else value.channel
        if value.kind == REGISTER
        else SELECT_ONE
        if value.number
        else SELECT_ZERO
        for value in values
    )


def _alu_clause(clause: Clause) -> AluClause:
    locks = [_NO_LOCK, _NO_LOCK]
    for at, window in enumerate(clause.windows):
        bank, dword = divmod(window * WINDOW_DWORDS, 1 << CONSTANT_BANK_SHIFT)
        locks[at] = Lock(bank, dword // 4 // KCACHE_LINE, KCACHE_WINDOW // KCACHE_LINE)
    bundles = [_bundle(packet, clause.windows) for packet in clause.packets]
    return AluClause("ALU", bundles, (locks[0], locks[1]), location=clause.packets[0].computations[0].location)


def _bundle(packet: Packet, windows: list[int]) -> Bundle:
    slots: list[Alu | None] = [None] * 5
    for computation in packet.computations:
        opcode, result, slot = computation.opcode, computation.result, computation.slot
        sources = _sources(computation, packet.literals, windows)
        instruction = slots[slot] = Alu(opcode, sources, 0, slot, computation.location, False)
        instruction.bank_swizzle, instruction.clamp = computation.swizzle, computation.clamp
        if result is not None:
            instruction.channel = result.channel
            if result.number >= 0:
                instruction.gpr, instruction.write = result.number, True
                instruction.relative = computation.relative and result.is_variable
        else:
            instruction.channel = slot % TRANS_SLOT
            instruction.update_mask = instruction.update_predicate = opcode.sets_predicate
        if opcode.span > 1 and not opcode.is_reduction:
            for other in range(opcode.span):
                if other != slot:
                    slots[other] = replace(instruction, channel=other, write=False)
    return Bundle(slots, packet.literals)


def _sources(computation: Computation, literals: list[int], windows: list[int]) -> tuple[Source, ...]:
    sources = []
    for value in computation.sources:
        if value.kind == machine.LITERAL:
            sources.append(_LITERALS[literals.index(value.number)])
        elif value.kind == CONSTANT:
            window, dword = divmod(value.number, WINDOW_DWORDS)
            sources.append(kcache(windows.index(window), dword // 4, dword % 4))
        else:
            sources.append(value.source)
    negate, absolute = computation.negate, computation.absolute
    is_relative = computation.relative and not (computation.result is not None and computation.result.is_variable)
    if negate or absolute or is_relative:
        return tuple([
            Source(source.select, source.channel, bool(negate >> at & 1), bool(absolute >> at & 1), is_relative)
            for at, source in enumerate(sources)
        ])  # fmt: skip
    return tuple(sources)
