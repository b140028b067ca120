"""An AMD GPU compiler back end and emulator: LLVM IR in, code objects out."""
