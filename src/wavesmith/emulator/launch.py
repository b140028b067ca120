"""Launching a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from math import prod
from typing import Any, Final, Literal, TypedDict, Unpack

import numpy as np

from wavesmith.codeobject.code import CodeObject
from wavesmith.codeobject.kernel import Kernel
from wavesmith.emulator.arguments import whole_number
from wavesmith.emulator.arithmetic import rounding
from wavesmith.emulator.arithmetic.bits import Array, checksum
from wavesmith.emulator.cohort import Cohort
from wavesmith.emulator.dispatch import Dispatch, Options
from wavesmith.emulator.grid import Grid, make_grid
from wavesmith.emulator.scheduler import Scheduler
from wavesmith.emulator.throughput import total_cycles
from wavesmith.errors import Error

# A cohort is big enough to hide NumPy's cost per call, and small enough that the busy registers stay in the cache.
_COHORT_LANES: Final = 1 << 16
_COHORT_LDS_BYTES: Final = 4 << 20
_COHORT_SCRATCH_BYTES: Final = 32 << 20
_RESIDENT_COHORTS: Final = 8
# Once glibc has freed a block this big, it stops handing the pages of every dead temporary back to the system.
_HEAP_RESERVE_BYTES: Final = 30 << 20
_ROUNDS_PER_SNAPSHOT: Final = 4
_DYNAMIC_STACK: Final = 16384
_APPROXIMATIONS: Final = {"nearest": rounding.NEAREST, "up": rounding.UP, "down": rounding.DOWN}


@dataclass(frozen=True)
class Run:
    instructions: int  # Summed over the waves, as are the cycles.
    cycles: int  # By the model in docs/cycle-model.md.


class EmulatorOptions(TypedDict, total=False):
    """The keywords of `emulate` that steer the emulator, where the others describe the launch."""

    dynamic_stack: int
    check: bool
    max_instructions: int | None
    seed: int | None
    approximate: Literal["nearest", "up", "down"]
    progress: Callable[[int, int], None] | None
    gds: Array | None


def emulate(
    code: CodeObject,
    kernel: str,
    args: Sequence[Any],
    *,
    global_size: Sequence[int],
    local_size: Sequence[int],
    global_offset: Sequence[int] | None = None,
    dynamic_lds: int = 0,
    **options: Unpack[EmulatorOptions],
) -> Run:
    """Run a kernel on the CPU, updating the NumPy arrays among `args` in place.

    Sizes are in work-items. `dynamic_lds` is in bytes for each work-group, and `dynamic_stack` in bytes for each
    work-item of a kernel whose stack has no static bound. `check` finds missing waits, hazards and LDS races.
    `max_instructions` limits each wave; by default one may take 500,000 backward branches and 50 million instructions.
    A `seed` shuffles the order of the waves. `approximate` is the direction in which instructions such as v_rcp_f32
    err. `progress` is called now and then with the number of work-groups that have finished, and the total. `gds`
    is the content of the global data share. Raises Error for a wrong launch and KernelFault for a wrong kernel.
    """
    found, grid, checked = check_launch(code, kernel, global_size, local_size, global_offset, dynamic_lds, **options)
    if code.is_r600:
        from wavesmith.emulator.r600.launch import run_kernel

        return Run(*run_kernel(code, found, args, grid, checked))
    return run_dispatch(Dispatch(code, found, args, grid, checked))


def prepare(code: CodeObject, kernel: str, args: Sequence[Any], *launch: Any, **settings: Any) -> Dispatch:
    """The other arguments are those of `emulate`, and `profiles`."""
    found, grid, options = check_launch(code, kernel, *launch, **settings)
    return Dispatch(code, found, args, grid, options)


def check_launch(
    code: CodeObject,
    kernel: str,
    global_size: Sequence[int],
    local_size: Sequence[int],
    global_offset: Sequence[int] | None = None,
    dynamic_lds: int = 0,
    profiles: bool = False,
    **given: Unpack[EmulatorOptions],
) -> tuple[Kernel, Grid, Options]:
    for keyword in given.keys() - EmulatorOptions.__annotations__:
        raise TypeError(f"emulate() got an unexpected keyword argument '{keyword}'")
    found = find_kernel(code, kernel)
    most, seed, approximate = given.get("max_instructions"), given.get("seed"), given.get("approximate", "nearest")
    if approximate not in _APPROXIMATIONS:
        raise Error(f"approximate must be one of {', '.join(_APPROXIMATIONS)}, not {approximate!r}")
    options = Options(
        whole_number(dynamic_lds, "dynamic_lds"),
        whole_number(given.get("dynamic_stack", _DYNAMIC_STACK), "dynamic_stack"),
        given.get("check", True),
        None if most is None else whole_number(most, "max_instructions", least=1),
        None if seed is None else whole_number(seed, "seed"),
        _APPROXIMATIONS[approximate],
        given.get("progress"),
        profiles,
        given.get("gds"),
    )
    return found, make_grid(found, global_size, local_size, global_offset), options


def find_kernel(code: CodeObject, kernel: str) -> Kernel:
    if not isinstance(code, CodeObject):
        raise Error(f"a launch needs a CodeObject from compile or load, not {type(code).__name__}")
    if not isinstance(kernel, str) or kernel not in code.kernels:
        if isinstance(kernel, str) and kernel in code.shaders:
            raise Error(f"{kernel!r} is a shader, which wavesmith.emulate_shader runs")
        raise Error(f"the code object has no kernel {kernel!r}; it has {', '.join(code.kernels) or 'none'}")
    return code.kernels[kernel]


def run_dispatch(dispatch: Dispatch) -> Run:
    return run_cohorts(dispatch, (Cohort(dispatch, groups) for groups in _divide_grid(dispatch)))


def run_cohorts(dispatch: Dispatch, cohorts: Iterator[Cohort]) -> Run:
    try:
        with np.errstate(all="ignore"):
            return _run(dispatch, cohorts)
    finally:
        dispatch.arguments.write_back()


def _run(dispatch: Dispatch, cohorts: Iterator[Cohort]) -> Run:
    """Another cohort starts in every round while there is room, since one that goes on and on may be waiting for it."""
    np.empty(_HEAP_RESERVE_BYTES, np.uint8)
    random = None if dispatch.options.seed is None else np.random.default_rng(dispatch.options.seed)
    unstarted = (Scheduler(cohort, random) for cohort in cohorts)
    resident: list[Scheduler] = []
    watchdog = _Watchdog(dispatch)
    instructions = finished = 0
    for round_number in count(1):
        resident += islice(unstarted, len(resident) < _RESIDENT_COHORTS)
        if not resident:
            break
        for scheduler in list(resident):
            if not scheduler.take_turn():
                resident.remove(scheduler)
                instructions += int(scheduler.cohort.instructions.sum())
                finished += len(scheduler.cohort.groups)
            if dispatch.options.progress:
                dispatch.options.progress(finished, prod(dispatch.grid.group_counts))
        if resident and round_number % _ROUNDS_PER_SNAPSHOT == 0 and watchdog.sees_no_change(resident):
            raise resident[0].endless_loop("no running wave changes a register or memory any more")
    dispatch.timer.finish()
    return Run(instructions, total_cycles(dispatch, instructions))


def _divide_grid(dispatch: Dispatch) -> Iterator[range]:
    lanes = dispatch.waves_per_group * dispatch.wave_size
    limits = (
        _COHORT_LANES // lanes,
        _COHORT_LDS_BYTES // max(dispatch.lds_bytes, 1),
        _COHORT_SCRATCH_BYTES // max(dispatch.scratch_bytes * lanes, 1),
    )
    size, total = max(min(limits), 1), prod(dispatch.grid.group_counts)
    return (range(start, min(start + size, total)) for start in range(0, total, size))


class _Watchdog:
    """Notices that the machine has come back to the same state, which is far sooner than the instruction limit."""

    def __init__(self, dispatch: Dispatch) -> None:
        self._dispatch = dispatch
        self._waves: object = None
        self._memory: int | None = None

    def sees_no_change(self, resident: list[Scheduler]) -> bool:
        waves = [(each, each.positions(), checksum(each.cohort.registers.contents())) for each in resident]
        memory = None
        if waves == self._waves:  # Memory can be large, so it is read only when the waves stand still.
            segments = (space.storage.data for each in resident for space in (each.cohort.shared, each.cohort.private))
            memory = checksum([*self._dispatch.memory.contents(), self._dispatch.gds.storage.data, *segments])
        is_stuck = memory is not None and memory == self._memory
        self._waves, self._memory = waves, memory
        return is_stuck
