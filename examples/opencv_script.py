"""A script for OpenCV 4 that runs on OpenCV 5, with no XML file. It needs opencv-python.

python examples/opencv_script.py [PHOTO]
"""

import sys

import cv2

import facesweep.opencv

facesweep.opencv.install()

image = cv2.imread(sys.argv[1] if len(sys.argv) > 1 else str(facesweep.sample_photo()))
faces = cv2.CascadeClassifier("face").detectMultiScale(image, flags=cv2.CASCADE_SCALE_IMAGE, minSize=(30, 30))
for x, y, width, height in faces:
    cv2.rectangle(image, (x, y), (x + width, y + height), (0, 255, 0), 2)
cv2.imwrite("faces.jpg", image)
print(f"Faces marked in faces.jpg: {len(faces)}")
