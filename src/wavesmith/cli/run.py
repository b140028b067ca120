"""`wavesmith run`."""

from __future__ import annotations

import os
from io import BytesIO
from pathlib import Path
from typing import Any

import click

import wavesmith
from wavesmith.cli import files
from wavesmith.cli.options import input_options, launch_options
from wavesmith.cli.progress import ProgressBar


@click.command("run")
@click.argument("source", metavar="IN")
@click.option("--kernel", metavar="NAME", help="Needed when there are several.")
@launch_options(required=True)
@click.option("--mcpu", metavar="CPU", help="The processor; by default the one that the input names.")
@click.option("--save", metavar="FOLDER", help="Write each buffer there afterwards, as arg0.npy, arg1.npy ...")
@input_options
def command(
    source: str, kernel: str | None, texts: tuple[str, ...], mcpu: str | None, save: str | None, **launch: Any
) -> None:
    """Run a kernel on the emulator and print its buffers.

    IN is LLVM IR, bitcode, OpenCL (.cl), HIP (.hip), assembly or a code object. A VALUE is one of:

    \b
      3  -1.5  0xff       a number
      data.npy            an array from a file
      f32:1,2,3           these numbers; the types are i8 to i64, u8 to u64, f16, bf16, f32 and f64
      zeros:f32:1024      a generated buffer; also ones, range and random, and shapes such as 32x32
      local:4096          that many bytes of LDS, for an OpenCL local pointer
      image:data.npy      an image of any such array; image,dim=3d,format=unorm:... has settings
      sampler             a sampler; sampler,filter=linear,normalized=0 has settings
    """
    import numpy as np

    from wavesmith.cli.values import fit_to_kernel, parse_values

    values = parse_values(texts)
    code = _read_code(source, mcpu, launch.pop("link"), launch.pop("clang_args"))
    kernel = _only_kernel(code) if kernel is None else kernel
    declared = code.kernels[kernel].arguments if kernel in code.kernels else ()  # emulate reports a wrong name.
    values = fit_to_kernel(values, declared)

    with ProgressBar(kernel) as bar:
        run = wavesmith.emulate(code, kernel, values, progress=bar.update, **launch)

    arrays = [value.array if isinstance(value, wavesmith.Image) else value for value in values]
    buffers = {index: value for index, value in enumerate(arrays) if isinstance(value, np.ndarray)}
    if save is not None:
        os.makedirs(save, exist_ok=True)
        for index, buffer in buffers.items():
            content = BytesIO()
            np.save(content, buffer)
            files.write_output(os.path.join(save, f"arg{index}.npy"), content.getvalue())
    for index, buffer in buffers.items():
        name = declared[index].name if index < len(declared) else None
        click.echo(f"arg{index}{f' {name}' if name else ''}: {buffer.dtype}{list(buffer.shape)}")
        click.echo(np.array2string(buffer, max_line_width=120, threshold=256, edgeitems=4))
    click.echo(f"{run.instructions} wave-instructions, {run.cycles} modelled cycles")


def _read_code(source: str, mcpu: str | None, link: list[Path], clang_args: list[str]) -> wavesmith.CodeObject:
    data = files.read_input(source)
    is_file = source != files.STREAM and os.path.isfile(source)  # Then it can be read again, by name, for messages.
    if link and (files.is_code_object(data) or files.is_assembly(source, data)):
        raise click.UsageError("--link works on IR and sources, not on machine code")
    if files.is_code_object(data):
        code = wavesmith.load(source if is_file else data)
        if mcpu is not None and mcpu.partition(":")[0] != code.target.processor.name:
            raise wavesmith.Error(f"{files.display_name(source)} is for {code.target.processor.name}, not {mcpu}")
        return code
    if files.is_assembly(source, data):
        from wavesmith.codeobject.assembly.assembler import assemble

        return wavesmith.CodeObject(assemble(data, files.display_name(source), mcpu))
    return wavesmith.compile(Path(source) if is_file else data, mcpu=mcpu, link=link, clang_args=clang_args)


def _only_kernel(code: wavesmith.CodeObject) -> str:
    if not code.kernels:
        raise wavesmith.Error("the input has no kernel")
    if len(code.kernels) > 1:
        raise click.UsageError(f"choose a kernel with --kernel: {', '.join(code.kernels)}")
    return next(iter(code.kernels))
