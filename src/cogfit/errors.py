"""The one error that users are meant to see."""

from cogfit.words import harmless


class InputError(ValueError):
    """A file or a setting cannot be used. The message says where, why and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(harmless(message))
