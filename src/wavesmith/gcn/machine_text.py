"""Machine IR as text."""

from __future__ import annotations

from wavesmith.gcn.machine import CONSTANT, FIXED, UNDEFINED, Block, Instr, MachineFunction, Operand, Value


class _Printer:
    def __init__(self) -> None:
        self.numbers: dict[Value, int] = {}

    def value(self, value: Value) -> str:
        if value.file == CONSTANT:
            return "undef" if value is UNDEFINED else hex(value.bits or 0)
        if value.file == FIXED:
            return f"#{value.code}"
        return (
            f"{'$' if value.is_variable else '%'}{'sva'[value.file]}{self.numbers.setdefault(value, len(self.numbers))}"
        )

    def operands(self, operands: list[Operand], codes: list[int]) -> str:
        texts = [self.value(x[0]) if len(x) == 1 else f"[{' '.join(map(self.value, x))}]" for x in operands]
        for at, (operand, code) in enumerate(zip(operands, codes, strict=False)):
            texts[at] += f"@{code}" if operand[0].file < FIXED else ""
        return ", ".join(texts)

    def instruction(self, instr: Instr) -> str:
        results = self.operands(instr.results, instr.codes)
        words = [instr.op, self.operands(instr.sources, instr.codes[len(instr.results) :])]
        words += [f"{name}:{number}" for name, number in instr.modifiers.items()]
        words += [f"literal:{instr.literal:#x}"] if instr.literal else []
        words += [str(instr.codes)] if instr.op == "shuffle" else []
        return f"  {results}{' = ' if results else ''}{' '.join(filter(None, words))}  ; line {instr.location.line}"

    def block(self, block: Block) -> list[str]:
        lines = [f"block{block.index}:"]
        for phi in block.phis:
            sources = ", ".join(f"{self.value(value)} block{source.index}" for source, value in phi.sources.items())
            lines.append(f"  {self.value(phi.result)} = phi {sources}")
        lines += map(self.instruction, block.body)
        wave, lanes = (
            " ".join(f"block{x.index}" for x in to) for to in (block.linear_successors, block.logical_successors)
        )
        return [*lines, f"  {block.branch} {wave}".rstrip() + (f" lanes {lanes}" if lanes else "")]


def print_machine_function(function: MachineFunction) -> str:
    printer = _Printer()
    return "\n".join(
        [f"function {function.name}", *(line for block in function.blocks for line in printer.block(block)), ""]
    )
