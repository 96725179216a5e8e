"""Signed deliveries to /hooks/NAME."""

import base64
import hmac
import json
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from gateway import serve
from harness import sh
from standardwebhooks import Webhook

SECRET = "a made-up secret for webhooks"
STANDARD_SECRET = "whsec_" + base64.b64encode(SECRET.encode()).decode()
HOOK = {"webhook": {"secret_env": "HOOK"}}


def as_github(body, secret=SECRET):
    return {
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    }


def as_standard(body, name, age=0):
    when = datetime.now(UTC) - timedelta(seconds=age)
    return {
        "webhook-id": name,
        "webhook-timestamp": str(int(when.timestamp())),
        "webhook-signature": "v1,b2xk " + Webhook(STANDARD_SECRET).sign(name, when, body.decode()),
    }


def deliver(web, body, headers, status=202, name="p"):
    return web.post(f"/hooks/{name}", body, token=None, headers=headers, status=status)


def all_runs(troupe):
    return troupe("ps", "--all", "--json").json


def test_a_delivery_from_github_makes_one_run(troupe):
    file = troupe.pipeline({"echo": sh("cat")}, triggers=HOOK)
    body = json.dumps({"action": "opened", "title": "é + è"}, ensure_ascii=False).encode()
    with serve(troupe, file, env={"HOOK": SECRET}) as web:
        assert deliver(web, body, as_github(body) | {"X-GitHub-Event": "ping"}, 200) == {"id": None}
        first = deliver(web, body, as_github(body) | {"X-GitHub-Delivery": "d-1"})
        result = web.wait(first["id"], "done")
        assert (result["output"], result["metadata"]["delivery"]) == (body.decode(), "d-1")
    with serve(troupe, file, env={"HOOK": SECRET}) as web:
        assert deliver(web, body, as_github(body) | {"X-GitHub-Delivery": "d-2"}) == first
        assert len(all_runs(troupe)) == 1
        form = urlencode({"payload": body}).encode()
        headers = as_github(form) | {"Content-Type": "application/x-www-form-urlencoded"}
        assert web.wait(deliver(web, form, headers)["id"], "done")["output"] == body.decode()


def test_a_standard_webhook_fills_the_inputs(troupe):
    inputs = {"ticket": {"type": "integer"}}
    task = "Sort ticket ${{ inputs.ticket }}"
    file = troupe.pipeline({"echo": sh("cat")}, triggers=HOOK, inputs=inputs, task=task)
    body, wrong = b'{"ticket": 17, "unused": true}', b'{"ticket": "x"}'
    with serve(troupe, file, env={"HOOK": STANDARD_SECRET}) as web:
        assert "ticket" in deliver(web, wrong, as_standard(wrong, "m0"), 422)["error"]
        first = deliver(web, body, as_standard(body, "m1", age=60))
        assert web.wait(first["id"], "done")["output"] == "Sort ticket 17"
        assert deliver(web, body, as_standard(body, "m1")) == first
        assert deliver(web, body, as_standard(body, "m2")) != first
        for headers, words in [
            (as_standard(body, "m3", age=400), "300 seconds"),
            (as_standard(body, "m3", age=-400), "300 seconds"),
            (as_standard(body, "m3") | {"webhook-id": "m4"}, "does not match"),
            (as_standard(wrong, "m3"), "does not match"),
            (as_github(body), "webhook-signature"),
        ]:
            assert words in deliver(web, body, headers, 403)["error"]
        assert len(all_runs(troupe)) == 2


def test_bad_deliveries_start_nothing(troupe):
    file = troupe.pipeline({"echo": sh("cat")}, triggers=HOOK)
    plain = troupe.pipeline({"echo": sh("cat")}, file="plain.json")
    with serve(troupe, file, plain, env={"HOOK": SECRET}) as web:
        for headers in ({}, as_github(b"b"), as_github(b"a", "other"), {"X-Hub-Signature-256": ""}):
            assert "X-Hub-Signature-256" in deliver(web, b"a", headers, 403)["error"]
        web.post("/hooks/p", b"a", status=403)
        for name in ("plain", "nothing"):
            deliver(web, b"a", as_github(b"a"), 404, name)
        for body, status in [(b"", 422), (b"\xff", 422), (b"a\0b", 422), (b"a" * (5 << 20), 413)]:
            deliver(web, body, as_github(body), status)
        chunked = web.connect()
        chunked.request("POST", "/hooks/p", iter([b"a" * (1 << 20)] * 5))
        assert chunked.getresponse().status == 413
    assert all_runs(troupe) == []


def test_the_secret_does_not_reach_the_worker(troupe):
    file = troupe.pipeline({"leak": sh('echo "[$HOOK]"', env=["HOOK"])}, file="leak.json")
    hooked = troupe.pipeline({"echo": sh("cat")}, triggers=HOOK)
    with serve(troupe, hooked, env={"HOOK": SECRET}) as web:
        assert web.wait(web.submit(file), "done")["output"] == "[]\n"
