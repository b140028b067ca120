"""Consecutive work-groups that are on the machine together, and the state that their waves start in."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array, join, pack_lanes, split, unpack_lanes
from wavesmith.emulator.barrier import Barriers
from wavesmith.emulator.checks.races import RaceDetector
from wavesmith.emulator.dispatch import Dispatch
from wavesmith.emulator.memory import FlatMemory, SegmentedMemory, padded
from wavesmith.emulator.waves import RegisterFile
from wavesmith.isa.operands import EXEC, M0, TTMP0, VGPR0


class Cohort:
    """Work-groups that run together, with a row for each wave. A partial one leaves its last rows unused."""

    def __init__(self, dispatch: Dispatch, groups: range) -> None:
        per_group = dispatch.waves_per_group
        self.dispatch = dispatch
        self.rows = np.arange(len(groups) * per_group)
        self.wave_numbers = self.rows % per_group  # Within the work-group.
        z, y, x = np.unravel_index(groups.start + self.rows // per_group, dispatch.grid.group_counts[::-1])
        self.group_ids = (x, y, z)
        self.instructions = np.zeros(len(self.rows), np.int64)  # By wave, as are the back edges.
        self.back_edges = np.zeros(len(self.rows), np.int64)
        self.barriers = Barriers(len(groups), per_group)
        self.groups = groups
        self.sample = dispatch.timer.sample(groups)
        self.races = None
        if dispatch.options.check and per_group > 1 and dispatch.lds_bytes:
            self.races = RaceDetector(self.barriers, self.wave_numbers, len(groups) * padded(dispatch.lds_bytes))
        self.shared = SegmentedMemory(
            "the work-group's LDS",
            dispatch.lds_bytes,
            len(groups),
            lambda lanes: lanes.spread(lanes.rows // per_group),
            self.races,
        )
        self.private = SegmentedMemory(
            "the work-item's scratch memory",
            dispatch.scratch_bytes,
            len(self.rows) * dispatch.wave_size,
            lambda lanes: lanes.waves * lanes.width + lanes.numbers,
        )
        self.flat = FlatMemory(dispatch.memory, self.shared, self.private)

        shape = self._group_shapes()
        items = shape[0] * shape[1] * shape[2]
        first_items = (self.wave_numbers * dispatch.wave_size).astype(np.uint32)[:, None]
        flat_ids = first_items + np.arange(dispatch.wave_size, dtype=np.uint32)
        active = flat_ids < items
        initial = self._scalar_registers(-(-items.astype(np.int64) // dispatch.wave_size))
        initial |= self._work_item_ids(flat_ids, shape, active)
        initial |= enumerate(split(pack_lanes(active).astype(np.uint64), np.uint32), EXEC)
        self.registers = RegisterFile(len(self.rows), dispatch.wave_size, initial)
        self.launched = self.rows if active[:, 0].all() else np.flatnonzero(active[:, 0])
        self.barriers.retire(np.flatnonzero(~active[:, 0]))

    def scratch_offsets(self, rows: Array) -> Array:
        """Where each wave's part of the backing memory starts: never at 0, so that forgetting to add it shows."""
        result: Array = (rows + 1) * self.dispatch.wave_scratch_bytes
        return result

    def first_active_lane(self, row: int) -> int:
        """Or 0 if there is none."""
        masks = [
            self.registers.read(EXEC + half, self.rows[row : row + 1]) for half in range(self.dispatch.wave_size // 32)
        ]
        return int(unpack_lanes(join(*masks)).argmax())

    def _group_shapes(self) -> list[Array]:
        grid = self.dispatch.grid
        return [
            _column(np.minimum(size - ids * group, group) if size % group else group)
            for size, group, ids in zip(grid.size, grid.group_size, self.group_ids, strict=True)
        ]

    def _scalar_registers(self, waves_in_group: Array) -> dict[int, Array]:
        dispatch, descriptor = self.dispatch, self.dispatch.kernel.descriptor
        x, y, z = self.group_ids
        registers: dict[int, Any] = dict(enumerate(dispatch.user_sgprs))
        numbers = self.wave_numbers[:, None]
        wave_id = numbers << 20 if dispatch.processor.has_wave_id_in_group_info else 0
        system = [
            (descriptor.system_sgpr_workgroup_id_x, x),
            (descriptor.system_sgpr_workgroup_id_y, y),
            (descriptor.system_sgpr_workgroup_id_z, z),
            (descriptor.system_sgpr_workgroup_info, ((numbers == 0) << 31) | wave_id | waves_in_group),
        ]
        if dispatch.processor.has_architected_sgprs:
            has_yz = descriptor.system_sgpr_workgroup_id_y | descriptor.system_sgpr_workgroup_id_z
            registers |= {TTMP0 + 8: (has_yz << 30) | (numbers << 25), TTMP0 + 9: x}
            if has_yz:
                registers[TTMP0 + 7] = (y & 0xFFFF) | (z << 16) if descriptor.system_sgpr_workgroup_id_z else y
        if dispatch.processor.needs_lds_limit:
            registers[M0] = 0  # The usual junk would be a limit that lets every access pass.
        if not dispatch.processor.has_architected_scratch:
            system.append((descriptor.enable_private_segment, self.scratch_offsets(self.rows)))
        registers |= enumerate((value for enabled, value in system if enabled), descriptor.user_sgpr_count)
        return {code: _column(value) for code, value in registers.items()}

    def _work_item_ids(self, flat_ids: Array, shape: list[Array], active: Array) -> dict[int, Array]:
        last_axis = self.dispatch.kernel.descriptor.system_vgpr_workitem_id
        width, height = shape[0], shape[1]
        ids = [flat_ids % width, flat_ids // width % height, flat_ids // (width * height)][: last_axis + 1]
        if self.dispatch.processor.has_packed_workitem_ids:
            ids = [np.bitwise_or.reduce([value << (10 * axis) for axis, value in enumerate(ids)])]
        return {VGPR0 + axis: np.where(active, value, 0x3FFFFFFF) for axis, value in enumerate(ids)}


def _column(value: Any) -> Array:
    return np.asarray(value).astype(np.uint32).reshape(-1, 1)
