"""What a program that imports facesweep relies on."""

import io
import json
import os
import tempfile

import numpy as np
import pytest

import facesweep

SAMPLE = facesweep.sample_photo()


def test_a_file_object_stays_open_and_in_place():
    with tempfile.SpooledTemporaryFile() as upload:
        upload.write(SAMPLE.read_bytes())
        upload.seek(7)
        faces = facesweep.detect(upload)
        assert len(faces) == 1 and faces == facesweep.detect(SAMPLE) and upload.tell() == 7
        assert facesweep.crop(upload, faces) == facesweep.crop(SAMPLE, faces)


def test_a_stream_that_cannot_seek(portrait):
    encoded, (reading, writing) = io.BytesIO(), os.pipe()
    portrait.reduce(8).save(encoded, "JPEG")
    os.write(writing, encoded.getvalue())
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        assert facesweep.detect(pipe).image_size == (64, 64)


def test_unusable_file_objects_are_named():
    with SAMPLE.open() as text, pytest.raises(facesweep.ImageError, match=r"astronaut\.jpg: .*binary mode"):
        facesweep.detect(text)
    with pytest.raises(facesweep.ImageError, match="not an image"):
        facesweep.detect(io.BytesIO(b"hello"))
    with pytest.raises(TypeError, match="many images"):
        facesweep.detect_many(io.BytesIO(SAMPLE.read_bytes()))


def test_to_dict_is_the_commands_json_line(run):
    line = json.loads(run("detect", SAMPLE, "--format", "jsonl").stdout)
    assert line == {"image": str(SAMPLE), **json.loads(json.dumps(facesweep.detect(SAMPLE).to_dict()))}
    assert facesweep.detect(np.zeros((9, 7))).to_dict() == {"width": 7, "height": 9, "detections": []}


@pytest.mark.parametrize("function", [facesweep.crop, facesweep.draw])
def test_pictures_of_bgr_arrays_and_of_one_detection(function, portrait):
    rgb, grey = np.asarray(portrait), np.asarray(portrait.convert("L"))
    faces = facesweep.detect(rgb)
    expected = function(rgb, faces)
    assert function(rgb[..., ::-1], faces, bgr=True) == expected != function(rgb[..., ::-1], faces)
    assert function(rgb, faces[0]) == expected == function(portrait, faces, bgr=True)
    assert function(grey, faces, bgr=True) == function(grey, faces)


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="iuo"):
        facesweep.evaluate("labels.csv", detections="theirs.jsonl", iuo=0.3)
