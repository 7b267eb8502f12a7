"""The errors that nearkin raises. Each message names the value, its place and the remedy."""


class NearkinError(Exception):
    """The base of every error that nearkin raises on purpose."""


class OptionError(NearkinError, ValueError):
    """An option has a value that cannot be used, or contradicts another."""


class InputError(NearkinError, ValueError):
    """A source cannot be read, or could be read in more than one way."""


class OutputError(NearkinError):
    """A result cannot be written. Whatever stood at its path is unchanged."""
