"""Finds the image, export and interpolation opcodes, by assembling every name that the manuals' patterns give.

Their operands are rules, since the sizes depend on modifiers. LLVM says which exist, and which modifiers they take.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from wavesmith.isa import opcode as facts
from wavesmith.isa.fields import Layout, patterns_by_code
from wavesmith.isa.form import Form
from wavesmith.isa.images import DIMENSIONS, address_dwords, address_sizes, most_address_dwords, scattered_encoding
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.layouts import layouts_of
from wavesmith.isa.opcode import Opcode
from wavesmith.isa.operands import AGPR0, OFF, VGPR0
from wavesmith.isa.printer import format_instruction
from wavesmith.isa.processors import Processor, Target
from wavesmith.isa.table import make_operand

from . import behaviour
from .llvm import Llvm
from .names import IMAGE_ATOMICS, operation_of
from .probe import Probe

_IMAGES = [
    *map("".join, product(("load", "store"), ("", "_mip"), ("", "_pck", "_pck_sgn"))),
    *("get_resinfo", "get_lod", "msaa_load", "gather4h"),
    *map(
        "".join,
        product(
            ("sample", "gather4"),
            ("", "_c"),
            ("", "_d", "_cd", "_l", "_b", "_lz"),
            ("", "_cl"),
            ("", "_o"),
            ("", "_g16"),
        ),
    ),
    *(f"bvh{kind}_intersect_ray" for kind in ("", "64", "_dual", "8")),
]
_ATOMICS = [
    *("swap", "cmpswap", "rsub", "and", "or", "xor", "fcmpswap", "add_flt", "pk_add_f16", "pk_add_bf16"),
    *IMAGE_ATOMICS,
    *IMAGE_ATOMICS.values(),
]
# The operands of each, by the encodings that it may have.
_OTHERS = {
    ("EXP",): dict.fromkeys(("exp", "export"), "target src0 src1 src2 src3"),
    ("VINTRP", "VOP3I"): {
        "v_interp_p1_f32": "vdst src0 attr",
        "v_interp_p2_f32": "vdst src0 attr",
        "v_interp_mov_f32": "vdst param attr",
    },
    ("VOP3I",): {
        "v_interp_p1ll_f16": "vdst src0 attr",
        **{f"v_interp_{step}_f16": "vdst src0 attr src1" for step in ("p1lv", "p2", "p2_legacy")},
    },
    ("VINTERP",): {
        **{f"v_interp_{step}_f32": "vdst src0 src1 src2" for step in ("p10", "p2")},
        **{f"v_interp_p10{mode}_f16_f32": "vdst src0:half src1 src2:half" for mode in ("", "_rtz")},
        **{f"v_interp_p2{mode}_f16_f32": "vdst:half src0:half src1 src2" for mode in ("", "_rtz")},
    },
    ("LDSDIR",): {
        **{f"{unit}_param_load": "vdst attr" for unit in ("lds", "ds")},
        **{f"{unit}_direct_load": "vdst" for unit in ("lds", "ds")},
    },
}
ENCODINGS = {"MIMG", "VIMAGE", "VSAMPLE", *(name for names in _OTHERS for name in names)}
_PER_SOURCE = ("neg", "abs", "op_sel")


def _image_probes(layout: Layout) -> Iterator[Probe]:
    addresses = [key for key in layout.slots if key.startswith("vaddr")]
    returns = {"glc" if "glc" in layout.modifiers else "th": 1}
    atomics = [(f"atomic_{name}", implied) for name in _ATOMICS for implied in ({}, returns)]
    for name, implied in [(name, {}) for name in _IMAGES] + atomics:
        keys = ["vdata" if name.startswith(("store", "atomic")) else "vdst", *addresses, "srsrc"]
        keys += ["ssamp"] * name.startswith(("sample", "gather", "get_lod"))
        if layout.slots.keys() >= set(keys):
            rays = 10 if re.match("bvh(_dual|8)", name) else 4
            sizes = {"srsrc": 4 if "bvh" in name else 8, "ssamp": 4, "vdst": rays if "bvh" in name else facts.VARIABLE}
            dwords = [sizes.get(key, facts.VARIABLE) for key in keys]
            yield Probe(layout, 0, implied, name=f"image_{name}", keys=keys, dwords=dwords)


def _candidates(processor: Processor) -> Iterator[Probe]:
    layouts = layouts_of(processor.generation)
    for name in ("MIMG", "VIMAGE", "VSAMPLE"):
        yield from _image_probes(layouts[name]) if name in layouts else ()
    for encodings, opcodes in _OTHERS.items():
        for (name, keys), encoding in product(opcodes.items(), encodings):
            if encoding in layouts:
                yield Probe(layouts[encoding], 0, {}, name=name, keys=keys.split(), dwords=[1] * len(keys.split()))


def _accepts(layout: Layout, key: str) -> int:
    if key in layout.immediates:
        return facts.IMMEDIATE
    kinds = {0: facts.ACCEPTS_SGPR, VGPR0: facts.ACCEPTS_VGPR, AGPR0: facts.ACCEPTS_AGPR, OFF: facts.ACCEPTS_OFF}
    return sum(kind for code, kind in kinds.items() if code in patterns_by_code(layout.slot(key)))


def _opcode(probe: Probe, processor: Processor) -> Opcode:
    """With every modifier of the layout."""
    layout, unit = probe.layout, behaviour.unit_of(probe.layout.name)
    operands = tuple(
        make_operand([key, False, size, size, size, "i32", accepts])
        for key, size, accepts in zip(probe.keys, probe.dwords, probe.accepts, strict=True)
    )
    modifiers = {key: field.value_mask for key, field in layout.modifiers.items() if key not in probe.implied}
    if "bvh" in probe.name:
        modifiers = {key: bits for key, bits in modifiers.items() if key == "a16"}
    forms = {layout.name: Form(layout, 0, probe.keys, probe.accepts, modifiers, probe.implied)}
    encodings = dict.fromkeys(("VINTRP", "VOP3I") if layout.name == "VOP3I" else (layout.name,), 0)
    flags = behaviour.flags_of(probe.operation, unit, processor)
    return Opcode(probe.name, probe.operation, unit, operands, encodings, flags, forms)


def _text(probe: Probe, processor: Processor, modifiers: dict[str, int]) -> str:
    opcode = _opcode(probe, processor)
    modifiers = {"dmask": 3 if "cmpswap" in probe.name else 1, "dim": 6 * ("msaa" in probe.name), "en": 15} | modifiers
    codes = [VGPR0 + 16 * index if kinds & facts.ACCEPTS_VGPR else 0 for index, kinds in enumerate(probe.accepts)]
    if opcode.unit == "image":
        for index, size in enumerate(address_sizes(opcode, probe.layout.name, modifiers), 1):
            codes[index] = codes[index] if size else OFF
    return format_instruction(Instruction(opcode, probe.layout.name, codes, modifiers), Target(processor, 64))


def _keep_known(processor: Processor, probes: list[Probe]) -> list[Probe]:
    """Those that LLVM assembles in the encoding that was meant, and prints under the same name."""
    llvm = Llvm(processor.name)
    texts = [_text(probe, processor, {}) for probe in probes]
    kept = []
    for probe, text, code, echo in zip(probes, texts, llvm.assemble(texts), llvm.mnemonics(texts), strict=True):
        layout, word = probe.layout, int.from_bytes(code or b"", "little")
        if code and word & layout.mask in layout.matches and re.sub("_e(32|64)$", "", echo) == probe.name:
            kept.append(replace(probe, text=text, word=word, number=layout.opcode.unpack(word)))
    return kept


def _find_modifiers(processor: Processor, probes: list[Probe]) -> None:
    trials = []
    for probe in probes:
        for key, field in _opcode(probe, processor).forms[probe.layout.name].modifiers.items():
            if key in ("dmask", "dim", "en", "vaddr_dwords"):
                probe.modifiers[key] = field.value_mask
            elif key in _PER_SOURCE:
                trials += [(probe, key, 1 << bit, 1 << bit) for bit in range(field.value_mask.bit_length())]
            elif key != "glc" or "atomic" not in probe.name:
                trials.append((probe, key, 1, field.value_mask))
        if "th" in probe.layout.modifiers and "atomic" in probe.name:  # Its lowest bit is part of the opcode.
            trials = [trial for trial in trials if trial[0] is not probe or trial[1] != "th"]
            probe.modifiers["th"] = 0b110
    codes = Llvm(processor.name).assemble([_text(probe, processor, {key: value}) for probe, key, value, _ in trials])
    for (probe, key, value, bits), code in zip(trials, codes, strict=True):
        field = probe.layout.modifiers[key]
        if code and field.unpack(int.from_bytes(code, "little") ^ probe.word) == value:
            probe.modifiers[key] = probe.modifiers.get(key, 0) | bits


def _scattered_forms(probe: Probe, processor: Processor) -> Iterator[Probe]:
    opcode = _opcode(probe, processor)
    choices = product(range(len(DIMENSIONS)), (0, 1))
    sizes = {address_dwords(opcode, {"dim": dim, "a16": a16}) for dim, a16 in choices}
    needed = {scattered_encoding(opcode, size) for size in sizes if size <= most_address_dwords(opcode)}
    for name in sorted(needed - {probe.layout.name}):
        layout = layouts_of(processor.generation)[name]
        word = probe.word | layout.matches[0]
        yield replace(probe, layout=layout, word=word, accepts=[_accepts(layout, key) for key in probe.keys])


def graphics_opcodes(processor: Processor) -> list[list[Probe]]:
    """For each opcode, its encodings."""
    probes = list(_candidates(processor))
    for probe in probes:
        probe.operation = operation_of(probe.name, probe.implied, processor.generation)
        probe.accepts = [_accepts(probe.layout, key) for key in probe.keys]
    probes = _keep_known(processor, probes)
    _find_modifiers(processor, probes)
    opcodes: dict[str, list[Probe]] = {}
    for probe in probes:
        opcodes.setdefault(probe.operation, []).append(probe)
        if probe.layout.name == "MIMG":
            opcodes[probe.operation] += _scattered_forms(probe, processor)
    return list(opcodes.values())
