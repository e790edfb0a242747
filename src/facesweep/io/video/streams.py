"""Reading video from an address that the user gave. Nothing else in facesweep fetches one."""

import logging
import threading
import time
from collections.abc import Iterator
from typing import Any

import av
from av.video.reformatter import VideoReformatter

from facesweep.errors import ImageError
from facesweep.io.addresses import without_secrets
from facesweep.io.video.decoding import Decoder, naming_errors
from facesweep.io.video.display import Frame, Picture, shown

log = logging.getLogger(__name__)

_SILENCE_SECONDS = 10.0
"""A connection that says nothing for this long has dropped."""
_PAUSES = (0.25, 0.5, 1, 2, *[4] * 15)
"""Seconds before each attempt to reconnect: about a minute in all."""
_OPTIONS = {
    # No playlists, which name further addresses.
    "http": {
        "protocol_whitelist": "http,tcp",
        "format_whitelist": "mpjpeg,mjpeg,jpeg_pipe,h264,hevc,mpegts,mpeg,mov,matroska,flv,avi,asf,ogg",
        # These go on from the same byte of a file. A live stream is opened afresh.
        "reconnect": "1",
        "reconnect_delay_max": "4",
    },
    # Over TCP, no packets are lost and no further ports are opened.
    "rtsp": {"protocol_whitelist": "tcp", "rtsp_transport": "tcp", "allowed_media_types": "video"},
}


def _connect(address: str, name: str) -> Any:
    scheme, rest = address.split("://", 1)
    if scheme.lower() not in _OPTIONS:
        raise ImageError(f"{name}: only rtsp:// and http:// addresses can be read")
    options = _OPTIONS[scheme.lower()] | {"analyzeduration": "500000"}
    with naming_errors(name):
        try:
            return av.open(f"{scheme.lower()}://{rest}", container_options=options, timeout=_SILENCE_SECONDS)
        except av.error.ArgumentError:
            raise ImageError(f"{name}: it is not a video stream. Playlists, such as HLS, are not followed") from None


def _pictures(decoder: Decoder) -> Iterator[Picture]:
    def packets() -> Iterator[Any]:
        try:
            yield from decoder.container.demux()
        except OSError:
            if _has_length(decoder.container):
                raise
            # Without a length, hanging up is how a server ends. An empty packet gets the decoder's last frames.
            last = av.Packet()
            last.stream = decoder.stream
            yield last

    return decoder.pictures(packets())


def _has_length(container: Any) -> bool:
    return (container.size or 0) > 0


class _LiveStream:
    """A thread that decodes every frame as it arrives, and keeps only the newest."""

    def __init__(self, address: str, name: str, container: Any) -> None:
        self._address, self._name, self._count = address, name, 0
        self._newest: tuple[int, float, Picture] | None = None
        self._error: Exception | None = None
        self._started = 0.0
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._run, args=(container,), name="facesweep-stream", daemon=True)
        self._thread.start()

    def _run(self, container: Any) -> None:
        try:
            self._read_and_reconnect(container)
        except Exception as error:
            with self._changed:
                self._error = error
                self._changed.notify()

    def _read_and_reconnect(self, container: Any) -> None:
        failures = 0
        while not self._stopped.is_set():
            before, cause = self._count, "the server ended it"
            try:
                with container or _connect(self._address, self._name) as container, naming_errors(self._name):
                    self._read(container)
            except ImageError as error:
                if not self._count:
                    raise
                cause = str(error).removeprefix(f"{self._name}: ")
            container, failures = None, 0 if self._count > before else failures + 1
            if failures == len(_PAUSES):
                raise ImageError(f"{self._name}: the stream was lost and did not come back: {cause}")
            if not (failures or self._stopped.is_set()):
                log.warning(f"{self._name}: the stream dropped. Reconnecting")
            self._stopped.wait(_PAUSES[failures])

    def _read(self, container: Any) -> None:
        for picture in _pictures(Decoder(self._name, container)):
            if self._stopped.is_set():
                return
            # Some streams have no timestamps, and the others' start again with each connection.
            now = time.perf_counter()
            self._started = self._started or now
            with self._changed:
                self._newest, self._count = (self._count, now - self._started, picture), self._count + 1
                self._changed.notify()

    def newest(self, earliest: int) -> tuple[int, float, Picture]:
        """The number, time and picture of the newest frame, once that is number `earliest` or later."""
        with self._changed:
            while self._newest is None or self._newest[0] < earliest:
                if self._error:
                    raise self._error
                self._changed.wait(1)  # on Windows, Ctrl-C cannot end a wait
            return self._newest

    def close(self) -> None:
        self._stopped.set()
        self._thread.join(1)


def _live_frames(stream: _LiveStream, every: int) -> Iterator[Frame]:
    converter, earliest = VideoReformatter(), 0
    try:
        while True:
            number, seconds, picture = stream.newest(earliest)
            earliest = number + every
            yield Frame(number, seconds, picture.pixels(converter))
    finally:
        stream.close()


def stream_frames(address: str, every: int) -> Iterator[Frame]:
    name = without_secrets(address)
    container = _connect(address, name)
    with naming_errors(name):
        if not (_has_length(container) or container.duration):
            yield from _live_frames(_LiveStream(address, name, container), every)
            return
        with container:  # a recording waits for us, and has an end
            decoder = Decoder(name, container)
            yield from shown(_pictures(decoder), decoder.seconds, every)
            decoder.check_end()
