"""Judge the compiler, the emulator and the assembler by outside answers."""
