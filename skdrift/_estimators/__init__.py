"""scikit-learn's estimators: thin public classes over a model, and the trackers."""
