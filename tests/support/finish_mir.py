"""Lets llc-22's last passes finish a few lines of MIR, and reads back what they made."""

import subprocess

from wavesmith.checker.functions import read_functions
from wavesmith.codeobject.reader import read_object
from wavesmith.isa.printer import format_instruction

VALU = "implicit $exec"
FLOAT = "implicit $mode, implicit $exec"


def tuple_of(file, first, count):
    return "$" + "_".join(f"{file}{number}" for number in range(first, first + count))


def v(first, count=1):
    return tuple_of("vgpr", first, count)


def a(first, count=1):
    return tuple_of("agpr", first, count)


def s(first, count=1):
    return tuple_of("sgpr", first, count)


def finished_by_llvm(mcpu, bodies, start="post-RA-hazard-rec", wave_size=None, kernels=False, convention=""):
    """A decoded function for each body, which is a list of instructions and `bb.N:` labels."""
    triple = "amdgcn-amd-amdpal" if convention else "amdgcn-amd-amdhsa"
    convention = "amdgpu_kernel" if kernels else convention
    text = "--- |\n" + "".join(f"  define {convention} void @f{n}() {{ ret void }}\n" for n in range(len(bodies)))
    for number, body in enumerate(bodies):
        lines = [line if line.startswith("bb.") else "  " + line for line in ["bb.0:", *body, "S_ENDPGM 0"]]
        text += f"...\n---\nname: f{number}\nmachineFunctionInfo: {{isEntryFunction: true}}\nbody: |\n  "
        text += "\n  ".join(lines) + "\n"
    command = ["llc-22", "-x=mir", f"-mtriple={triple}", f"-mcpu={mcpu}", f"-start-before={start}"]
    command += ["-filetype=obj", "-amdgpu-enable-delay-alu=0", "-disable-block-placement"]
    command += [f"-mattr=+wavefrontsize{wave_size}"] if wave_size else []
    result = subprocess.run(command, input=(text + "...\n").encode(), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()[:3000]
    file = read_object(result.stdout)
    file.target = file.target._replace(wave_size=wave_size or file.target.wave_size)
    functions = [each if kernels is None else each._replace(is_kernel=kernels) for each in read_functions(file)]
    assert len(functions) == len(bodies)
    for function in functions:
        assert not function.unreadable, function.unreadable
    return functions


def listing(blocks, target):
    lines = (format_instruction(step.instruction, target, "label") for block in blocks for step in block)
    return "; ".join(line for line in lines if not line.startswith("s_clause"))


def random_body(random, samples, length, branch_share=0.12):
    """Instructions from `samples`, with branches forwards and backwards."""
    body, blocks = [], 1
    for _ in range(length):
        if random.random() < branch_share:
            body += [None, f"bb.{blocks}:"]
            blocks += 1
        body.append(random.choice(samples))
    if blocks > 1:
        branch = "S_CBRANCH_SCC0 %bb.{}, implicit $scc"
        body = [line or branch.format(random.randrange(1, blocks)) for line in body]
    return body
