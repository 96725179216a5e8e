"""Short trials of chaos/; scripts/chaos runs a long one."""

import pytest
from chaos.judges import verdicts
from chaos.sites import OneHost
from chaos.trial import environment, run_trial
from harness import needs_sandbox

FEATURES = [
    "delegations",
    "handoffs",
    "calls that met an outage",
    "calls to a fallback",
    "summaries",
    "pictures sent",
    "patches applied",
    "scheduled runs",
    "checkpoints",
]


@needs_sandbox
@pytest.mark.parametrize("only_broker", [False, True], ids=["anything", "only the broker"])
def test_the_promises_hold_under_random_kills(troupe, only_broker):
    troupe.env |= environment(only_broker)
    evidence = run_trial(OneHost(troupe), kills=40, seed=1, only_broker=only_broker)
    assert {judge: found for judge, found in verdicts(evidence).items() if found} == {}
    # The judges would pass a trial in which nothing happened.
    counts = evidence.counts
    assert {"append", "publish", "job", "stamp"} <= set(counts["ledger"]), counts
    assert counts["wakeups"] and counts["pauses"]["budget"] and evidence.published, counts
    assert [feature for feature in FEATURES if not counts[feature]] == [], counts
    assert only_broker or counts["model calls served"] > counts["model calls recorded"], counts
