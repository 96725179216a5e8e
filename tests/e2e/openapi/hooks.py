"""What schemathesis needs to know beyond the OpenAPI file. It loads this module itself."""

import contextlib
import hmac
import os

import requests
import schemathesis


def sign(request):
    body = request.body or b""
    data = body.encode() if isinstance(body, str) else body
    digest = hmac.new(os.environ["HOOK_SECRET"].encode(), data, "sha256").hexdigest()
    request.headers["X-Hub-Signature-256"] = f"sha256={digest}"
    return request


def hang_up(response, **_):
    """The stream of events never ends, so it is read only until it first falls silent."""
    if response.status_code != 200:
        return
    received = b""
    response.raw.connection.sock.settimeout(0.05)
    with contextlib.suppress(requests.ConnectionError):
        for piece in response.iter_content(None):
            received += piece
    response._content = b"".join(received.rpartition(b"\n\n")[:2])
    response.close()


@schemathesis.hook
def before_call(_context, case, kwargs):
    if case.path == "/hooks/{name}":
        kwargs["auth"] = sign
    if case.path == "/api/events":
        kwargs["hooks"] = {"response": hang_up}


@schemathesis.hook
def after_call(_context, case, response):
    with open(os.environ["STATUS_LOG"], "a") as log:
        print(case.method, case.path, response.status_code, file=log)
