"""The page's server. It is for the browser of this machine, and for nobody else."""

import logging
import socket
from collections.abc import Sequence
from typing import Any

import waitress
from flask import Flask, Response, abort, request
from werkzeug.exceptions import RequestEntityTooLarge

from zoo.console import printable
from zoo.demo import replies
from zoo.demo.views import View
from zoo.errors import ZooError

HOST = "127.0.0.1"
_MOST_MEGABYTES = 200
# With these, the browser itself refuses to load anything from elsewhere, or to send anything there.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "connect-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def listen(port: int) -> socket.socket:
    """A socket on loopback. Port 0 means any free one."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise ZooError(
            f"Port {port} is in use or not allowed. Give another --port, or leave it out."
        ) from error


def serve(app: Flask, listener: socket.socket) -> None:
    """Answer until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever one waits.
    waitress.create_server(app, sockets=[listener]).run()


def make_app(views: Sequence[View]) -> Flask:
    """It serves the files in `static`, and has no route that takes a path or an address."""
    app = Flask(__name__)
    # A web site that points a name of its own at 127.0.0.1 is refused by that name.
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
    app.config["MAX_CONTENT_LENGTH"] = _MOST_MEGABYTES * 10**6
    described = [replies.describe(view) for view in views]

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/views")
    def list_views() -> list[dict[str, Any]]:
        return described

    @app.post("/views/<int:number>/<any(answers, heat):wanted>")
    def reply(number: int, wanted: str) -> dict[str, Any]:
        if request.origin not in (None, request.host_url.rstrip("/")):
            abort(403)  # The request comes from another site's page in the same browser.
        if number >= len(views):
            abort(404)
        upload = replies.Upload(request.get_data(), _file_name(), "mirrored" in request.args)
        return (replies.heat if wanted == "heat" else replies.answers)(views[number], upload)

    @app.errorhandler(ZooError)
    def refusal(error: ZooError) -> tuple[dict[str, str], int]:
        return {"error": printable(error)}, 422

    @app.errorhandler(RequestEntityTooLarge)
    def too_large(_: Exception) -> tuple[dict[str, str], int]:
        sentence = f"{_file_name()} has more than {_MOST_MEGABYTES} MB; save a smaller copy."
        return refusal(ZooError(sentence))

    @app.after_request
    def protected(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app


def _file_name() -> str:
    return request.args.get("name", "The picture")
