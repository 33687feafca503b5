"""`python -m enmf` is the `enmf` command."""

from enmf.cli.main import main

if __name__ == "__main__":
    main()
