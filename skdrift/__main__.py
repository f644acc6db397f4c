"""``python -m skdrift``, which is the `skdrift` command."""

from skdrift._cli.command import main

if __name__ == "__main__":
    main()
