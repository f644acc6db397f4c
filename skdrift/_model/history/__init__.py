"""The long memory of an ensemble: its kept rows, and the trees that are fitted on them."""
