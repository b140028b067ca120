"""Select the instructions of one function."""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.machine.ir import Operand
from wavesmith.gcn.select import (
    atomics,
    boundaries,
    buffers,
    control,
    cross_lane,
    floats,
    indexing,
    matrix,
    memory,
    scalar,
    shaders,
    vector,
    wave_state,
)
from wavesmith.gcn.select.flow import Flow, select_escape
from wavesmith.gcn.select.selector import Rule, Selector
from wavesmith.gcn.select.whole_wave import select_whole_wave
from wavesmith.gcn.unit import Unit
from wavesmith.lir.nodes import Node
from wavesmith.llvm.image_intrinsics import IMAGE_OPS


def _extract(s: Selector, node: Node) -> Operand:
    return s.of(node.operands[0])[node.value : node.value + node.width // 32]


def _assembly(s: Selector, node: Node) -> Operand:
    from wavesmith.gcn.select.inline_assembly import RULES  # It brings in part of the assembler.

    return RULES[node.op](s, node)


def _image(s: Selector, node: Node) -> Operand:
    from wavesmith.gcn.select.images import select_image

    return select_image(s, node)


def _graphics(s: Selector, node: Node) -> Operand:
    from wavesmith.gcn.select import data_share, graphics

    return (graphics.RULES.get(node.op) or data_share.RULES[node.op])(s, node)


_GRAPHICS_OPS: Final = ("export", "interpolate", "load_parameter", "interpolate_quad", "count_lanes", "synchronize")
_EITHER_BANK: Final[dict[str, Rule]] = {
    **dict.fromkeys(("pack", "buffer_address"), lambda s, node: sum(s.operands(node), ())),
    "extract": _extract,
    "second_result": lambda s, node: s.second_results[node.operands[0]],
    "escape": select_escape,
    **dict.fromkeys(("whole_wave", "whole_quads"), lambda s, node: select_whole_wave(s, node, _select_node)),
    **atomics.RULES,
    **boundaries.RULES,
    **buffers.RULES,
    **control.RULES,
    **cross_lane.RULES,
    **wave_state.RULES,
    **dict.fromkeys(("assembly", "assembly_output"), _assembly),
    **dict.fromkeys(IMAGE_OPS, _image),
    **dict.fromkeys(_GRAPHICS_OPS, _graphics),
    **matrix.RULES,
    **indexing.RULES,
    **memory.RULES,
    **shaders.RULES,
}
_SCALAR_RULES: Final = scalar.RULES | _EITHER_BANK
_VECTOR_RULES: Final = vector.RULES | floats.RULES | _EITHER_BANK


def _select_node(s: Selector, node: Node) -> Operand:
    if node.vector_reason:
        return _VECTOR_RULES.get(node.op, floats.select_hardware)(s, node)
    return _SCALAR_RULES.get(node.op, scalar.select_hardware)(s, node)


def select_instructions(unit: Unit) -> None:
    flow = Flow(unit)
    s, blocks = flow.s, unit.procedure.blocks
    values = s.values
    inputs = [node for node in blocks[0].body if node.op == "input"]
    if unit.shader is None:
        boundaries.select_start(s, inputs)
    else:
        shaders.select_start(s, unit.shader, inputs)
    for block in blocks:
        flow.enter(block)
        for node in block.body:
            s.location = node.location
            values[node] = _select_node(s, node)
        if block.successors:
            flow.leave(block)
        else:
            s.location = block.terminator.location
            boundaries.select_return(s, block.terminator)
    flow.function.link_blocks()
    unit.machine = flow.function
