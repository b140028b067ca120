"""From finished functions to a code object: symbols, descriptors, metadata and variables."""
