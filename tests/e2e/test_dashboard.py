"""The dashboard, in Chromium."""

import http.server
import json
import re
import shutil
import threading

import pytest
from gateway import OWNER, Gateway
from harness import WAIT_SECONDS, of_type, sh
from model_server import Call, Gate, Reply
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=WAIT_SECONDS * 1000 / 2)
PHONE = {"width": 375, "height": 740}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed; scripts/test installs it")
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path_factory.mktemp("browser"))}
    # It can reach loopback and nothing else.
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, env=env, args=[rules])


@pytest.fixture
def web(troupe):
    with Gateway(troupe) as gateway:
        yield gateway


@pytest.fixture
def visit(browser, web):
    """Opens a page as a new user would, and checks that no script fails or breaks the policy."""
    contexts, problems = [], []

    def open_page(path, token=OWNER, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security" in line.text and problems.append(line))
        page.goto(f"{web.url}{path}" + (f"#token={token}" if token else ""))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def bait():
    """A server that notes whatever is fetched from it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.fetched.append(self.path)
            self.send_error(404)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fetched, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_run_streams_and_is_revised_and_then_approved_from_a_link(troupe, server, web, visit):
    gate = Gate()
    server.script = [Reply("A long first draft", gate=gate, after=6), "Short.", "Edited."]
    page = visit("/")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    assert "token" not in page.url
    run = web.submit(troupe.pipeline(["writer", "editor"], approve=["writer"], name="notes"))
    page.get_by_role("link", name="notes").click()
    expect(page.locator(".draft")).to_have_text("A long")
    expect(page.locator(".step[aria-current] b")).to_have_text("writer")
    gate.open()
    expect(page.locator(".request .quote")).to_have_text("A long first draft")
    expect(page).to_have_title(re.compile(r"^\(1\) "))
    button(page, "Revise").click()
    page.keyboard.type("Make it short")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".request .quote")).to_have_text("Short.")
    assert server.requests[1].messages[-1].text.endswith("Make it short")

    (request,) = web.get("/api/approvals")["approvals"]
    phone = visit(request["url"].removeprefix(web.url), token=None, viewport=PHONE)
    phone.get_by_label("Token").fill("wrong")
    phone.keyboard.press("Enter")
    expect(phone.get_by_role("alert")).to_contain_text("unknown")
    phone.get_by_label("Token").fill(web.token("on-call", "approver"))
    phone.keyboard.press("Enter")
    button(phone, "Approve").click()
    expect(phone.get_by_text("This was approved by on-call")).to_be_visible()

    expect(page.locator(".step.done")).to_have_count(2)
    texts = ["the task", "A long first draft", "Short.", "Edited."]
    expect(page.locator(".conversation .text")).to_have_text(texts)
    expect(page.locator(".timeline th")).to_have_text(["writer", "writer", "editor"])
    expect(page.locator(".timeline i.person")).to_have_count(2)
    given = of_type(troupe.events(run), "approval_answered")
    assert [(a["verdict"], a["by"]) for a in given] == [("revise", "owner"), ("approve", "on-call")]
    troupe("tokens", "revoke", "on-call")
    expect(phone.get_by_label("Token")).to_be_visible()


def test_hostile_markup_is_only_text(troupe, server, web, visit, bait):
    markup = (
        f'<img src="{bait.url}/a" onerror="window.hit=1"><script>window.hit=1</script>'
        f"![x]({bait.url}/b) [link](javascript:window.hit=1)"
    )
    gate = Gate()
    call = Call("echo", {markup: markup + "\u202e", "id": 2**53 + 1})
    server.script = [Reply(markup + ".", [call], gate=gate, after=len(markup)), markup]
    tools = {"echo": sh("tee calls", parameters={"type": "object"})}
    run = web.submit(troupe.pipeline({"a": {"tools": ["echo"]}}, tools=tools, approve=True), markup)
    page = visit(f"/runs/{run}", viewport=PHONE)
    expect(page.locator(".draft")).to_have_text(markup)
    gate.open()
    expect(page.locator(".request dt")).to_have_text([markup, "id"])
    expect(page.locator(".request pre")).to_have_text([markup + "\\u202e", str(2**53 + 1)])
    button(page, "Edit arguments").click()
    button(page, "Approve with these").click()
    expect(page.locator(".request .quote")).to_have_text(markup)
    assert json.loads(troupe.read("calls")) == json.loads(call.arguments)
    page.locator(".call summary").click()
    expect(page.locator(".call .output")).to_contain_text("<script>window.hit=1</script>")
    for section in (None, "Approvals", "Runs"):
        if section:
            page.get_by_role("navigation").get_by_role("link", name=section).click()
        expect(page.locator("main")).to_contain_text(markup[:60])
        assert page.locator("main :is(img, script, a[href^=javascript])").count() == 0
        assert fits(page) and page.evaluate("window.hit") is None

    # Even a mistake in the dashboard would fetch nothing: the policy stops it.
    bare = page.context.new_page()
    bare.goto(web.url)
    load = "url => new Promise(r => Object.assign(new Image(), {onerror: r, onload: r, src: url}))"
    bare.evaluate(load, f"{bait.url}/c")
    assert bait.fetched == []
    bare.goto(f"{bait.url}/control")
    assert "/control" in bait.fetched


def test_search_controls_budgets_and_workers(troupe, server, web, visit):
    troupe("budget", "set", "team", "5")
    troupe.run(troupe.pipeline(["a"], name="paid", budget={"shared": "team"}), "a needle")
    run = web.submit(troupe.pipeline({"held": sh("sleep 600", idempotent=True)}, name="slow"))
    page = visit("/")
    expect(page.locator(".runs a")).to_have_text(["slow", "paid"])
    page.keyboard.press("/")
    page.keyboard.type("NEEDLE")
    expect(page.locator(".runs a")).to_have_text(["paid"])
    page.get_by_role("button", name="Active").click()
    expect(page.get_by_text("No run matches")).to_be_visible()

    page.get_by_role("link", name="Budgets").click()
    button(page, "Change").click()
    page.keyboard.type("7")
    page.keyboard.press("Enter")
    expect(page.locator(".tiles")).to_contain_text("of $7.00")
    expect(page.locator(".timeline th")).to_have_text(["paid", "slow"])
    page.get_by_role("link", name="Workers").click()
    page.locator(".actors").get_by_role("link", name=run[:8]).click()

    observer = visit(f"/runs/{run}", token=web.token("wall", "observer"))
    expect(observer.locator(".step.running")).to_be_visible()
    expect(observer.locator("main button")).to_have_count(0)
    button(page, "Interrupt").click()
    button(page, "Resume").click()
    expect(button(page, "Interrupt")).to_be_visible()
    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Cancel").click()
    expect(observer.locator(".badge")).to_have_text("cancelled")
    web.__exit__()
    expect(page.get_by_role("alert")).to_contain_text("Out of date")


def test_a_nested_flow_has_its_active_steps_lit(troupe, web, visit):
    def says(value, **fields):
        properties = {name: {"type": kind} for name, kind in fields.items()}
        return sh(
            f"echo '{json.dumps(value)}'",
            output_schema={"type": "object", "properties": properties},
        )

    held = sh("until [ -e go ]; do sleep 0.02; done; echo ok")
    agents = {
        "planner": says({"team": "code", "items": ["x", "y"]}, team="string", items="array"),
        "critic": says({"approved": True}, approved="boolean"),
        "left": held,
        "right": held,
        **dict.fromkeys(["quick", "unused"], sh("echo ok")),
    }
    each = {
        "agent": "planner",
        "field": "items",
        "steps": ["quick", {"parallel": ["left", "right"]}],
        "jobs": 2,
    }
    until = {"agent": "critic", "field": "approved", "equals": True}
    repeat = {"steps": [{"for_each": each}, "critic"], "until": until, "max": 3}
    route = {
        "agent": "planner",
        "field": "team",
        "cases": {"code": [{"repeat": repeat}]},
        "default": ["unused"],
    }
    run = web.submit(troupe.pipeline(agents, steps=["planner", {"route": route}]))
    page = visit(f"/runs/{run}", viewport=PHONE)
    expect(page.locator(".step.running b")).to_have_text(["left", "right"])
    expect(page.locator(".step.done b")).to_have_text(["planner", "quick"])
    expect(page.locator(".case")).to_have_text(["code", "otherwise"])
    expect(page.locator(".caption")).to_have_text(
        [
            "route by planner.team",
            "repeat until critic.approved = true · round 1 of 3",
            "for each of planner.items, 2 at a time",
            "parallel",
        ]
    )
    assert fits(page)
    troupe.write("go", "")
    expect(page.locator(".step:not(.done) b")).to_have_text(["unused"])
    expect(page.locator(".timeline th", has_text="left")).to_have_count(2)
