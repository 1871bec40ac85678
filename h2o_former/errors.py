"""The one error that users are meant to see."""


class InputError(Exception):
    """A fault in a file, config or argument. Its message is one line: where, then why."""
