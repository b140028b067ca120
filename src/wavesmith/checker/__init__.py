"""Finds missing waits and hazards along every path of a code object, without running it."""
