"""An eval's scores, in the API and in the dashboard."""

# ruff: noqa: F811
import re

from browser import at_both_widths, browser, fits, visit, web  # noqa: F401
from harness import nanousd, sh
from playwright.sync_api import expect
from test_eval import two_prompts  # noqa: F401


def scores_of(web, name):
    return web.get(f"/api/scores?batch={name}")["scores"]


@at_both_widths
def test_variants_stand_side_by_side(troupe, two_prompts, visit, viewport):
    troupe(*two_prompts, "--name", "a/b & <c>")
    page = visit("/", viewport=viewport)
    page.get_by_role("link", name="a/b & <c>").first.click()
    variants, differing = (page.locator(".scores").nth(n) for n in range(2))
    expect(variants.locator("thead th")).to_have_text(["4 cases", "v1.json", "v2.json"])
    expect(variants.locator(".big")).to_have_text(["50.0%", "75.0%"])
    expect(variants).to_contain_text("30% to 95%")
    expect(variants).to_contain_text("Better on 2 cases, worse on 1")
    left, right = (cell.bounding_box() for cell in variants.locator(".big").all())
    assert left["y"] == right["y"] and right["x"] + right["width"] < viewport["width"]
    expect(differing.locator("tbody th")).to_have_text(["b two", "c three", "d four"])
    expect(differing.locator(".badge")).to_have_text(["pass", "fail", *["fail", "pass"] * 2])
    expect(differing).to_contain_text('expected "TWO"')
    assert fits(page)
    differing.get_by_role("link", name="fail").first.click()
    expect(page.locator(".conversation .text")).to_have_text(["two", re.compile(r"^2\s*$")])


def test_scores_are_replaced_by_a_repeat_and_pruned_with_the_runs(troupe, server, two_prompts, web):
    troupe(*two_prompts, "--name", "e")
    first = scores_of(web, "e")["variants"]
    assert sum(nanousd(variant["cost_usd"]) for variant in first) == server.bill
    troupe.write("cases.csv", "id,task,expect_output\na,one,ONE\nz,zero,0\n")
    troupe(*two_prompts, "--name", "e", "--repeat", 2)
    scores = scores_of(web, "e")
    assert [(each["passed"], each["total"]) for each in scores["variants"]] == [(2, 4)] * 2
    assert [(case["label"], case["differs"]) for case in scores["cases"]] == [("z", False)]
    troupe("prune", "--older-than", "0s")
    assert scores_of(web, "e") is None


def test_an_eval_under_way_has_the_scores_of_the_variants_that_have_run(troupe, visit):
    troupe.pipeline({"a": sh("echo yes")}, file="quick.json")
    troupe.pipeline({"a": sh("until [ -e go ]; do sleep 0.02; done; echo no")}, file="slow.json")
    troupe.write("c.csv", "task,expect_output\nx,yes\n")
    command = troupe.start("eval", "quick.json", "c.csv", "--against", "slow.json", "--name", "e")
    page = visit("/?batch=e")
    passed = page.locator(".scores tbody tr").first.locator("td")
    expect(passed).to_contain_text(["100.0%", "No score yet"])
    troupe.write("go", "")
    expect(passed).to_contain_text(["100.0%", "0.0% 0 of 1"])
    command.finish()
