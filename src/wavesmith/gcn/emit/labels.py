"""Branches within the code of one pseudo-instruction."""

from __future__ import annotations

from wavesmith.gcn.emit.writer import Writer
from wavesmith.gcn.finish.code import CodeBlock, Step, make_instruction


class Label(Step):
    """Stands among a block's steps until `split_at_labels` makes it the start of `block`."""

    __slots__ = ("block",)

    def __init__(self, w: Writer) -> None:
        Step.__init__(self, make_instruction(w.unit.target, "s_nop", 0))
        self.block = CodeBlock()


def end_with_branch(w: Writer, target: Label) -> None:
    """Aim the latest instruction, a branch, at the label, and start a new block after it."""
    w.steps[-1].target_block = target.block
    w.steps.append(Label(w))


def split_at_labels(blocks: list[CodeBlock]) -> list[CodeBlock]:
    split = []
    for block in blocks:
        split.append(block)
        if Label in map(type, block.steps):
            steps, block.steps = block.steps, []
            for step in steps:
                if isinstance(step, Label):
                    split.append(step.block)
                else:
                    split[-1].steps.append(step)
    return split
