"""The one exception that reports a mistake in input or set-up."""


class FhadvError(ValueError):
    """Its message is one line that names the cause and, where there is one, the fix."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise FhadvError(message)


def plain(text: object) -> str:
    """Text from a user's file must not move the terminal's cursor or start a new line."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def describe(error: BaseException) -> str:
    """One line for a user: our own message as it is, any other with its type."""
    text = " ".join(plain(error).split())
    return text if isinstance(error, FhadvError | OSError) else f"{type(error).__name__}: {text}"
