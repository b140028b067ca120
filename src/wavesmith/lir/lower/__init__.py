"""Lowering from LLVM IR to the scalar operations of `wavesmith.lir.nodes`."""
