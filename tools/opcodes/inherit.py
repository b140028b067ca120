"""Finds the opcodes of a processor that LLVM cannot disassemble, by assembling those of a later one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from wavesmith.isa.fields import patterns_by_code
from wavesmith.isa.generations.gcn import GCN1, GCN2
from wavesmith.isa.layouts import layouts_of
from wavesmith.isa.operands import OFF, VCC
from wavesmith.isa.processors import Processor

from .judges import AssemblerAlone, Trial
from .llvm import Llvm
from .names import operation_of
from .probe import Probe, with_operand

MODELS = {GCN1: "gfx803", GCN2: "gfx803"}

# From the Southern Islands and Sea Islands manuals: what the model lacks, after one of its own with the same operands.
_DROPPED = {
    r"v_cmp(x?_(?!class)\w+_f(?:32|64))": [r"v_cmps\1"],
    r"v_(add|sub|subrev)_u32": [r"v_\1_i32"],
    r"v_(min|max|mac)_f32": [r"v_\1_legacy_f32"],
    r"v_(lshl|lshr|ashr)rev_(.\d\d)": [r"v_\1_\2"],
    r"v_log_f32": ["v_log_clamp_f32"],
    r"v_(rcp|rsq)_(f32|f64)": [r"v_\1_clamp_\2", r"v_\1_legacy_\2"],
    r"v_mad_f32": ["v_mullit_f32"],
    r"v_mul_lo_u32": ["v_mul_lo_i32"],
    r"buffer_wbinvl1": ["buffer_wbinvl1_sc"],
    r"(buffer|flat)_atomic_s(min|max)(_x2|)": [r"\1_atomic_f\2\3"],
    r"(buffer|flat)_atomic_cmpswap(_x2|)": [r"\1_atomic_fcmpswap\2"],
}
# LLVM takes these too, for the opcodes that have other names here.
_ALIASES = re.compile(r"v_(add|sub|subrev)_u32")


def _relatives(probe: Probe) -> Iterator[Probe]:
    if not _ALIASES.fullmatch(probe.name):
        yield probe
    for pattern, names in _DROPPED.items():
        if match := re.fullmatch(pattern, probe.name):
            for name in map(match.expand, names):
                is_wide_shift = re.fullmatch(r"v_(lshl|lshr|ashr)_.64", name)
                yield replace(probe, name=name, dwords=[2, 2, 1] if is_wide_shift else probe.dwords)


def _candidates(model: Probe, processor: Processor) -> Iterator[Probe]:
    """The opcode in each encoding that it might have."""
    layouts = layouts_of(processor.generation)
    keys = model.keys
    if model.name in ("v_readlane_b32", "v_writelane_b32"):
        keys = [*keys[:2], "src1:lane"]
    operation = operation_of(model.name, model.implied, processor.generation)
    for name in ("VOP1", "VOP2", "VOPC", "VOP3") if model.layout.name.startswith("VOP") else (model.layout.name,):
        layout = layouts.get(name)
        if layout is None or not model.implied.keys() <= layout.modifiers.keys():
            continue
        if not all(key in layout.immediates or {key, key.partition(":")[0]} & layout.slots.keys() for key in keys):
            continue
        probe = replace(model, layout=layout, number=0, keys=keys, operation=operation, codes=list(model.codes))
        for index, slot in probe.slots():
            choices = (probe.codes[index], VCC, OFF, *patterns_by_code(slot))
            probe.codes[index] = next(code for code in choices if code in patterns_by_code(slot))
        yield probe


def inherit_opcodes(processor: Processor, models: list[list[Probe]]) -> list[list[Probe]]:
    probes = [probe for model in models for each in _relatives(model[-1]) for probe in _candidates(each, processor)]
    trials = []
    for probe in probes:
        word = probe.blank()
        for index, slot in probe.slots():
            word = with_operand(word, slot, probe.codes[index])
        trials.append(Trial(probe, probe.bytes_of(word)))
    narrow = [layout for layout in layouts_of(processor.generation).values() if layout.name in ("VOP1", "VOPC")]
    siblings: dict[str, list[Probe]] = {}
    for probe, result in zip(probes, AssemblerAlone(Llvm(processor.name)).try_out(trials), strict=True):
        if result is None:
            continue
        layout, word = probe.layout, int.from_bytes(result[1], "little")
        is_narrower = layout.name == "VOP2" and any(word & other.mask in other.matches for other in narrow)
        if word & layout.mask in layout.matches and not is_narrower:
            probe.number = layout.opcode.unpack(word)
            siblings.setdefault(probe.operation, []).append(probe)
    return list(siblings.values())
