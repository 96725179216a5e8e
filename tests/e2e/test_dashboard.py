"""The dashboard, in Chromium."""

# ruff: noqa: F811
import json
import re

import pytest
from browser import PHONE, at_both_widths, bait, browser, button, fits, visit, web  # noqa: F401
from harness import of_type, sh
from model_server import Call, Gate, Reply
from playwright.sync_api import expect
from test_hidden_characters import HIDDEN, NOTATION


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
    expect(page.locator(".request .quote")).to_have_text(["A long first draft", "Short."])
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
    expect(page.locator(".request pre")).to_have_text([markup + "<U+202E>", str(2**53 + 1)])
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
    expect(observer.locator("h1 + .badge")).to_have_text("cancelled")
    web.__exit__()
    expect(page.get_by_role("alert")).to_contain_text("Out of date")


def test_a_step_shows_the_state_of_those_that_work_for_it(troupe, server, web, visit):
    agents = {"lead": {"delegates": ["payer"]}, "payer": {"tools": ["pay"]}}
    troupe.pipeline(agents, tools={"pay": sh("true")}, file="sub.json")
    calls = [Call("payer", {"task": "Pay"}), Call("pay")]
    server.script = [*(Reply(calls=[call]) for call in calls), "Paid.", "Done."]
    run = web.submit(troupe.pipeline({"sub": {"pipeline": "sub.json"}}))
    page = visit(f"/runs/{run}")
    expect(page.locator(".step.waiting b")).to_have_text("sub")
    button(page, "Approve").click()
    expect(page.locator(".step.done")).to_contain_text("$0.0")


@at_both_widths
def test_a_nested_flow_has_its_active_steps_lit(troupe, web, visit, viewport):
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
    page = visit(f"/runs/{run}", viewport=viewport)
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


def ask_to_echo(troupe, server, web, *arguments, **agent):
    server.script = [Reply(calls=[Call("echo", each) for each in arguments]), "Done."]
    tools = {"echo": sh("tee -a calls", parameters={"type": "object"})}
    return web.submit(troupe.pipeline({"a": {"tools": ["echo"], **agent}}, tools=tools))


def boxes(page):
    """Where each card is in the window."""
    script = "all => all.map(e => e.getBoundingClientRect()).map(r => [r.top, r.height])"
    return page.locator(".request").evaluate_all(script)


@pytest.mark.parametrize("where", ["inbox", "run"])
def test_no_request_slides_under_the_pointer(troupe, server, web, visit, where):
    run = ask_to_echo(troupe, server, web, *({"n": n} for n in range(3)))
    first, _, third = web.wait(run, "waiting")["pending"]
    path = "/approvals" if where == "inbox" else f"/runs/{run}"
    page = visit(path, viewport={"width": 375, "height": 1400})
    cards = page.locator(".request")
    expect(cards).to_have_count(3)
    places = [pytest.approx(box, abs=1) for box in boxes(page)]
    spots = [each.bounding_box() for each in button(page, "Approve").all()]

    def tap(index):
        page.mouse.click(spots[index]["x"] + 9, spots[index]["y"] + 9)

    answer = {"verdict": "reject", "text": "a long reason " * 50}
    web.post(f"/api/approvals/{first['id']}", answer, token=web.token("night", "approver"))
    expect(cards.nth(0)).to_contain_text("This was rejected by night")
    tap(0)
    tap(1)
    expect(cards.nth(1)).to_contain_text("This was approved by owner")
    tap(1)
    assert boxes(page) == places

    # The run's heading changes above the cards, and the inbox gets a new one.
    web.post(f"/api/runs/{run}/interrupt", status=202)
    other = ask_to_echo(troupe, server, web, {"n": 3})
    if where == "inbox":
        expect(cards).to_have_count(4)
    else:
        expect(button(page, "Resume")).to_be_visible()
    assert boxes(page)[:3] == places
    web.wait(other, "waiting")
    assert [each["id"] for each in web.get(f"/api/runs/{run}")["pending"]] == [third["id"]]
    web.post(f"/api/runs/{run}/cancel", status=202)
    expect(cards.nth(2)).to_contain_text("This request is void")
    if where == "run":
        expect(page.locator("h1 + .badge")).to_have_text("cancelled")
    web.__exit__()
    expect(page.get_by_role("alert")).to_contain_text("Out of date")
    page.evaluate("new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")
    assert boxes(page)[:3] == places
    button(page, "Clear answered").click()
    expect(cards).to_have_count(1 if where == "inbox" else 0)


@pytest.mark.parametrize("plan", [False, True])
def test_every_character_of_a_call_is_visible(troupe, server, web, visit, plan):
    texts = {f"k{n}": text for n, text in enumerate(NOTATION)}
    arguments = {
        **texts,
        "all\u200b": HIDDEN,
        "list": [HIDDEN],
        "five": "5",
        "rtl": "\u05d0 > \u05d1",
    }
    ask_to_echo(troupe, server, web, arguments, plan=plan)
    page = visit("/approvals", viewport=PHONE)
    expect(page.locator(".request dt").nth(len(texts))).to_have_text("all<U+200B>")
    *shown, every, listed, five, _ = page.locator(".request pre").all_text_contents()
    assert [text.replace("⏎\n", "\n") for text in shown] == [
        text.replace("⏎", "\n") for text in NOTATION.values()
    ]
    assert every == "".join(f"<U+{ord(c):04X}>" for c in HIDDEN)
    assert listed.isascii() and five == '"5"' and fits(page)
    left, right = (word.bounding_box()["x"] for word in page.locator(".request bdi").all())
    assert left < right


def test_an_edit_hides_no_character_and_rounds_no_number(troupe, server, web, visit):
    numbers = ["123456789012345678901234567890", "0.12345678901234567890123", "1.10", "1e400"]
    text = f'{{"n": [{",".join(numbers)}], "text": {json.dumps(HIDDEN)}, "__proto__": 1.50}}'
    run = ask_to_echo(troupe, server, web, text)
    page = visit(f"/runs/{run}")
    expect(page.locator(".request pre").first).to_have_text(f"[ {', '.join(numbers)} ]")
    button(page, "Edit arguments").click()
    box = page.get_by_label("Arguments, as JSON")
    box.fill(box.input_value().replace('"text": "', '"text": "pasted\u2060'))
    assert box.input_value().isascii()
    button(page, "Approve with these").click()
    web.wait(run, "done")
    sent = json.loads(troupe.read("calls"), parse_int=str, parse_float=str)
    assert sent == {"n": numbers, "text": f"pasted\u2060{HIDDEN}", "__proto__": "1.50"}
    page.locator(".call summary").click()
    expect(page.locator(".call pre").first).to_have_text(f"[ {', '.join(numbers)} ]")


@at_both_widths
def test_questions_are_answered_with_a_choice_or_in_writing(troupe, server, web, visit, viewport):
    colour = Call("ask_user", {"question": "Which colour?", "choices": ["red", "<b>blue"]})
    server.script = [Reply(calls=[colour]), Reply(calls=[Call("ask_user", {"question": "Why?"})])]
    run = web.submit(troupe.pipeline({"a": {"tools": ["ask_user"]}}))
    page = visit(f"/runs/{run}", viewport=viewport)
    expect(page.locator(".request .quote")).to_have_text("Which colour?")
    expect(button(page, "Approve")).to_have_count(0)
    button(page, "<b>blue").click()
    expect(page.locator(".request .quote")).to_have_text(["Which colour?", "Why?"])
    server.script = ["Done"]
    button(page.locator(".request:not(.closed)"), "Write an answer").click()
    page.get_by_label("Your answer").fill("It is calm")
    button(page, "Send").click()
    web.wait(run, "done")
    answers = [message.text for message in server.requests[2].messages if message.role == "tool"]
    assert answers == ["<b>blue", "It is calm"]
