"""Online classifiers that follow a changing concept, with nothing to tune."""
