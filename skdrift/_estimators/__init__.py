"""The scikit-learn face: input checks, labels, and thin public classes over the learners."""
