"""From what users pass to checked rows, labels and parameters."""
