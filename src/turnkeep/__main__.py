"""`python -m turnkeep` is the `turnkeep` command."""

import sys

from turnkeep._cli import main

if __name__ == "__main__":
    sys.exit(main())
