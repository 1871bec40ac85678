"""The same as `h2o-former benchmark`."""

import sys

from h2o_former.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["benchmark", *sys.argv[1:]]))
