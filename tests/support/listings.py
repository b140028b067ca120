"""Code from lines of assembly and back, and a way to run it."""

import numpy as np

import wavesmith
from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.gcn.finish.code import Code, CodeBlock, Step
from wavesmith.gcn.finish.encode import encode_code
from wavesmith.gcn.finish.hazards import resolve_hazards
from wavesmith.gcn.finish.hints import add_issue_hints
from wavesmith.gcn.finish.memory_model import apply_memory_model
from wavesmith.gcn.finish.waits import insert_waits
from wavesmith.isa.opcode import BRANCHES
from wavesmith.isa.parser import parse_instruction
from wavesmith.isa.printer import format_instruction
from wavesmith.isa.processors import PROCESSORS, Target
from wavesmith.location import Location

SPARE_SGPRS = 20
PASSES = (apply_memory_model, insert_waits, resolve_hazards, add_issue_hints)


def target_of(mcpu, wave_size=None):
    return Target(PROCESSORS[mcpu], wave_size or PROCESSORS[mcpu].wave_sizes[0])


def lines_of(text):
    return [line.strip() for line in text.replace(";", "\n").splitlines() if line.strip()]


def parse(mcpu, text, is_kernel=True, wave_size=None):
    """Statements end at a semicolon or a line's end, and are numbered as lines. A label starts a block."""
    target = target_of(mcpu, wave_size)
    lines = lines_of(text)
    labels = {line[:-1]: CodeBlock() for line in lines if line.endswith(":")}
    blocks = [CodeBlock()]
    for number, line in enumerate(lines, 1):
        if line.endswith(":"):
            blocks.append(labels[line[:-1]])
            continue
        step = Step(parse_instruction(line, target, Location("test.s", number)))
        if step.instruction.opcode.flags & BRANCHES and step.instruction.reference:
            step.target_block = labels[step.instruction.reference.symbol]
            step.instruction.reference = None
        blocks[-1].steps.append(step)
    return Code("test", target, is_kernel, blocks, SPARE_SGPRS)


def steps_of(code):
    return [step for block in code.blocks for step in block.steps]


def inserted(code, *passes):
    """Runs the passes, and pairs each new instruction with the number of the line that it comes before."""
    given = set(steps_of(code))
    for run in passes:
        run(code)
    found, waiting = [], []
    for step in steps_of(code):
        if step in given:
            found += [(step.instruction.location.line, text) for text in waiting]
            waiting = []
        else:
            assert step.instruction.location is not None
            waiting.append(format_instruction(step.instruction, code.target))
    return found + [(None, text) for text in waiting]


def kernel_text(mcpu, body, vgprs=16):
    """A kernel named `test`, whose one argument is a buffer, with the arguments' address in s[0:1]."""
    target = target_of(mcpu)
    settings = ".amdhsa_wavefront_size32 1" if target.wave_size == 32 else ""
    settings += f".amdhsa_accum_offset {vgprs}" if target.processor.has_unified_vgprs else ""
    return f"""
.amdgcn_target "amdgcn-amd-amdhsa--{mcpu}"
.text
.globl test
.p2align 8
.type test,@function
test:
{body}
.rodata
.p2align 6
.amdhsa_kernel test
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_next_free_vgpr {vgprs}
  .amdhsa_next_free_sgpr 32
  {settings}
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: test
    .symbol: test.kd
    .kernarg_segment_size: 8
    .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}}]
...
.end_amdgpu_metadata
"""


def run(code, vgprs=16):
    """Finishes a kernel, and gives the four dwords of its buffer after one work-item has run it."""
    for each in PASSES:
        each(code)
    file = assemble(kernel_text(code.target.processor.name, "", vgprs), "test.s")
    file.section(".text").data += encode_code(code).data
    buffer = np.zeros(4, np.uint32)
    wavesmith.emulate(wavesmith.CodeObject(file), "test", [buffer], global_size=(1,), local_size=(1,))
    return buffer.tolist()
