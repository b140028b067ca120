"""Let the computation of a phi's next value write the phi itself, in place of a copy."""

from __future__ import annotations

from wavesmith.r600.machine.ir import REGISTER, Computation, MachineFunction, Operation, Segment, Value


def coalesce_copies(function: MachineFunction) -> None:
    if len(function.segments) == 1:
        return
    homes: dict[Value, Segment | None] = {}  # The segment that reads each value, or None if several do.
    for segment in function.segments:
        for operation in segment.operations:
            for source in operation.inputs():
                if homes.setdefault(source, segment) is not segment:
                    homes[source] = None
    for segment in function.segments:
        if any(map(_copied_value, segment.operations)):
            _coalesce(segment, homes)


def _copied_value(operation: Operation) -> Value | None:
    """Return the source of a copy from a value to a phi, or None for any other operation."""
    if not isinstance(operation, Computation) or operation.result is None or not operation.result.is_variable:
        return None
    source = operation.sources[0]
    is_copy = operation.opcode.name == "MOV" and not operation.memory
    return source if is_copy and source.kind == REGISTER and not source.is_variable else None


def _coalesce(segment: Segment, homes: dict[Value, Segment | None]) -> None:
    """Remove each copy whose phi is not read between the source's definition and the copy.

    A segment assigns a phi once at most, so the new value lasts to its end.
    """
    definitions: dict[Value, tuple[Computation, int]] = {}
    last_reads: dict[Value, int] = {}
    renamed: dict[Value, Value] = {}
    kept: list[Operation] = []
    for position, operation in enumerate(segment.operations):
        source = _copied_value(operation)
        if source is not None and source in definitions and homes[source] is segment:
            (phi,), (definition, defined_at) = operation.outputs(), definitions[source]
            if last_reads.get(phi, 0) <= defined_at:
                definition.result = renamed[source] = phi
                del definitions[source]
                continue
        kept.append(operation)
        for source in operation.inputs():
            last_reads[source] = position
        if isinstance(operation, Computation) and operation.result is not None and operation.partners is None:
            definitions[operation.result] = operation, position
    segment.operations = kept
    for operation in kept if renamed else ():
        operation.replace_inputs(renamed)
