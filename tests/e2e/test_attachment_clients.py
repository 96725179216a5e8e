"""Attachments through the HTTP API and both SDKs."""

import base64
import hashlib
import threading

import pytest
import troupe as sdk
from gateway import Gateway
from test_attachments import names, pdf, png, sent
from test_c_sdk import launch, prefix  # noqa: F401
from test_python_sdk import become

LARGE = png(noise=10 << 20)


def item(name, content):
    return {"name": name, "data": base64.b64encode(content).decode()}


def test_http(troupe, server):
    body = {"file": str(troupe.pipeline(["a"])), "task": "Look"}
    with Gateway(troupe) as web:
        for bad, status, cause in [
            (item("cut.png", png()[:-1]), 422, "cut.png is a damaged PNG"),
            ({"name": "a.png", "data": "data:image/png;base64,AA=="}, 400, "a.png is not base64"),
        ]:
            assert cause in web.post("/api/runs", {**body, "attach": [bad]}, status=status)["error"]
        attach = [item("a.png", LARGE), item("n.txt", b"Notes"), item("b.pdf", pdf())]
        run = web.post("/api/runs", {**body, "attach": attach}, status=201)["id"]
        assert names(web.wait(run, "done")["conversation"][0]) == ["a.png", "b.pdf"]
    (request,) = server.requests
    assert sent(request) == [LARGE, pdf()] and "Notes" in request.messages[0].text


def test_python(troupe, server, monkeypatch):
    @sdk.participant("digest")
    def digest(turn):
        return [[f.name, f.media_type, hashlib.sha256(f.data).hexdigest()] for f in turn.files]

    become(monkeypatch, troupe)
    image, notes = troupe.write("a.png", LARGE), troupe.write("n.txt", "Notes")
    with sdk.Client() as client:
        service = sdk.Service(digest)
        serving = threading.Thread(target=service.serve)
        serving.start()
        try:
            result = client.run(troupe.pipeline({"d": {"external": "digest"}}), "x", attach=image)
        finally:
            service.stop()
            serving.join()
        assert hashlib.sha256(LARGE).hexdigest() in result.output and "image/png" in result.output
        conversation = client.converse(troupe.pipeline(["a"]))
        with pytest.raises(sdk.Refused, match=r"cut\.pdf is a damaged PDF"):
            conversation.turn("Look", attach=[troupe.write("cut.pdf", pdf()[:-20])])
        assert conversation.turn("Look", attach=[image, notes]).finish == "done"
    (request,) = server.requests
    assert sent(request) == [LARGE] and "Notes" in request.messages[0].text


def test_c(troupe, server, prefix):  # noqa: F811
    troupe.write("a.png", png())
    troupe.write("cut.png", png()[:-1])
    troupe.pipeline(["a"])
    assert "cut.png is a damaged PNG" in launch(troupe, prefix / "attach").finish().out
    assert [sent(request) for request in server.requests] == [[png()]] * 3
