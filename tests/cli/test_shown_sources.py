"""Which files debug information can bring into a page, a listing or a message."""

import hashlib
import os
from pathlib import Path

import pytest

import wavesmith
from support.commands import cli, needs_clang
from support.debug_ir import with_debug_info
from wavesmith import sources

TEXT = b"MARK one\nMARK two\n"
KERNEL = (
    "define amdgpu_kernel void @k(ptr addrspace(1) %p) { @1\n  store i32 1, ptr addrspace(1) %p @2\n  ret void @2\n}"
)
BROKEN = KERNEL.replace("store i32 1, ptr addrspace(1) %p", "%wide = load <2048 x i1>, ptr addrspace(1) %p")
CPU = "--mcpu gfx1100"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["private/k.c", "download/src/K.CL", "download/notes.txt", "download/.hidden/k.py", "download2/k.c"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(TEXT)
    os.symlink("../private/k.c", "download/link.c")
    os.symlink("notes.txt", "download/notes.c")
    os.symlink("../private", "download/folder")
    os.mkfifo("download/pipe.c")


def shown(name, options="", checksum=""):
    """For each way to show a line, whether it has the file's text."""
    for file, text in (("k", KERNEL), ("broken", BROKEN)):
        ir = with_debug_info(text, os.path.join(os.getcwd(), name))
        Path(f"download/{file}.ll").write_text(ir.replace('directory: ""', f'directory: ""{checksum}'))
    cli(f"compile download/k.ll {CPU}")
    fault = f"--global-size 1 --local-size 1 --arg zeros:u8:1 {options}"
    texts = [
        cli(f"explain download/k.ll {CPU} --html - {options}").stdout,
        cli(f"dis -S download/k.hsaco {options}").stdout,
        cli(f"compile download/broken.ll {CPU} {options}", 1).stderr,
        cli(f"run download/k.ll {CPU} {fault}", 1).stderr,
        cli(f"run download/k.hsaco {fault}", 1).stderr,
    ]
    return {"MARK" in text for text in texts}


@pytest.mark.parametrize(
    "name",
    [
        "private/k.c",
        "download2/k.c",
        *(f"download/{name}" for name in ("../private/k.c", "link.c", "folder/k.c", "pipe.c")),
        *(f"download/{name}" for name in ("notes.txt", "notes.c", ".hidden/k.py")),
        "/dev/zero",
    ],
)
def test_other_files_are_left_out(name):
    assert shown(name) == {False}


def test_a_source_under_the_input_or_a_named_folder_is_shown():
    assert shown("download/src/K.CL") == {True}
    assert shown("private/k.c", "--source-dir private") == {True}
    assert shown("download/notes.txt", "--source-dir download") == {False}


@pytest.mark.parametrize(("content", "is_shown"), [(TEXT, True), (b"another text", False)])
def test_a_file_elsewhere_needs_its_checksum(content, is_shown):
    checksum = f', checksumkind: CSK_MD5, checksum: "{hashlib.md5(content).hexdigest()}"'
    assert shown("private/k.c", checksum=checksum) == {is_shown}


def test_the_assembler_keeps_a_checksum():
    directive = f'.file 1 "{os.getcwd()}" "private/k.c" md5 0x{hashlib.md5(TEXT).hexdigest()}'
    Path("download/k.s").write_text(f"{directive}\n.text\n.type f,@function\nf:\n.loc 1 2\ns_endpgm\n")
    cli(f"as download/k.s {CPU}")
    assert "MARK two" in cli("dis -S download/k.hsaco").stdout


def test_a_note_says_how_to_show_a_file():
    shown("private/k.c")
    assert "--source-dir" in cli("dis -S download/k.hsaco").stderr


def test_text_has_no_folder():
    ir = with_debug_info(KERNEL, "private/k.c")
    assert "MARK" not in wavesmith.explain(ir, mcpu="gfx1100").html()
    assert "MARK" in wavesmith.explain(ir, mcpu="gfx1100", source_dirs=["private"]).html()


def test_many_spellings_of_a_file_share_a_limit(monkeypatch):
    monkeypatch.setattr(sources, "MAX_TOTAL_BYTES", 2 * len(TEXT))
    files = sources.Sources(["private"])
    assert [bool(files.lines(f"private/{'./' * count}k.c")) for count in range(3)] == [True, True, False]


@needs_clang
def test_a_header_is_shown_but_not_the_file_of_a_line_directive():
    Path("private/helper.h").write_text("static int triple(int x) { return x * 3; } // HEADER\n")
    head = f'#include "helper.h"\n#line 1 "{os.getcwd()}/private/k.c"\n'
    Path("download/k.cl").write_text(head + "kernel void k(global int *p) { *p = triple(*p); }\n")
    page = cli(f"explain download/k.cl {CPU} -I private --clang-arg=-gdwarf-4 --html -").stdout
    assert "HEADER" in page
    assert "MARK" not in page
    assert "MARK" not in cli(f"explain download/k.cl {CPU} -I private --html -").stdout
    Path("download/k.cl").write_text(head + "kernel wrong\n")
    assert "MARK" not in cli(f"compile download/k.cl {CPU} -I private", 1).stderr
