"""Wraps lines of assembly in a kernel, to run them on the emulator."""

import re

import numpy as np

import wavesmith
from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.isa.processors import PROCESSORS

RDNA3, RDNA4, CDNA2, CDNA3, CDNA4 = "gfx1100", "gfx1201", "gfx90a", "gfx942", "gfx950"
GCN1, GCN2, GCN3, GCN5, RDNA1, RDNA2 = "gfx600", "gfx700", "gfx803", "gfx900", "gfx1010", "gfx1030"
POINTER = (8, "global_buffer")

# Mnemonics that differ between the families; RDNA's assembler accepts most of CDNA's.
_MACROS = {
    "CDNA": {"ADD": "v_add_u32", "VCC": "vcc", "EXEC": "exec", "BITS": "b64", "WAIT": "s_waitcnt vmcnt(0) lgkmcnt(0)"},
    "RDNA": {"ADD": "v_add_nc_u32", "VCC": "vcc_lo", "EXEC": "exec_lo", "BITS": "b32", "WAIT": "s_waitcnt 0"},
}


def build(body, mcpu=RDNA3, arguments=(POINTER,), wave_size=None, metadata="", **directives):
    """A kernel named `test`, with the kernarg pointer in s[0:1] and the work-group's x in s2.

    Each argument is its size, its kind and perhaps its type's name.
    """
    processor = PROCESSORS[mcpu]
    wave_size = wave_size or processor.wave_sizes[0]
    macros = _MACROS["RDNA" if processor.has_wgp_mode else "CDNA"]
    macros = macros | ({"VCC": "vcc", "EXEC": "exec", "BITS": "b64"} if wave_size == 64 else {})
    macros = macros | ({"WAIT": "s_wait_idle"} if mcpu == RDNA4 else {})
    settings = {"user_sgpr_kernarg_segment_ptr": 1, "next_free_vgpr": 128, "next_free_sgpr": 64}
    settings |= {"float_denorm_mode_32": 3} | ({"accum_offset": 64} if processor.has_unified_vgprs else {})
    settings |= ({"wavefront_size32": int(wave_size == 32)} if processor.has_wgp_mode else {}) | directives
    entries, end = [], 0
    for size, kind, *type_name in arguments:
        end += -end % min(size & -size, 8)
        named = f", .type_name: {type_name[0]}" if type_name else ""
        entries.append(f"{{.offset: {end}, .size: {size}, .value_kind: {kind}{named}}}")
        end += size
    lines = re.sub(r"\$([A-Z]+)", lambda name: macros[name[1]], body).replace(" ; ", "\n")
    descriptor = "\n".join(f".amdhsa_{name} {value}" for name, value in settings.items())
    text = f"""test: {lines}
        s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel test
        {descriptor}
        .end_amdhsa_kernel
        .amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels: [{{.name: test, .symbol: test.kd, .kernarg_segment_size: {end}, .kernarg_segment_align: 8,
  .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: {wave_size}, .sgpr_count: 64,
  .vgpr_count: 128, .max_flat_workgroup_size: 512, {metadata} .args: [{", ".join(entries)}]}}]
        .end_amdgpu_metadata
    """
    return wavesmith.CodeObject(assemble(text, "test.s", mcpu, wave_size))


def launch(code, *args, size=None, group=None, **options):
    size = size or code.kernels["test"].wave_size
    return wavesmith.emulate(code, "test", args, global_size=(size,), local_size=(group or size,), **options)


# Leaves the first argument in s[4:5], and in v1 four times the global id of a work-item in groups of 64.
PROLOGUE = "s_load_dwordx2 s[4:5], s[0:1], 0 ; v_lshl_add_u32 v1, s2, 6, v0 ; v_lshlrev_b32 v1, 2, v1 ; $WAIT ; "


def execute(body, inputs, outputs, mcpu=RDNA3, wave_size=None, options=None, **directives):
    """Run one wave. `inputs` gives registers their dwords, and the result has those of the registers in `outputs`.

    v0 holds the lane's number and s[50:51] the address of 4 KiB of zeros; v60 to v62 and s52 to s55 are taken.
    Before gfx9, s[56:59] is taken too, and s[44:47] is a descriptor for the zeros.
    """
    lanes = wave_size or PROCESSORS[mcpu].wave_sizes[0]
    data = np.zeros((len(inputs) + len(outputs), lanes), np.uint32)
    lines = ["s_load_dwordx4 s[48:51], s[0:1], 0", "v_lshlrev_b32 v60, 2, v0", "$WAIT"]
    has_global = PROCESSORS[mcpu].global_offset_bits > 0
    for first, pointer in () if has_global else ((56, 48), (44, 50)):
        lines.append(f"s_mov_b64 s[{first}:{first + 1}], s[{pointer}:{pointer + 1}]")
        lines += [f"s_mov_b32 s{first + 2}, -1", f"s_mov_b32 s{first + 3}, 0xf000"]

    def transfer(verb, register, row):
        if not has_global:
            return [f"s_mov_b32 s55, {4 * lanes * row}", f"buffer_{verb}_dword {register}, v60, s[56:59], s55 offen"]
        operands = f"{register}, v61" if verb == "load" else f"v61, {register}"
        return [f"$ADD v61, {4 * lanes * row}, v60", f"global_{verb}_dword {operands}, s[48:49]"]

    for row, (register, value) in enumerate(inputs.items()):
        if re.fullmatch(r"v\d+", register):
            data[row] = value
            lines += transfer("load", register, row)
    for register, value in inputs.items():
        if register == "scc":
            lines.append(f"s_cmp_eq_u32 {value}, 1")
        elif not re.fullmatch(r"v\d+", register):
            lines.append(f"s_mov_b32 {register}, {value}")
    lines += ["$WAIT", body, "$WAIT", "s_cselect_b32 s54, 1, 0", "s_mov_b64 s[52:53], exec", "s_mov_$BITS $EXEC, -1"]
    for row, register in enumerate(outputs, len(inputs)):
        source = {"scc": "s54", "exec_lo": "s52", "exec_hi": "s53"}.get(register, register)
        lines += [f"v_mov_b32 v62, {source}", *transfer("store", "v62", row)]
    code = build("\n".join(lines), mcpu, (POINTER, POINTER), wave_size, **directives)
    launch(code, data, np.zeros(4096, np.uint8), check=False, **options or {})
    return dict(zip(outputs, data[len(inputs) :], strict=True))


def _dwords(assignments):
    """`v1=7 v2=1.5f v3=1.5h v4=1.5d s4=7q`: floats of each size and 64-bit integers; the wide ones fill a pair."""
    registers = {}
    for register, text in (word.split("=") for word in assignments.split()):
        if text[-1] in "fhd" and not text.lstrip("-").startswith("0x"):
            number = np.array(float(text[:-1]), {"h": "f2", "f": "f4", "d": "f8"}[text[-1]])
            bits, is_wide = int.from_bytes(number.tobytes(), "little"), text[-1] == "d"
        else:
            bits, is_wide = int(text.removesuffix("q"), 0), text[-1] == "q"
        registers[register] = bits & 0xFFFFFFFF
        if is_wide:
            registers[f"{register[0]}{int(register[1:]) + 1}"] = bits >> 32 & 0xFFFFFFFF
    return registers


def rows(table):
    return [line.strip() for line in table.splitlines() if line.strip()]


def check_row(row, mcpu, **directives):
    """A row is `instructions | inputs | expected outputs`, and holds in every lane."""
    body, inputs, outputs = row.split(" |")
    expected = _dwords(outputs)
    found = execute(body, _dwords(inputs), list(expected), mcpu, **directives)
    assert {name: [hex(bits) for bits in np.unique(lanes)] for name, lanes in found.items()} == {
        name: [hex(bits)] for name, bits in expected.items()
    }
