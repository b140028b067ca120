"""Dependencies that the hardware does not check, so that software must keep two instructions apart."""

from __future__ import annotations

from typing import Final

from wavesmith.isa.hazards import gcn, matrix, rdna
from wavesmith.isa.hazards.distances import DistanceWatch, Hazard
from wavesmith.isa.hazards.forwarding import ForwardingWatch
from wavesmith.isa.hazards.replay import ReplayWatch
from wavesmith.isa.hazards.scalar_writes import LaneMaskWatch, ScalarReadWatch
from wavesmith.isa.hazards.watch import Watch
from wavesmith.isa.processors import Processor, Target
from wavesmith.isa.traits import SCALAR_MEMORY, VECTOR_MEMORY

_BY_ARCHITECTURE: Final = {"gfx6": gcn.GCN1, "gfx7": gcn.GCN2, "gfx8": gcn.GCN3, "gfx9": gcn.GCN5}
_BY_FAMILY: Final[dict[str, tuple[Hazard, ...]]] = {
    "gfx908": gcn.GCN5 + matrix.CDNA1,
    "gfx90a": gcn.GCN5 + matrix.CDNA2,
    "gfx942": gcn.CDNA3 + matrix.CDNA3,
    "gfx950": gcn.CDNA4 + matrix.CDNA4,
    "gfx9-4-generic": gcn.CDNA4 + matrix.CDNA3 + matrix.CDNA4,
    "gfx1100": rdna.RDNA3,
    "gfx1150": rdna.RDNA3_5,
    "gfx1200": rdna.RDNA4,
}


def is_rdna1(processor: Processor) -> bool:
    return processor.family.startswith("gfx101")


def hazards_of(processor: Processor) -> tuple[Hazard, ...]:
    if processor.architecture == "gfx10":
        from wavesmith.isa.hazards import navi

        return navi.RDNA1 if is_rdna1(processor) else navi.RDNA2
    return _BY_FAMILY.get(processor.family) or _BY_ARCHITECTURE[processor.architecture]


def watches_for(target: Target, is_kernel: bool, present: int = -1, is_strict: bool = False) -> list[Watch]:
    """All that must be watched from the entry of a function whose instructions have at most the kinds `present`.

    With `is_strict`, which is for the compiler, they also object to some of what llc-22 lets pass.
    """
    processor = target.processor
    hazards = [row for row in hazards_of(processor) if row.can_occur(present) and (is_strict or not row.is_precaution)]
    watches: list[Watch] = [DistanceWatch.of(hazards, processor)] if hazards else []
    if target.may_replay:
        # RDNA replays vector memory instructions together only within an s_clause.
        watches.append(ReplayWatch(SCALAR_MEMORY | (0 if processor.has_wgp_mode else VECTOR_MEMORY), is_strict))
    if is_rdna1(processor) and not is_strict:
        from wavesmith.isa.hazards.navi import BranchDistanceWatch

        watches.append(BranchDistanceWatch())
    if processor.architecture == "gfx11" and target.wave_size == 64:
        watches += [ForwardingWatch(), LaneMaskWatch(is_kernel, is_strict)]
    if processor.architecture == "gfx12":
        watches.append(ScalarReadWatch(is_kernel, is_strict))
    return watches
