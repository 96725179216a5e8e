"""A run as a tree, in the dashboard and in `troupe show`."""

# ruff: noqa: F811
import base64
import json
import os
import re
import signal

from browser import PHONE, at_both_widths, bait, browser, button, fits, visit, web  # noqa: F401
from harness import ROOT, needs_sandbox, of_type, sh, wait_for
from model_server import Call, Gate, HttpError, Reply
from playwright.sync_api import expect
from test_attachments import png
from test_isolated import isolated, make_project


def says(**value):
    kinds = {list: "array", bool: "boolean"}
    properties = {name: {"type": kinds[type(each)]} for name, each in value.items()}
    schema = {"type": "object", "properties": properties}
    return sh(f"echo '{json.dumps(value)}'", output_schema=schema)


def for_each(steps, jobs):
    return {"for_each": {"agent": "planner", "field": "hosts", "steps": steps, "jobs": jobs}}


def repeat(steps, **keys):
    until = {"agent": "critic", "field": "ok", "equals": True}
    return {"repeat": {"steps": steps, "until": until, "max": 2, **keys}}


@at_both_widths
def test_each_reply_stands_under_its_item_and_round(troupe, server, web, visit, viewport):
    hosts = ["db", "web", "mail"]
    agents = {
        "planner": says(hosts=hosts),
        "checker": {"prompt": "Check ${{ item }}"},
        "critic": says(ok=False),
    }

    def check(request):
        return (
            "Report on "
            + re.findall(r"Check (\w+)", " ".join(m.text for m in request.messages))[-1]
        )

    server.script = check
    steps = ["planner", for_each([repeat(["checker", "critic"], on_max="continue")], 3)]
    run = web.submit(troupe.pipeline(agents, steps=steps))
    web.wait(run, "done")
    page = visit(f"/runs/{run}", viewport=viewport)
    items = page.locator(".is-run > * > .is-group > * > .is-part")
    expect(items.locator("> summary .item")).to_have_text(hosts)
    for item, host in zip(items.all(), hosts, strict=True):
        expect(item.locator(".is-part > summary b")).to_have_text(["round 1", "round 2"])
        expect(item.locator(".is-part .is-call .text")).to_have_text([f"Report on {host}"] * 2)
        expect(item.locator("> summary .cost")).to_contain_text("$0.0")
    assert fits(page)
    shown = re.findall(r"^ *(item \d: \w+|round \d|Report on \w+)", troupe("show", run).out, re.M)
    assert shown == [
        line
        for n, host in enumerate(hosts, 1)
        for line in [
            f"item {n}: {host}",
            "round 1",
            f"Report on {host}",
            "round 2",
            f"Report on {host}",
        ]
    ]


def test_a_slow_branch_beside_many_items_and_a_spent_repeat_are_in_view(troupe, web, visit):
    agents = {
        "planner": says(hosts=list(range(50))),
        "quick": sh("echo fine"),
        "slow": sh("until [ -e go ]; do sleep 0.02; done; echo At last"),
        "critic": says(ok=False),
        **{f"a-step-with-a-long-name-{n}": sh("echo ok") for n in range(6)},
    }
    wide = [name for name in agents if name.startswith("a-")]
    steps = ["planner", {"parallel": ["slow", for_each(["quick"], 4)]}, *wide, repeat(["critic"])]
    run = web.submit(troupe.pipeline(agents, steps=steps))
    page = visit(f"/runs/{run}")
    button(page, "Show more (10)").click()
    expect(page.locator(".item")).to_have_text([str(n) for n in range(50)])
    page.get_by_text("item 50", exact=True).click()
    expect(page.get_by_text("fine", exact=True).last).to_be_visible()
    troupe.write("go", "")
    expect(page.get_by_text("At last")).to_be_visible()
    expect(page.locator(".group.failed > .caption")).to_contain_text("no rounds left")
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator(".group.failed")).to_be_in_viewport(ratio=0.9)


@at_both_widths
def test_markdown_reasoning_images_and_diffs(troupe, server, web, visit, bait, viewport):
    troupe.write("notes.txt", "one\ntwo\nthree\n")
    edit = {"path": "notes.txt", "old_text": "one\ntwo\nthree", "new_text": "one\n2\u200b\nthree"}
    text = (
        f"# Title\n\n**bold** &lt;&#x41;&gt; <b>raw</b> ![chart]({bait.url}/a) "
        "[bad](javascript:alert(1)) [good](https://example.com/)\n\n"
        "| a | b |\n|---|---|\n| 1 | 2 |\n"
    )
    write = Call("write_file", {"path": "new.txt", "content": "x\n"})
    server.script = [
        Reply(calls=[Call("edit_file", edit)], reasoning="I should edit it."),
        Reply(calls=[write]),
        text,
    ]
    agents = {
        "a": {"tools": ["edit_file", "write_file"]},
        "log": sh(r"printf '\033[31mred\033[0m\n'; seq 99"),
    }
    attach = [{"name": "a.png", "data": base64.b64encode(png()).decode()}]
    run = web.submit(troupe.pipeline(agents, api="anthropic"), attach=attach)
    page = visit(f"/runs/{run}", viewport=viewport)
    expect(page.locator(".request .removed")).to_have_text("two⏎")
    expect(page.locator(".request .added")).to_have_text("2<U+200B>⏎")
    expect(page.locator(".request .same")).to_have_count(2)
    button(page, "Approve").click()
    expect(page.locator(".request").nth(1)).to_contain_text("overwritten")
    button(page, "Approve").last.click()
    reply = page.locator(".markdown")
    expect(reply.locator("h3, strong, td")).to_have_text(["Title", "bold", "1", "2"])
    expect(reply).to_contain_text("<A> <b>raw</b>")
    expect(reply.locator("a, img, b")).to_have_text(["good"])
    expect(page.get_by_role("img", name="a.png")).to_have_attribute("width", "40")
    expect(page.locator(".changed code")).to_have_text(["notes.txt", "new.txt"])
    page.get_by_text("Reasoning", exact=True).click()
    expect(page.get_by_text("I should edit it.")).to_be_visible()
    page.locator(".call > summary").first.click()
    expect(page.locator(".call .removed")).to_have_text("two⏎")
    expect(page.locator(".is-answer pre").first).to_have_text(re.compile(r"^red\s+1\s"))
    expect(page.get_by_text("80 more lines")).to_be_visible()
    assert fits(page) and bait.fetched == []


def test_an_error_or_a_fenced_answer_is_shown_once(troupe, server, web, visit):
    server.script = ['Here:\n```json\n{"n": 7}\n```', HttpError(400, "No such thing.")]
    agents = {"a": {"output_schema": {"type": "object"}}, "b": {}}
    run = web.submit(troupe.pipeline(agents))
    web.wait(run, "failed")
    story = visit(f"/runs/{run}").locator(".conversation")
    expect(story.get_by_text("No such thing")).to_have_count(1)
    expect(story.get_by_text(re.compile('"n": ?7'))).to_have_count(1)


@at_both_widths
def test_a_delegate_stands_under_its_call(troupe, server, web, visit, viewport):
    agents = {
        "lead": {"delegates": ["finder"], "handoffs": ["billing"]},
        "finder": {},
        "billing": {},
    }
    calls = [Call("finder", {"task": "Who?"}), Call("transfer_to_billing")]
    server.script = [Reply(calls=calls[:1]), "Ann.", Reply(calls=calls[1:]), "Refunded."]
    page = visit(f"/runs/{web.submit(troupe.pipeline(agents, steps=['lead']))}", viewport=viewport)
    expect(page.locator(".is-turn .is-tool .is-turn .text")).to_have_text("Ann.")
    expect(page.get_by_text("hands over to billing")).to_be_visible()
    expect(page.locator(".is-run > * > .is-turn > header b")).to_have_text(["lead", "billing"])


def test_states_are_true_and_in_order(troupe, server, web, visit):
    gate = Gate()
    server.script = [Reply("A first try", gate=gate, after=2), Reply(calls=[Call("wait")]), "Done."]
    tools = {"wait": sh("touch began; sleep 600")}
    run = web.submit(troupe.pipeline({"a": {"tools": ["wait"], "allow": ["wait"]}}, tools=tools))
    page = visit(f"/runs/{run}")
    expect(page.locator(".draft")).to_have_text("A")
    button(page, "Interrupt").click()
    expect(page.locator(".is-turn > header .badge")).to_have_text("paused")
    expect(page.locator(".is-turn > header .cost")).to_contain_text("unconfirmed")
    expect(page.locator(".conversation .notice")).to_have_count(0)
    button(page, "Resume").click()
    wait_for(lambda: (troupe.workspace / "began").exists(), "the tool to begin")
    (worker,) = web.get("/api/status")["workers"]
    os.kill(worker["pid"], signal.SIGKILL)
    expect(page.locator(".call .badge")).to_have_text("outcome unknown")
    assert not of_type(troupe.events(run), "run_finished")
    text = page.locator(".conversation").inner_text()
    places = [text.index(part) for part in ["cut off", "Paused: interrupted", "Resumed", "wait"]]
    assert places == sorted(places)
    # The widest that a participant's cost gets, since a part of it is unconfirmed.
    expect(page.locator(".timeline")).to_contain_text(re.compile(r"\+ .* unconfirmed"))
    page.set_viewport_size(PHONE)
    assert fits(page)


def test_an_interrupted_turn_of_a_chat_keeps_its_cost_and_has_no_error(troupe, server, web, visit):
    server.script = ["Hello.", Reply("A long answer", gate=Gate(), after=2)]
    run = troupe("send", troupe.pipeline(["a"]), "Hi", "--json").json["id"]
    page = visit(f"/runs/{run}", viewport=PHONE)
    page.get_by_label("Prompt").fill("Go on")
    button(page, "Send").click()
    expect(page.locator(".draft")).to_have_text("A")
    button(page, "Interrupt").click()
    expect(page.locator(".is-turn > header .badge")).to_have_text("interrupted")
    expect(page.locator(".is-turn > header .cost").last).to_contain_text("unconfirmed")
    expect(page.locator(".conversation .notice")).to_have_count(0)


def test_a_resumed_commands_output_comes_after_its_pause(troupe, web, visit):
    script = "[ -e began ] && echo Finished || { touch began; sleep 600; }"
    run = web.submit(troupe.pipeline({"a": sh(script, idempotent=True)}))
    wait_for(lambda: (troupe.workspace / "began").exists(), "the command to begin")
    page = visit(f"/runs/{run}", viewport=PHONE)
    button(page, "Interrupt").click()
    button(page, "Resume").click()
    expect(page.locator(".conversation")).to_contain_text(re.compile("Paused.*Resumed.*Finished"))


def test_a_jobs_output_is_folded_and_plain(troupe, server, web, visit):
    job = Call("run_background", {"command": r"printf '\033[31mred\033[0m\n'; seq 50; exit 3"})
    server.script = lambda request: Reply(calls=[job]) if len(request.messages) == 1 else "Seen."
    run = web.submit(troupe.pipeline({"a": {"tools": ["run_background"], "allow": ["*"]}}))
    page = visit(f"/runs/{run}", viewport=PHONE)
    expect(page.locator(".is-job .badge")).to_have_text("failed")
    page.locator(".is-job summary").click()
    expect(page.locator(".is-job .output")).to_have_text(
        re.compile(r"^red\s+1\s.*more lines", re.S)
    )
    expect(page.locator(".is-job .notice")).to_have_text("Exit status 3")


@needs_sandbox
@at_both_widths
def test_an_isolated_steps_patch_is_a_diff(troupe, web, visit, viewport):
    make_project(troupe)
    file = troupe.pipeline({"a": sh("echo new > app.txt")}, steps=[isolated("try", "a")])
    page = visit(f"/runs/{web.submit(file)}", viewport=viewport)
    expect(page.locator(".is-part > summary b")).to_have_text("try")
    expect(page.locator(".is-part .diff :is(.removed, .added)")).to_have_text(["old⏎", "new⏎"])


def test_markdown_that_the_parser_gets_wrong_is_plain_text(troupe, server, web):
    text = (ROOT / "tests/fuzz/seeds/markdown/unbalanced-spans").read_text(errors="replace")
    server.script = [text]
    run = troupe.run(troupe.pipeline(["a"]))["id"]
    (call,) = (n for n in web.get(f"/api/runs/{run}/story")["nodes"] if n["kind"] == "call")
    assert call["text"] == text and "markdown" not in call


def test_show_prints_a_conversation_from_the_same_tree(troupe, server):
    agents = {"lead": {"delegates": ["finder"]}, "finder": {}}
    file = troupe.pipeline(agents, steps=["lead"])
    server.script = [
        "Hello.",
        Reply(calls=[Call("finder", {"task": "Who?"})]),
        "Ann.",
        "It is Ann.",
    ]
    troupe.write("a.png", png())
    troupe("chat", file, stdin="Hi\n")
    run = troupe.only_run()
    troupe("send", run, "Who is it?", "--attach", "a.png")
    story = troupe("show", run).out.partition("\ntimeline")[0]
    assert [line.partition(" · ")[0] for line in story.splitlines()[1:] if line] == [
        "prompt",
        "Hi",
        "lead",
        "Hello.",
        "prompt",
        "Who is it?",
        f"attached: a.png (image/png, 40x30, {len(png())} bytes)",
        "lead",
        "It is Ann.",
        "  finder for lead",
        "  Ann.",
    ]
