"""What is settled before lowering: the target and its features, and this back end's own passes on LLVM IR."""
