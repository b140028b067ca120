"""The lowering rules that depend on the hardware or the ABI."""
