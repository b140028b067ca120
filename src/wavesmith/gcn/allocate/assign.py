"""Give each value a register, in one walk over the blocks (Hack, "Register Allocation for Programs in SSA Form", 2007).

The spiller has made sure that enough registers exist. A value tries the register that its chunk wishes for, then a
free one; a tuple tries a free gap, then moves its neighbours away, and last repacks the file. A value may therefore
move during its life, and each block records where values are on entry and exit, for the copies on its edges.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import Final

from wavesmith.errors import CompileError
from wavesmith.gcn.abi.convention import preserved_registers, register_mask
from wavesmith.gcn.allocate import limits
from wavesmith.gcn.allocate.chunks import Chunk, tuple_alignment
from wavesmith.gcn.machine import (
    AGPR,
    EARLY_CLOBBER,
    FILE_NAMES,
    FIXED,
    HAS_TUPLES,
    SGPR,
    TIED,
    VGPR,
    Block,
    Instr,
    Operand,
    Value,
)  # fmt: skip
from wavesmith.gcn.unit import Unit
from wavesmith.isa.operands import NULL, REGISTER_END, VCC

_FILES: Final = (SGPR, VGPR, AGPR)
_ALIGNED: Final = {align: sum(1 << code for code in range(0, REGISTER_END, align)) for align in (1, 2, 4)}
_VCC_PAIR: Final = 3 << VCC
_VCC_REACH: Final = 24  # A mask that lives longer would keep VCC from the many short-lived ones.
_ACCUMULATING: Final = frozenset(("v_fma_f32", "v_fma_f16", "v_fma_f64"))  # Shorter when the addend is overwritten.


def assign_registers(unit: Unit) -> None:
    allocator = _Allocator(unit)
    for block in unit.machine.blocks:
        allocator.visit(block)
    unit.machine.assigned = sum(1 << code for code in allocator.assigned)


def _lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def _window_starts(mask: int, size: int, align: int) -> int:
    """The aligned registers from which `size` in a row are in the mask."""
    covered = 1
    while covered < size:
        step = min(covered, size - covered)
        mask &= mask >> step
        covered += step
    return mask & _ALIGNED[align]


class _Allocator:
    def __init__(self, unit: Unit) -> None:
        self.processor = unit.processor
        self.mask_dwords = unit.target.wave_size // 32
        self.allowed = [limits.allocatable(unit, file) for file in _FILES]
        self.preferred = [limits.comfortable(unit, file) for file in _FILES]
        self.preserved = preserved_registers(unit.processor)
        if not unit.function.is_kernel:  # The others must be saved before they are used.
            self.preferred = [mask & ~self.preserved for mask in self.preferred]
        self.calls = [
            position
            for block in (unit.machine.blocks if unit.frame.has_calls else ())
            for position, instr in enumerate(block.body, block.start + 1)
            if instr.op == "call"
        ]
        self.occupants: dict[int, Value] = {}
        self.taken = 0
        self.assigned: set[int] = set()
        self.promised = 0  # Kept for a member of a chunk that is still to be defined, at the position in `needed_at`.
        self.needed_at = [0] * REGISTER_END
        self.starts: dict[Chunk, list[list[int]]] = {}  # For each register of a placed chunk, its members' starts.
        self.position = 0
        self.block = unit.machine.blocks[0]
        self.origins: dict[Value, int] = {}  # Where the values that move before the current instruction were.
        self.clones: dict[Value, Value] = {}  # The copies that are made before it.

    # The register file

    def occupy(self, value: Value, code: int) -> None:
        value.code = code
        self.occupants[code] = value
        self.taken |= 1 << code
        self.assigned.add(code)

    def vacate(self, value: Value) -> None:
        if self.occupants.get(value.code) is value:
            del self.occupants[value.code]
            self.taken ^= 1 << value.code

    def define(self, value: Value, code: int) -> None:
        self.occupy(value, code)
        chunk = value.chunk
        if chunk is not None:
            if chunk.base != code - value.offset or chunk not in self.starts:
                self.place_chunk(chunk, code - value.offset)
            else:
                self.promise(code, self.starts[chunk][value.offset])

    def place_chunk(self, chunk: Chunk, base: int) -> None:
        if chunk in self.starts:
            self.promised &= ~register_mask(chunk.base, len(chunk.slots))
        if base < 0 or base % chunk.align or base + len(chunk.slots) > REGISTER_END:
            chunk.base = -1
            self.starts.pop(chunk, None)
            return
        chunk.base = base
        if chunk not in self.starts:
            self.starts[chunk] = [sorted([value.start for value in slot]) for slot in chunk.slots]
        for code, starts in enumerate(self.starts[chunk], base):
            self.promise(code, starts)

    def promise(self, code: int, starts: list[int]) -> None:
        following = bisect_right(starts, self.position)
        if following < len(starts):
            self.promised |= 1 << code
            self.needed_at[code] = starts[following]
        elif self.needed_at[code] <= self.position:
            self.promised &= ~(1 << code)

    # Choosing

    def pools(self, value: Value, free: int) -> tuple[int, ...]:
        """Sets of free registers, from the most to the least desirable."""
        allowed, preferred = free & self.allowed[value.file], free & self.preferred[value.file]
        pools = (preferred & ~self.promised, preferred, allowed & ~self.promised, allowed)
        if self.calls and bisect_right(self.calls, self.position) < bisect_right(self.calls, value.end - 1):
            return (allowed & self.preserved & ~self.promised, allowed & self.preserved, *pools)
        return pools

    def find(self, operand: Operand, free: int) -> int:
        """The first of some free registers for a new value or tuple, or -1."""
        first, size = operand[0], len(operand)
        chunk, span = first.chunk, (1 << size) - 1
        align = tuple_alignment(self.processor, first.file, size) if size > 1 else 1
        pools = self.pools(first, free)
        usable = (
            pools[1] if len(pools) > 4 and pools[1] else pools[-1] | (free & _VCC_PAIR if first.file == SGPR else 0)
        )
        if chunk is not None:
            wish = chunk.base + first.offset
            if chunk.base >= 0 and usable >> wish & span == span and wish % align == 0:
                return wish
            if len(chunk.slots) > size and first.offset % align == 0 and not self.is_anchored(chunk):
                for pool in pools[:-2]:
                    if starts := _window_starts(pool, len(chunk.slots), chunk.align):
                        return _lowest(starts) + first.offset
        if first.code >= 0 and usable >> first.code & span == span and first.code % align == 0:
            return first.code
        for pool in pools:
            if starts := pool if size == 1 else _window_starts(pool, size, align):
                if size == 1 and starts & self.promised == starts:
                    return self.least_urgent(starts)
                return _lowest(starts)
        return -1

    def is_anchored(self, chunk: Chunk) -> bool:
        """Whether most of the chunk is in its registers already, so that a latecomer should not drag it elsewhere."""
        placed = (self.occupants.get(code) for code in range(chunk.base, chunk.base + len(chunk.slots)))
        return chunk.base >= 0 and 2 * sum(v is not None and v.chunk is chunk for v in placed) >= len(chunk.slots)

    def least_urgent(self, mask: int) -> int:
        codes = []
        while mask:
            codes.append(_lowest(mask))
            mask &= mask - 1
        return max(codes, key=self.needed_at.__getitem__)

    def find_result(self, instr: Instr, operand: Operand, free: int) -> int:
        value = operand[0]
        if value.file == SGPR:
            is_mask = instr.op[0] == "v" and len(operand) == self.mask_dwords and instr.op[2:6] != "read"
            is_brief = value.end < min(self.position + _VCC_REACH, self.block.end) and not self.calls
            if is_mask and is_brief and free & _VCC_PAIR == _VCC_PAIR:
                return VCC
        elif value.chunk is None and not self.calls:
            if instr.op in _ACCUMULATING and instr.sources[2][0].file == VGPR:
                code = instr.sources[2][0].code
                if free >> code & 1 and (not self.promised >> code & 1 or self.needed_at[code] >= value.end):
                    return code
            if pool := free & self.preferred[value.file] & ~self.promised:
                return (pool & -pool).bit_length() - 1
        return self.find(operand, free)

    def settle(self, operand: Operand, code: int) -> None:
        for at, value in enumerate(operand, code):
            chunk = value.chunk
            if (
                chunk is not None
                and chunk.base != at - value.offset
                and len(chunk.slots) > len(operand)
                and self.is_anchored(chunk)
            ):
                self.occupy(value, at)
            else:
                self.define(value, at)

    # The walk

    def visit(self, block: Block) -> None:
        self.block, self.position = block, block.start
        self.enter(block)
        body = []
        for instr in block.body:
            if instr.op not in ("spill", "reload", "release"):
                self.position += 1
            if instr.flags & (HAS_TUPLES | TIED | EARLY_CLOBBER) or instr.constraints is not None:
                if shuffle := self.place_operands(instr):
                    body.append(shuffle)
            elif len(instr.results) == 1 and instr.op != "copy":
                self.place_simply(instr)
            else:
                self.place_singles(instr)
            body.append(instr)
        block.body = body
        block.exit_codes = {value: code for code, value in self.occupants.items()}

    def enter(self, block: Block) -> None:
        self.occupants, self.taken = {}, 0
        unplaced = []
        for value in block.live_in:
            code = next((b.exit_codes[value] for b in block.predecessors(value.file) if value in b.exit_codes), -1)
            if code < 0 or code in self.occupants:
                unplaced.append(value)
            else:
                self.occupy(value, code)
        for phi in block.phis:
            result = phi.result
            if phi.is_spilled:
                continue
            codes = (source.exit_codes.get(value, -1) for source, value in phi.sources.items())
            code = next((code for code in codes if code >= 0 and code not in self.occupants), -1)
            chunk = result.chunk
            is_misplaced = chunk is not None and len(chunk.slots) > 1 and chunk.base + result.offset != code
            if code < 0 or is_misplaced:
                unplaced.append(result)
            else:
                self.define(result, code)
        for value in unplaced:
            self.settle((value,), self.find((value,), ~self.taken & ~_VCC_PAIR))
        block.entry_codes = {value: code for code, value in self.occupants.items()}

    def place_simply(self, instr: Instr) -> None:
        """One result, and no tuples."""
        result = instr.results[0]
        value = result[0]
        codes = [value.code]
        for operand in instr.sources:
            codes.append(operand[0].code)
        for dying in instr.kills:
            self.vacate(dying)
        if value.file < FIXED:
            codes[0] = self.find_result(instr, result, ~self.taken)
            if value.chunk is None:
                self.occupy(value, codes[0])
            else:
                self.settle(result, codes[0])
            if instr.unused:
                self.vacate(value)
        instr.codes = codes

    def place_singles(self, instr: Instr) -> None:
        sources = [operand[0].code for operand in instr.sources]
        for dying in instr.kills:
            self.vacate(dying)
        results = []
        for index, operand in enumerate(instr.results):
            value = operand[0]
            if self.is_discarded(instr, index):
                results.append(NULL)
                continue
            source = instr.sources[index][0] if instr.op == "copy" else value
            is_free = source.file == value.file and source.code not in self.occupants and source is not value
            if is_free and value.chunk is None and not self.calls:
                code = source.code
            else:
                code = self.find_result(instr, operand, ~self.taken)
            self.settle(operand, code)
            results.append(code)
        self.finish(instr, results + sources)

    def is_discarded(self, instr: Instr, index: int) -> bool:
        """A carry that nothing reads goes to the null register, where there is one."""
        is_carry = index == 1 and instr.opcode is not None and self.processor.has_null_register
        return is_carry and all(value in instr.unused for value in instr.results[1])

    def finish(self, instr: Instr, codes: list[int]) -> None:
        instr.codes = codes
        for value in instr.unused:
            self.vacate(value)

    # Tuples and fixed registers

    def place_operands(self, instr: Instr) -> Instr | None:
        """Gives the copy, if any, that must come first to move values into place."""
        self.origins, self.clones = {}, {}
        bases = self.arrange(instr, False) or self.arrange(instr, True)
        if bases is None:
            needed = ", ".join(
                FILE_NAMES[file] for file in _FILES if any(v.file == file for v in instr.reads + instr.writes)
            )
            raise CompileError(
                f"too few registers ({needed}) are allowed for the operands of {instr.op}", instr.location
            )
        moves = [(value.code, code) for value, code in self.origins.items() if value.code != code]
        moves += [(clone.code, self.origins.get(value, value.code)) for clone, value in self.clones.items()]
        sources = [operand[0].code for operand in instr.sources]
        for dying in (*instr.kills, *self.clones):
            self.vacate(dying)
        if self.clones:
            instr.sources[-1] = tuple(self.clones.values())
        for operand, base in zip(instr.results, bases, strict=False):
            if base != NULL and operand[0].file < FIXED:
                self.settle(operand, base)
        self.finish(instr, bases[:-1] + sources)
        if not moves:
            return None
        shuffle = Instr("shuffle", None, [], [], instr.location)
        shuffle.codes = [target for target, _ in moves] + [source for _, source in moves]
        return shuffle

    def arrange(self, instr: Instr, repacks: bool) -> list[int] | None:
        """Move values until the sources are in place and the results have room. Gives the results' registers, then 0."""
        constraints = instr.constraints
        required = [-1] * len(instr.sources) if constraints is None else constraints.sources
        wanted = [-1] * len(instr.results) if constraints is None else constraints.results
        spoken_for = 0 if constraints is None else instr.spoken_for()
        homeless: list[Value] = []
        locked = 0
        if instr.flags & TIED:
            self.clone_tied_source(instr)
        # A call reads its target before it destroys anything; any other operand must keep clear.
        avoided = 0 if instr.op == "call" else spoken_for
        order = sorted(range(len(required)), key=lambda at: (required[at] < 0, -len(instr.sources[at])))
        for index in order:
            operand, base = instr.sources[index], required[index]
            is_tied = instr.flags & TIED and index == len(required) - 1
            if operand[0].file >= FIXED or (len(operand) == 1 and base < 0 and not is_tied):
                continue
            if base < 0:
                if self.is_in_place(operand, 0) and locked >> operand[0].code & 1:
                    continue
                stays = not repacks and self.is_in_place(operand, locked | avoided)
                base = operand[0].code if stays else self.cheapest_window(operand, locked | avoided, repacks, ())
                if base < 0:
                    return None
            self.move_to(operand, base, homeless)
            locked |= register_mask(base, len(operand))

        dying = () if instr.flags & EARLY_CLOBBER else (*instr.kills, *self.clones)
        reusable = sum({1 << value.code for value in dying if self.occupants.get(value.code) is value})
        bases, written = [], 0
        for index, (operand, base) in enumerate(zip(instr.results, wanted, strict=True)):
            if operand[0].file >= FIXED or self.is_discarded(instr, index):
                bases.append(operand[0].code if operand[0].file >= FIXED else NULL)
                continue
            if index == 0 and instr.flags & TIED:
                base = instr.sources[-1][0].code
            elif base < 0:
                free = (~self.taken | reusable) & ~written & ~spoken_for
                base = (
                    -1
                    if repacks
                    else self.find_result(instr, operand, free)
                    if len(operand) == 1 or operand[0].file == SGPR
                    else self.find(operand, free)
                )
                if base < 0:
                    base = self.cheapest_window(operand, locked & ~reusable | written | spoken_for, repacks, dying)
                if base < 0:
                    return None
            bases.append(base)
            written |= register_mask(base, len(operand))

        forbidden = written | spoken_for
        stay = self.taken & forbidden & ~locked & ~(reusable if instr.op == "call" else reusable & ~spoken_for)
        if instr.op == "call":
            stay |= locked & forbidden & ~reusable
        while stay:
            self.lift(self.occupants[_lowest(stay)], homeless)
            stay &= stay - 1
        return [*bases, 0] if self.rehouse(homeless, forbidden, spoken_for, dying) else None

    def clone_tied_source(self, instr: Instr) -> None:
        operand = instr.sources[-1]
        if operand[0] not in self.clones and not all(value in instr.kills for value in operand):
            clones = tuple([Value(value.file) for value in operand])
            self.clones.update(zip(clones, operand, strict=True))
            for clone, result in zip(clones, instr.results[0], strict=True):
                clone.chunk, clone.offset = result.chunk, result.offset
            instr.sources[-1] = clones

    def is_in_place(self, operand: Operand, unavailable: int) -> bool:
        base = operand[0].code
        if base < 0 or base % tuple_alignment(self.processor, operand[0].file, len(operand)):
            return False
        occupants = self.occupants
        is_whole = all(occupants.get(code) is value for code, value in enumerate(operand, base))
        return is_whole and not unavailable & register_mask(base, len(operand))

    def cheapest_window(self, operand: Operand, unavailable: int, packs: bool, dying: tuple[Value, ...]) -> int:
        """Where the tuple can go with the fewest moves, or when packing, as low as it can."""
        file, size = operand[0].file, len(operand)
        starts = _window_starts(self.allowed[file] & ~unavailable, size, tuple_alignment(self.processor, file, size))
        if packs or not starts:
            return _lowest(starts)
        best, best_cost = -1, 1 << 30
        chunk = operand[0].chunk
        while starts:
            base = _lowest(starts)
            starts &= starts - 1
            window = register_mask(base, size)
            cost = 0 if self.preferred[file] & window == window else 16 * size
            cost += (self.promised & window != 0) and not (chunk is not None and chunk.base + operand[0].offset == base)
            for code, value in enumerate(operand, base):
                occupant = self.occupants.get(code)
                if occupant is not value:
                    cost += 4 if occupant is None or occupant in dying else 9
            if cost < best_cost:
                best, best_cost = base, cost
        return best

    def lift(self, value: Value, homeless: list[Value]) -> None:
        if self.occupants.get(value.code) is value:
            if value not in self.clones:
                self.origins.setdefault(value, value.code)
            self.vacate(value)
            homeless.append(value)

    def move_to(self, operand: Operand, base: int, homeless: list[Value]) -> None:
        for code, value in enumerate(operand, base):
            occupant = self.occupants.get(code)
            if occupant is not value:
                if occupant is not None:
                    self.lift(occupant, homeless)
                self.lift(value, homeless)
                self.occupy(value, code)

    def rehouse(self, homeless: list[Value], forbidden: int, spoken_for: int, dying: tuple[Value, ...]) -> bool:
        """Find registers for the values that were pushed out. Those that outlive the instruction choose first."""
        is_housed = True
        for value in sorted(dict.fromkeys(homeless), key=lambda value: value in dying):
            if self.occupants.get(value.code) is not value:
                code = self.find((value,), ~self.taken & ~_VCC_PAIR & ~(spoken_for if value in dying else forbidden))
                if code < 0:
                    is_housed, code = False, self.find((value,), ~self.taken)
                self.occupy(value, code)
        return is_housed
