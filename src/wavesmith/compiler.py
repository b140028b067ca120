"""`compile`: from IR text to a code object."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, Final, SupportsIndex

from wavesmith.codeobject import elf
from wavesmith.codeobject.code import CodeObject
from wavesmith.driver import Pass
from wavesmith.errors import CompileError, Error
from wavesmith.families import is_for_r600
from wavesmith.gcn.assemble_object import assemble_object
from wavesmith.gcn.pipeline import PASSES, compile_unit, prepare_units
from wavesmith.gcn.shares import Outcomes, adopt_outcomes, compile_share
from wavesmith.gcn.target import choose_target, choose_version
from wavesmith.gcn.unit import Program, Unit
from wavesmith.input_files import read_file, refuse_wide_text
from wavesmith.lir.lower.switches import LOWERING_SWITCHES
from wavesmith.llvm.census import check_annotations
from wavesmith.llvm.module import Module
from wavesmith.llvm.parser.toplevel import BITCODE_MAGIC, open_module, parse
from wavesmith.llvm.verifier import verify as verify_function
from wavesmith.location import Location
from wavesmith.options import SOURCE_SUFFIXES, Options, TargetChoices
from wavesmith.sources import Sources, split_lines

Source = str | bytes | bytearray | memoryview | os.PathLike[str]
NamedText = tuple[str, str | bytes]  # The name is for messages.

PASS_NAMES: Final = tuple(step.name for step in PASSES)


def compile(
    source: Source,
    *,
    mcpu: str | None = None,
    opt_level: int = 3,
    max_vgprs: int | None = None,
    max_sgprs: int | None = None,
    verify: bool = False,
    print_after: Sequence[str] = (),
    wave_size: int | None = None,
    lds_spills: bool | None = None,
    disable: Iterable[str] = (),
    cu_mode: bool | None = None,
    code_object_version: int | None = None,
    link: Sequence[Source] = (),
    clang_args: Sequence[str] = (),
    jobs: int = 1,
    sources: Sources | None = None,
) -> CodeObject:
    """Compile LLVM IR, given as text, as a file's content or as a path. docs/api.md describes the options.

    `sources` is not public. The commands learn from it which files were read.
    """
    passes = (print_after,) if isinstance(print_after, str) else tuple(print_after)
    disabled = frozenset((disable,) if isinstance(disable, str) else disable)
    options = Options(opt_level, max_vgprs, max_sgprs, verify, passes, lds_spills, disabled)
    choices = TargetChoices(mcpu, wave_size, cu_mode, code_object_version)
    texts = read_sources(source, link, choices, opt_level, clang_args, sources or Sources())
    return compile_texts(texts, choices, options, jobs)


def read_sources(
    source: Source,
    link: Sequence[Source],
    choices: TargetChoices,
    opt_level: int,
    clang_args: Sequence[str],
    sources: Sources,
) -> list[NamedText]:
    """The IR of each input. `sources` records it, and the files that it was made from."""
    for name, listed in (("link", link), ("clang_args", clang_args)):
        if isinstance(listed, str | bytes | os.PathLike):
            raise Error(f"{name} must be a list")
    texts = []
    for position, each in enumerate((source, *link)):
        name, text = _named(each, f"<link {position}>" if position else "<input>")
        if isinstance(each, os.PathLike):
            (sources.add_file if position else sources.add_main_file)(each)
        if isinstance(text, bytes):
            _refuse_other_kinds(text, name)
        if name.lower().endswith(SOURCE_SUFFIXES):
            from wavesmith.frontends.clang import source_to_ir

            name, text = f"{name}.ll", source_to_ir(name, choices, opt_level, clang_args, sources)
        elif isinstance(text, bytes) and text.startswith(BITCODE_MAGIC):
            from wavesmith.frontends.bitcode import bitcode_to_text

            text = bitcode_to_text(text, name)
        texts.append((name, text))
        sources.add_text(name, text)
    return texts


def _refuse_other_kinds(data: bytes, name: str) -> None:
    refuse_wide_text(data, name)
    if data.startswith(elf.MAGIC):
        raise CompileError("this is machine code in an ELF file, not IR or a source", Location(name, 1))


def _named(source: Source, stand_in: str) -> NamedText:
    source = bytes(source) if isinstance(source, bytearray | memoryview) else source
    return (stand_in, source) if isinstance(source, str | bytes) else (os.fspath(source), _read(Path(source)))


def compile_texts(texts: list[NamedText], choices: TargetChoices, options: Options, jobs: int = 1) -> CodeObject:
    options, choices, jobs = _checked(options), _checked_choices(choices), _count("jobs", jobs) or 1
    is_r600 = is_for_r600(texts[0][1], choices)
    _check_pass_names(options, is_r600)
    # What passes print must come in order.
    shares = 1 if jobs == 1 or options.print_after else min(jobs, sum(_count_functions(text) for _, text in texts))
    try:
        with _collector.paused():
            if is_r600:
                return _compile_for_r600(texts, choices, options)
            if shares > 1:
                return _compile_in_processes(texts, choices, options, shares)
            return _compile_here(texts, choices, options)
    except CompileError as error:
        location = error.location.in_ir or error.location
        text = dict(texts).get(location.file)
        if text is not None and error.source_line is None:
            lines = split_lines(text)
            error.source_line = lines[min(location.line, len(lines)) - 1]
        raise


def r600_pass_names() -> tuple[str, ...]:
    from wavesmith.r600 import pipeline

    return tuple(step.name for step in pipeline.PASSES)


def _check_pass_names(options: Options, is_r600: bool) -> None:
    passes: Sequence[Pass[Any]] = PASSES
    if is_r600:
        from wavesmith.r600 import pipeline

        passes = pipeline.PASSES
    known = [step.name for step in passes]
    for name in options.print_after:
        if name not in known:
            raise Error(f"there is no pass '{name}'; the passes are {', '.join(known)}")
    optional = [*(step.name for step in passes if step.level), *LOWERING_SWITCHES]
    for name in sorted(options.disable):
        if name not in optional:
            raise Error(f"there is no optimisation '{name}' to disable; there are {', '.join(optional)}")


def _compile_for_r600(texts: list[NamedText], choices: TargetChoices, options: Options) -> CodeObject:
    from wavesmith.r600.pipeline import compile_module

    return compile_module(_read_module(texts, has_narrow_pointers=True), choices, options)


def _compile_here(texts: list[NamedText], choices: TargetChoices, options: Options) -> CodeObject:
    program, units = _prepare(texts, choices, options)
    for unit in units:
        compile_unit(unit)
    return CodeObject(assemble_object(program, units))


def _compile_in_processes(texts: list[NamedText], choices: TargetChoices, options: Options, shares: int) -> CodeObject:
    from wavesmith.workers import Workers

    work = partial(_compile_share, texts, choices, options, shares=shares)
    with Workers(work, range(1, shares), shares - 1) as workers:
        program, units = _prepare(texts, choices, options)
        outcomes = compile_share(units, 0, shares)
        for _, result in workers.results():
            if isinstance(result, Exception):
                raise result
            outcomes |= result
    adopt_outcomes(units, outcomes)
    return CodeObject(assemble_object(program, units))


def _compile_share(
    texts: list[NamedText], choices: TargetChoices, options: Options, share: int, shares: int
) -> Outcomes:
    with _collector.paused():
        return compile_share(_prepare(texts, choices, options)[1], share, shares)


def _count_functions(text: str | bytes) -> int:
    """An estimate, made before parsing, which only saves starting processes that would have nothing to do."""
    return text.count("define ") if isinstance(text, str) else text.count(b"define ")


def _prepare(texts: list[NamedText], choices: TargetChoices, options: Options) -> tuple[Program, list[Unit]]:
    module = _read_module(texts)
    target = choose_target(module, choices)
    return prepare_units(module, target, choose_version(module, target, choices), options)


def _read_module(texts: list[NamedText], has_narrow_pointers: bool = False) -> Module:
    if len(texts) == 1:
        module = parse(texts[0][1], texts[0][0], has_narrow_pointers)
    else:
        from wavesmith.llvm.linker import link_modules

        module = link_modules([open_module(text, name, has_narrow_pointers) for name, text in texts])
    check_annotations(module)
    for function in module.functions:
        verify_function(function, is_freshly_parsed=len(texts) == 1)
    return module


def _read(path: Path) -> bytes:
    try:
        return read_file(path)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error


def _checked(options: Options) -> Options:
    """With exactly the annotated types, which code that mypyc compiled insists on. A sweep may pass NumPy's."""
    if options.opt_level not in range(4):
        raise Error(f"the optimisation level is 0, 1, 2 or 3, not {options.opt_level!r}")
    return options._replace(
        opt_level=int(options.opt_level),
        max_vgprs=_count("max_vgprs", options.max_vgprs),
        max_sgprs=_count("max_sgprs", options.max_sgprs),
        verify=bool(options.verify),
        lds_spills=None if options.lds_spills is None else bool(options.lds_spills),
    )


def _checked_choices(choices: TargetChoices) -> TargetChoices:
    if not isinstance(choices.mcpu, str | None):
        raise Error(f"mcpu must be a processor's name, not {choices.mcpu!r}")
    return choices._replace(
        wave_size=_count("wave_size", choices.wave_size or None),
        cu_mode=None if choices.cu_mode is None else bool(choices.cu_mode),
        code_object_version=_count("code_object_version", choices.code_object_version),
    )


def _count(name: str, number: object) -> int | None:
    if number is None:
        return None
    if not isinstance(number, int | SupportsIndex) or int(number) < 1:  # Testing a protocol is slow, so int is first.
        raise Error(f"{name} must be a positive whole number, not {number!r}")
    return int(number)


class _Collector:
    """A compilation frees almost nothing until it ends, so scanning its objects meanwhile only takes time."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._compilations = 0
        self._was_enabled = False

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            if not self._compilations:
                self._was_enabled = gc.isenabled()
                gc.disable()
            self._compilations += 1
        try:
            yield
        finally:
            with self._lock:
                self._compilations -= 1
                if self._was_enabled and not self._compilations:
                    gc.enable()
                elif self._was_enabled:  # Overlapping compilations would otherwise never let it run.
                    gc.collect()


_collector: Final = _Collector()
