"""The rules for operations on memory, textures and a shader's outputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from wavesmith.isa.r600 import abi, operands
from wavesmith.isa.r600.program import (
    DATA_FORMATS,
    Control,
    Export,
    Fetch,
    Flow,
    MemoryWrite,
    RatWrite,
    TextureFetch,
    VertexFetch,
)
from wavesmith.lir.nodes import HAS_EFFECT, Node
from wavesmith.llvm import flags
from wavesmith.r600.lower.intrinsics import Sampling
from wavesmith.r600.machine.ir import (
    ADDRESS,
    GLOBAL_MEMORY,
    IN_PLACE,
    LOCAL_MEMORY,
    OUTPUTS,
    PRIVATE_MEMORY,
    SWIZZLED,
    UNUSED,
    Operation,
    Transfer,
    Value,
    immediate,
    special,
)
from wavesmith.r600.machine.scratch import read_scratch, write_scratch
from wavesmith.r600.select.arithmetic import select_cube
from wavesmith.r600.select.selector import Selector

_RAT_NAMES: Final = {"INC": "INC_UINT", "DEC": "DEC_UINT"}
_QUEUE: Final = special(operands.QUEUE_A_POP)


def _order(operation: Operation, memory: int, changes_memory: bool = True) -> None:
    operation.memory, operation.changes_memory = memory, changes_memory


def _sources(s: Selector, nodes: list[Node]) -> list[Value]:
    return [UNUSED if node.op == "undef" else s.value(node) for node in nodes]


def _add_fetches(s: Selector, node: Node, sources: list[Value], placement: int, fetches: list[Fetch]) -> Transfer:
    transfer = Transfer(sources, placement, s.location)
    transfer.fetches, transfer.results = fetches, s.results(node)
    s.operations.append(transfer)
    return transfer


def _add_control(s: Selector, control: Control, sources: list[Value], placement: int, memory: int) -> None:
    transfer = Transfer(sources, placement, s.location)
    transfer.control = control
    _order(transfer, memory)
    s.operations.append(transfer)


def _vertex_fetch(buffer: int, size: int, offset: int = 0) -> VertexFetch:
    return VertexFetch(
        gpr=0, source_gpr=0, buffer=buffer, displacement=offset, data_format=DATA_FORMATS[size], mega_fetch_count=size
    )


def _fetch(s: Selector, node: Node) -> None:
    assert node.access is not None
    fetch = _vertex_fetch(node.value, node.access.size, node.access.offset)
    transfer = _add_fetches(s, node, [s.value(node.operands[0])], ADDRESS, [fetch])
    if not node.flags & flags.INVARIANT:
        transfer.memory, transfer.is_volatile = GLOBAL_MEMORY, node.flags & HAS_EFFECT != 0


def _fetch_vector(s: Selector, node: Node) -> None:
    fetch = _vertex_fetch(node.value, 16)
    fetch.is_mega_fetch = s.unit.chip.has_trans_slot
    _add_fetches(s, node, [s.value(node.operands[0])], ADDRESS, [fetch])


def _write_rat(s: Selector, operation: str, function: str, data: list[Value], index: Node, mask: int = 0xF) -> None:
    write = RatWrite(operation, function=function, gpr=0, mask=mask, wants_ack=True, whole_quad=True)
    _add_control(s, write, [*data, *[UNUSED] * (4 - len(data)), s.value(index)], IN_PLACE, GLOBAL_MEMORY)


def _store(s: Selector, node: Node) -> None:
    index, *data = node.operands
    function = "STORE_RAW" if s.unit.chip.has_trans_slot else "STORE_DWORD"
    _write_rat(s, "MEM_RAT_CACHELESS", function, _sources(s, data), index, (1 << len(data)) - 1)


def _masked_store(s: Selector, node: Node) -> None:
    index, data, mask = node.operands
    _write_rat(s, "MEM_RAT", "MSKOR", [s.value(data), UNUSED, UNUSED, s.value(mask)], index)


def _typed_store(s: Selector, node: Node) -> None:
    write = RatWrite("MEM_RAT", function="STORE_TYPED", gpr=0, rat=node.value, wants_ack=True, whole_quad=True)
    _add_control(s, write, _sources(s, node.operands), IN_PLACE, GLOBAL_MEMORY)


def _atomic(s: Selector, node: Node) -> None:
    """The old value goes to the lane's own slot of a buffer, from which it is fetched."""
    index, slot, value, *expected = node.operands
    function, data = _RAT_NAMES.get(node.format, node.format), [s.value(value), UNUSED, UNUSED, UNUSED]
    if expected:
        data[3 if s.unit.chip.has_trans_slot else 2] = s.value(expected[0])
    if node in s.values or function == "XCHG":
        function, data[1] = f"{function}_RTN", s.value(slot)
    if node in s.values:
        address = Value()
        _add_fetches(s, node, [address], ADDRESS, [_vertex_fetch(abi.RETURN_BUFFER, 4)]).memory = GLOBAL_MEMORY
        s.add("LSHL_INT", address, [data[1], immediate(2)])
    _write_rat(s, "MEM_RAT", function, data, index)


def _return_slot(s: Selector, node: Node) -> None:
    wave, lane, ones = Value(), Value(), immediate(0xFFFF_FFFF)
    s.add("MULADD_UINT24", s.values[node], [wave, immediate(abi.RETURN_LANES), lane])
    s.add(
        "MULADD_UINT24", wave, [special(operands.SE_ID), immediate(abi.WAVES_PER_ENGINE), special(operands.HW_WAVE_ID)]
    )
    s.together([s.make("MBCNT_32LO_ACCUM_PREV_INT", lane, [ones]), s.make("MBCNT_32HI_INT", None, [ones])])


def _lds(s: Selector, node: Node) -> None:
    """A result waits in a queue, which the next bundle empties."""
    name, result = node.format, s.values.get(node)
    is_read = len(node.operands) == 1
    if result is None and not is_read:
        name = {"LDS_XCHG_RET": "LDS_WRITE", "LDS_CMP_XCHG_RET": "LDS_CMP_STORE"}.get(name, name.removesuffix("_RET"))
    computation = s.on_integers(name, None, node.operands)
    _order(computation, LOCAL_MEMORY, not is_read)
    computation.is_volatile = node.flags & HAS_EFFECT != 0
    if name.endswith("_RET"):
        computation.sequel = s.make("MOV", result, [_QUEUE])


def _cell(s: Selector, node: Node) -> None:
    index = None if node.operands[0].op == "const" and node.operands[0].value == 0 else s.value(node.operands[0])
    is_read = node.op == "read_cell"
    data = s.values[node] if is_read else s.value(node.operands[1])
    if s.unit.has_cells_in_scratch:
        s.operations.append((read_scratch if is_read else write_scratch)(data, node.value, index, s.location))
        return
    cell = s.cells[node.value]
    move = s.make("MOV", data, [cell]) if is_read else s.make("MOV", cell, [data])
    if index is None:
        move.memory = PRIVATE_MEMORY  # The cell's own dependences order it among the other direct moves.
        s.operations.append(move)
    else:
        addressing = s.add("MOVA_INT", None, [index])
        addressing.sequel, move.relative = move, True
        _order(addressing, PRIVATE_MEMORY)


def _texture(s: Selector, node: Node) -> None:
    sampling = node.detail
    assert isinstance(sampling, Sampling)
    names = ("SET_GRADIENTS_H", "SET_GRADIENTS_V", sampling.operation)[-len(node.operands) // 4 :]
    fetches: list[Fetch] = [
        TextureFetch(
            gpr=0, source_gpr=0, operation=name, resource=sampling.resource, sampler=sampling.sampler,
            normalized=sampling.normalized, texel_offsets=sampling.offsets,
        )
        for name in names
    ]  # fmt: skip
    _add_fetches(s, node, _sources(s, node.operands), SWIZZLED, fetches)


def _export(s: Selector, node: Node) -> None:
    assert isinstance(node.detail, tuple)
    kind, base = node.detail
    export = Export("EXPORT", gpr=0, kind=kind, base=base, element_size=3)
    _add_control(s, export, _sources(s, node.operands), SWIZZLED, OUTPUTS)


def _stream(s: Selector, node: Node) -> None:
    assert isinstance(node.detail, tuple)
    base, buffer, mask = node.detail
    name = f"MEM_STREAM0_BUF{buffer}" if s.unit.chip.has_compute else f"MEM_STREAM{buffer}"
    write = MemoryWrite(name, gpr=0, base=base, mask=mask, array_size=0xFFF)
    _add_control(s, write, _sources(s, node.operands), IN_PLACE, OUTPUTS)


def _kill(s: Selector, node: Node) -> None:
    kill = s.add("KILLGT", None, [immediate(0)])
    s.add_float_source(kill, node.operands[0])
    _order(kill, OUTPUTS)


RULES: Final[dict[str, Callable[[Selector, Node], object]]] = {
    "fetch": _fetch,
    "fetch_vector": _fetch_vector,
    "store": _store,
    "masked_store": _masked_store,
    "typed_store": _typed_store,
    "atomic": _atomic,
    "return_slot": _return_slot,
    "lds": _lds,
    "read_cell": _cell,
    "write_cell": _cell,
    "texture": _texture,
    "export": _export,
    "stream": _stream,
    "kill": _kill,
    "cube": select_cube,
    "fence": lambda s, node: _add_control(s, Flow("WAIT_ACK"), [], IN_PLACE, GLOBAL_MEMORY | LOCAL_MEMORY),
    "barrier": lambda s, node: _order(s.add("GROUP_BARRIER", None, []), GLOBAL_MEMORY | LOCAL_MEMORY),
    # These need no instruction of their own.
    **dict.fromkeys(("input", "constant", "extract", "escape"), lambda s, node: None),
}
