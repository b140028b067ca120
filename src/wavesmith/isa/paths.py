"""Carries a state along every path through a function's blocks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from heapq import heappop, heappush
from typing import Generic, Self, TypeVar


class PathState(ABC):
    """What may be true at a point, whichever path led there."""

    __slots__ = ()

    @abstractmethod
    def copy(self) -> Self: ...

    @abstractmethod
    def absorb(self, other: Self) -> bool:
        """Adds what `other` allows, and tells whether that was anything new."""


State = TypeVar("State", bound=PathState)


class Walk(Generic[State]):
    """Visits the blocks that can be reached from block 0, each for the last time with all that can reach it.

    The earliest block goes first, so a loop settles before the code after it is visited, and a block comes up again
    only when a back edge has brought something new.
    """

    def __init__(self, entry: State) -> None:
        self._states = {0: entry}
        self._heap = [0]
        self._waiting = {0}

    @property
    def is_done(self) -> bool:
        return not self._heap

    def take(self) -> tuple[int, State]:
        """The next block, and a state that the caller may change."""
        block = heappop(self._heap)
        self._waiting.remove(block)
        return block, self._states[block].copy()

    def reach(self, block: int, state: State) -> None:
        known = self._states.get(block)
        if known is None:
            self._states[block] = state.copy()
        elif not known.absorb(state) or block in self._waiting:
            return
        self._waiting.add(block)
        heappush(self._heap, block)
