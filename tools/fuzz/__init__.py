"""A differential fuzzer: random programs, compiled by wavesmith and emulated, against llvmlite's CPU JIT."""
