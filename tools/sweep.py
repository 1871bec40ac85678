"""The same as `h2o-former sweep`."""

import sys

from h2o_former.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["sweep", *sys.argv[1:]]))
