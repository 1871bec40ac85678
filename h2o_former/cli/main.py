"""The `h2o-former` command. It imports nothing heavy until a command runs."""

import logging
import signal
import sys
from collections.abc import Sequence

from h2o_former.cli.parser import make_parser
from h2o_former.errors import InputError, Interrupted


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    # timm warns that a backbone leaves its ImageNet head unused.
    logging.getLogger("timm").setLevel(logging.ERROR)
    default_handler = signal.signal(signal.SIGTERM, _interrupt)
    try:
        from h2o_former.cli import commands

        getattr(commands, options.command)(options)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt as stop:
        number, *saved = stop.args or [signal.SIGINT]
        return _fail(
            f"interrupted; --resume carries on from {saved[0]}" if saved else "interrupted", 128 + number
        )
    finally:
        signal.signal(signal.SIGTERM, default_handler)
    return 0


def _interrupt(number: int, _: object) -> None:
    """Unwinding removes partial files, which the default for SIGTERM would leave."""
    raise Interrupted(number)


def _fail(message: str, status: int = 1) -> int:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    return status
