"""What is predicted: checking labels, coding them, and their likelihood."""
