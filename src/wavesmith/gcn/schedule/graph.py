"""The dependence graph of a block: which instructions must follow which, and by how long."""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.machine.ir import IS_ORDERED, ORDERS_MEMORY, TIED, Block, Value
from wavesmith.gcn.schedule.constraints import first_conflict, is_movable, scc_liveness
from wavesmith.gcn.schedule.costs import Costs
from wavesmith.isa.opcode import LOADS, MATRIX, READS_SCC, STORES, WRITES_SCC

_LONGEST_BUNDLE: Final = 4
_TOUCHES_SCC: Final = READS_SCC | WRITES_SCC
_CHANGES_MEMORY: Final = STORES | ORDERS_MEMORY


class Graph:
    """A node is a position in the block, and every edge leads forwards.

    An instruction that sets SCC forms a bundle with those up to its last reader, if they are few. The bundle's first
    instruction stands for all of it.
    """

    def __init__(self, block: Block, costs: Costs) -> None:
        count = len(block.body)
        self.block = block
        self.costs = [costs.known.get(instr.op) or costs.of(instr) for instr in block.body]
        self.edges: list[list[tuple[int, int]]] = [[] for _ in range(count)]  # The successor, and its delay.
        self.in_degrees = [0] * count  # How many edges lead to each.
        self.heads = list(range(count))
        self.definitions: dict[Value, int] = {}
        self.readers: dict[Value, list[int]] = {}
        self._order_scc()
        self._order_values()
        self._order_effects()
        self._order_overwrites()

    def _link(self, first: int, second: int, delay: int = 0) -> None:
        first, second = self.heads[first], self.heads[second]
        if first < second:
            self.edges[first].append((second, delay))
            self.in_degrees[second] += 1

    def _order_scc(self) -> None:
        """Bundle the short live ranges of SCC, and keep its other writers out of the long ones."""
        body, is_live = self.block.body, scc_liveness(self.block)
        writers: list[int] = []  # Since the last long range.
        last_span = -1
        at = 0
        while at < len(body):
            end = at + 1
            while end < len(body) and is_live[end]:
                end += 1
            is_long = end - at > _LONGEST_BUNDLE or is_live[end]
            if not is_long and end > at + 1:
                is_long = any(instr.flags & (IS_ORDERED | LOADS) for instr in body[at:end])
            if is_long or body[at].flags & WRITES_SCC:
                if last_span >= 0:
                    self._link(last_span, at)
                writers.append(at)
            if is_long:
                for writer in writers:
                    self._link(writer, at)
                writers, last_span = [], at
                for member in range(at + 1, end):
                    if body[member].flags & _TOUCHES_SCC:
                        self._link(last_span, member)
                        last_span = member
            elif end > at + 1:
                self.heads[at:end] = [at] * (end - at)
            at = end

    def _order_values(self) -> None:
        """Add the true dependences, the anti- and output dependences of variables, and the matrix pipe's order."""
        heads, edges, in_degrees, costs = self.heads, self.edges, self.in_degrees, self.costs
        definitions, readers = self.definitions, self.readers
        last_matrix = -1
        for at, instr in enumerate(self.block.body):
            head = heads[at]
            is_matrix = instr.flags & MATRIX != 0
            previous = head
            for value in instr.reads:
                if value in readers:
                    readers[value].append(at)
                else:
                    readers[value] = [at]
                source = definitions.get(value, previous)
                if source != previous and heads[source] != head:
                    cost = costs[source]
                    edges[heads[source]].append((head, cost.busy if is_matrix and cost.busy else cost.latency))
                    in_degrees[head] += 1
                    previous = source
            for value in instr.writes:
                if value.is_variable:
                    for earlier in (definitions.get(value, at), *readers.get(value, ())):
                        self._link(earlier, at)
                definitions[value] = at
            if is_matrix:  # They share one pipe.
                if last_matrix >= 0:
                    self._link(last_matrix, at, costs[last_matrix].busy)
                last_matrix = at

    def _order_effects(self) -> None:
        """Keep effects in order, loads behind the stores that may alias them, and everything between barriers."""
        body = self.block.body
        stores: list[int] = []
        loads: list[int] = []  # Since the last effect.
        last_effect = last_barrier = -1
        for at, instr in enumerate(body):
            flags = instr.flags
            if last_barrier >= 0:
                self._link(last_barrier, at)
            if flags & IS_ORDERED:
                for earlier in range(last_barrier + 1, at):
                    self._link(earlier, at)
                last_effect = last_barrier = at
                loads, stores = [], []
            elif not is_movable(instr):
                if last_effect >= 0:
                    self._link(last_effect, at)
                last_effect = at
                if flags & _CHANGES_MEMORY:
                    for load in loads:
                        self._link(load, at)
                    loads = []
                    stores.append(at)
            elif flags & LOADS:
                loads.append(at)
                if stores and (store := first_conflict(instr, body, stores, -1)) >= 0:
                    self._link(store, at)

    def _order_overwrites(self) -> None:
        """Keep a result that is to take a value's register behind the other readers of that value."""
        block, readers = self.block, self.readers
        for at, instr in enumerate(block.body):
            if instr.flags & TIED:
                for reader in readers[instr.sources[-1][0]]:
                    self._link(reader, at)
        if block.loop is not None and block.loop.latch is block:
            for phi in block.loop.header.phis:
                source = phi.sources.get(block)
                if source is not None and source in self.definitions:
                    for reader in readers.get(phi.result, ()):
                        self._link(reader, self.definitions[source])
