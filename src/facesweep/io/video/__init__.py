"""Reading video as a player shows it, and writing an edited copy. It needs the `video` extra."""

from facesweep.extras import require_extra

require_extra("video")

from facesweep.io.video.display import Frame  # noqa: E402
from facesweep.io.video.files import VideoFile  # noqa: E402
from facesweep.io.video.sources import read_frames  # noqa: E402
from facesweep.io.video.writing import CONTAINERS, Encoding, container_format, rewrite, video_mark  # noqa: E402
