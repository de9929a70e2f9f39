"""The two ways in which the package refuses. Each message names its cause."""


class InputError(ValueError):
    """A file, a message or a setting cannot be used."""


class NotObservable(RuntimeError):
    """The data is well formed but does not determine a map."""

    PREFIX = "not observable: "

    def __str__(self) -> str:
        return self.PREFIX + str(self.args[0])
