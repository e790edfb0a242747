"""Answer an uploaded photo with its faces as JSON. `application` suits any WSGI server.

python examples/web_service.py
curl --data-binary @photo.jpg http://127.0.0.1:8000
"""

import json
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import facesweep

LARGEST_UPLOAD = 20 << 20
detector = facesweep.load("face")  # threads may share it


def answer_to(request: WSGIEnvironment) -> tuple[str, dict[str, object]]:
    length = request.get("CONTENT_LENGTH", "")
    if not length.isdecimal() or int(length) > LARGEST_UPLOAD:
        return "400 Bad Request", {"error": f"send a photo of at most {LARGEST_UPLOAD >> 20} MB"}
    try:
        return "200 OK", detector.detect(request["wsgi.input"].read(int(length))).to_dict()
    except facesweep.ImageError as error:
        return "400 Bad Request", {"error": str(error)}


def application(request: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    status, answer = answer_to(request)
    start_response(status, [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]


if __name__ == "__main__":
    make_server("127.0.0.1", 8000, application).serve_forever()
