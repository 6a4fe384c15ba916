"""The one exception that reports a mistake in input or set-up."""


class FhadvError(ValueError):
    """Its message is one line that names the cause and, where there is one, the fix."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise FhadvError(message)


def describe(error: BaseException) -> str:
    """One line for a user: our own message as it is, any other with its type."""
    text = " ".join(str(error).split())
    return text if isinstance(error, FhadvError | OSError) else f"{type(error).__name__}: {text}"
