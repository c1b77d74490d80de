"""`python -m posetk`."""

from posetk.cli import main

if __name__ == "__main__":
    main()
