"""`Ledger`: rows that await their outcomes, and two learners that take those at different times."""
