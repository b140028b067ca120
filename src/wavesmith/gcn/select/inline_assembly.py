"""Inline assembly as one pseudo-instruction.

The allocator grants the fixed registers that it manages, and one tie. Any other such operand gets ordinary registers,
and is moved next to the text when that is written out.
"""

from __future__ import annotations

from typing import Any, Final

from wavesmith.gcn import ops as gcn_ops
from wavesmith.gcn.abi.convention import register_mask
from wavesmith.gcn.allocate import limits
from wavesmith.gcn.machine import pseudo
from wavesmith.gcn.machine.ir import AGPR, EARLY_CLOBBER, FILE_STARTS, SGPR, TIED, Constraints, Operand
from wavesmith.gcn.machine.pseudo import SelectedAssembly
from wavesmith.gcn.ops import ANYWHERE, UNTIED, Binding
from wavesmith.gcn.select.selector import Rule, Selector
from wavesmith.isa.opcode import SIDE_EFFECTS
from wavesmith.lir.edit import users_of
from wavesmith.lir.nodes import HAS_EFFECT, Node
from wavesmith.lir.ops import Op


def _is_managed(s: Selector, binding: Binding) -> bool:
    managed = register_mask(FILE_STARTS[binding.file], max(limits.register_limits(s.unit)[binding.file], 0))
    return not register_mask(binding.register, binding.dwords) & (~managed | limits.stack_registers(s.unit))


def _source(s: Selector, binding: Binding, node: Node) -> Operand:
    """What the text may overwrite is a copy."""
    if binding.register == ANYWHERE and binding.tie == UNTIED:
        return s.registers(s.of(node), binding.file)
    operand = s.of(node)
    return s.copy(s.fresh(binding.file, binding.dwords), s.sgprs(operand) if binding.file == SGPR else operand)


def _assembly(s: Selector, node: Node) -> Operand:
    statement = gcn_ops.ASSEMBLY.payload_of(node)
    bindings, count = statement.bindings, statement.output_count
    outputs = [s.fresh(binding.file, binding.dwords) for binding in bindings[:count]]
    operands = outputs + [_source(s, *pair) for pair in zip(bindings[count:], node.operands, strict=True)]

    flags = SIDE_EFFECTS if node.flags & HAS_EFFECT else 0
    order = list(range(len(bindings)))
    tied = [at for at in order if bindings[at].tie != UNTIED and bindings[at].register == ANYWHERE]
    if tied:
        widest = max(tied, key=lambda at: bindings[at].dwords)
        order.sort(key=lambda at: (at == widest) - (at == bindings[widest].tie))
        flags |= TIED
    if len(tied) > 1 or any(binding.is_early for binding in bindings):
        flags |= EARLY_CLOBBER

    clobbers, registers = statement.clobbers, []
    for binding in (bindings[at] for at in order):
        is_moved = binding.register != ANYWHERE and not _is_managed(s, binding)
        clobbers |= register_mask(binding.register, binding.dwords) if is_moved else 0
        registers.append(ANYWHERE if is_moved else binding.register)
    ordered = [operands[at] for at in order]
    selected = SelectedAssembly(statement, [order.index(at) for at in range(len(order))], bool(s.unordered_loads))
    instr = s.pseudo_with(pseudo.ASSEMBLY, selected, ordered[:count], ordered[count:])
    instr.flags |= flags
    if clobbers or any(register != ANYWHERE for register in registers):
        instr.constraints = Constraints(registers[:count], registers[count:], clobbers)
    return sum(outputs, ())


def _output(s: Selector, node: Node) -> Operand:
    first = gcn_ops.ASSEMBLY_OUTPUT.payload_of(node)
    output = s.values[node.operands[0]][first : first + s.dwords(node)]
    is_for_others = any(user.op is not gcn_ops.ASSEMBLY for user in users_of(node))
    return s.vgprs(output) if output[0].file == AGPR and is_for_others else output


RULES: Final[dict[Op[Any], Rule]] = {gcn_ops.ASSEMBLY: _assembly, gcn_ops.ASSEMBLY_OUTPUT: _output}
