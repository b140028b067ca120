"""The counters of outstanding memory instructions: who counts where, in what order, and how to wait."""
