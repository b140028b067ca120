"""The findings in a whole code object, as data for JSON and as text."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from wavesmith.checker.findings import Finding, check_function
from wavesmith.checker.functions import Function, Site, read_functions
from wavesmith.codeobject.code import CodeObject
from wavesmith.codeobject.objectfile import ObjectFile
from wavesmith.errors import Error
from wavesmith.isa.errata import Erratum
from wavesmith.isa.printer import format_instruction
from wavesmith.location import Location
from wavesmith.terminal import printable


def check_file(file: ObjectFile, data: bytes | None = None, with_precautions: bool = False) -> dict[str, Any]:
    """Checks every function. `data` is the ELF file that `file` was read from, if it was."""
    functions = read_functions(file)
    if not functions:
        raise Error("there is nothing to check: no kernel, and no symbol of type @function")
    places = _Places(file, data)
    return {
        "processor": file.target.processor.name,
        "functions": len(functions),
        "instructions": sum(len(block) for function in functions for block in function.blocks),
        "findings": [
            places.describe(function, finding)
            for function in functions
            for finding in check_function(function, with_precautions)
        ],
    }


class _Places:
    def __init__(self, file: ObjectFile, data: bytes | None) -> None:
        self.file = file
        self.code = CodeObject(file, data)

    @cached_property
    def linked_addresses(self) -> dict[str, int]:
        try:
            return self.code.memory_image(0).symbols
        except Error:
            return {}  # An object with undefined symbols is checked without its source lines.

    def describe(self, function: Function, finding: Finding) -> dict[str, Any]:
        cause = finding.cause
        return {
            "kind": finding.kind,
            "message": finding.message,
            "function": function.symbol.name,
            "at": self._place(function, finding.offset, finding.site),
            "cause": None if cause is None else self._place(function, cause.offset, cause),
            "erratum": None if finding.erratum is None else self._erratum(finding.erratum),
        }

    def _erratum(self, erratum: Erratum) -> dict[str, Any]:
        is_confirmed = erratum.is_confirmed_on(self.file.target.processor)
        return {"name": erratum.name, "source": erratum.source, "confirmed": is_confirmed}

    def _place(self, function: Function, offset: int, site: Site | None) -> dict[str, Any]:
        location = self._location(function, offset)
        return {
            "address": self.file.sections[function.symbol.section].address + offset,
            "offset": offset - function.symbol.value,
            "instruction": None if site is None else format_instruction(site.instruction, function.target),
            "source": None if location is None else str(location),
        }

    def _location(self, function: Function, offset: int) -> Location | None:
        start = self.linked_addresses.get(function.symbol.name)
        return None if start is None else self.code.location_at(start + offset - function.symbol.value)


def format_report(report: dict[str, Any], name: str) -> str:
    lines = []
    for finding in report["findings"]:
        lines.append(f"{name}: {finding['kind']}: {finding['message']}")
        for label, place in (("after", finding["cause"]), ("at", finding["at"])):
            if place is not None:
                where = f"{finding['function']}{place['offset']:+#x} (address {place['address']:#x})"
                source = f"  ; {place['source']}" if place["source"] else ""
                lines.append(f"  {label:>5} {where}: {place['instruction'] or '?'}{source}")
        if erratum := finding["erratum"]:
            precaution = "" if erratum["confirmed"] else ", a precaution"
            lines.append(f"  erratum {erratum['name']}{precaution}: {erratum['source']}")
    counts = [(len(report["findings"]), "finding"), (report["instructions"], "instruction")]
    found, checked, within = (
        f"{count} {noun}{'s' * (count != 1)}" for count, noun in (*counts, (report["functions"], "function"))
    )
    lines.append(f"{name}: {found} in {checked} of {within}")
    return "".join(f"{printable(line)}\n" for line in lines)
