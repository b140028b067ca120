"""What goes into a run of one shader wave and what comes out, on any processor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.shader_inputs import Pointer, is_per_lane
from wavesmith.errors import Error


class ShaderLaunch(NamedTuple):
    """The arguments of `emulate_shader`."""

    inputs: Sequence[Any]
    active: Any
    attributes: Any
    constants: Mapping[int, Any] | None
    textures: Mapping[int, Any] | None
    samplers: Mapping[int, Any] | None
    gds: Any
    symbols: Mapping[str, int] | None
    wave_size: int | None
    check: bool
    max_instructions: int | None

    def active_lanes(self, wave_size: int) -> Array:
        """A boolean for each lane that the caller has given values for."""
        arrays = [x.offsets if isinstance(x, Pointer) else x for x in self.inputs if is_per_lane(x)]
        active = None if self.active is None else np.asarray(self.active)
        if active is not None and (active.ndim != 1 or active.dtype != np.bool_):
            raise Error("active must have a boolean for each lane")
        counts = sorted({len(np.atleast_1d(array)) for array in arrays + ([] if active is None else [active])})
        if len(counts) > 1:
            raise Error(f"one input has values for {counts[0]} lanes, and another for {counts[1]}")
        if counts and not 0 < counts[0] <= wave_size:
            raise Error(f"a wave has from 1 to {wave_size} lanes, not {counts[0]}")
        return np.ones((counts or [wave_size])[0], np.bool_) if active is None else active


@dataclass(frozen=True, eq=False)
class ShaderRun:
    exports: dict[str, np.ma.MaskedArray[Any, Any]]  # By target: lanes x 4 floats, masked where nothing was written.
    alive: Array  # By lane.
    sgprs: Array  # At the end, when they hold what the shader returns.
    vgprs: Array  # Lanes x registers.
    messages: tuple[tuple[int, int], ...]  # Each with the value of M0.
    instructions: int


class Exports:
    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._targets: dict[str, tuple[Array, Array]] = {}  # The bits, and which of them have been written.

    def open(self, target: str) -> tuple[Array, Array]:
        """A target is listed although no channel or no lane was exported to it."""
        shape = (self._lanes, 4)
        return self._targets.setdefault(target, (np.zeros(shape, np.uint32), np.zeros(shape, np.bool_)))

    def write(self, target: str, channel: int, bits: Array, lanes: Array) -> None:
        """Record one channel of an export. Both arrays have an element for each of the wave's lanes."""
        (values, is_written), chosen = self.open(target), np.flatnonzero(lanes[: self._lanes])
        values[chosen, channel], is_written[chosen, channel] = bits.view(np.uint32)[chosen], True

    def arrays(self) -> dict[str, np.ma.MaskedArray[Any, Any]]:
        return {name: np.ma.MaskedArray(bits.view(np.float32), ~done) for name, (bits, done) in self._targets.items()}
