"""Model calls in the dashboard: what each was sent, summaries and fallbacks."""

# ruff: noqa: F811
import base64
import json
import re

from browser import at_both_widths, browser, button, fits, visit, web  # noqa: F401
from harness import sh
from model_server import Call, Gate, Reply
from playwright.sync_api import expect
from test_attachments import png
from test_compaction import only_overflows, reader, reading, summaries
from test_provider_trouble import NO_CREDIT, spare, with_fallback  # noqa: F401


def downloaded(page, fold):
    with page.expect_download() as download:
        button(fold, "Download").click()
    return download.value.path().read_bytes()


@at_both_widths
def test_each_call_opens_to_its_exact_request(troupe, server, web, visit, viewport):
    gate = Gate()
    number = "123456789012345678901234567890"
    server.script = [Reply(calls=[Call("echo", f'{{"n": {number}}}')]), Reply("Done.", gate=gate)]
    tools = {"echo": sh("cat", parameters={"type": "object"})}
    file = troupe.pipeline({"a": {"tools": ["echo"], "allow": ["*"]}}, tools=tools, api="anthropic")
    # More than one chunk of a blob.
    image = png(noise=1_200_000)
    attach = [{"name": "a.png", "data": base64.b64encode(image).decode()}]
    page = visit(f"/runs/{web.submit(file, '<b>task</b>', attach=attach)}", viewport=viewport)
    gate.wait_for_arrivals(1)
    second = page.locator(".sent").nth(1)
    second.locator("summary").click()
    expect(second).to_contain_text("no digest")
    gate.open()
    expect(second.locator("summary")).to_have_text(re.compile(r"Request 2 · lab/m · .* out · \$0"))
    expect(second).to_contain_text("matches the digest")
    for part in ('"<b>task</b>"', f'"n": {number}', "characters of base64"):
        expect(second.locator("pre")).to_contain_text(part)
    assert downloaded(page, second) == server.requests[1].raw and fits(page)


def test_a_request_that_a_run_did_not_make_or_a_caller_asks_for(troupe, web):
    run = troupe.run(troupe.pipeline(["a"]))["id"]
    assert "has made 1" in web.get(f"/api/runs/{run}/request?number=2", status=422)["error"]
    web.get(f"/api/runs/{run}/request", token=web.token("app", "caller"), status=403)


@at_both_widths
def test_a_summary_is_shown_as_one_and_not_as_a_reply(troupe, server, web, visit, viewport):
    server.script = reading(8, 300, thought="I go on. " * 150)
    run = troupe.run(reader(troupe, context_tokens=3000))["id"]
    page = visit(f"/runs/{run}", viewport=viewport)
    expect(page.locator(".is-summary")).to_have_count(len(summaries(server)))
    assert not only_overflows(server)
    first = page.locator(".is-summary").first
    expect(first.locator(".text")).to_be_hidden()
    first.get_by_text("Summary of the earlier context").click()
    expect(first.locator(".text")).to_be_visible()
    expect(first.locator(".text")).to_have_text("Found: FINDING-7f3a")
    expect(page.locator(".is-call", has_text="Found:")).to_have_count(0)
    first.locator(".sent summary").click()
    assert downloaded(page, first) == summaries(server)[0].raw


@at_both_widths
def test_a_fallback_names_both_models(troupe, server, spare, web, visit, viewport):
    server.script, spare.script = [NO_CREDIT], ["From the spare."]
    run = troupe.run(with_fallback(troupe, server, spare))["id"]
    page = visit(f"/runs/{run}", viewport=viewport)
    failed, answered = (page.locator(".is-call").nth(n) for n in range(2))
    expect(failed).to_contain_text(re.compile("lab/m.*Insufficient balance"))
    expect(answered).to_contain_text(re.compile("Falls back to spare/m.*From the spare"))
    answered.locator(".sent summary").click()
    assert json.loads(answered.locator("pre").inner_text()) == json.loads(spare.requests[0].raw)
