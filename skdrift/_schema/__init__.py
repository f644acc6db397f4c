"""The one reader: from arrays, frames and dicts to rows."""
