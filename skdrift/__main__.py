"""``python -m skdrift``, which is the `skdrift` command."""

from skdrift._report.command.main import main

if __name__ == "__main__":
    main()
