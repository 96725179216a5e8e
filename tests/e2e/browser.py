"""Chromium, and the fixtures that open the dashboard in it."""

import http.server
import shutil
import threading

import pytest
from gateway import OWNER, Gateway
from harness import WAIT_SECONDS
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=WAIT_SECONDS * 1000 / 2)
PHONE = {"width": 375, "height": 740}
DESKTOP = {"width": 1280, "height": 900}
at_both_widths = pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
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
    """Opens a page as a new user would. Afterwards it checks that no script failed or broke the
    policy, and that whatever the page was left showing fits both a desktop and a phone."""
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
        page = context.pages[0]
        for viewport in (DESKTOP, PHONE):
            page.set_viewport_size(viewport)
            if not fits(page):
                problems.append(f"{page.url} is wider than {viewport}: {overflowing(page)}")
        context.close()
    assert not problems, problems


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


def overflowing(page):
    """The start of each element that reaches past the right edge of the window."""
    return page.evaluate(
        """[...document.querySelectorAll("body *")]
            .filter((element) => element.getBoundingClientRect().right > innerWidth)
            .map((element) => element.outerHTML.slice(0, 120))"""
    )
