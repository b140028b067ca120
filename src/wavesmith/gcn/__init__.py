"""The back end for GCN, CDNA and RDNA processors."""
