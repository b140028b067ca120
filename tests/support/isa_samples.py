"""Random instructions of every opcode and encoding."""

import json
import random

from wavesmith.isa import opcode as facts
from wavesmith.isa import operands as codes
from wavesmith.isa.dpp import dpp_control_names
from wavesmith.isa.form import exported
from wavesmith.isa.images import address_dwords, address_indices, address_sizes, most_address_dwords
from wavesmith.isa.instruction import DualInstruction, Instruction
from wavesmith.isa.legality import find_violation
from wavesmith.isa.processors import PROCESSORS, Target
from wavesmith.isa.table import TABLE_DIRECTORY, opcode_table

FAMILIES = sorted({processor.family for processor in PROCESSORS.values()})
SIBLINGS = ["gfx810", "gfx904", "gfx906", "gfx1011", "gfx1013"]  # Only what differs from their base is sampled.
SPECIAL_REGISTERS = [102, 104, codes.VCC, codes.VCC_HI, 108, 112, codes.M0, codes.NULL, codes.EXEC, codes.EXEC_HI]
SPECIAL_SOURCES = [codes.SHARED_BASE, codes.PRIVATE_LIMIT, codes.VCCZ, codes.EXECZ, codes.SCC, codes.LDS_DIRECT]


def target_of(name, wave_size=None):
    return Target(PROCESSORS[name], wave_size or PROCESSORS[name].wave_sizes[0])


def random_code(rng, accepts):
    alignment = rng.choice([1, 2, 4, 4])
    choices = {
        facts.ACCEPTS_SGPR: rng.choice(
            [rng.randrange(0, 106, alignment)] * 3 + [codes.VCC, rng.choice(SPECIAL_REGISTERS + SPECIAL_SOURCES)]
        ),
        facts.ACCEPTS_VGPR: codes.VGPR0 + rng.randrange(0, rng.choice([128, 256]), alignment),
        facts.ACCEPTS_AGPR: codes.AGPR0 + rng.randrange(0, 256, alignment),
        facts.ACCEPTS_INLINE: rng.choice([rng.randrange(128, 209), rng.randrange(240, 249)]),
        facts.ACCEPTS_LITERAL: codes.LITERAL,
        facts.ACCEPTS_OFF: codes.OFF,
    }
    return rng.choice([code for kind, code in choices.items() if kind & accepts])


def random_bits(rng, field):
    return field.unpack(field.pack(rng.choice([rng.getrandbits(24), rng.getrandbits(6), -1]))) & (
        1 if field.bias else -1
    )


def random_instruction(rng, opcode, encoding, target):
    """It may be illegal."""
    form = opcode.forms[encoding]
    immediates = dict(form.immediates)
    operands = [
        random_bits(rng, immediates[index]) if index in immediates else random_code(rng, accepts)
        for index, accepts in enumerate(form.accepts)
    ]
    if encoding[:4] in ("VOP2", "VOPC", "VOPD") and rng.random() < 0.9:
        masks = [operand.dwords == facts.LANE_MASK for operand in opcode.operands]
        operands = [codes.VCC if is_mask else code for is_mask, code in zip(masks, operands, strict=True)]
    if opcode.operation.startswith("s_waitcnt_") and len(operands) == 2:
        operands[0] = codes.NULL
    if opcode.unit == "smem":
        operands = [codes.OFF if code == codes.NULL and index else code for index, code in enumerate(operands)]
    modifiers = {name: random_bits(rng, field) for name, field in form.modifiers.items() if rng.random() < 0.5}
    if "dpp_ctrl" in form.modifiers:
        controls = list(dpp_control_names(target.processor))
        modifiers["dpp_ctrl"] = rng.choice(rng.choice([controls, controls[256:]]))
    if encoding == "SMEM_LITERAL":
        modifiers["offset"] = modifiers.get("offset", 0) | 0x400  # What fits the short form has no text of its own.
    if opcode.unit == "export":
        operands[1:] = [codes.VGPR0 + rng.randrange(256) if is_used else codes.OFF for is_used in exported(modifiers)]
    if opcode.unit == "image":
        if "vaddr_dwords" in modifiers:
            modifiers["vaddr_dwords"] = rng.randint(address_dwords(opcode, {}), most_address_dwords(opcode))
        resources = address_indices(opcode).stop
        operands[resources:] = [rng.choice([rng.randrange(0, 96, 4), 112]) for _ in operands[resources:]]
        for index, size in enumerate(address_sizes(opcode, encoding, modifiers), 1):
            operands[index] = random_code(rng, facts.ACCEPTS_VGPR if size else facts.ACCEPTS_OFF)
    literal = rng.choice(
        [rng.getrandbits(32), rng.getrandbits(16), rng.getrandbits(16), 5, 0x3F800000, 0x3C00, 0xFFFFFF00]
    )
    return Instruction(opcode, encoding, operands, modifiers, literal)


def first_legal(make, target, tries=2000):
    for _ in range(tries):
        instruction = make()
        if find_violation(instruction, target) is None:
            return instruction
    raise AssertionError(f"{instruction.opcode} {instruction.encoding}: {find_violation(instruction, target)}")


def random_pair(rng, x, y, target):
    halves = [random_instruction(rng, x, "VOPDX", target), random_instruction(rng, y, "VOPDY", target)]
    for half in halves:
        half.encoding, half.literal = next(iter(half.opcode.encodings)), halves[0].literal
    return DualInstruction(*halves)


def legal_instructions(target, each, seed=0):
    """`each` instructions for every encoding of every opcode, and in wave32 one for every pair of VOPD halves."""
    rng = random.Random(seed)
    opcodes = list(opcode_table(target.processor))
    if target.processor.family in SIBLINGS:
        own = json.loads((TABLE_DIRECTORY / f"{target.processor.family}.json").read_text())["opcodes"]
        opcodes = [opcode for opcode in opcodes if opcode.operation in own] or opcodes[:10]
    instructions = [
        first_legal(lambda: random_instruction(rng, opcode, encoding, target), target)  # noqa: B023
        for opcode in opcodes
        for encoding in opcode.encodings
        if not encoding.startswith("VOPD")
        for _ in range(each)
    ]
    if target.wave_size == 32:
        instructions += [
            first_legal(lambda: random_pair(rng, x, y, target), target)  # noqa: B023
            for x in opcodes
            if "VOPDX" in x.encodings
            for y in opcodes
            if "VOPDY" in y.encodings
        ]
    return instructions
