"""`python -m bise`."""

from bise.cli import main

if __name__ == "__main__":
    main()
