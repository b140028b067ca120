"""Asks LLVM whether some bytes are an instruction."""

from __future__ import annotations

from typing import NamedTuple

from wavesmith.isa.fields import codes_by_pattern
from wavesmith.isa.form import BUFFER_ADDRESS_MODES, Form
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.opcode import ACCEPTS_INLINE, IMMEDIATE, LANE_MASK, VARIABLE, Opcode, Operand
from wavesmith.isa.operands import OFF
from wavesmith.isa.printer import format_instruction
from wavesmith.isa.processors import Target, find_processor

from . import behaviour
from .llvm import Llvm
from .probe import LITERAL_VALUE, Probe


class Trial(NamedTuple):
    probe: Probe
    code: bytes
    modifier: str = ""  # The key of the one that is being tried, since several may share their bits.


class Judge:
    def __init__(self, llvm: Llvm) -> None:
        self.llvm = llvm

    def try_out(self, trials: list[Trial]) -> list[tuple[str, bytes] | None]:
        """The text of each and what LLVM assembles that to."""
        results = self.llvm.round_trip([trial.code for trial in trials])
        # It prints a vector instruction that has no operands in the same way in every encoding.
        bare = [index for index, (probe, *_) in enumerate(trials) if probe.layout.name == "VOP3" and not probe.keys]
        texts = [f"{trials[index].probe.name}_e64" for index in bare]
        for index, text, code in zip(bare, texts, self.llvm.assemble(texts) if bare else (), strict=True):
            results[index] = (text, code) if code else None
        return results


class AssemblerAlone(Judge):
    """Where LLVM has no disassembler. The text is what the bytes would mean if the probe were right."""

    def try_out(self, trials: list[Trial]) -> list[tuple[str, bytes] | None]:
        target = Target(find_processor(self.llvm.processor), 64)
        texts: list[str | None] = [format_instruction(_instruction(trial), target) for trial in trials]
        results = zip(texts, self.llvm.assemble(texts), strict=True)
        return [(text, code) if text and code else None for text, code in results]


def _instruction(trial: Trial) -> Instruction:
    probe, layout = trial.probe, trial.probe.layout
    word = int.from_bytes(trial.code, "little")
    tried = {
        key: field.value_mask
        for key, field in layout.modifiers.items()
        if key == trial.modifier or "sbase" in probe.keys
    }
    form = Form(layout, 0, probe.keys, [0] * len(probe.keys), tried, probe.implied)
    modifiers = {name: field.unpack(word) for name, field in form.modifiers.items()}
    codes = [0] * len(probe.keys)
    for index, slot in form.slots:
        is_unused = (
            probe.keys[index] == "vaddr" and "srsrc" in probe.keys and trial.modifier not in BUFFER_ADDRESS_MODES
        )
        codes[index] = OFF if is_unused else codes_by_pattern(slot)[word & slot.mask]
    operands = tuple(_operand(probe, key, dwords) for key, dwords in zip(probe.keys, probe.dwords, strict=True))
    unit = behaviour.unit_of(layout.name)
    # With two encodings, the printer names the one that is meant.
    encodings = dict.fromkeys(("VOP1", "VOP3") if unit == "valu" else (layout.name,), probe.number)
    opcode = Opcode(probe.name, probe.operation, unit, operands, encodings, 0, {layout.name: form})
    return Instruction(opcode, layout.name, codes, modifiers, LITERAL_VALUE)


def _operand(probe: Probe, key: str, dwords: int) -> Operand:
    name = key.partition(":")[0]
    if behaviour.has_variable_size(probe.operation, name):
        return Operand(name, False, VARIABLE, "i32", 0, wave_dwords=(VARIABLE, VARIABLE))
    dwords = LANE_MASK if behaviour.is_lane_mask(probe.operation, key) else dwords
    return Operand(name, False, dwords, "i32", IMMEDIATE if key in probe.layout.immediates else ACCEPTS_INLINE)
