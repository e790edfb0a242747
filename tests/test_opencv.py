import contextlib
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from helpers import damaged, finds, texture
from opencv_helpers import assert_same, rows
from PIL import ImageDraw, ImageFont

import facesweep
from facesweep import opencv
from facesweep.boxes import from_xywh, overlaps
from facesweep.models.catalogue import stock_cascades
from facesweep.threads import spans

STOCK = stock_cascades()
DEFAULT = STOCK["haarcascade_frontalface_default"]


def test_the_golden_case(bgr):
    classifier = opencv.CascadeClassifier(opencv.data.haarcascades + "haarcascade_frontalface_default.xml")
    boxes, expected = classifier.detectMultiScale(bgr), cv2.CascadeClassifier(str(DEFAULT)).detectMultiScale(bgr)
    assert boxes.dtype == np.int32 and rows(boxes) == rows(expected)
    assert overlaps(from_xywh(boxes), from_xywh(np.array([[177, 66, 95, 95]]))).max() > 0.9
    assert classifier.getOriginalWindowSize() == (24, 24) and not classifier.empty()


@pytest.fixture(scope="module")
def with_number_plate(portrait):
    """BGR pixels in which every stock cascade finds something."""
    picture = portrait.copy()
    pen = ImageDraw.Draw(picture)
    pen.rectangle((300, 440, 500, 510), (50, 50, 50))
    pen.rectangle((330, 460, 470, 490), "white", "black", 2)
    pen.text((400, 475), "A123BC 77", "black", ImageFont.load_default(25), "mm")
    return np.asarray(picture)[..., ::-1].copy()


@pytest.mark.parametrize("name", STOCK)
def test_every_stock_cascade_gives_identical_results(name, with_number_plate):
    ours, theirs = opencv.CascadeClassifier(name), cv2.CascadeClassifier(str(STOCK[name]))
    assert assert_same(ours, theirs, with_number_plate, minNeighbors=0) > 0


@pytest.mark.parametrize("name", STOCK)
def test_every_stock_cascade_groups_identically_with_lower_thresholds(name, bgr, tmp_path):
    """As they are, several find too little to group. With lower thresholds, many windows go through every stage."""
    image, text = bgr[:502:2, ::2], STOCK[name].read_text()
    settings = {"scaleFactor": 1.21, "minNeighbors": 1, "minSize": (22, 22), "maxSize": (120, 150)}
    for _ in range(12):
        text = re.sub(r"(<stage_?[tT]hreshold>)([^<]+)", lambda match: f"{match[1]}{float(match[2]) - 0.5}", text)
        (tmp_path / "lowered.xml").write_text(text)
        theirs = cv2.CascadeClassifier(str(tmp_path / "lowered.xml"))
        if len(theirs.detectMultiScale(image, **settings)) >= 3:
            break
    assert assert_same(opencv.CascadeClassifier(tmp_path / "lowered.xml"), theirs, image, **settings) >= 3


def test_lbp_cascades_are_among_those_compared():
    if not any(name.startswith("lbp") for name in STOCK):
        pytest.skip("OpenCV's LBP cascades are absent; Debian's opencv-data has them")
    assert finds(facesweep.detect(facesweep.sample_photo(), "lbpcascade_frontalface"))


def loosened(tmp_path, name, stages):
    """A stock cascade's first stages, which pass windows everywhere and so show every difference in the scan."""
    from xml.etree import ElementTree

    tree = ElementTree.parse(STOCK[name])
    del tree.getroot()[0].find("stages")[stages:]
    (tmp_path / "loose.xml").write_bytes(b'<?xml version="1.0"?>\n' + ElementTree.tostring(tree.getroot()))
    return tmp_path / "loose.xml"


@pytest.mark.parametrize("name", ["haarcascade_frontalface_alt2", "haarcascade_smile", "haarcascade_fullbody"])
def test_odd_geometries_and_settings(name, tmp_path, random):
    path = loosened(tmp_path, name, 2)
    ours, theirs, total = opencv.CascadeClassifier(path), cv2.CascadeClassifier(str(path)), 0
    for _ in range(60):
        image = texture(random, *random.integers(10, 110, 2)) // random.choice([1, 1, 5])
        total += assert_same(
            ours,
            theirs,
            np.dstack([image] * random.choice([1, 3, 4])).astype(np.uint8),
            scaleFactor=random.choice([1.05, 1.1, 1.3, 2.0]),
            minNeighbors=int(random.choice([0, 0, 1, 3])),
            minSize=random.choice([0, 0, 30, 70], 2).tolist(),
            maxSize=random.choice([0, 0, 25, 60], 2).tolist(),
            flags=opencv.CASCADE_FIND_BIGGEST_OBJECT,
        )
    assert total > 1000


def large_feature(kind, random):
    """A node's threshold or subset, and its feature in a window of 90×90."""
    x, y, width, height = *random.integers(0, 10, 2), *random.integers(4, 27, 2)
    if kind == "LBP":
        return " ".join(map(str, random.integers(-(2**31), 2**31, 8))), f"<rect>{x} {y} {width} {height}</rect>"
    rectangles = f"<_>{x + 27} {y} {2 * width} {height} -1</_><_>{x + 27} {y} {width} {height} 2</_>"
    return random.normal(0, 0.003), f"<rects>{rectangles}</rects><tilted>{random.integers(2)}</tilted>"


@pytest.mark.parametrize("kind", ["HAAR", "LBP"])
def test_large_features_and_leaves_of_very_different_sizes(kind, bgr, tmp_path, random):
    tests, features = zip(*(large_feature(kind, random) for _ in range(60)), strict=True)
    leaves = random.choice([-1, 1], (60, 1)) * [1, -1] * 10 ** random.uniform(-4, 1, (60, 2))
    stumps = [
        f"<_><internalNodes>0 -1 {number} {test}</internalNodes><leafValues>{left} {right}</leafValues></_>"
        for number, (test, (left, right)) in enumerate(zip(tests, leaves, strict=True))
    ]
    stages = "".join(
        f"<_><stageThreshold>{leaves[run].mean(1).sum()}</stageThreshold>"
        f"<weakClassifiers>{''.join(stumps[run])}</weakClassifiers></_>"
        for run in spans(60, 12)
    )
    (path := tmp_path / "large.xml").write_text(
        f'<?xml version="1.0"?>\n<opencv_storage><cascade><stageType>BOOST</stageType><featureType>{kind}</featureType>'
        f"<height>90</height><width>90</width><featureParams><maxCatCount>{256 * (kind == 'LBP')}</maxCatCount>"
        f"</featureParams><stages>{stages}</stages><features><_>{'</_><_>'.join(features)}</_></features>"
        "</cascade></opencv_storage>"
    )
    ours, theirs = opencv.CascadeClassifier(path), cv2.CascadeClassifier(str(path))
    assert assert_same(ours, theirs, bgr[:400, :400], scaleFactor=1.5, minNeighbors=0) > 50


@pytest.mark.slow
def test_research_photos_give_identical_results(data):
    photos = sorted((data / "fddb_dev/images").iterdir())[:: 575 // len(STOCK)]
    total = 0
    for path, photo in zip(STOCK.values(), photos, strict=False):
        total += assert_same(opencv.CascadeClassifier(path), cv2.CascadeClassifier(str(path)), cv2.imread(str(photo)))
    assert total > 10


def test_group_rectangles(random):
    for threshold in (0, 1, 2, 4) * 10:
        seeds = random.integers(5, 90, (8, 4))
        rectangles = (seeds[random.integers(8, size=60)] + random.integers(-3, 4, (60, 4))).tolist()
        eps = random.choice([0.1, 0.2, 0.5])
        pair = opencv.groupRectangles(rectangles, threshold, eps), cv2.groupRectangles(rectangles, threshold, eps)
        assert all(map(np.array_equal, *pair, strict=True))
    assert opencv.groupRectangles([], 1) == ((), ())


def test_empty_results_are_opencvs(bgr):
    ours, theirs = opencv.CascadeClassifier(DEFAULT), cv2.CascadeClassifier(str(DEFAULT))
    for call in ("detectMultiScale", "detectMultiScale2", "detectMultiScale3"):
        assert getattr(ours, call)(bgr[:9, :9]) == getattr(theirs, call)(bgr[:9, :9])


def test_it_is_thread_safe_stable_and_pickles(bgr):
    classifier = opencv.CascadeClassifier(DEFAULT)
    with ThreadPoolExecutor(4) as pool:
        copies = [classifier] * 6 + [pickle.loads(pickle.dumps(classifier))]
        results = list(pool.map(lambda each: each.detectMultiScale(bgr, minNeighbors=0).tolist(), copies))
    assert len(results[0]) > 20 and all(result == results[0] for result in results)


def test_clear_errors(bgr):
    with pytest.raises(facesweep.ImageError, match="None"):
        opencv.CascadeClassifier(DEFAULT).detectMultiScale(None)
    with pytest.raises(facesweep.ImageError, match="uint8"):
        opencv.CascadeClassifier(DEFAULT).detectMultiScale(bgr / 255)
    with pytest.raises(ValueError, match="scaleFactor"):
        opencv.CascadeClassifier(DEFAULT).detectMultiScale(bgr, 1.0)
    with pytest.raises(facesweep.ModelError, match="empty"):
        opencv.CascadeClassifier().detectMultiScale(bgr)


BOMB = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;&a;">]><opencv_storage>&b;</opencv_storage>'


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:50_000], "cut short"),
        (lambda text: "<!DOCTYPE html><html><body>GitHub</body></html>", "web pages"),
        (lambda text: "<html></html>", "not an OpenCV cascade"),
        (lambda text: BOMB, "entity bombs"),
        (lambda text: text.replace("0 -1 0 ", "0 -1 99999 ", 1), "feature index is out of range"),
        (lambda text: text.replace("6 4 12 9 -1.", "16 4 12 9 -1.", 1), "outside the window"),
        (lambda text: text.replace(">HAAR<", ">HOG<"), "HOG"),
    ],
)
def test_bad_xml(tmp_path, change, cause):
    (tmp_path / "bad.xml").write_text(change(DEFAULT.read_text()))
    with pytest.raises(facesweep.ModelError, match=f"bad.xml: .*{cause}"):
        opencv.CascadeClassifier(tmp_path / "bad.xml")


@pytest.mark.parametrize("name", ["haarcascade_license_plate_rus_16stages", "exported", "lbpcascade_silverware"])
def test_fuzzed_xml_is_refused_or_runs(name, tmp_path, random, bgr):
    from facesweep.inspection.facts import _cut_short
    from facesweep.io.writing import Output
    from facesweep.opencv.export import write_cascade

    if name == "exported":  # small, with trees and tilted features
        write_cascade(
            list(_cut_short(facesweep.load("haarcascade_lefteye_2splits").model))[2][1], Output(tmp_path / "seed.xml")
        )
    elif name not in STOCK:
        pytest.skip("OpenCV's LBP cascades are absent")
    data, ran = b" ".join(STOCK.get(name, tmp_path / "seed.xml").read_bytes().split()), 0
    for _ in range(300):
        words = data.split(b" ")
        words[random.integers(len(words))] = random.choice([b"-1", b"0", b"2", b"19", b"300", b"1e40", b"nan", b""])
        (tmp_path / "fuzzed.xml").write_bytes(b" ".join(words) if random.random() < 0.7 else damaged(data, random))
        with contextlib.suppress(facesweep.ModelError):
            opencv.CascadeClassifier(tmp_path / "fuzzed.xml").detectMultiScale(bgr[:90, :90])
            ran += 1
    assert 0 < ran < 300


def test_stock_cascades_run_natively_without_importing_opencv():
    script = (
        "import sys, facesweep as f; print(len(f.detect(f.sample_photo(), 'haarcascade_eye')), 'cv2' in sys.modules)"
    )
    count, imported = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split()
    assert int(count) >= 2 and imported == b"False"
    assert finds(facesweep.detect(facesweep.sample_photo(), DEFAULT))
