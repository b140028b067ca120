"""One record of facts for each generation of GCN, CDNA and RDNA. facts.py says what a record must state."""
