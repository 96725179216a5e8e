#!/usr/bin/env python3
"""Prints every event of one run, with no gap, until it stops.

Usage: follow.py RUN_ID

Needs pyzmq and msgpack, and `troupe` on the PATH. See docs/events.md.
"""

import itertools
import json
import secrets
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import msgpack
import zmq

Event = dict[str, Any]
QUIET_MS = 1000


class Broker:
    def __init__(self) -> None:
        status = json.loads(subprocess.check_output(["troupe", "status", "--json"]))
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        context.linger = 0
        self.events = context.socket(zmq.SUB)
        self.events.connect(status["events"])
        self.requests = context.socket(zmq.DEALER)
        self.requests.routing_id = secrets.token_hex(8).encode()
        self.requests.connect(status["events"].removesuffix("events.sock") + "broker.sock")
        self.request_ids = itertools.count(1)

    def ask(self, **fields: object) -> Event:
        request = {"v": 1, "id": next(self.request_ids), **fields}
        while True:
            self.requests.send(msgpack.packb(request))
            while self.requests.poll(QUIET_MS):
                answer: Event = msgpack.unpackb(self.requests.recv())
                if answer.get("id") == request["id"]:
                    if "error" in answer:
                        sys.exit(answer["error"])
                    return answer

    def history(self, run: str, after: int) -> Iterator[Event]:
        more = True
        while more:
            page = self.ask(type="history", run=run, after=after)
            more = page.get("more", False)
            for event in map(msgpack.unpackb, page["events"]):
                after = event["seq"]
                yield event


def follow(broker: Broker, run: str) -> Iterator[Event]:
    broker.ask(type="show", run=run, brief=True)  # ends with an error if there is no such run
    broker.events.subscribe(f"event.{run}.")
    last: Event = {"seq": 0, "run_seq": 0, "type": None}
    while last["type"] not in ("run_finished", "run_paused"):
        live = None
        if broker.events.poll(QUIET_MS if last["seq"] else 0):
            live = msgpack.unpackb(broker.events.recv_multipart()[1])
        if live and live["run_seq"] <= last["run_seq"]:
            continue
        is_next = live and live["run_seq"] == last["run_seq"] + 1
        for event in [live] if live and is_next else broker.history(run, last["seq"]):
            last = event
            yield event


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for event in follow(Broker(), sys.argv[1]):
        print(event["run_seq"], event["type"], json.dumps(event.get("text", "")), flush=True)


if __name__ == "__main__":
    main()
