"""Names that would drive a terminal, and files as other systems save them."""

import os
import shlex
from pathlib import Path

import pytest

import wavesmith
from support.commands import cli, needs_clang
from wavesmith.cli import llc

pytestmark = pytest.mark.usefixtures("samples")

NAME = "\x1b]0;x\x07\x9b\u202e"
SPELLED = '"' + "".join(f"\\{byte:02X}" for byte in NAME.encode()) + '"'
IR = f"""
@{SPELLED[:-1]}v" = addrspace(1) global i32 0
define amdgpu_kernel void @{SPELLED}(ptr addrspace(1) %{SPELLED}) {{ ; {NAME}
  store ptr addrspace(1) @{SPELLED[:-1]}v", ptr addrspace(1) %{SPELLED} ; {NAME}
  ret void
}}"""
CPU = "--mcpu gfx1100"
RUN = f"run @.ll {CPU} --global-size 1 --local-size 1"


def is_text(text):
    return text.replace("\n", "").replace("\t", "").isprintable()


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (f"{RUN} --arg zeros:i64:1", 0),
        (f"{RUN} --arg zeros:u8:1", 1),
        (f"{RUN} --arg 1", 1),
        (f"{RUN} --arg @", 2),
        (f"{RUN} --arg @.npy", 1),
        (f"{RUN} --kernel other", 1),
        (f"{RUN} --link saxpy.ll", 2),
        (f"compile @.ll {CPU} --emit asm --print-after select --print-after encode", 0),
        (f"compile @.ll {CPU} -o @/missing", 1),
        ("compile @.ll --mcpu @", 1),
        (f"explain @.ll {CPU}", 0),
        (f"explain @.ll {CPU} --json --html -", 0),
        (f"explain @.ll {CPU} --kernel other", 1),
        ("dis -S @.hsaco", 0),
        ("dis @.hsaco @", 2),
        ("check @.hsaco", 0),
        (f"as @.ll {CPU}", 1),
    ],
)
def test_names_are_printed_as_text(command, status):
    Path(f"{NAME}.ll").write_text(IR, encoding="utf-8")
    cli(["compile", f"{NAME}.ll", *CPU.split()])
    result = cli([word.replace("@", NAME) for word in shlex.split(command)], status)
    assert result.output
    assert is_text(result.output)


def test_llc_prints_a_flag_as_text(capsys):
    assert llc.main([f"-{NAME}"]) == 2
    assert is_text(capsys.readouterr().err)


def test_an_error_of_the_library_is_one_line_of_text():
    code = wavesmith.compile(IR.replace("\\07", "\\0A"), mcpu="gfx1100")
    with pytest.raises(wavesmith.Error, match="takes 1 arguments") as caught:
        wavesmith.emulate(code, NAME.replace("\x07", "\n"), [], global_size=(1,), local_size=(1,))
    assert f"{caught.value}{code!r}".isprintable()


def test_escaped_names_assemble_to_the_same_symbols():
    printed = cli(f"compile - {CPU} --emit asm", stdin=IR).stdout
    cli("as - -o again.hsaco", stdin=printed)
    assert list(wavesmith.load("again.hsaco").kernels) == [NAME]
    assert wavesmith.load("again.hsaco").object_file.symbols.keys() >= {NAME, f"{NAME}v", f"{NAME}.kd"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "command", [f"compile saxpy.ll {CPU}", f"explain saxpy.ll {CPU}", "as lookup.s", "check lookup.s"]
)
def test_a_wide_encoding_is_named(command, encoding):
    path = Path(command.split()[1])
    path.write_text(path.read_text(), encoding=encoding)
    assert f"{path}:1:1: error: this text is in {encoding[:6].upper()}" in cli(command, 1).stderr


@pytest.mark.parametrize("command", ["compile", "as"])
def test_a_colour_code_is_named(command):
    assert "colour code" in cli(f"{command} - {CPU}", 1, stdin="\x1b[32m; A comment.\x1b[0m\n").stderr


@needs_clang
def test_extensions_may_be_in_upper_case():
    Path("K.CL").write_text("kernel void k(global int *p) { *p += 41; }\n")
    launch = f"run K.CL {CPU} --global-size 1 --local-size 1"
    cli(f"{launch} --arg i32:0 --save .")
    os.rename("arg0.npy", "P.NPY")
    assert "[82]" in cli(f"{launch} --arg P.NPY").stdout
