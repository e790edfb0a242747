"""The bundled photo."""

from pathlib import Path


def sample_photo() -> Path:
    """A photo to try things on: NASA's public-domain portrait of the astronaut Eileen Collins.

    Returns:
        The path of a 512×512 JPEG with one face.

    Example:
        >>> facesweep.sample_photo().name
        'astronaut.jpg'
    """
    return Path(__file__).with_name("astronaut.jpg")
