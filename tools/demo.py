"""The same as `h2o-former demo`."""

import sys

from h2o_former.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))
