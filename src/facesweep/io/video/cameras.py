"""Reading a camera that is plugged into this computer."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import av

from facesweep.errors import ImageError
from facesweep.io.folders import CAMERA_PREFIX
from facesweep.io.video.decoding import Decoder, naming_errors
from facesweep.io.video.display import Frame, shown

_CAMERAS = {"linux": ("v4l2", "/dev/video{}"), "darwin": ("avfoundation", "{}:none"), "win32": ("dshow", "video={}")}
# AVFoundation opens only at the highest rate of one of the camera's modes, and FFmpeg's default of 29.97 seldom is one.
_MAC_RATES = ("30", "30000/1001", "25", "60", "60000/1001", "50", "24", "20", "15", "10", "5")
_RETRY_SECONDS, _MOST_RETRIES = 0.005, 2000


def _open(name: str) -> Any:
    driver, device = _CAMERAS.get(sys.platform, _CAMERAS["linux"])
    device = device.format(name.removeprefix(CAMERA_PREFIX))
    for rate in _MAC_RATES if driver == "avfoundation" else ():
        with suppress(OSError):
            return av.open(device, format=driver, options={"framerate": rate})
    return av.open(device, format=driver)


def _packets(name: str, container: Any) -> Iterator[Any]:
    """AVFoundation does not wait for the next frame: it says EAGAIN, which ends `demux`."""
    retries = 0
    while retries < _MOST_RETRIES:
        try:
            for packet in container.demux():
                retries = 0
                yield packet
            return
        except BlockingIOError:
            retries += 1
            time.sleep(_RETRY_SECONDS)
    raise ImageError(f"{name}: the camera gives no frames")


def camera_frames(name: str, every: int) -> Iterator[Frame]:
    with naming_errors(name), _open(name) as container:
        decoder = Decoder(name, container)
        yield from shown(decoder.pictures(_packets(name, container)), decoder.seconds, every)
