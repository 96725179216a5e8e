"""Tests of triage.yaml that need no key and no network. Run `pytest` in this folder."""

from collections.abc import Iterator
from pathlib import Path

import pytest
import troupe

HERE = Path(__file__).parent
PIPELINE = HERE / "triage.yaml"
SCRIPT = f"script/{HERE / 'replies.yaml'}"


@pytest.fixture
def client(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[troupe.Client]:
    """With a state directory of its own, so that these runs stay out of your journal."""
    monkeypatch.setenv("TROUPE_HOME", str(tmp_path / "state"))
    with troupe.Client() as opened:
        yield opened


def test_the_writer_is_sent_the_ticket(client: troupe.Client) -> None:
    run = client.start(PIPELINE, "It crashes when I save.", model=SCRIPT)
    assert [turn.agent for turn in run.wait().turns] == ["sorter", "writer"]
    assert "It crashes when I save." in run.request(2)


def test_other_tickets_are_left_for_a_person(client: troupe.Client, tmp_path: Path) -> None:
    model = troupe.script(tmp_path / "replies.json", sorter=[{"data": {"kind": "other"}}])
    result = client.run(PIPELINE, "Do you sell gift cards?", model=model)
    assert (result.output or "").strip() == "Left for a person."


def test_the_requests_are_still_the_recorded_ones() -> None:
    # A run that was recorded on the file's own model needs no `model` here.
    replay = troupe.replay(HERE / "crash.jsonl", PIPELINE, model=SCRIPT)
    assert replay.same, replay.difference
