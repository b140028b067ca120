"""Facts computed about IR. Nothing here changes a program or knows an opcode."""
