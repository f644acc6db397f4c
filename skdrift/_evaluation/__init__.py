"""Replaying rows through a model of any library, and scoring what it said."""
