"""Count the faces in every photo below a folder, on every core, going on past unreadable files.

python examples/count_faces.py [FOLDER]
"""

import sys

import facesweep

if __name__ == "__main__":  # worker processes may import this file
    folder = sys.argv[1] if len(sys.argv) > 1 else facesweep.sample_photo().parent
    for result in facesweep.detect_many(facesweep.find_images(folder), min_size="5%"):
        print(result.error or f"{result.image}: {len(result.detections)}")
