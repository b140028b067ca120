"""Dependencies that the hardware does not check, so that software must keep two instructions apart."""

from __future__ import annotations

from functools import cache
from typing import Final

from wavesmith.isa import errata
from wavesmith.isa.generations.cdna import CDNA1, CDNA2, CDNA3, CDNA4
from wavesmith.isa.generations.facts import Generation
from wavesmith.isa.generations.gcn import GCN1, GCN2, GCN3, GCN5
from wavesmith.isa.generations.rdna import RDNA1, RDNA2, RDNA3, RDNA3_5, RDNA4
from wavesmith.isa.hazards import gcn, matrix, navi, rdna
from wavesmith.isa.hazards.distances import DistanceWatch, Hazard
from wavesmith.isa.hazards.forwarding import ForwardingWatch
from wavesmith.isa.hazards.parity import ParityWatch
from wavesmith.isa.hazards.replay import ReplayWatch
from wavesmith.isa.hazards.scalar_writes import LaneMaskWatch, ScalarReadWatch
from wavesmith.isa.hazards.watch import Cure, Watch
from wavesmith.isa.kind import SAME_PARITY_PAIR, SCALAR_MEMORY, VECTOR_MEMORY
from wavesmith.isa.processors import Processor, Target, for_every_generation

_MANUALS: Final[dict[Generation, tuple[Hazard, ...]]] = for_every_generation({
    GCN1: gcn.GCN1, GCN2: gcn.GCN2, GCN3: gcn.GCN3, GCN5: gcn.GCN5,
    CDNA1: gcn.GCN5 + matrix.CDNA1, CDNA2: gcn.GCN5 + matrix.CDNA2,
    CDNA3: gcn.CDNA3 + matrix.CDNA3, CDNA4: gcn.CDNA4 + matrix.CDNA4,
    RDNA1: (), RDNA2: (), RDNA3: rdna.RDNA3, RDNA3_5: rdna.RDNA3, RDNA4: rdna.RDNA4,
})  # fmt: skip


@cache
def hazards_of(processor: Processor, with_precautions: bool = True) -> tuple[Hazard, ...]:
    """The rows of the manuals of all the hardware that the code runs on, and those of its errata."""
    manuals = dict.fromkeys(row for member in processor.hardware for row in _MANUALS[member.generation])
    rows = (*manuals, *gcn.ERRATA, *navi.ERRATA, *rdna.ERRATA)
    return tuple(row for row in rows if row.erratum is None or row.erratum.applies(processor, with_precautions))


def watches_for(
    target: Target, is_kernel: bool, present: int = -1, is_strict: bool = False, is_curing: bool = False
) -> list[Watch]:
    """All that must be watched from the entry of a function whose instructions have at most the kinds `present`.

    With `is_strict` they also object to what is only a precaution. With `is_curing`, which is for the compiler, they
    object only to what an inserted instruction can cure.
    """
    processor = target.processor
    rows = hazards_of(processor, is_strict)
    if target.splits_waves and errata.SPLIT_COUNTER_UPDATE.applies(processor, is_strict):
        rows += (rdna.SPLIT_COUNTER_UPDATE,)
    hazards = [row for row in rows if row.can_occur(present) and not (is_curing and row.cure is Cure.OTHER_CODE)]
    watches: list[Watch] = [DistanceWatch.of(hazards, processor)] if hazards else []
    if target.may_replay:
        watches.append(ReplayWatch(SCALAR_MEMORY | (0 if processor.replays_only_clauses else VECTOR_MEMORY), is_strict))
    if present & SAME_PARITY_PAIR and errata.VOPD_SOURCE_PARITY.applies(processor, is_strict):
        watches.append(ParityWatch(heeds_timing=False))
    if target.wave_size == 64 and errata.PARTIAL_FORWARDING.applies(processor, is_strict):
        watches.append(ForwardingWatch())
    if target.wave_size == 64 and errata.LANE_MASK_WRITE.applies(processor, is_strict):
        watches.append(LaneMaskWatch(is_kernel, is_strict))
    if errata.SGPR_READ_BY_VALU.applies(processor, is_strict):
        watches.append(ScalarReadWatch(is_kernel, is_strict))
    return watches
