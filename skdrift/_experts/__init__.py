"""The experts: each predicts a row's class in its own way, and knows nothing of the others."""
