"""Failures that the user can remedy, shown without a traceback."""


class InputError(Exception):
    """Ends the run. The message names the file, the line, the cause and the remedy."""


class TraitError(Exception):
    """Fails one trait while the others finish. The message becomes its STATUS."""


class SettingError(InputError):
    """An option's value is wrong whatever the data, which on the command line is wrong usage."""


def pass_on_interrupt(error: BaseException) -> None:
    """A signal that arrives while a kernel returns its arrays comes out as the cause of a SystemError."""
    cause: BaseException | None = error
    while isinstance(cause, SystemError):
        cause = cause.__cause__
        if cause and not isinstance(cause, Exception):
            raise cause from None
