"""Failures that the user can remedy, shown without a traceback."""


class InputError(Exception):
    """Ends the run. The message names the file, the line, the cause and the remedy."""


class TraitError(Exception):
    """Fails one trait while the others finish. The message becomes its STATUS."""


class SettingError(InputError):
    """An option's value is wrong whatever the data, which on the command line is wrong usage."""
