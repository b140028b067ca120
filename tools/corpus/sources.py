"""Turn third-party GPU kernels into self-contained, optimised AMDGPU LLVM IR.

usage: python -m tools.corpus.sources SOURCE --mcpu gfx1100 --out DIR

Writes DIR/NAME.ll and DIR/manifest.json (origin, command and error of each file).
Needs clang-22, apt-get and dpkg; micromamba unless --device-libs is given; libclc-22
for R600 processors. Packages are unpacked under --cache; nothing is installed.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

CLANG = "clang-22"
DEVICE_LIBS = "rocm-device-libs=6.4.3"  # conda-forge; Debian 12's 5.2.3 lacks gfx942 and gfx11+.
DEFAULT_CACHE = Path.home() / ".cache/wavesmith-corpus/packages"
LIBCLC = Path("/usr/lib/clc")
PIGLIT = Path("usr/lib/x86_64-linux-gnu/piglit")
OPENCL = ("-x", "cl", "-cl-std=CL1.2", "-Wno-incompatible-pointer-types")


@dataclass(frozen=True)
class Unit:
    """One translation unit; `origin` is the test description when that is a separate file."""

    name: str
    source: Path
    flags: tuple[str, ...]
    origin: Path | None = None


@dataclass(frozen=True)
class Context:
    cache: Path
    mcpu: str

    def debian(self, package: str) -> Path:
        """Return the root of an unpacked Debian package, downloading it if need be."""
        root = self.cache / package
        if not root.is_dir():
            with tempfile.TemporaryDirectory(dir=self.cache) as work:
                subprocess.run(["apt-get", "download", package], cwd=work, check=True)
                subprocess.run(["dpkg", "-x", next(Path(work).glob("*.deb")), "root"], cwd=work, check=True)
                Path(work, "root").rename(root)
        return root

    def device_libs(self) -> Path:
        prefix = self.cache / "rocm643"
        bitcode = prefix / "lib/amdgcn/bitcode"
        if not bitcode.is_dir():
            create = ["micromamba", "create", "-y", "-q", "--no-deps", "-c", "conda-forge"]
            subprocess.run([*create, "-r", self.cache / "mamba", "-p", prefix, DEVICE_LIBS], check=True)
        return bitcode

    def write(self, name: str, text: str) -> Path:
        path = self.cache / "generated" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path


def defines(**macros: object) -> tuple[str, ...]:
    return tuple(f"-D{name}={value}" for name, value in macros.items())


def link_bitcode(path: Path) -> tuple[str, ...]:
    return ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(path))


def piglit_setting(text: str, key: str) -> str:
    match = re.search(rf"^\s*{key}\s*:([^#\n]*)", text, re.MULTILINE)
    return match[1].strip() if match else ""


def piglit_units(context: Context, folder: str) -> Iterator[Unit]:
    root = Path("/") if (Path("/") / PIGLIT).is_dir() else context.debian("piglit")
    base = root / PIGLIT / folder
    for path in sorted(base.rglob("*")):
        if path.suffix not in (".cl", ".program_test"):
            continue
        text = path.read_text(errors="replace")
        flags = (*OPENCL, *shlex.split(piglit_setting(text, "build_options")))
        if piglit_setting(text, "clc_version_min") == "20":
            flags += ("-cl-std=CL2.0",)
        name = "_".join(path.relative_to(base).with_suffix("").parts)
        yield Unit(name, path.with_name(piglit_setting(text, "program_source_file") or path.name), flags, path)


def piglit(context: Context) -> Iterator[Unit]:
    return piglit_units(context, "tests/cl/program/execute")


def piglit_generated(context: Context) -> Iterator[Unit]:
    return piglit_units(context, "generated_tests/cl")


def darktable(context: Context) -> Iterator[Unit]:
    folder = context.debian("darktable") / "usr/share/darktable/kernels"
    for path in sorted(folder.glob("*.cl")):
        yield Unit(path.stem, path, (*OPENCL, f"-I{folder}", "-DAMD=1"))


HASHCAT_KERNELS = {
    "md5": "m00000_a3-optimized",
    "sha1": "m00100_a3-optimized",
    "sha256": "m01400_a3-optimized",
    "sha512": "m01700_a3-optimized",
    "bcrypt": "m03200-pure",
    "whirlpool": "m06100_a3-optimized",
    "des": "m14000_a3-pure",
    "sha3-256": "m17400_a3-optimized",
}


def hashcat(context: Context) -> Iterator[Unit]:
    folder = context.debian("hashcat-data") / "usr/share/hashcat/OpenCL"
    flags: tuple[str, ...] = (*OPENCL, f"-I{folder}", "-DKERNEL_STATIC", "-DXM2S(x)=#x", "-DM2S(x)=XM2S(x)")
    flags += defines(INCLUDE_PATH=folder, VENDOR_ID=1, DEVICE_TYPE=4, LOCAL_MEM_TYPE=1, VECT_SIZE=1)
    flags += defines(DGST_R0=0, DGST_R1=1, DGST_R2=2, DGST_R3=3, DGST_ELEM=4, FIXED_LOCAL_SIZE=8)
    for name, stem in HASHCAT_KERNELS.items():
        yield Unit(name, folder / f"{stem}.cl", (*flags, f"-DKERN_TYPE={int(stem[1:6])}"))


# A program is the common header plus the shortest string that defines each listed function.
CLBLAST_PROGRAMS = {
    "axpy": ["Xaxpy"],
    "dot": ["Xdot"],
    "nrm2": ["Xnrm2"],
    "amax": ["Xamax"],
    "gemv": ["Xgemv"],
    "ger": ["Xger"],
    "im2col": ["Xim2col"],
    "col2im": ["Xcol2im"],
    "transpose": ["TransposeMatrixFast"],
    "gemm_direct": ["XgemmDirectNN"],
    "gemm": ["GlobalToLocalA", "XgemmBody"],
}
CLBLAST_TILES = defines(MWG=64, NWG=64, KWG=32, MDIMC=16, NDIMC=16, MDIMA=16, NDIMB=16, KWI=2, VWM=4, VWN=4)
CLBLAST_TILES += defines(SA=1, SB=1, WGD=32, MDIMCD=8, NDIMCD=8, MDIMAD=8, NDIMBD=8, KWID=2)


def clblast(context: Context) -> Iterator[Unit]:
    """CLBlast keeps its OpenCL source as C strings in the shared library."""
    library = min(context.debian("libclblast1").rglob("libclblast.so.1.*"))
    strings = sorted((s.decode() for s in library.read_bytes().split(b"\0") if b"// ====" in s), key=len)

    def containing(text: str) -> str:
        return next(s for s in strings if text in s)

    for name, functions in CLBLAST_PROGRAMS.items():
        parts = [containing("#define PRECISION"), *(containing(f"void {f}(") for f in functions)]
        source = context.write(f"clblast_{name}.cl", "".join(parts))
        for precision in (32, 16, 64, 3232) if name in ("gemm", "gemv") else (32,):
            yield Unit(f"{name}_{precision}", source, (*OPENCL, *CLBLAST_TILES, f"-DPRECISION={precision}"))


ROCPRIM_CALLS = {
    "reduce": "reduce(t, s, (float*)a, (float*)b, n)",
    "scan": "inclusive_scan(t, s, (int*)a, (int*)b, n)",
    "radix_sort": "radix_sort_keys(t, s, (unsigned*)a, (unsigned*)b, n)",
    "merge_sort": "merge_sort(t, s, (double*)a, (double*)b, n)",
}


def rocprim(context: Context) -> Iterator[Unit]:
    """HIP: one host call instantiates rocPRIM's kernels. Needs libamdhip64-dev 5.2 installed."""
    include = context.debian("librocprim-dev") / "usr/include"
    fences = next(context.debian("rocm-device-libs").rglob("hip.bc"))  # __atomic_work_item_fence
    wave = 32 if re.fullmatch(r"gfx1\d{3}", context.mcpu) else 64
    flags: tuple[str, ...] = ("-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output")
    flags += ("--rocm-path=/usr", f"-I{include}")
    flags += ("-Wno-missing-template-arg-list-after-template-kw",)
    flags += defines(__AMDGCN_WAVEFRONT_SIZE=wave, __llvm_amdgcn_rcp_f16="__builtin_amdgcn_rcph")
    flags += ("-D__llvm_amdgcn_rcp_2f16(x)=((_Float16)1/static_cast<_Float16_2>(x))", *link_bitcode(fences))
    if wave == 32:  # rocPRIM 5.3 knows nothing newer and would otherwise use gfx9-only DPP broadcasts.
        flags += ("-D__gfx1030__=1",)
    for name, call in ROCPRIM_CALLS.items():
        text = (
            "#include <hip/hip_runtime.h>\n#include <rocprim/rocprim.hpp>\n"
            f"void use(void* t, size_t s, void* a, void* b, size_t n) {{ (void)rocprim::{call}; }}\n"
        )
        yield Unit(name, context.write(f"rocprim_{name}.hip", text), flags)


SOURCES: dict[str, Callable[[Context], Iterator[Unit]]] = {
    source.__name__.replace("_", "-"): source
    for source in (piglit, piglit_generated, darktable, hashcat, clblast, rocprim)
}


def target_flags(context: Context, unit: Unit, device_libs: Path | None) -> tuple[str, ...]:
    if not context.mcpu.startswith("gfx"):
        builtins = LIBCLC / f"{context.mcpu}-r600--.bc"
        return ("--target=r600--", f"-mcpu={context.mcpu}", "-nogpulib", *link_bitcode(builtins))
    libraries = f"--rocm-device-lib-path={device_libs or context.device_libs()}"
    if unit.source.suffix == ".hip":
        return (f"--offload-arch={context.mcpu}", libraries)
    return ("--target=amdgcn-amd-amdhsa", f"-mcpu={context.mcpu}", libraries)


def build(unit: Unit, target: tuple[str, ...], out: Path) -> dict[str, str | None]:
    output = out / f"{unit.name}.ll"
    # Without internalisation clang keeps a callable copy of each kernel (__clang_ocl_kern_imp_*).
    command = [CLANG, *target, *unit.flags, "-O3", "-w", "-mllvm", "-amdgpu-internalize-symbols"]
    command += ["-S", "-emit-llvm", str(unit.source), "-o", str(output)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    error = None
    if result.returncode:
        error = next((line for line in result.stderr.splitlines() if "error" in line), result.stderr[:200])
        print(f"{unit.name}: {error}", file=sys.stderr)
    return {"origin": str(unit.origin or unit.source), "command": shlex.join(command), "error": error}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", choices=SOURCES)
    parser.add_argument("--mcpu", default="gfx1100")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--stride", type=int, default=1, help="build only every Nth file")
    parser.add_argument("-g", dest="debug", action="store_true", help="with debug information")
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE)
    parser.add_argument("--device-libs", type=Path, help="folder with opencl.bc, ocml.bc and ockl.bc")
    args = parser.parse_args()
    if args.stride < 1:
        parser.error("--stride must be at least 1")
    for folder in (args.cache, args.out):
        folder.mkdir(parents=True, exist_ok=True)
    context = Context(args.cache.resolve(), args.mcpu)
    units = list(SOURCES[args.source](context))[:: args.stride]
    targets = [target_flags(context, unit, args.device_libs) + ("-g",) * args.debug for unit in units]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        entries = pool.map(build, units, targets, repeat(args.out))
        manifest = {unit.name: entry for unit, entry in zip(units, entries, strict=True)}
    (args.out / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
    built = sum(entry["error"] is None for entry in manifest.values())
    print(f"{args.source} {args.mcpu}: {built} of {len(manifest)} files built")
    return 0 if built else 1


if __name__ == "__main__":
    sys.exit(main())
