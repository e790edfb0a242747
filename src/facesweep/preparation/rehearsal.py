"""Calling every kernel that detecting and redacting use, as only a call shows the types that it is compiled for."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from facesweep.detector import load
from facesweep.errors import MissingExtraError
from facesweep.io.images import read_pixels
from facesweep.io.writing import Output
from facesweep.models.catalogue import bundled_models
from facesweep.opencv import CascadeClassifier
from facesweep.redaction.functions import redact
from facesweep.samples import sample_photo

_CASCADE = """<opencv_storage><cascade>
<stageType>BOOST</stageType><featureType>{}</featureType><height>20</height><width>20</width>
<stages><_><stageThreshold>0</stageThreshold><weakClassifiers>
<_><internalNodes>0 -1 0 {}</internalNodes><leafValues>{}</leafValues></_>
</weakClassifiers></_></stages>
<features><_>{}</_></features>
</cascade></opencv_storage>"""
_CASCADES = {
    "haar.xml": _CASCADE.format("HAAR", "0.1", "-1 1", "<rects><_>0 0 20 20 -1</_><_>0 10 20 10 2</_></rects>"),
    "lbp.xml": _CASCADE.format("LBP", "1 0 0 0 0 0 0 0", "1 -1", "<rect>0 0 6 6</rect>"),
}


def _rehearse_video() -> None:
    with suppress(MissingExtraError):  # then no video will be read either
        from facesweep.io.video.tone_mapping import tone_mapped

        tone_mapped(np.zeros((2, 2, 3), np.uint16), transfer=0, is_bt2020=True)


def rehearse(models: tuple[str, ...] = ()) -> None:
    """With the bundled models, both kinds of OpenCV's cascades, and these."""
    colour = read_pixels(sample_photo())[::2, ::2]
    grey = colour[..., 1].copy()
    with tempfile.TemporaryDirectory() as folder:
        cascades = [str(Path(folder, name)) for name in _CASCADES]
        for cascade, text in zip(cascades, _CASCADES.values(), strict=True):
            Output(Path(cascade)).write(text.encode())
        for detector in map(load, [*models, *cascades, *bundled_models()]):
            for pixels in (colour, grey, grey // 4, grey[:1, :1]):  # a dim photo is stretched first
                detector.detect(pixels, threads=1)
                detector.detect(pixels, min_size=40, threshold=0, threads=2, rotations=True, bgr=True)
                detector.classify([pixels])
        for pixels in (colour, grey):
            CascadeClassifier(cascades[0]).detectMultiScale(pixels)
        redact(sample_photo(), Path(folder, "covered.jpg"))
    _rehearse_video()
