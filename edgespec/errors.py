"""Every error that edgespec raises on purpose. Each message is one line that names the cause."""


class EdgespecError(Exception):
    """The base of all edgespec errors; raised itself for failures that the caller didn't cause."""


class InputError(EdgespecError, ValueError):
    """An option, prompt, name or file that the caller gave can't be used."""


class UnknownModel(InputError):
    """A name is neither in the catalogue nor installed."""


class NotInstalled(InputError):
    """A model would have to be downloaded, and may not be."""


class PromptTooLong(InputError):
    """The prompt leaves the context no room for a reply."""


class Cancelled(EdgespecError):
    """The caller's event was set, or the engine was suspended."""
