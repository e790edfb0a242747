"""The frames of whatever a user gives as a video."""

import os
from collections.abc import Iterator

from facesweep.io.addresses import is_address
from facesweep.io.folders import CAMERA_PREFIX
from facesweep.io.video.cameras import camera_frames
from facesweep.io.video.display import Frame
from facesweep.io.video.files import VideoFile
from facesweep.io.video.streams import stream_frames


def read_frames(source: str | os.PathLike[str] | VideoFile, every: int = 1) -> Iterator[Frame]:
    """One frame in `every` of a file, of "camera:0" or of an address. Only a string can be an address."""
    if isinstance(source, VideoFile):
        return source.frames(every)
    if is_address(source):
        return stream_frames(str(source), every)
    if os.fspath(source).startswith(CAMERA_PREFIX):
        return camera_frames(os.fspath(source), every)
    return VideoFile(source).frames(every)
