"""Checks that troupe can show, and replay, just what the model server was sent."""

import itertools
from collections import Counter


def assert_requests_are_shown_as_sent(troupe, server):
    """`show --request`, for every call of every run, gives the bytes that the server got.

    Requests that were made at once may have arrived in any order, so each is matched by its bytes.
    One that has no digest, as when its actor was killed, need not have reached the server.
    """
    sent = Counter(request.raw for request in server.requests)
    checked, unchecked = Counter(), Counter()
    for run in troupe("ps", "--all", "--json").json:
        for number in itertools.count(1):
            shown = troupe("show", run["id"], "--request", number, status=None)
            if f"it has made {number - 1}" in shown.err:
                break
            assert shown.returncode == 0, shown.err
            (unchecked if "not checked" in shown.err else checked)[shown.out.encode()] += 1
    assert not checked - sent, "a request is shown that the server did not get"
    assert not sent - checked - unchecked, "the server got a request that is not shown"


def replay_elsewhere(troupe, run, *arguments, status=0):
    """Exports the run, and replays that with no key and an empty state directory."""
    exported = troupe.write("exported/run.jsonl", troupe("export", run).out)
    requests = len(troupe.server.requests)
    elsewhere = {"TROUPE_HOME": str(exported.parent / "state"), "LAB_KEY": None}
    replay = troupe("replay", exported, *arguments, env=elsewhere, status=status)
    assert len(troupe.server.requests) == requests
    return replay


def assert_replays(troupe, run):
    report = replay_elsewhere(troupe, run, "--json").json
    assert report["same"] and report["same_requests"] == report["requests"] > 0, report
    return report
