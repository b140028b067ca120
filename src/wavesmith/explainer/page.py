"""The report as one HTML page. The template writes the findings, and its script draws the rest from data."""

from __future__ import annotations

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wavesmith.codeobject.code import CodeObject
from wavesmith.compiler import NamedText, compile_texts
from wavesmith.explainer import wording
from wavesmith.explainer.facts import BANDS, KINDS, Cost, FunctionFacts, Row
from wavesmith.explainer.places import ShortNames, counted, own_place
from wavesmith.explainer.snapshots import Snapshots
from wavesmith.isa.printer import format_instruction
from wavesmith.location import Location
from wavesmith.options import Options
from wavesmith.sources import Sources
from wavesmith.terminal import printable


def render_page(
    code: CodeObject, functions: list[FunctionFacts], sources: Sources, texts: list[NamedText], options: Options
) -> str:
    """Write the page. The texts are compiled again, for what each pass leaves."""
    places, names = _Places(), ShortNames()
    snapshots = Snapshots([facts.name for facts in functions], places.number, code.is_r600)
    compile_texts(texts, options._replace(observer=snapshots))
    costs = next((facts.profile.by_address for facts in functions if facts.profile), None)
    described = [
        _function(code, facts, places, costs) | {"passes": snapshots.by_function[facts.name]} for facts in functions
    ]

    def data() -> dict[str, Any]:
        """The template calls it last, when every place has its number."""
        in_ir = {place[0] for place in places.table}
        files = []
        for path, number in places.files.items():
            lines = sources.lines(path)
            files.append({"name": names.file(path), "lines": _without_metadata(lines) if number in in_ir else lines})
        return {"functions": described, "places": places.table, "files": files, "waveSize": code.target.wave_size}

    environment = Environment(
        loader=PackageLoader("wavesmith.explainer", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,  # Markup is the template's own.
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").render(
        functions=functions,
        target=code.target,
        data=data,
        place=places.number,
        line=names.line,
        snippet=lambda location: (sources.line(own_place(location)) or "").strip()[:200],
        kinds=KINDS,
        counted=counted,
        wording=wording,
    )
    return page.encode(errors="replace").decode()  # A name that is not UTF-8 has surrogates.


def _without_metadata(lines: list[str]) -> list[str]:
    """What ends the IR is often most of it, and names the folders of the machine that made it."""
    end = len(lines)
    while end and lines[end - 1][:1] in ("!", ""):
        end -= 1
    return lines[:end]


class _Places:
    """Numbers the page's places. Each is its line in the IR, which link is the author's own, and the links."""

    def __init__(self) -> None:
        self.table: list[tuple[int, ...]] = []
        self.files: dict[str, int] = {}
        self._by_value: dict[tuple[int, ...], int] = {}
        self._by_identity: dict[Location, int] = {}

    def number(self, location: Location) -> int:
        if location not in self._by_identity:
            chain, in_ir = location.written_chain(), location.in_ir or location
            links = (number for link in chain for number in (self._file(link), link.line, link.column))
            place = (self._file(in_ir), in_ir.line, chain.index(own_place(location)), *links)
            if self._by_value.setdefault(place, len(self.table)) == len(self.table):
                self.table.append(place)
            self._by_identity[location] = self._by_value[place]
        return self._by_identity[location]

    def _file(self, location: Location) -> int:
        return self.files.setdefault(location.file, len(self.files))


def _function(code: CodeObject, facts: FunctionFacts, places: _Places, costs: dict[int, Cost] | None) -> dict[str, Any]:
    rows, end = facts.rows, code.end_of(facts.name)

    def text(row: Row) -> str:
        if isinstance(row.instruction, str):
            return row.instruction
        label = None if row.target is None else f"{end + rows[row.target].offset:#x}"
        return format_instruction(row.instruction, code.target, label)

    numbers = {reason: number for number, reason in enumerate(facts.reasons)}
    resources = facts.occupancy.resources if facts.occupancy else []
    budgets = {each.name: each.budget for each in resources if each.budget != each.used}
    peaks = []
    for peak in facts.peaks:
        peaks.append({
            "file": peak.file,
            "limit": peak.limit,
            "budget": budgets.get(f"{peak.file.lower()}s"),
            "holders": [[places.number(holder.location), holder.registers] for holder in peak.holders],
            "bands": [[row.live[peak.first_band + band] for row in rows] for band in range(BANDS)],
        })  # fmt: skip
    return {
        "place": places.number(facts.location),
        "nextWaves": facts.occupancy and facts.occupancy.next_waves,
        "text": list(map(text, rows)),
        "addresses": [end + row.offset for row in rows],
        "places": [places.number(row.location) for row in rows],
        "blockOf": [row.block for row in rows],
        "targets": {number: row.target for number, row in enumerate(rows) if row.target is not None},
        "spills": [number for number, row in enumerate(rows) if row.is_spill_code],
        "costs": costs and [costs.get(end + row.offset) for row in rows],
        "peaks": peaks,
        "blocks": [[places.number(block.location), *block[1:]] for block in facts.blocks],
        "reasons": [
            [places.number(each.location), each.text, each.because and numbers[each.because]] for each in facts.reasons
        ],
    }
