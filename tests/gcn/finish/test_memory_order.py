"""The compiled sequence of each ordering and scope, against the memory model's tables in LLVM 22's AMDGPUUsage.

No emulator can see these waits and cache operations. The tables are those for WGP mode without TgSplit.
"""

import re
from typing import NamedTuple

import pytest

from support.lane_kernels import build, load, store

ALL, LDS_ONLY = {"load", "store", "lds"}, {"lds"}
GL0, GL1, L1 = "buffer_gl0_inv", "buffer_gl1_inv", "buffer_wbinvl1_vol"
SE, DEV, SYS = (f"scope:SCOPE_{name}" for name in ("SE", "DEV", "SYS"))


class Row(NamedTuple):
    load_bits: str
    store_bits: str
    atomic_bits: str  # Apart from the one that asks for the old value.
    write_back: list[str]  # Before a release.
    awaited: set[str]  # What must have finished before a release, or before a fence's invalidation.
    invalidate: list[str]  # After an acquire.


TABLES = {
    ("gfx90a", "workgroup"): Row("", "", "", [], LDS_ONLY, []),
    ("gfx90a", "agent"): Row("glc", "", "", [], ALL, [L1]),
    ("gfx90a", ""): Row("glc", "", "", ["buffer_wbl2"], ALL, ["buffer_invl2", L1]),
    ("gfx942", "workgroup"): Row("sc0", "sc0", "", [], LDS_ONLY, []),
    ("gfx942", "agent"): Row("sc1", "sc1", "", ["buffer_wbl2 sc1"], ALL, ["buffer_inv sc1"]),
    ("gfx942", ""): Row("sc0 sc1", "sc0 sc1", "sc1", ["buffer_wbl2 sc0 sc1"], ALL, ["buffer_inv sc0 sc1"]),
    ("gfx1100", "workgroup"): Row("glc", "", "", [], ALL, [GL0]),
    ("gfx1100", "agent"): Row("glc", "", "", [], ALL, [GL1, GL0]),
    ("gfx1100", ""): Row("glc", "", "", [], ALL, [GL1, GL0]),
    ("gfx1201", "workgroup"): Row(SE, SE, SE, [], ALL, [f"global_inv {SE}"]),
    ("gfx1201", "agent"): Row(DEV, DEV, DEV, [], ALL, [f"global_inv {DEV}"]),
    ("gfx1201", ""): Row(SYS, SYS, SYS, [f"global_wb {SYS}"], ALL, [f"global_inv {SYS}"]),
}
# The access under test is the only one of 64 bits.
OPERATIONS = {
    "load": ("%r = load atomic i64, ptr addrspace(1) %cell ORDER, align 8", ("monotonic", "acquire", "seq_cst")),
    "store": ("store atomic i64 5, ptr addrspace(1) %cell ORDER, align 8", ("monotonic", "release", "seq_cst")),
    "atomic": (
        "%r = atomicrmw xchg ptr addrspace(1) %cell, i64 5 ORDER, !amdgpu.no.remote.memory !0",
        ("monotonic", "acquire", "release", "acq_rel", "seq_cst"),
    ),
    "fence": ("fence ORDER", ("acquire", "release", "acq_rel", "seq_cst")),
}
PARAMETERS = ("cells", "a", "b", "c")
RETURN_BITS = {"gfx90a": "glc", "gfx942": "sc0", "gfx1100": "glc", "gfx1201": "th:TH_ATOMIC_RETURN"}
COUNTERS = {"lgkmcnt": "lds", "dscnt": "lds", "vmcnt": "load", "loadcnt": "load", "vscnt": "store", "storecnt": "store"}
WRITE_BACK, INVALIDATE = r"buffer_wbl2|global_wb", r"\w+_(wb)?inv"


def compiled(mcpu, operation):
    body = f"""
      %cell = getelementptr i64, ptr addrspace(1) %cells, i32 %id
      %slot = getelementptr i32, ptr addrspace(3) null, i32 %id
      {load("early", "i32", "a")} {store("id", "i32", "b")}
      store i32 %id, ptr addrspace(3) %slot
      {operation}
      {load("late", "i16", "a")} {store("early", "i32", "c")} {store("late", "i16", "b")}
      {"%low = trunc i64 %r to i32" + store("low", "i32", "a") if "%r" in operation else ""}"""
    return re.findall(
        r"(?m)^\s+((?:global|buffer|ds|s_wait)\w+.*?)\s*(?:;.*)?$", build(mcpu, body, PARAMETERS).assembly
    )


def unfinished(lines, mcpu):
    """The kinds of access that may be outstanding after these lines. CDNA counts stores with loads."""
    kinds = set()
    for line in lines:
        if line.startswith("s_wait"):
            zeros = re.findall(r"([a-z]+cnt)\(0\)", line) or re.findall(r"_([a-z]+cnt)(?=.* 0(?:x0)?$)", line)
            kinds -= {COUNTERS.get(counter) for counter in zeros}
            kinds -= {"store"} if "vmcnt" in zeros and mcpu.startswith("gfx9") else set()
        elif not re.match(INVALIDATE, line):
            kinds.add(
                "lds" if line.startswith("ds_") else "load" if re.match("global_(load|atomic)", line) else "store"
            )
    return kinds


@pytest.mark.parametrize(("mcpu", "scope"), TABLES)
@pytest.mark.parametrize("kind", OPERATIONS)
def test_sequences_follow_the_tables(mcpu, scope, kind):
    row, (template, orderings) = TABLES[mcpu, scope], OPERATIONS[kind]
    for ordering in orderings:
        lines = compiled(mcpu, template.replace("ORDER", f'syncscope("{scope}") {ordering}'))
        acquires = ordering in ("acquire", "acq_rel", "seq_cst") and kind != "store"
        releases = ordering in ("release", "acq_rel", "seq_cst")

        def places(pattern, lines=lines):
            return [at for at, line in enumerate(lines) if re.match(pattern, line)]

        write_backs, invalidations = places(WRITE_BACK), places(INVALIDATE)
        assert [lines[at] for at in write_backs] == row.write_back * (releases and kind != "load"), ordering
        assert [lines[at] for at in invalidations] == row.invalidate * acquires, ordering
        [late] = places(r"global_load_(u16|ushort|d16|short)")
        if kind == "fence":
            point = min([late, *invalidations]) if acquires else places(r"global_store_(b16|short)")[0]
        else:
            [point] = places(r"global_\w+(64|x2) ")
            bits = f"{getattr(row, f'{kind}_bits')} {RETURN_BITS[mcpu] * (kind == 'atomic')}"
            assert sorted(re.findall(r"glc|slc|dlc|sc[01]|nt\b|scope:\w+|th:\w+", lines[point])) == sorted(bits.split())
        if releases or kind == "fence":
            earlier = [places(pattern)[0] for pattern in ("global_load", r"global_store_(b32|dword) ", "ds_")]
            assert max(earlier) < min([point, *write_backs]), ordering
            assert max([0, *write_backs]) < point, ordering
            upto = [line for at, line in enumerate(lines[:point]) if at <= max(earlier + write_backs) or "wait" in line]
            assert not unfinished(upto, mcpu) & row.awaited, ordering
        if acquires:
            assert max([point, *invalidations]) <= late, ordering
        if invalidations and kind != "fence":
            assert point < invalidations[0], ordering
            assert not unfinished(lines[point : invalidations[0]], mcpu), ordering
