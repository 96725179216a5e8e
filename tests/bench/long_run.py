"""Times the dashboard on one long run, in Chromium; scripts/bench-dashboard runs it."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from many_runs import TOKEN, Gateway, gateway
from playwright.sync_api import Browser, Page, sync_playwright
from rig import TROUPE, bench_server, foreground_broker, scratch, wait_until, write_batch

REPEATS = 5
OPEN_MS_MAX = 1000
# A person notices a page that stands still for longer than this.
FRAME_MS_MAX = 100
STREAM_SECONDS = 5
CALL_DELAY_MS = 50
# An item, its turn and that turn's model call.
ENTRIES_PER_ITEM = 3

# Notes the time of the first frame after the one that shows the replies.
NOTE_FIRST_PAINT = """
new MutationObserver((_, observer) => {
  if (!document.querySelector(".conversation .is-turn")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => (window.paintedMs = performance.now())));
}).observe(document, { childList: true, subtree: true });
"""
TIME_FRAMES = """ms => new Promise((resolve) => {
  const gaps = [];
  let [first, last] = [performance.now(), performance.now()];
  requestAnimationFrame(function note() {
    const now = performance.now();
    gaps.push(now - last);
    last = now;
    if (now - first < ms) requestAnimationFrame(note);
    else resolve(gaps);
  });
})"""


def write_pipeline(directory: Path, items: int, slow_port: int) -> None:
    """A long list, then a gate that the benchmark opens, then a list whose calls are slow."""
    pipeline = json.loads((directory / "p.json").read_text())
    slow_url = f"http://127.0.0.1:{slow_port}/v1"
    pipeline["providers"]["slow"] = {"api": "openai-chat", "base_url": slow_url}
    (directory / "items.json").write_text(json.dumps({"items": list(range(items))}))
    schema = {"type": "object", "properties": {"items": {"type": "array"}}}
    lister = {"command": ["cat", "items.json"], "output_schema": schema}
    pipeline["agents"] = {"first": lister, "second": lister, "quick": {}}
    pipeline["agents"]["slow"] = {"model": "slow/bench"}
    for name in ("quick", "slow"):
        pipeline["agents"][name]["prompt"] = "Item ${{ item }}"
    pipeline["approve"] = ["second"]
    pipeline["steps"] = [
        "first",
        {"for_each": {"agent": "first", "field": "items", "steps": ["quick"], "jobs": 16}},
        "second",
        {"for_each": {"agent": "second", "field": "items", "steps": ["slow"], "jobs": 2}},
    ]
    (directory / "long.json").write_text(json.dumps(pipeline))


def open_run(browser: Browser, web: Gateway, run: str) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.add_init_script(NOTE_FIRST_PAINT)
    page.goto(f"http://{web.address}/runs/{run}#token={TOKEN}")
    wait_until(lambda: page.evaluate("window.paintedMs"), "the page")
    return page


def time_opening(browser: Browser, env: dict[str, str], run: str, state: str) -> bool:
    """Each time with a new gateway and a new browser profile, so that nothing is cached."""
    times_ms = []
    for _ in range(REPEATS):
        with gateway(env) as web, open_run(browser, web, run) as page:
            times_ms.append(page.evaluate("window.paintedMs"))
            entries = len(web.get(f"/api/runs/{run}/story")["nodes"])
    median_ms = statistics.median(times_ms)
    print(
        f"a {state} run of {entries:,} entries opens in {median_ms:.0f} ms"
        f" (median of {REPEATS}, {min(times_ms):.0f} to {max(times_ms):.0f})"
    )
    return median_ms < OPEN_MS_MAX


def time_streaming(browser: Browser, web: Gateway, run: str) -> bool:
    with open_run(browser, web, run) as page:
        turns = page.locator(".stats dd").nth(2)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        before = int(turns.inner_text().replace(",", ""))
        gaps_ms = sorted(page.evaluate(TIME_FRAMES, STREAM_SECONDS * 1000))
        shown = int(turns.inner_text().replace(",", "")) - before
        metrics = session.send("Performance.getMetrics")["metrics"]
        (busy_s,) = (each["value"] for each in metrics if each["name"] == "TaskDuration")
    print(
        f"while {shown} more turns were shown in {STREAM_SECONDS} s:"
        f" {len(gaps_ms) / STREAM_SECONDS:.0f} frames a second,"
        f" 99% within {gaps_ms[len(gaps_ms) * 99 // 100]:.0f} ms, the slowest {gaps_ms[-1]:.0f} ms;"
        f" the page's thread was {busy_s / STREAM_SECONDS:.0%} busy"
    )
    return shown > 0 and gaps_ms[-1] < FRAME_MS_MAX


def measure(browser: Browser, directory: Path, env: dict[str, str]) -> bool:
    def troupe(*arguments: str) -> str:
        return subprocess.check_output([TROUPE, *arguments], cwd=directory, env=env, text=True)

    run = troupe("run", "--detach", "long.json", "The task").strip()
    wait_until(lambda: json.loads(troupe("approvals", "--json")), "the first list to end")
    results = [time_opening(browser, env, run, "waiting")]
    troupe("approve", json.loads(troupe("approvals", "--json"))[0]["id"])
    try:
        with gateway(env) as web:
            results.append(time_streaming(browser, web, run))
    finally:
        troupe("cancel", run)
    # The broker has to replay a run that has ended.
    results.append(time_opening(browser, env, run, "finished"))
    return all(results)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-dashboard")
    parser.add_argument("--entries", type=int, default=10_000)
    items = -(-parser.parse_args().entries // ENTRIES_PER_ITEM)
    with (
        bench_server() as quick,
        bench_server(CALL_DELAY_MS) as slow,
        scratch() as directory,
        sync_playwright() as playwright,
    ):
        env = write_batch(directory, quick.port, 0)
        write_pipeline(directory, items, slow.port)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            env={"PATH": env["PATH"], "HOME": str(directory)},
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        with foreground_broker(env):
            is_fast = measure(browser, directory, env)
        browser.close()
    if not is_fast:
        sys.exit(f"the aims are {OPEN_MS_MAX} ms to open, and {FRAME_MS_MAX} ms for any frame")


if __name__ == "__main__":
    main()
