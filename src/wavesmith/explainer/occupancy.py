"""What limits a kernel's occupancy, and what would gain the next step."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from math import prod

from wavesmith.codeobject.kernel import Kernel
from wavesmith.codeobject.r600.code import R600Target
from wavesmith.explainer.facts import Occupancy, Resource
from wavesmith.isa import occupancy
from wavesmith.isa.processors import Target
from wavesmith.isa.r600 import occupancy as r600

# What is used of each resource, and the waves that an amount of it allows.
Limits = dict[str, tuple[int, Callable[[int], int]]]


def explain_occupancy(
    target: Target | R600Target, kernel: Kernel, has_dynamic_lds: bool, group_size: int | None, dynamic_lds: int | None
) -> Occupancy:
    """Say what limits the waves. `group_size` defaults to the largest of the most favourable allowed sizes."""
    if group_size is None and kernel.required_group_size:
        group_size = prod(kernel.required_group_size)
    lds = kernel.lds_bytes + (dynamic_lds or 0)
    if isinstance(target, R600Target):
        found = _on_r600(target, kernel, lds, group_size or kernel.max_group_size)
    else:
        found = _on_gcn(target, kernel, lds, group_size)
    found.lacks_dynamic_lds = has_dynamic_lds and dynamic_lds is None
    return found


def _on_gcn(target: Target, kernel: Kernel, lds: int, group_size: int | None) -> Occupancy:
    target = kernel.descriptor.applied_to(target)
    vgprs = int(kernel.metadata[".vgpr_count"])
    waves_for = partial(occupancy.occupancy, target, vgprs, kernel.sgprs, lds)
    group_size = group_size or max(range(kernel.max_group_size, 0, -kernel.wave_size), key=waves_for)
    limits: Limits = {
        "vgprs": (vgprs, partial(occupancy.waves_for_vgprs, target)),
        "sgprs": (kernel.sgprs, partial(occupancy.waves_for_sgprs, target)),
        "lds_bytes": (lds, partial(occupancy.waves_for_groups, target, group_size=group_size)),
    }
    waves, ceiling = waves_for(group_size), occupancy.waves_for_groups(target, 0, group_size)
    budgets = {}
    if waves < ceiling:  # LDS is allocated in granules.
        budgets = _budgets(limits, waves) | {"lds_bytes": min(lds, occupancy.lds_budget(target, waves + 1, group_size))}
    return _describe(limits, budgets, waves, target.processor.max_waves, group_size)


def _on_r600(target: R600Target, kernel: Kernel, lds: int, group_size: int) -> Occupancy:
    limits: Limits = {
        "vgprs": (kernel.vgprs, r600.waves_for_gprs),
        "lds_bytes": (lds, partial(r600.waves_for_lds, target.processor, group_size)),
    }
    waves = min(allows(used) for used, allows in limits.values())
    budgets = _budgets(limits, waves) if waves < r600.MAX_WAVES else {}
    return _describe(limits, budgets, waves, r600.MAX_WAVES, group_size)


def _describe(limits: Limits, budgets: dict[str, int], waves: int, most_waves: int, group_size: int) -> Occupancy:
    """The occupancy, with what limits it. There are no budgets if no saving would gain a wave."""
    resources = [Resource(name, used, allows(used), budgets.get(name)) for name, (used, allows) in limits.items()]
    if not budgets:
        return Occupancy(waves, most_waves, group_size, ["group_size"] * (waves < most_waves), None, resources)
    limited_by = [resource.name for resource in resources if resource.waves == waves]
    next_waves = min(allows(budgets[name]) for name, (_, allows) in limits.items())
    return Occupancy(waves, most_waves, group_size, limited_by, next_waves, resources)


def _budgets(limits: Limits, waves: int) -> dict[str, int]:
    return {name: _budget(allows, used, waves + 1) for name, (used, allows) in limits.items()}


def _budget(allows: Callable[[int], int], used: int, waves: int) -> int:
    """The most, up to what is used, that allows so many waves."""
    return bisect_left(range(used + 1), True, key=lambda amount: allows(amount) < waves) - 1
