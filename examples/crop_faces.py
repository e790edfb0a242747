"""Save each face of a photo as a square picture of its own.

python examples/crop_faces.py [PHOTO]
"""

import sys

import facesweep

photo = sys.argv[1] if len(sys.argv) > 1 else facesweep.sample_photo()
faces = facesweep.detect(photo)
for number, (face, picture) in enumerate(
    zip(faces, facesweep.crop(photo, faces, margin=0.2, size=160), strict=True), 1
):
    picture.save(f"face-{number}.jpg")
    print(f"face-{number}.jpg has a score of {face.score:.2f}")
