"""Runs the waves of a cohort in batches.

The batch with the lowest program counter goes first, and stops where it catches up with another, so waves that took
different branches merge again where their paths do.
"""

from __future__ import annotations

import sys
from typing import Final, TypeAlias

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.cohort import Cohort
from wavesmith.emulator.fault import Divergence, Fault
from wavesmith.emulator.instructions.site import END, SLEEP, WAIT_AT_BARRIER
from wavesmith.emulator.report import kernel_fault
from wavesmith.emulator.waves import Batch
from wavesmith.errors import KernelFault

_BACK_EDGES_PER_TURN: Final = 256
_SHARE_ADMITTED: Final = 0.4  # With a seed, of the waves that could run.

_Queue: TypeAlias = dict[tuple[int, int], list[Array]]  # Rows by program counter and MODE.


class Scheduler:
    def __init__(self, cohort: Cohort, random: np.random.Generator | None) -> None:
        dispatch = cohort.dispatch
        self.cohort = cohort
        self.cycles = 0
        self._random = random
        self._ready: _Queue = {}
        self._waiting: _Queue = {}  # For a barrier, or to be admitted in this turn.
        self._resting: _Queue = {(dispatch.entry, dispatch.initial_mode): [cohort.launched]}  # Until the next turn.
        self._back_edges = 0

    def take_turn(self) -> bool:
        """Run every wave until it ends, is held at a barrier or gives way. Returns whether any is left."""
        for key, parts in self._resting.items():
            self._waiting.setdefault(key, []).extend(parts)
        self._resting = {}
        while self._ready or self._admit():
            key = min(self._ready)
            self._run(self._batch(key, np.concatenate(self._ready.pop(key))))
        if self._waiting and not self._resting:
            raise self._fault_in(
                self._waiting, "the barrier cannot complete: a wave of the work-group never signals it"
            )
        return bool(self._resting)

    def positions(self) -> list[tuple[tuple[int, int], int]]:
        """Between turns, how many waves are where."""
        return sorted(
            (key, sum(map(len, parts))) for queue in (self._waiting, self._resting) for key, parts in queue.items()
        )

    def endless_loop(self, reason: str) -> KernelFault:
        if self._waiting:
            reason += "; other waves wait at a barrier that cannot complete"
        return self._fault_in(self._resting, f"endless loop: {reason}")

    def _fault_in(self, queue: _Queue, message: str) -> KernelFault:
        key = min(queue)
        pc = key[0] - 4 * (queue is self._waiting)  # Those that wait have passed the barrier instruction.
        return kernel_fault(Fault(message), self.cohort, int(queue[key][0][0]), pc)

    def _admit(self) -> bool:
        """Make ready the waiting waves that no barrier holds: all of them, or with a seed some."""
        if not self._waiting:
            return False
        groups = {key: np.concatenate(parts) for key, parts in self._waiting.items()}
        candidates = np.concatenate(list(groups.values()))
        admitted = np.zeros(len(self.cohort.rows), np.bool_)
        admitted[candidates] = self.cohort.barriers.may_run(candidates)
        if self._random and admitted.any():
            draws = np.where(admitted, self._random.random(len(admitted)), 1)
            admitted = draws <= max(_SHARE_ADMITTED, draws.min())
        self._ready = {key: [rows[admitted[rows]]] for key, rows in groups.items() if admitted[rows].any()}
        self._waiting = {key: [rows[~admitted[rows]]] for key, rows in groups.items() if not admitted[rows].all()}
        return bool(self._ready)

    def _batch(self, key: tuple[int, int], rows: Array) -> Batch:
        if self._random:  # The order of the rows decides that of conflicting atomics and stores.
            rows = self._random.permutation(rows)
        else:
            rows = self.cohort.rows if len(rows) == len(self.cohort.rows) else np.sort(rows)
        return Batch(self.cohort, rows, key[0], self.cohort.dispatch.mode(key[1]))

    def _run(self, batch: Batch, stop_at: int | None = None) -> None:
        try:
            queue = self._advance(batch, self._next_meeting(batch.pc) if stop_at is None else stop_at)
        except Divergence as divergence:
            batch.save()
            for key in np.unique(divergence.keys):  # Each part takes one step, or they would merge again at once.
                self._run(Batch(self.cohort, batch.rows[divergence.keys == key], batch.pc, batch.mode), stop_at=0)
            return
        except Fault as fault:
            batch.save()
            raise kernel_fault(fault, self.cohort, int(batch.rows[0]), batch.pc) from None
        if queue is None:
            self.cohort.instructions[batch.rows] += batch.instructions
            self.cohort.barriers.retire(batch.rows)
        else:
            batch.save()
            queue.setdefault((batch.pc, batch.mode.bits), []).append(batch.rows)

    def _next_meeting(self, pc: int) -> int:
        return min((other for other, _ in self._ready if other > pc), default=sys.maxsize)

    def _advance(self, batch: Batch, stop_at: int) -> _Queue | None:
        """Run at least one instruction. Returns the queue that the batch belongs in, or None if it has ended."""
        cohort, waves = self.cohort, len(batch.rows)
        program, limit = cohort.dispatch.program, cohort.dispatch.options.max_instructions
        allowance = limit - int(cohort.instructions[batch.rows].max())
        while True:
            if batch.instructions >= allowance:
                wave = int(batch.rows[cohort.instructions[batch.rows].argmax()])
                raise Fault(f"endless loop? The wave has reached the limit, max_instructions={limit}", wave)
            pc = batch.pc
            step = program[pc]
            if cohort.races:
                cohort.races.pc = pc
            outcome = step.action(batch)
            batch.instructions += 1
            self.cycles += step.cycles * waves
            batch.pc = step.next_pc if outcome is None or outcome < 0 else outcome
            if outcome is None:
                pass
            elif outcome == END:
                return None
            elif outcome == SLEEP:
                return self._resting
            elif outcome == WAIT_AT_BARRIER:
                cohort.barriers.wait(batch.rows)
                if self._ready or self._waiting or self._random or not cohort.barriers.may_run(batch.rows).all():
                    return self._waiting
            elif outcome <= pc:
                self._back_edges += 1
                if self._back_edges % _BACK_EDGES_PER_TURN == 0:
                    return self._resting
                stop_at = min(stop_at, self._next_meeting(outcome - 1))
            if batch.pc >= stop_at:
                return self._ready
