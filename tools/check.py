"""The same as `h2o-former check`."""

import sys

from h2o_former.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["check", *sys.argv[1:]]))
