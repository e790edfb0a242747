"""The errors that bad input causes."""

from collections.abc import Iterator
from contextlib import contextmanager


class FacesweepError(Exception):
    """An input cannot be used. The message names it and gives the cause."""


class ImageError(FacesweepError, ValueError):
    """An image is missing, broken, too large or not an image."""


class ModelError(FacesweepError, ValueError):
    """A model is missing or broken, or cannot do what was asked of it."""


class DataError(FacesweepError, ValueError):
    """Training data is missing or unusable."""


class SeveralClassesError(DataError):
    """The labels have several classes, where only one will do."""


class MissingExtraError(FacesweepError, ImportError):
    """A feature needs packages that are not installed."""


class OutputError(FacesweepError, OSError):
    """A result cannot be written, or writing it would destroy another file."""


def cause_of(error: Exception, otherwise: str) -> str:
    """The system's own words if it has any, or else `otherwise` with the error's."""
    if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
        return "there is not enough memory for it"
    return getattr(error, "strerror", None) or f"{otherwise} ({str(error).strip() or type(error).__name__})"


def naming(name: str, error: FacesweepError) -> FacesweepError:
    return error if name in str(error) else type(error)(f"{name}: {error}")


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Whatever goes wrong in the work on one of a job's files becomes an error that names it, so the job can go on."""
    try:
        yield
    except FacesweepError as error:
        raise naming(name, error) from None
    except Exception as error:
        raise ImageError(f"{name}: {cause_of(error, f'it caused a {type(error).__name__}')}") from None
