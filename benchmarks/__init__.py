"""Measurements behind the manual, and the demo. Run them from the top of the checkout."""
