"""A model's reasoning is shown as it comes, and apart from its answer."""

import json
from dataclasses import replace

import pytest
from harness import APIS
from model_server import Gate, Reply

THOUGHTS = [(api, Reply("The answer", reasoning="Let me see")) for api in APIS] + [
    ("openai-chat", Reply("<think>Let me see</think>The answer")),
    ("openai-responses", Reply("The answer", commentary="Let me see")),
]


@pytest.mark.parametrize(("api", "reply"), THOUGHTS)
def test_a_terminal_dims_it_and_a_pipe_never_gets_it(troupe, server, api, reply):
    # A call that ends before the terminal's subscription has taken hold is not streamed.
    gate = Gate()
    server.script = [replace(reply, gate=gate, after=len(reply.text)), reply]
    file = troupe.pipeline(["a"], api=api)
    terminal = troupe.terminal("run", file, "x")
    # It can come in any number of pieces, each with its own escape codes.
    for letter in "Let me see":
        terminal.expect(letter)
    gate.open()
    text = terminal.finish().text
    dimmed = "".join(part.partition("\x1b[0m")[0] for part in text.split("\x1b[2m")[1:])
    assert "Let me see" in dimmed and "answer" not in dimmed and "\nThe answer\n" in text
    piped = troupe("run", file, "x")
    assert piped.out == "The answer\n" and "Let me" not in piped.err


def test_a_subscriber_gets_it_in_a_field_of_its_own_without_keys(troupe, server):
    gate = Gate()
    server.script = [Reply("The answer", reasoning=f"I saw {server.key}.", gate=gate, after=3)]
    command = troupe.start("run", troupe.pipeline(["a"]), "x")
    gate.wait_for_arrivals()
    watcher = troupe.start("watch", troupe.only_run(), "--json", "--deltas")
    deltas = (e for e in map(json.loads, watcher.stdout) if e["type"] == "delta")
    # The reasoning comes in as many pieces as the actor happened to read it in.
    thoughts = []
    while not (text := next(deltas))["text"]:
        thoughts.append(text)
    gate.open()
    command.finish()
    assert "".join(thought["reasoning"] for thought in thoughts) == "I saw [redacted LAB_KEY]."
    assert thoughts[0]["offset"] == 0
    assert (text["text"], text["offset"], text.get("reasoning")) == ("The", 0, None)
