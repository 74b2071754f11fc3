"""`python -m kref.cli` is `kref`."""

from kref.cli.main import main

if __name__ == "__main__":
    main()
