"""`skerry lab`."""

import sys

from skerry.lab._cli import main

sys.exit(main(sys.argv[1:]))
