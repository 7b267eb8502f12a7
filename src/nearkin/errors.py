"""The errors that nearkin raises. Each message names the value, its place and the remedy."""

import os


class NearkinError(Exception):
    """The base of every error that nearkin raises on purpose."""


class OptionError(NearkinError, ValueError):
    """An option has a value that cannot be used, or contradicts another."""


class InputError(NearkinError, ValueError):
    """A source cannot be read, or could be read in more than one way."""


class OutputError(NearkinError):
    """A result cannot be written. Whatever stood at its path is unchanged."""


def damaged(path: str, cause: str) -> InputError:
    """For a file of an index."""
    remedy = "Restore the index from a copy, or add its sources to a new one."
    if not path.endswith(".sqlite"):
        folder = os.path.dirname(path)
        remedy = f"nearkin add {folder} --rebuild makes it again from the stored texts."
    return InputError(f"{path} is damaged: {cause}. {remedy}")
