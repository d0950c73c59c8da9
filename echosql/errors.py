"""One family of exceptions. Each message names the cause and the remedy."""


class EchoError(Exception):
    """A failure that the user can act on."""


class InputError(EchoError, ValueError):
    """Documents, names or a hierarchy that cannot be used as they are."""


class SettingError(EchoError, ValueError):
    """An option or setting that is unknown or out of range."""


class ModelError(EchoError):
    """A model file that is missing, damaged, foreign or cannot be written."""


def damaged(what: str) -> ModelError:
    """For tables that training cannot have written."""
    return ModelError(f"The model is damaged: {what}. Train it again.")


class LimitError(EchoError):
    """A job past a stated limit, or too large for the memory allowed."""


class MissingExtraError(EchoError, ImportError):
    """A feature whose optional packages are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)  # What a pickle keeps, on its way from a worker.

    def __str__(self) -> str:
        feature, extra = self.args
        return (
            f"{feature} needs the '{extra}' extra. "
            f'In the echosql folder, run: pip install ".[{extra}]"'
        )
