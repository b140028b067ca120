"""What a launch costs, by source line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

from wavesmith.codeobject.code import CodeObject
from wavesmith.emulator.profile import profile_launch
from wavesmith.explainer.facts import Cost, Finding, Profile
from wavesmith.explainer.places import Line, counted, line_of
from wavesmith.location import Location

_UNCOALESCED: Final = 2  # Times the fewest segments. An access that is only misaligned stays within that.


def profile_kernel(code: CodeObject, kernel: str, args: Sequence[Any], launch: dict[str, Any]) -> Profile:
    _, measured = profile_launch(code, kernel, args, **launch)
    by_address = {address: Cost(*(getattr(each, name) for name in Cost._fields)) for address, each in measured.items()}
    total = Cost()
    lines: dict[Line, tuple[Location, Cost]] = {}
    for address, cost in by_address.items():
        total = total.plus(cost)
        if location := code.location_at(address):
            first, so_far = lines.get(line_of(location), (location, Cost()))
            lines[line_of(location)] = first, so_far.plus(cost)
    return Profile(total, sorted(lines.values(), key=lambda line: -line[1].cycles), by_address)


def find_slow_accesses(profile: Profile) -> list[Finding]:
    findings = []
    for location, cost in profile.lines:
        if cost.bank_conflicts:
            summary = f"Lanes wait for each other at LDS banks, for {counted(cost.bank_conflicts, 'cycle')} in all."
            advice = (
                "Put neighbouring lanes' addresses an odd multiple of the access's size apart, for instance by "
                "padding each row by the size of one access."
            )
            findings.append(Finding("bank-conflict", location, summary, [], [advice], weight=cost.bank_conflicts))
        if cost.segments > _UNCOALESCED * cost.fewest_segments:
            summary = f"The lanes touch {cost.segments:,} segments of memory, where {cost.fewest_segments:,} would do."
            advice = "Let neighbouring lanes access adjacent addresses, by changing the indexing or the data's layout."
            weight = cost.segments - cost.fewest_segments
            findings.append(Finding("uncoalesced", location, summary, [], [advice], weight=weight))
    return findings
