"""The dashboard of a fleet."""

# ruff: noqa: F811
import contextlib
import signal

import pytest
from browser import browser, button, visit  # noqa: F401
from fleet import Fleet
from gateway import Gateway
from harness import sh, wait_for
from playwright.sync_api import expect


@pytest.fixture
def fleet(tmp_path, server):
    timeouts = {"TROUPE_BROKER_TIMEOUT_S": "15", "TROUPE_WORKER_TIMEOUT_S": "20"}
    with contextlib.closing(Fleet(tmp_path, server, env=timeouts)) as fleet:
        yield fleet


@pytest.fixture
def web(fleet):
    with Gateway(fleet.peer("wall", "observer")) as gateway:
        yield gateway


def test_a_gateway_that_may_only_observe_offers_no_answer(fleet, visit):
    fleet.worker("pool")
    fleet.client("run", "--detach", fleet.client.pipeline(["a"], approve=["a"]), "the task")
    page = visit("/approvals")
    expect(page.get_by_text("An observer cannot answer")).to_be_visible()
    expect(button(page, "Approve")).to_have_count(0)


def test_workers_with_one_name_are_told_apart_and_a_silent_one_is_marked(fleet, visit):
    fleet.worker("pool")
    fleet.client("run", "--detach", fleet.client.pipeline({"a": sh("sleep 600")}), "the task")
    wait_for(lambda: fleet.client.status()["actors"], "an actor")
    where = ["--broker", fleet.addresses[0], "--key", fleet.worker_key]
    twin = fleet.host("twin").start("worker", "--name", "pool", *where)
    page = visit("/workers")
    expect(page.locator(".tiles h2")).to_have_text(["pool", "pool"])
    expect(page.locator(".actors tr")).to_have_count(1)
    twin.send_signal(signal.SIGSTOP)
    expect(page.locator(".tiles .badge")).to_contain_text("silent for")
    twin.send_signal(signal.SIGCONT)
    expect(page.locator(".tiles .badge")).to_have_count(0)
