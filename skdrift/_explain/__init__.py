"""What each of the user's columns added to a forecast."""
