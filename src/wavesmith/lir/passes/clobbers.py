"""Find the global loads whose memory nothing can have written since the kernel began."""

from __future__ import annotations

from wavesmith.lir import ops
from wavesmith.lir.nodes import HAS_EFFECT, SYNCHRONIZES, WRITES_MEMORY, Node, Procedure
from wavesmith.llvm import flags, types
from wavesmith.llvm.analysis.aliasing import are_distinct
from wavesmith.llvm.values import Value


def mark_unclobbered_loads(procedure: Procedure) -> None:
    """Set NO_CLOBBER on each uniform global load that no write can have come before."""
    first_writes: dict[Value | None, int] = {}  # By origin, the earliest position after which a write may be seen.
    loads: list[tuple[Node, Value | None, int]] = []
    first_synchronization = position = loop_start = 0
    for block in procedure.blocks:
        if block.loop is None:
            loop_start = 0
        elif not loop_start:
            loop_start = position + 1
        for node in block.body:
            access = node.access
            if access is None and not node.flags & (SYNCHRONIZES | WRITES_MEMORY):
                continue
            position += 2
            seen_from = loop_start or position
            if node.flags & SYNCHRONIZES:
                first_synchronization = first_synchronization or seen_from
            if clobbers_everything(node):
                first_writes.setdefault(None, seen_from)
            if access is None or access.space in (types.LOCAL, types.PRIVATE) or node.op is ops.FENCE:
                continue
            if node.op is not ops.LOAD and node.flags & HAS_EFFECT:
                first_writes.setdefault(access.origin, seen_from)
            elif node.op is ops.LOAD and not node.is_divergent and not node.flags & HAS_EFFECT:
                loads.append((node, access.origin, position))
    for load, origin, position in loads:
        # After a barrier or fence, another wave's write shows, wherever it stands in the program.
        is_synchronized = 0 < first_synchronization < position
        writes = (at for written, at in first_writes.items() if not are_distinct(written, origin))
        if not any(is_synchronized or at < position for at in writes):
            load.flags |= flags.NO_CLOBBER


def clobbers_everything(node: Node) -> bool:
    """Whether it may write anywhere, or synchronizes beyond the work-group and so may show another kernel's writes."""
    is_wide = node.access is not None and not node.access.scope.startswith(("workgroup", "wavefront", "singlethread"))
    return bool(node.flags & WRITES_MEMORY or (node.flags & SYNCHRONIZES and is_wide))
