"""The errors that bad input causes."""


class FacesweepError(Exception):
    """An input cannot be used. The message names it and gives the cause."""


class ImageError(FacesweepError, ValueError):
    """An image is missing, broken, too large or not an image."""


class ModelError(FacesweepError, ValueError):
    """A model is missing or broken, or cannot do what was asked of it."""


class DataError(FacesweepError, ValueError):
    """Training data is missing or unusable."""


class MissingExtraError(FacesweepError, ImportError):
    """A feature needs packages that are not installed."""


class OutputError(FacesweepError, OSError):
    """A result cannot be written, or writing it would destroy another file."""
