"""The experts that draw curved boundaries, all from one window of recent rows."""
