"""The strongly connected components of a graph, by Gabow's path-based search (2000), with no recursion."""

from __future__ import annotations

from typing import TypeVar

T = TypeVar("T")


def strong_components(successors: dict[T, list[T]]) -> list[list[T]]:
    """The groups of nodes that reach each other. A group comes after all that it reaches."""
    components: list[list[T]] = []
    open_nodes: list[T] = []
    positions: dict[T, int] = {}  # In `open_nodes`; -1 once a node is in a component.
    boundaries: list[int] = []
    work = [(node, False) for node in successors]
    while work:
        node, is_leaving = work.pop()
        if is_leaving:
            if boundaries[-1] == positions[node]:
                start = boundaries.pop()
                components.append(open_nodes[start:])
                del open_nodes[start:]
                positions.update(dict.fromkeys(components[-1], -1))
        elif node not in positions:
            positions[node] = len(open_nodes)
            boundaries.append(len(open_nodes))
            open_nodes.append(node)
            work.append((node, True))
            work += [(successor, False) for successor in successors[node]]
        else:
            while boundaries and 0 <= positions[node] < boundaries[-1]:
                boundaries.pop()
    return components
