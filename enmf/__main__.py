"""`python -m enmf` is the `enmf` command."""

from enmf.launcher import main

if __name__ == "__main__":
    main()
