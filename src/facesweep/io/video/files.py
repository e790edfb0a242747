"""Reading a video file, and learning on the way what a copy of it must know."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import av

from facesweep.errors import ImageError
from facesweep.io.addresses import without_secrets
from facesweep.io.video.cuts import sign_of_a_cut
from facesweep.io.video.decoding import Decoder, cut_short, is_matroska, is_transport_stream, naming_errors
from facesweep.io.video.display import Frame, Picture, shown

_LONG_BEFORE_THE_START = -(10**9)


@dataclass
class Survey:
    """What is known of a file only once it has been read to its end."""

    start: float = 0.0
    """The time of its first frame."""
    sizes: set[tuple[int, int]] = field(default_factory=set)
    colours: tuple[int, int] = (0, 0)
    has_captions: bool = False
    is_hdr: bool = False
    offsets: list[float] = field(default_factory=list)

    def note(self, picture: Picture, time: float) -> None:
        if not self.sizes:
            self.start, self.colours = time, picture.colours
        self.sizes.add(picture.size)
        self.is_hdr |= picture.is_hdr
        self.has_captions |= picture.frame.side_data.get("A53_CC") is not None


def _open_container(file: BinaryIO, **options: str) -> Any:
    # With no protocol to use, a playlist in disguise can open neither an address nor another file.
    options["protocol_whitelist"] = "none"
    container = av.open(file, "r", container_options=options)
    if not (is_transport_stream(container) and file.seekable()):
        return container
    # A clip that was joined on may number its streams differently. Only this format takes the option.
    container.close()
    file.seek(0)
    return av.open(file, "r", "mpegts", container_options=options | {"merge_pmt_versions": "1"})


class VideoFile:
    """A file that can be read more than once. Its faults are told at the end of the first reading."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self.name = Path(path), without_secrets(os.fspath(path))
        self._survey: Survey | None = None
        self._is_used_up = False
        """A pipe can be read only once."""

    @contextmanager
    def opened(self, **options: str) -> Iterator[Any]:
        """Its container."""
        if self._is_used_up:
            raise ImageError(f"{self.name}: a copy needs a file that can be read twice, not a pipe")
        with naming_errors(self.name):
            file = self._path.open("rb")
        self._is_used_up = not file.seekable()
        with file:
            with naming_errors(self.name):
                try:
                    container = _open_container(file, **options)
                except av.FFmpegError as error:
                    if sign := self._sign_of_a_cut():
                        raise cut_short(self.name, sign) from None
                    if isinstance(error, av.error.ArgumentError):
                        raise ImageError(
                            f"{self.name}: it is damaged, or a playlist, which is never followed"
                        ) from None
                    raise
            with container:
                yield container

    def frames(self, every: int = 1) -> Iterator[Frame]:
        with self.opened() as container, naming_errors(self.name):
            decoder = Decoder(self.name, container)
            yield from shown(self._surveyed(decoder), decoder.seconds, every)

    def survey(self) -> Survey:
        """It reads the file, unless `frames` has."""
        if self._survey is None:
            with self.opened() as container:
                for _ in self._surveyed(Decoder(self.name, container)):
                    pass
        assert self._survey is not None
        return self._survey

    def packets(self, container: Any) -> Iterator[Any]:
        with naming_errors(self.name):
            hidden = self._packets_before_zero if is_matroska(container) and not self._is_used_up else ()
            for number, packet in enumerate(container.demux()):
                if number in hidden:
                    packet.pts = packet.dts = _LONG_BEFORE_THE_START
                yield packet

    @cached_property
    def _packets_before_zero(self) -> set[int]:
        """Matroska does not play these. FFmpeg drops their timestamps, and then makes up others from zero."""
        numbers, started = set(), set()
        with self.opened(fflags="nofillin", probesize="32") as container:
            early = itertools.takewhile(
                lambda each: each.size and (each.pts or 0) * each.time_base < 2, container.demux()
            )
            for number, packet in enumerate(early):
                if packet.pts is not None:
                    started.add(packet.stream.index)
                elif packet.stream.type == "video" or packet.stream.index not in started:  # laced sound has none either
                    numbers.add(number)
        return numbers

    def _surveyed(self, decoder: Decoder) -> Iterator[Picture]:
        survey = Survey(offsets=decoder.offsets)
        for picture in decoder.pictures(self.packets(decoder.container)):
            survey.note(picture, decoder.seconds(picture))
            yield picture
        if self._survey is None:
            decoder.check_end(self._sign_of_a_cut(is_transport_stream(decoder.container)))
        self._survey = survey

    def _sign_of_a_cut(self, is_transport_stream: bool = False) -> str:
        if self._is_used_up:
            return ""
        with naming_errors(self.name), self._path.open("rb") as file:
            return sign_of_a_cut(file, is_transport_stream)
