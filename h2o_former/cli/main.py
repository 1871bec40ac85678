"""The `h2o-former` command. It imports nothing heavy until a command runs."""

import logging
import sys
from collections.abc import Sequence

from h2o_former.cli.parser import make_parser
from h2o_former.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    # timm warns that a backbone leaves its ImageNet head unused.
    logging.getLogger("timm").setLevel(logging.ERROR)
    from h2o_former.cli import commands

    try:
        getattr(commands, options.command)(options)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    return 0


def _fail(message: str, status: int = 1) -> int:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return status
