"""Run hashcat's and rocPRIM's kernels on the emulator, compiled by llc-22 and by wavesmith, and compare every buffer.

usage: python -m tools.check.compare_runs CORPUS --mcpu gfx1100 [JOB ...]

tools.corpus.sources makes CORPUS/hashcat/MCPU and CORPUS/rocprim/MCPU.

Each job also has an answer from hashlib or NumPy, so two runs that agree on doing nothing do not pass.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import wavesmith
from tools import llvm_tools
from tools.bench.recorder import Recorder
from tools.command_line import make_parser, run_checks

Array = NDArray[Any]

GROUP = 256
MD5_START = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
SHA256_START = (0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A, 0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19)


class WrongAnswer(AssertionError):
    pass


class Device:
    """Launches the kernels of one code object, and keeps each buffer as each launch left it."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.snapshots: list[bytes] = []

    def launch(self, fragments: tuple[str, ...], groups: int, size: int, *arguments: Any, counts: bool = True) -> None:
        """The kernel is the one whose name has all the fragments."""
        (name,) = (name for name in self.recorder.code.kernels if all(fragment in name for fragment in fragments))
        recorder = self.recorder if counts else Recorder(self.recorder.code)
        recorder.launch(name, arguments, global_size=(groups * size,), local_size=(size,))
        self.snapshots += [argument.tobytes() for argument in arguments if isinstance(argument, np.ndarray)]


def expect(what: str, actual: Any, wanted: Any) -> None:
    if not np.array_equal(actual, wanted):
        raise WrongAnswer(f"{what} is wrong")


def unused() -> Array:
    return np.zeros(4, np.uint32)


def digest_words(algorithm: str, password: bytes) -> Array:
    """hashcat leaves out the last addition of the starting state."""
    order, start = ("<u4", MD5_START) if algorithm == "md5" else (">u4", SHA256_START)
    words = np.frombuffer(hashlib.new(algorithm, password).digest(), order) - np.array(start, np.uint32)
    return np.asarray(words[[0, 3, 2, 1] if algorithm == "md5" else [3, 7, 2, 6]])


def crack(algorithm: str, kernel: str, device: Device) -> None:
    """Each work-item has the end of a password, and tries each of the four-letter beginnings with it."""
    order = "<u4" if algorithm == "md5" else ">u4"
    beginnings = [b"%04d" % (37 * n) for n in range(12)]
    endings = [b"-secret%03d" % n for n in range(200)]
    passwords = np.zeros((len(endings), 65), np.uint32)
    for row, ending in zip(passwords, endings, strict=True):
        row[:16] = np.frombuffer((bytes(4) + ending + b"\x80").ljust(64, b"\0"), order)
        row[14 if algorithm == "md5" else 15], row[64] = 8 * (4 + len(ending)), 4 + len(ending)
    words = np.frombuffer(b"".join(beginnings), order).astype(np.uint32)

    targets = [(131, 7), (0, 0), (199, 11), (64, 3)]
    digests = np.array([digest_words(algorithm, beginnings[word] + endings[item]) for item, word in targets])
    ranking = np.lexsort(digests.T)  # The kernel searches by halves.
    digests, targets = digests[ranking], [targets[at] for at in ranking]
    mask, shifts = 255, (5, 13)
    bitmaps = np.zeros((2, 4, mask + 1), np.uint32)
    for bitmap, shift in zip(bitmaps, shifts, strict=True):
        np.bitwise_or.at(bitmap, (np.arange(4), digests >> shift & mask), np.uint32(1) << digests % 32)
    settings = np.array(
        [mask, *shifts, 0, 0, 0, len(words), len(targets), 0, 0, 0, 0, 0, 0, len(endings), 0], np.uint32
    )

    plains, shown, count = np.zeros((len(targets), 8), np.uint32), np.zeros(len(targets), np.uint32), unused()
    arguments = [passwords, unused(), unused(), words, unused(), unused(), *map(np.array, bitmaps.reshape(8, -1))]
    arguments += [plains, digests, shown, unused(), unused(), count, *(unused() for _ in range(4)), settings]
    device.launch((kernel,), 4, 64, *arguments)
    found = {int(plain[4]): (int(plain[0]), int(plain[2])) for plain in plains[: count[0]]}
    expect("the list of cracked passwords", [found.get(at, (-1, -1)) for at in range(len(targets))], targets)


def scan(device: Device) -> None:
    """Each work-group waits for the sums of those before it.

    How long it polls is an accident of the emulator's order, so only a second launch counts, which finds them ready.
    """
    values = np.random.default_rng(0).integers(-1000, 1000, 5 * 16 * GROUP + 777, np.int32)
    sums, groups = np.zeros_like(values), -(-len(values) // (16 * GROUP))
    states, counter = np.zeros(groups + 64, np.uint64), unused()
    no_sleep = "lookback_scan_stateIiLb0E"
    device.launch(("init_lookback", no_sleep), 1, GROUP, states, groups, counter, 0, None)
    arguments = values, sums, len(values), 0, bytes(1), states, groups, counter, None, None, False, False
    for counts in (False, True):
        sums[:] = counter[:] = 0
        device.launch(("lookback_scan_kernel", no_sleep), groups, GROUP, *arguments, counts=counts)
        expect("the scan", sums, np.cumsum(values))


def radix_sort(device: Device) -> None:
    """A pass counts one digit in each batch, scans the counts, and scatters the keys."""
    original = np.random.default_rng(0).integers(0, 1 << 32, 2 * 17 * GROUP + 1234, np.uint32)
    keys, spare, size, batches, bit = original.copy(), np.zeros_like(original), len(original), 3, 0
    for bits in (7, 7, 6, 6, 6):
        counts, starts, radix = np.zeros(batches << bits, np.uint64), np.zeros(1 << bits, np.uint64), f"Lj{bits}E"
        digit = bit, bits, 1, batches
        device.launch(("fill_digit_counts", radix), batches, GROUP, keys, size, counts, *digit)
        device.launch(("scan_batches", radix), 1 << bits, GROUP, counts, starts, batches)
        device.launch(("scan_digits", radix), 1, 1 << bits, starts)
        arguments = keys, spare, unused(), unused(), size, counts, starts, *digit
        device.launch(("sort_and_scatter", radix), batches, GROUP, *arguments)
        keys, spare, bit = spare, keys, bit + bits
    expect("the order", keys, np.sort(original))


JOBS: dict[str, tuple[str, Callable[[Device], None]]] = {
    "md5": ("hashcat", partial(crack, "md5", "m00000_m04")),
    "sha256": ("hashcat", partial(crack, "sha256", "m01400_m04")),
    "scan": ("rocprim", scan),
    "radix_sort": ("rocprim", radix_sort),
}


def run_job(name: str, recorder: Recorder) -> None:
    JOBS[name][1](Device(recorder))


def compare(corpus: Path, mcpu: str, name: str) -> str:
    folder, job = JOBS[name]
    source = corpus / folder / mcpu / f"{name}.ll"
    theirs = Device(Recorder(wavesmith.load(llvm_tools.link(llvm_tools.llc(source, mcpu)))))
    ours = Device(Recorder(wavesmith.load(bytes(wavesmith.compile(source, mcpu=mcpu, verify=True)))))
    for compiler, device in (("llc-22", theirs), ("wavesmith", ours)):
        try:
            job(device)
        except (WrongAnswer, wavesmith.Error) as error:
            raise WrongAnswer(f"with {compiler}'s code: {error}") from error
    if differing := sum(a != b for a, b in zip(theirs.snapshots, ours.snapshots, strict=True)):
        raise WrongAnswer(f"{differing} of {len(ours.snapshots)} buffers differ")
    return f"{len(ours.snapshots)} buffers are the same; {ours.recorder} against {theirs.recorder}"


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="job", help=f"of {', '.join(JOBS)}; all by default")
    args = parser.parse_intermixed_args()
    if unknown := set(args.jobs) - JOBS.keys():
        parser.error(f"there is no job '{min(unknown)}'")
    return run_checks(args.jobs or list(JOBS), partial(compare, args.corpus, args.mcpu))


if __name__ == "__main__":
    sys.exit(main())
