"""Each function as text after each pass, with the place that each line of it comes from."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Callable, Iterator
from typing import Any, Final, NamedTuple

from wavesmith.driver import IR, FunctionUnit, Locations, Stage
from wavesmith.gcn.pipeline import PASSES
from wavesmith.location import Location
from wavesmith.r600 import pipeline as r600
from wavesmith.r600.stages import CODE

_STAGES: Final[dict[str, Stage[Any]]] = {"inline": IR} | {step.name: step.leaves for step in PASSES}
# Its last form is the assembly, which the page has anyway.
_R600_STAGES: Final[dict[str, Stage[Any]]] = {step.name: step.leaves for step in r600.PASSES if step.leaves is not CODE}


class Snapshot(NamedTuple):
    name: str  # Of the pass.
    packed: str  # Its lines and their places as JSON, deflated, in base 64. Empty if the pass changed nothing.


class Snapshots:
    """An observer. A large kernel's passes come to a hundred megabytes, so each is packed at once."""

    def __init__(self, names: list[str], number_of: Callable[[Location], int], is_r600: bool) -> None:
        self._stages = _R600_STAGES if is_r600 else _STAGES
        self.by_function: dict[str, list[Snapshot]] = {name: [] for name in names}
        self._number_of = number_of
        self._last_text = ""

    def __call__(self, step: str, unit: FunctionUnit) -> None:
        snapshots, stage = self.by_function.get(unit.function.name), self._stages.get(step)
        if snapshots is None or stage is None:
            return
        text, packed = stage.print(unit), ""
        if text != self._last_text or not snapshots:
            lines = text.rstrip().split("\n")
            places = [-1 if each is None else self._number_of(each) for each in _align(lines, stage.locations(unit))]
            packed = base64.b64encode(zlib.compress(json.dumps([lines, places]).encode(), 4)).decode()
        self._last_text = text
        snapshots.append(Snapshot(step, packed))


def _align(lines: list[str], locations: Locations) -> Iterator[Location | None]:
    """Every form prints a heading, and then each block as a label with its instructions indented."""
    blocks = iter(locations)
    block: Iterator[Location | None] = iter(())
    yield None
    for line in lines[1:]:
        if line.startswith("  "):
            yield next(block, None)
        else:
            block = iter(next(blocks, ()))
            yield None
