"""Running the work from the dashboard: remedies, budgets, requests, and finding one's way."""

# ruff: noqa: F811
import re

from browser import PHONE, at_both_widths, browser, button, fits, visit, web  # noqa: F401
from harness import ROOT, of_type, sh
from model_server import Call, HttpError, Reply
from playwright.sync_api import expect


def ask_to_echo(troupe, server, web, task="the task"):
    server.script = [Reply(calls=[Call("echo", {"word": "original"})]), "Done."]
    tools = {"echo": sh("cat", parameters={"type": "object"})}
    run = web.submit(troupe.pipeline({"a": {"tools": ["echo"]}}, tools=tools), task)
    return run, web.wait(run, "waiting")["pending"][0]["id"]


def test_every_cause_has_a_remedy(visit):
    kinds = re.findall(
        r'CHOICE\(CAUSE_\w+, "(\w+)"', (ROOT / "common/protocol/run.def").read_text()
    )
    script = """async kinds => {
        const { remedyFor } = await import("/dashboard/remedy.js");
        return kinds.filter(kind => !remedyFor({ kind }));
    }"""
    assert kinds and visit("/").evaluate(script, kinds) == []


@at_both_widths
def test_a_failed_run_goes_on_with_its_edited_file(troupe, server, web, visit, viewport):
    server.script = [Reply("Cut", stop="length"), "Whole."]
    run = web.submit(troupe.pipeline({"a": {"max_tokens": 5}}))
    page = visit(f"/runs/{run}", viewport=viewport)
    web.wait(run, "failed")
    expect(page.locator(".notice .file")).to_contain_text("p.json")
    troupe.write("p.json", "{")
    button(page, "Reload the file and resume").click()
    expect(page.locator(".toast")).to_contain_text("p.json")
    troupe.pipeline({"a": {"max_tokens": 500}})
    button(page, "Reload the file and resume").click()
    assert web.wait(run, "done")["output"] == "Whole."
    assert [request.max_tokens for request in server.requests] == [5, 500]


@at_both_widths
def test_a_budget_is_made_and_its_runs_are_resumed_together(troupe, web, visit, viewport):
    page = visit("/budgets", viewport=viewport)
    button(page, "New budget").click()
    page.get_by_label("Name").fill("team")
    page.get_by_label("Ceiling").fill("0")
    page.get_by_label("Period").select_option("day")
    assert fits(page)
    button(page, "Save").click()
    expect(page.locator(".tiles")).to_contain_text("of $0.00 a day")
    file = troupe.pipeline(["a"], budget={"shared": "team"})
    runs = [web.submit(file) for _ in range(2)]
    expect(page.locator(".tiles")).to_contain_text("It has paused 2 runs")
    button(page, "Change").click()
    button(page, "Cancel").click()
    button(page, "Change").click()
    page.get_by_label("Ceiling").fill("5")
    page.get_by_label("Warn at").fill("4")
    button(page, "Save").click()
    expect(page.locator(".tiles")).to_contain_text("warns at $4.00")
    button(page, "Resume all").click()
    for run in runs:
        web.wait(run, "done")
    button(page, "Change").click()
    page.get_by_label("Period").select_option("In all")
    page.get_by_label("Warn at").clear()
    button(page, "Save").click()
    expect(page.locator(".tiles")).not_to_contain_text("warns at")
    budget = troupe("budget", "show", "team", "--json").json
    assert (budget["per"], budget["warn_usd"]) == (None, None) and budget["spent_usd"] > 0


@at_both_widths
def test_the_ceiling_that_stopped_a_run_is_the_one_offered(troupe, web, visit, viewport):
    troupe("budget", "set", "team", "0", "--per", "day")
    run = web.submit(troupe.pipeline(["a"], budget={"shared": "team"}), budget_usd=2)
    page = visit(f"/runs/{run}", viewport=viewport)
    expect(page.locator(".remedy")).to_contain_text("Raise the ceiling of team")
    page.get_by_label("New ceiling of team").fill("9")
    button(page, "Resume").click()
    assert web.wait(run, "done")["max_usd"] == 2
    (budget,) = web.get("/api/budgets")["budgets"]
    assert (budget["max_usd"], budget["per"]) == (9, "day")


def test_a_tab_answers_under_the_name_that_it_shows(troupe, server, web, visit):
    run, _ = ask_to_echo(troupe, server, web)
    first = visit("/approvals", token=web.token("day", "approver"))
    expect(first.locator(".account")).to_contain_text("day")
    second = first.context.new_page()
    second.goto(f"{web.url}/#token={web.token('night', 'approver')}")
    expect(second.locator(".account")).to_contain_text("night")
    button(first, "Approve").click()
    web.wait(run, "done")
    assert of_type(troupe.events(run), "approval_answered")[0]["by"] == "day"
    button(second, "Sign out").click()
    expect(first.get_by_label("Token")).to_be_visible()


@at_both_widths
def test_an_answered_request_keeps_all_that_it_said(troupe, server, web, visit, viewport):
    run, request = ask_to_echo(troupe, server, web, "long " * 50)
    page = visit(f"/approvals/{request[:6]}/", viewport=viewport)
    expect(page.locator(".request header")).to_contain_text("…")
    web.post(f"/api/runs/{run}/interrupt", status=202)
    expect(page.get_by_text("nothing runs until it is resumed")).to_be_visible()
    button(page, "Revise").click()
    page.keyboard.type("Half a thought")
    answer = {"verdict": "approve", "arguments": {"word": "edited"}}
    web.post(f"/api/approvals/{request}", answer, token=web.token("night", "approver"))
    expect(page.locator(".answer pre")).to_have_text("Half a thought")
    page.reload()
    expect(page.locator(".request dd")).to_have_text(["original", "edited"])
    expect(page.locator(".answer")).to_contain_text(
        re.compile(r"by night, with edited .* on .*\d:\d\d")
    )


def test_addresses_titles_and_going_back(troupe, web, visit):
    file = troupe.pipeline({"a": sh("true")}, name="chore")
    runs = [web.submit(file) for _ in range(12)]
    page = visit(f"/runs/{runs[0][:8].upper()}/", viewport=PHONE)
    expect(page).to_have_title(f"chore {runs[0][:8]} · done · troupe")
    page.goto(f"{web.url}/runs/%zz")
    expect(page.get_by_text("There is no such run")).to_be_visible()
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.locator(".runs .done")).to_have_count(12)
    last = page.locator(".runs a").last
    last.scroll_into_view_if_needed()
    assert page.evaluate("scrollY") > 0
    last.click()
    expect(page.locator(".conversation")).to_be_visible()
    page.go_back()
    expect(last).to_be_in_viewport()
    page.get_by_role("link", name="Budgets").click()
    button(page, "New budget").click()
    page.get_by_label("Name").fill("team")
    page.get_by_label("Ceiling").fill("1")
    web.__exit__()
    button(page, "Save").click()
    expect(page.locator(".toast")).to_have_text("The gateway does not answer.")


def test_interrupting_names_the_jobs_that_it_kills(troupe, server, web, visit):
    server.script = [Reply(calls=[Call("run_background", {"command": "sleep 600"})]), "Started."]
    run = web.submit(
        troupe.pipeline({"a": {"tools": ["run_background"], "allow": ["run_background"]}})
    )
    web.wait(run, "sleeping")
    page = visit(f"/runs/{run}")
    page.clock.set_fixed_time("2099-01-01")
    page.reload()
    expect(page.locator(".is-turn time")).to_contain_text(re.compile(r", \d{4}, "))
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    button(page, "Interrupt").click()
    assert asked == ["This kills 1 job:\nsleep 600"]


@at_both_widths
def test_a_provider_in_trouble_is_shown(troupe, server, web, visit, viewport):
    server.script = [HttpError(429, "Slow down.", headers={"Retry-After": "120"})]
    page = visit(f"/runs/{web.submit(troupe.pipeline(['a']))}", viewport=viewport)
    expect(page.locator(".conversation .notice")).to_contain_text("Slow down")
    expect(page.locator(".conversation .notice + .note")).to_contain_text(
        re.compile("Waits [12] min")
    )
    page.get_by_role("link", name="Workers").click()
    expect(page.locator(".card", has_text="lab/m")).to_contain_text("It is not called before")
    assert fits(page)


@at_both_widths
def test_a_batch_is_found_and_has_a_page(troupe, server, web, visit, viewport):
    server.script = ["Fine.", "Fine too."]
    troupe.write("rows.jsonl", '{"id": "kiwi", "task": "a"}\n{"id": "plum", "task": "b"}\n')
    file = troupe.pipeline(["a"])
    troupe("batch", file, "rows.jsonl", "--name", "orchard")
    troupe.run(troupe.pipeline({"a": sh("true")}, name="other", file="q.json"))
    page = visit("/?q=orchard", viewport=viewport)
    expect(page.locator(".runs tbody tr")).to_have_count(2)
    page.get_by_label("Search runs").fill("kiwi")
    expect(page.locator(".runs tbody tr")).to_have_count(1)
    page.get_by_role("link", name="orchard").click()
    expect(page.locator(".stats dd")).to_have_text(["2 of 2 started", "0", re.compile(r"0\.000\d")])
    page.get_by_label("Search runs").fill("plum")
    expect(page.locator(".runs tbody tr")).to_have_count(1)
    expect(page.locator(".stats dd").first).to_have_text("2 of 2 started")
    assert fits(page)
