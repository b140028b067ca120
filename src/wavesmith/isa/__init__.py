"""Facts about the hardware: processors, opcodes, encodings, syntax, waits and hazards."""
