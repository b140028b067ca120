"""The sentences that the text and the page share."""

from __future__ import annotations

from typing import Final

from wavesmith.explainer.facts import Bundles, Cost, Occupancy

RESOURCE_NAMES: Final = {"vgprs": "VGPRs", "sgprs": "SGPRs", "lds_bytes": "bytes of LDS"}
_LIMITS: Final = {"vgprs": "VGPRs", "sgprs": "SGPRs", "lds_bytes": "LDS", "group_size": "the size of the work-group"}
LACKS_DYNAMIC_LDS: Final = "LDS that is sized at launch is not counted; --dynamic-lds gives it."
ROUNDED_UP: Final = "More are allocated than are live: wide operands need adjacent ones, and a spare saves a copy."
WAYS_TO_HOLD_LESS: Final = "hold smaller arrays or tiles, unroll less, or compute values nearer to their use"
NO_SOURCE: Final = "The IR has no debug information, so the lines are its own; clang's -g gives those of the source."


def occupancy_limit(occupancy: Occupancy) -> str:
    if not occupancy.limited_by:
        return "the most there can be"
    return f"limited by {' and '.join(_LIMITS[name] for name in occupancy.limited_by)}"


def next_step(occupancy: Occupancy) -> str:
    """Empty if no resource stands in the way."""
    savings = [
        f"{each.used - each.budget:,} fewer {RESOURCE_NAMES[each.name]} ({each.budget:,})"
        for each in occupancy.resources
        if each.budget is not None and each.budget < each.used
    ]
    return f"{' and '.join(savings)} would give {occupancy.next_waves} waves." if savings else ""


def filling(bundles: Bundles) -> str:
    return f"with {bundles.filled_slots / max(bundles.bundles, 1):.1f} of {bundles.width} slots filled"


def lane_share(cost: Cost, wave_size: int) -> str:
    return f"{cost.active_lanes / max(cost.executed * wave_size, 1):.0%}"
