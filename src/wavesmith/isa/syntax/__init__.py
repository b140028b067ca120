"""The pieces of LLVM's assembly syntax. Each module both reads and writes its piece, from one set of names."""
