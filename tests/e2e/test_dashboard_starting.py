"""Starting a published pipeline from the dashboard, chatting with it, and answering a question."""

# ruff: noqa: F811
import pytest
from browser import DESKTOP, at_both_widths, browser, button, fits, visit  # noqa: F401
from gateway import Gateway
from harness import sh
from model_server import Call, Reply
from playwright.sync_api import expect
from test_attachments import png

INPUTS = {
    "topic": {"type": "string", "description": "What it is about"},
    "words": {"type": "integer", "minimum": 50, "default": 300},
    "tone": {"type": "string", "enum": ["dry", "warm"], "default": "dry"},
}


@pytest.fixture
def web(troupe):
    task = "${{ inputs.words }} ${{ inputs.tone }} words on ${{ inputs.topic }}"
    post = troupe.pipeline(["writer"], name="post", inputs=INPUTS, task=task, file="post.json")
    desk = troupe.pipeline({"a": {"tools": ["ask_user"]}}, name="desk", file="desk.json")
    with Gateway(troupe, post, desk, command="serve") as gateway:
        yield gateway


@at_both_widths
def test_a_form_starts_a_run(server, visit, viewport):
    server.script = ["The post."]
    page = visit("/pipelines", viewport=viewport)
    page.get_by_role("link", name="post").click()
    page.get_by_label("topic").fill("tides")
    page.get_by_label("tone").select_option("warm")
    page.get_by_label("words").fill("5")
    page.get_by_label("Files").set_input_files(
        {"name": "sea.png", "mimeType": "image/png", "buffer": png()}
    )
    assert fits(page)
    button(page, "Start").click()
    expect(page.locator(".toast")).to_contain_text("words")
    page.get_by_label("words").fill("80")
    button(page, "Start").click()
    expect(page.locator(".conversation .text")).to_have_text(
        ["80 warm words on tides", "The post."]
    )
    expect(page.get_by_role("img", name="sea.png")).to_have_attribute("width", "40")


@at_both_widths
def test_a_chat_in_which_the_agent_asks_a_question(server, visit, viewport):
    question = Call("ask_user", {"question": "Which order?", "choices": ["First", "Last"]})
    server.script = ["Hello.", Reply(calls=[question]), "Refunded."]
    page = visit("/pipelines/desk", viewport=viewport)
    page.get_by_label("Task").fill("Hi")
    button(page, "Chat").click()
    box = page.get_by_label("Prompt")
    expect(page.locator(".conversation .text")).to_have_text(["Hi", "Hello."])
    box.fill("A refund")
    box.press("Enter") if viewport == DESKTOP else button(page, "Send").click()
    button(page, "Last").click()
    expect(page.locator(".conversation .text")).to_have_text(
        ["Hi", "Hello.", "A refund", "Refunded."]
    )
    expect(page.locator(".conversation")).to_contain_text("answered by owner: Last")
    assert fits(page)


@at_both_widths
def test_a_schedule_leads_to_its_last_run(troupe, visit, viewport):
    triggers = {"schedule": {"every": "1s"}}
    file = troupe.pipeline({"a": sh("true")}, name="job", task="Tick", triggers=triggers)
    with Gateway(troupe, file, command="serve"):
        page = visit("/pipelines", viewport=viewport)
        expect(page.locator(".schedule")).to_contain_text("every 1.0 s")
        expect(page.locator(".schedule a")).to_be_visible()
    expect(page.locator(".schedule .badge")).to_have_text("not served")
    assert fits(page)
    page.locator(".schedule a").click()
    expect(page.locator("h1")).to_have_text("job")
