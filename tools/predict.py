"""The same as `h2o-former predict`."""

import sys

from h2o_former.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
