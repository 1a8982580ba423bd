"""What can be wrong with a caller's input. The message names the cause and the field."""


class InputError(Exception):
    """A body or a parameter cannot be used at all."""


class UnsupportedFormatError(InputError):
    """The body is recognised, and is in a format that the server never reads."""


class TooLargeError(InputError):
    """The body is past a stated limit."""


class TooManyPointsError(InputError):
    """The reply would be past a stated limit."""


class RejectedReportError(Exception):
    """One report cannot be stored; the rest of its batch is unaffected."""


class SilentPoolError(Exception):
    """Nothing live stands behind an answer, so a zero would be a guess."""
