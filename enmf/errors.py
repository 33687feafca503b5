"""The one exception for a user's mistake."""


class InputError(ValueError):
    """Bad data, a bad setting or a bad file. The message is one line that names the cause."""
