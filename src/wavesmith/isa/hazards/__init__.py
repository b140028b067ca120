"""Dependencies that the hardware does not check, so that software must keep two instructions apart."""

from __future__ import annotations

from typing import Final

from wavesmith.isa import errata
from wavesmith.isa.hazards import gcn, matrix, navi, rdna
from wavesmith.isa.hazards.distances import DistanceWatch, Hazard
from wavesmith.isa.hazards.forwarding import ForwardingWatch
from wavesmith.isa.hazards.parity import ParityWatch
from wavesmith.isa.hazards.replay import ReplayWatch
from wavesmith.isa.hazards.scalar_writes import LaneMaskWatch, ScalarReadWatch
from wavesmith.isa.hazards.watch import Cure, Watch
from wavesmith.isa.processors import Processor, Target
from wavesmith.isa.traits import SAME_PARITY_PAIR, SCALAR_MEMORY, VECTOR_MEMORY

_BY_ARCHITECTURE: Final[dict[str, tuple[Hazard, ...]]] = {
    "gfx6": gcn.GCN1, "gfx7": gcn.GCN2, "gfx8": gcn.GCN3, "gfx9": gcn.GCN5, "gfx10": (), "gfx11": rdna.RDNA3,
    "gfx12": rdna.RDNA4,
}  # fmt: skip
_BY_FAMILY: Final[dict[str, tuple[Hazard, ...]]] = {
    "gfx908": gcn.GCN5 + matrix.CDNA1,
    "gfx90a": gcn.GCN5 + matrix.CDNA2,
    "gfx942": gcn.CDNA3 + matrix.CDNA3,
    "gfx950": gcn.CDNA4 + matrix.CDNA4,
    "gfx9-4-generic": gcn.CDNA4 + matrix.CDNA3 + matrix.CDNA4,
}
_hazards: Final[dict[tuple[str, bool], tuple[Hazard, ...]]] = {}


def is_rdna1(processor: Processor) -> bool:
    return processor.family.startswith("gfx101")


def hazards_of(processor: Processor, with_precautions: bool = True) -> tuple[Hazard, ...]:
    """The rows of the processor's manual, and those of its errata."""
    key = processor.name, with_precautions
    if key not in _hazards:
        rows = _BY_FAMILY.get(processor.family) or _BY_ARCHITECTURE[processor.architecture]
        rows += gcn.ERRATA + navi.ERRATA + rdna.ERRATA
        _hazards[key] = tuple(
            [row for row in rows if row.erratum is None or row.erratum.applies(processor, with_precautions)]
        )
    return _hazards[key]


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
        # RDNA replays vector memory instructions together only within an s_clause.
        watches.append(ReplayWatch(SCALAR_MEMORY | (0 if processor.has_wgp_mode else VECTOR_MEMORY), is_strict))
    if present & SAME_PARITY_PAIR and errata.VOPD_SOURCE_PARITY.applies(processor, is_strict):
        watches.append(ParityWatch(heeds_timing=False))
    if target.wave_size == 64 and errata.PARTIAL_FORWARDING.applies(processor, is_strict):
        watches.append(ForwardingWatch())
    if target.wave_size == 64 and errata.LANE_MASK_WRITE.applies(processor, is_strict):
        watches.append(LaneMaskWatch(is_kernel, is_strict))
    if errata.SGPR_READ_BY_VALU.applies(processor, is_strict):
        watches.append(ScalarReadWatch(is_kernel, is_strict))
    return watches
