"""Series: each key's past targets, from which its rows get more columns and a scale."""
