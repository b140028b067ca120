"""R600 programs written by hand, for the tests of the decoder, the checker and the emulator."""

import re
import struct

import numpy as np

import wavesmith
from wavesmith.codeobject.r600.code import R600CodeObject
from wavesmith.codeobject.r600.objectfile import Entry, build
from wavesmith.isa.r600.encoder import encode
from wavesmith.isa.r600.opcodes import TRANS, opcodes
from wavesmith.isa.r600.operands import LITERAL, Source, kcache
from wavesmith.isa.r600.ports import swizzles_fit
from wavesmith.isa.r600.printer import SPECIAL_SOURCES
from wavesmith.isa.r600.processors import CHIPS
from wavesmith.isa.r600.program import PIXEL, Alu, AluClause, Bundle, Export, Flow, Lock, RatWrite

SELECTS = {name: select for select, name in SPECIAL_SOURCES.items()}


def source(text, literals):
    """Such as -|T1.X|, T2[AR].Y, KC0[2].Z, PV.W, OQAP, or #7 and #1.5 for literals."""
    if text.startswith("#"):
        bits = struct.unpack("I", struct.pack("f", float(text[1:])))[0] if "." in text else int(text[1:], 0) % 2**32
        literals += [bits] * (bits not in literals)
        return Source(LITERAL, literals.index(bits))
    if text in SELECTS:
        return Source(SELECTS[text])
    name, channel = text.strip("-|").split(".")
    channel = "XYZW".index(channel)
    if window := re.fullmatch(r"KC(\d)\[(\d+)\]", name):
        plain = kcache(int(window[1]), int(window[2]), channel)
    else:
        plain = Source(SELECTS.get(name) or int(name[1:].removesuffix("[AR]")), channel, relative="[AR]" in name)
    return plain._replace(negate=text.startswith("-"), absolute="|" in text)


def bundle(text, mcpu="cypress"):
    """Instructions between semicolons: an opcode, a result unless it is LDS, sources, and fields as name=number."""
    made = Bundle([None] * 5)
    for instruction in text.split(";"):
        name, *words = instruction.split()
        opcode = opcodes(CHIPS[mcpu]).alu[name]
        fields = {key: int(value) for key, _, value in (word.partition("=") for word in words if "=" in word)}
        operands = [source(word, made.literals) for word in words if "=" not in word]
        if opcode.form == "lds" or not opcode.sources:
            result, fields["write"] = Source(0), False
        else:
            result = operands.pop(0)
        slot = fields.pop("slot", 4 if opcode.slots == TRANS or made.slots[result.channel] else result.channel)
        made.slots[slot] = Alu(
            opcode, tuple(operands), result.select, result.channel, relative=result.relative, **fields
        )
    if "bank_swizzle" not in text:
        choose_swizzles(made.slots)
    return made


def choose_swizzles(slots, count=1):
    """Search for bank swizzles under which the reads fit, from the slot `count - 1` on."""
    if count > len(slots):
        return True
    if slots[count - 1] is None:
        return choose_swizzles(slots, count + 1)
    for swizzle in range(6):
        slots[count - 1].bank_swizzle = swizzle
        if swizzles_fit(slots[:count]) and choose_swizzles(slots, count + 1):
            return True
    slots[count - 1].bank_swizzle = 0
    return False


def alu(*bundles, kind="ALU", mcpu="cypress", **fields):
    return AluClause(kind, [bundle(text, mcpu) for text in bundles], (Lock(0, 0, 1), Lock(1, 1, 1)), **fields)


def when(gpr, kind="ALU_PUSH_BEFORE"):
    """Leaves active the lanes in which it is not zero."""
    return alu(f"PRED_SETNE_INT T0.X {gpr} 0.0 write=0 update_mask=1", kind=kind)


def store(gpr, index_gpr, mask=1, mcpu="cypress"):
    function = "STORE_DWORD" if mcpu == "cayman" else "STORE_RAW"
    return RatWrite("MEM_RAT_CACHELESS", function=function, gpr=gpr, index_gpr=index_gpr, mask=mask)


def export(gpr, base=0):
    return Export("EXPORT_DONE", gpr=gpr, kind=PIXEL, base=base)


def finished(program, mcpu):
    return [*program, Flow("END") if mcpu == "cayman" else Flow("NOP", end_of_program=True)]


def code_of(program, mcpu="cypress", stage="kernel", data=b"", gprs=16, stack_entries=4, **fields):
    encoded = encode(finished(program, mcpu), CHIPS[mcpu])
    entry = Entry("main", stage, encoded.code, gprs, stack_entries, lines=encoded.lines, **fields)
    return R600CodeObject(build(CHIPS[mcpu], data, [entry]))


def shade(program, inputs=(), mcpu="cypress", stage="ps", lds_bytes=0, scratch_bytes=0, **launch):
    code = code_of(program, mcpu, stage, lds_bytes=lds_bytes, scratch_bytes=scratch_bytes)
    return wavesmith.emulate_shader(wavesmith.load(bytes(code)), "main", inputs, **launch)


def run_kernel(program, items, group, *others, mcpu="cypress", check=True, seed=None, **fields):
    """T2.X starts as the work-item's global id, and what T3.X holds at the end is returned."""
    copies = "XYZW" if mcpu == "cayman" else "X"
    product = "; ".join(f"MULLO_INT T2.{channel} T1.X KC0[1].Z" for channel in copies)
    start = alu(product, "ADD_INT T2.X T2.X T0.X", mcpu=mcpu)
    end = alu("LSHR_INT T15.X KC0[2].Y #2", "ADD_INT T15.X PV.X T2.X", mcpu=mcpu)
    code = code_of([start, *program, end, store(3, 15, mcpu=mcpu)], mcpu, **fields)
    out = np.zeros(items, np.uint32)
    wavesmith.emulate(code, "main", [out, *others], global_size=[items], local_size=[group], check=check, seed=seed)
    return out
