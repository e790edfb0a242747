"""GStreamer's RTSP server on loopback. Run it with Debian's Python: PORT USER PASSWORD. It prints its port."""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")

from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

port, user, password = sys.argv[1:]
Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    "videotestsrc is-live=true ! video/x-raw,width=64,height=48,framerate=25/1"
    " ! vp8enc deadline=1 keyframe-max-dist=5 ! rtpvp8pay name=pay0"
)
factory.add_role_from_structure(
    Gst.Structure.new_from_string("viewer,media.factory.access=true,media.factory.construct=true")
)
token, guard = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
token.set_string("media.factory.role", "viewer")
guard.add_basic(GstRtspServer.RTSPAuth.make_basic(user, password), token)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(guard)
server.get_mount_points().add_factory("/camera", factory)
assert server.attach(None)
print(server.get_bound_port(), flush=True)
loop = GLib.MainLoop()
GLib.timeout_add_seconds(120, loop.quit)  # so that it does not outlive a test that was killed
loop.run()
