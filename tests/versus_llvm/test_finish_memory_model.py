"""The sequence for every ordering, scope and address space, against llc-22's, with other accesses outstanding."""

import re
import subprocess
from itertools import product

import pytest

from support.finish_mir import listing
from tools.check.finish_versus_llvm import category, stripped
from wavesmith.checker.functions import read_functions
from wavesmith.codeobject.reader import read_object
from wavesmith.gcn.finish.memory_model import apply_memory_model, barrier_step, fence_step
from wavesmith.gcn.finish.sync import GLOBAL_SPACE, LOCAL_SPACE, Sync, access_sync
from wavesmith.gcn.finish.waits import insert_waits
from wavesmith.isa.kind import MEMORY
from wavesmith.isa.opcode import LOADS, STORES
from wavesmith.location import Location

SCOPES = ["singlethread", "wavefront", "workgroup", "cluster", "agent", ""]
SCOPES += [f"{scope}-one-as".lstrip("-") for scope in SCOPES[1:]]
CACHE_BITS = {"glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "th", "scope"}
HERE = Location("test", 1)

CASES_IN_A_FUNCTION = 16
PARAMETERS = ", ".join(f"ptr addrspace({space}) %p{space}" for space in (0, 1, 3, 5))
PARAMETERS += ", i32 %x, ptr addrspace(1) %g, ptr addrspace(1) %h, ptr addrspace(3) %l"

# s_sleep marks off what is compared, and each # becomes the number of the case.
CASE = """
  %earlier# = load i32, ptr addrspace(1) %h
  store i32 %x, ptr addrspace(1) %g
  {prelude}
  call void asm sideeffect "s_sleep 1", "~{{memory}}"()
  {body}
  call void asm sideeffect "s_sleep 2", "~{{memory}}"()
  call void asm sideeffect "v_or_b32 v30, $0, $1", "v,v,~{{v30}},~{{memory}}"(i32 %earlier#, i32 {result})
"""
LOAD_TO_LDS = "call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %g, ptr addrspace(3) null, i32 4, i32 0, i32 0)"
METADATA = """
!0 = !{i32 1}
!1 = !{}
!2 = !{!"amdgpu-synchronize-as", !"local"}
!3 = !{!"amdgpu-synchronize-as", !"global"}
"""


def accesses():
    for space, volatile, nontemporal in product((0, 1, 3, 5), (False, True), (False, True)):
        sync = access_sync(space, is_volatile=volatile, is_nontemporal=nontemporal)
        flag, hint = "volatile" * volatile, ", !nontemporal !0" * nontemporal
        yield space, f"%r# = load {flag} i32, POINTER{hint}", sync
        yield space, f"store {flag} i32 %x, POINTER{hint}", sync
    for space, scope in product((0, 1, 3), SCOPES):
        where = f'syncscope("{scope}")'
        for ordering in ("unordered", "monotonic", "acquire", "seq_cst"):
            yield (
                space,
                f"%r# = load atomic i32, POINTER {where} {ordering}, align 4",
                access_sync(space, ordering, scope),
            )
        for ordering in ("monotonic", "release", "seq_cst"):
            yield (
                space,
                f"store atomic i32 %x, POINTER {where} {ordering}, align 4",
                access_sync(space, ordering, scope),
            )
        for ordering, name in product(("monotonic", "acquire", "release", "acq_rel", "seq_cst"), ("%r#", "%unused#")):
            body = f"{name} = atomicrmw xchg POINTER, i32 %x {where} {ordering}, !amdgpu.no.remote.memory !1"
            yield space, body, access_sync(space, ordering, scope)
        for success, failure in (("monotonic", "acquire"), ("release", "acquire"), ("monotonic", "seq_cst")):
            body = f"%pair# = cmpxchg POINTER, i32 %x, i32 %x {where} {success} {failure}"
            yield space, body, access_sync(space, success, scope, failure)


def fences():
    spaces = {"": GLOBAL_SPACE | LOCAL_SPACE, ", !mmra !2": LOCAL_SPACE, ", !mmra !3": GLOBAL_SPACE}
    for scope, ordering, tag in product(SCOPES, ("acquire", "release", "acq_rel", "seq_cst"), spaces):
        yield 1, f'fence syncscope("{scope}") {ordering}{tag}', (ordering, scope, HERE, spaces[tag])
    barrier = "call void @llvm.amdgcn.s.barrier()"
    yield 1, barrier, 0
    for tag, bits in spaces.items():
        yield (
            1,
            f'fence syncscope("workgroup") release{tag}\n{barrier}\nfence syncscope("workgroup") acquire{tag}',
            bits,
        )


def marked(steps):
    marks = [index for index, step in enumerate(steps) if step.instruction.opcode.operation == "s_sleep"]
    return [slice(first + 1, last) for first, last in zip(marks[::2], marks[1::2], strict=True)]


def as_requested(steps, request, target):
    """The steps of one case, without what the memory model added, and with the request for it."""
    steps = [step for step in steps if not step.instruction.opcode.operation.startswith("s_barrier")]
    steps = [step for step in steps if not step.kinds & MEMORY or step.instruction.opcode.flags & (LOADS | STORES)]
    if isinstance(request, int):
        release, acquire = (fence_step(target, each, "workgroup", HERE, request) for each in ("release", "acquire"))
        barrier = barrier_step(target, HERE)
        return [*steps, release, barrier, acquire] if request else [*steps, barrier]
    if not isinstance(request, Sync):
        return [*steps, fence_step(target, *request)]
    [access] = [step for step in steps if step.kinds & MEMORY]
    access.sync = request
    modifiers = access.instruction.modifiers
    access.instruction.modifiers = {name: value for name, value in modifiers.items() if name not in CACHE_BITS}
    return steps


def ours(function, requests):
    code = stripped(function, {"waits", "hazard cures", "s_delay_alu", "s_clause"})
    code.describe()
    [block] = code.blocks
    for step in block.steps:  # Where there are no global instructions, the accesses around each case are flat.
        step.sync = access_sync(1) if step.instruction.opcode.unit == "flat" else None
    for region, request in reversed([*zip(marked(block.steps), requests, strict=True)]):
        block.steps[region] = as_requested(block.steps[region], request, code.target)
    apply_memory_model(code)
    insert_waits(code)
    return block.steps


def sequences(steps, target):
    kept = [step for step in steps if category(step) in (None, "waits")]
    return [sorted_waits(listing([kept[region]], target).split("; ")) for region in marked(kept)]


def function_text(name, cases, prelude):
    text = f"define void @{name}({PARAMETERS}) {{"
    for number, (space, body, _) in enumerate(cases):
        body = body.replace("POINTER", f"ptr addrspace({space}) %p{space}")
        case = CASE.format(prelude=prelude, body=body, result="%r#" if "%r#" in body else "%x")
        text += case.replace("#", str(number))
    return text + "ret void }\n"


def without_lds_waits(sequence):
    return [line for line in sequence.replace(" lgkmcnt(0)", "").split("; ") if line not in ("s_waitcnt", "")]


def sorted_waits(lines):
    result, run = [], []
    for line in [*lines, ""]:
        if line.startswith("s_wait"):
            run.append(line)
        else:
            result += [*sorted(run), line]
            run = []
    return "; ".join(result[:-1])


@pytest.mark.parametrize(
    ("mcpu", "mode", "loads_to_lds"),
    [
        *((mcpu, "", False) for mcpu in ("gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1201")),
        *((mcpu, "", False) for mcpu in ("gfx600", "gfx803", "gfx1030")),
        ("gfx1030", "+cumode", False),
        ("gfx950", "", True),
        ("gfx1150", "+cumode", False),
        ("gfx1201", "+cumode", False),
        ("gfx90a", "+tgsplit", False),
        ("gfx942", "+tgsplit", False),
    ],
)
def test_sequences_equal_llvms(mcpu, mode, loads_to_lds):
    cases = [*accesses(), *fences()]
    if mcpu == "gfx600":
        cases = [case for case in cases if case[0] != 0]
    if mode or mcpu in ("gfx600", "gfx803"):
        cases = [case for case in cases if re.search('workgroup|agent"|volatile', case[1])]
    if loads_to_lds:
        # LLVM's fences on LDS alone wait for such loads at work-group scope but at no wider one; ours wait at all.
        cases = [case for case in fences() if "!2" not in case[1] or re.search("workgroup|wave|single", case[1])]
    groups = [cases[start : start + CASES_IN_A_FUNCTION] for start in range(0, len(cases), CASES_IN_A_FUNCTION)]
    prelude = LOAD_TO_LDS if loads_to_lds else "store i32 %x, ptr addrspace(3) %l"
    source = METADATA + "".join(function_text(f"f{number}", group, prelude) for number, group in enumerate(groups))
    command = ["llc-22", "-O1", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", "-filetype=obj"]
    command += [f"-mattr={mode}"]
    result = subprocess.run(command, input=source.encode(), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    file = read_object(result.stdout)
    file.target = file.target._replace(cu_mode=mode == "+cumode", tg_split=mode == "+tgsplit")
    found = []
    for function, group in zip(read_functions(file), groups, strict=True):
        assert not function.unreadable
        [sites] = function.blocks
        theirs = sequences(sites, function.target)
        mine = sequences(ours(function, [request for _, _, request in group]), function.target)
        for (space, body, _), expected, actual in zip(group, theirs, mine, strict=True):
            # With tgsplit ours still wait for LDS, since a callee may serve kernels of both modes. llc-22 also counts
            # a global load to LDS on lgkmcnt, which the hardware does not (LLVM's pull request 179305).
            if mode == "+tgsplit" or loads_to_lds:
                expected, actual = without_lds_waits(expected), without_lds_waits(actual)
            if actual != expected:
                found.append(f"address space {space}: {body}\n  LLVM: {expected}\n  ours: {actual}")
    assert not found, f"{len(found)} of {len(cases)} differ:\n" + "\n".join(found[:: len(found) // 5 + 1])
