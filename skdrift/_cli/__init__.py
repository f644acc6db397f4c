"""The `skdrift` command."""
