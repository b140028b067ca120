"""What is settled before lowering: the chip, the entry points and the constant data."""
