"""A person who approves at a terminal, or from a notification, sees every character."""

import json
import unicodedata

import pytest
from harness import sh, wait_for
from model_server import Call, Reply

CATEGORIES = {"Cc", "Cf", "Zl", "Zp", "Zs"}
# Those whole categories, then blank letters and marks, private use, and a noncharacter.
HIDDEN = (
    "".join(
        c
        for c in map(chr, range(1, 0xE1000))
        if unicodedata.category(c) in CATEGORIES and c not in " \t\n"
    )
    + "\u034f\u115f\u1160\u17b4\u180b\u2800\u3164\ufe0f\uffa0\U000e0100\ue000\ufdd0"
)
NOTATION = {
    "echo a \\\r\nrm data.txt": "echo a \\<U+000D>\nrm data.txt",
    "echo a \\ \nrm b ": "echo a \\<U+0020>\nrm b<U+0020>",
    "\\u200b <U+200B> \u200b": "\\u200b <U+003C>U+200B> <U+200B>",
    "a\tb ⇥ ⏎\n": "a⇥\tb <U+21E5> <U+23CE>⏎",
    "naïve 日本語 🙂": "naïve 日本語 🙂",
}
SHOWN = "".join(f"<U+{ord(c):04X}>" for c in HIDDEN)
ECHO = {"echo": sh("cat", parameters={"type": "object"})}


def asking(troupe, server, *calls, plan=False, **keys):
    server.script = [Reply(calls=list(calls)), "Done."]
    agent = {"tools": ["echo", "write_file", "edit_file"], "plan": plan}
    return troupe.pipeline({"a": agent}, tools=ECHO, **keys)


def quoted(troupe):
    lines = troupe("approvals").out.split("\n")
    return "\n".join(line.removeprefix("  │ ") for line in lines if line.startswith("  │ "))


@pytest.mark.parametrize(("text", "shown"), NOTATION.items())
def test_the_notation(troupe, text, shown):
    troupe.write("reply", text)
    troupe.run(troupe.pipeline({"a": sh("cat reply")}, approve=True), status=4)
    assert quoted(troupe) == shown


@pytest.mark.parametrize("plan", [False, True])
def test_calls_and_their_notifications(troupe, server, plan):
    arguments = {"a\u200b\n": HIDDEN, "lines": "x\nfive: 5", "five": "5", "list": ["\u00a0"]}
    notify = sh("cat > part; mv part event", events=["approval_requested"])
    troupe.run(asking(troupe, server, Call("echo", arguments), plan=plan, notify=notify), status=4)
    shown = f'a<U+200B><U+000A>: {SHOWN}\nlines:\n  x\n  five: 5\nfive: "5"\nlist: ["<U+00A0>"]'
    assert quoted(troupe) == shown
    line = wait_for(lambda: troupe.read("event"), "the notification")
    event = json.loads(line)
    assert line.isascii() and event["display"] == f"echo\n{shown}"
    assert (event["calls"][0] if plan else event)["arguments"] == arguments
    assert troupe("approvals", "--json").out.isascii()


def test_changes_to_files(troupe, server):
    troupe.write("notes", "same\n\nold\n")
    calls = [
        Call("write_file", {"path": "notes", "content": "same\n\nold\r\n"}),
        Call("write_file", {"path": "new\u200b", "content": HIDDEN}),
        Call("edit_file", {"path": "notes", "old_text": "a b\n", "new_text": "a\u00a0b"}),
    ]
    troupe.run(asking(troupe, server, *calls), status=4)
    assert quoted(troupe).endswith(
        f" same\n \n-old\n+old<U+000D>\npath: new<U+200B>\n+{SHOWN}\n"
        "path: notes\n-a b⏎\n+a<U+00A0>b"
    )


def test_editing_at_the_terminal(troupe, server):
    call = Call("echo", '{"text":\r"a\u200bb"}')
    terminal = troupe.terminal("run", asking(troupe, server, call), "x")
    terminal.expect("[l]ater: ")
    terminal.type("e\n")
    terminal.expect('{"text": "a\\u200bb"}')
    terminal.type('{"text": "c\u2060"}\n')
    terminal.expect("hidden characters")
    terminal.type('e\n{"text": "c\\u2060"}\n')
    terminal.finish()
    assert server.requests[1].messages[-1].text.endswith('{"text": "c\\u2060"}\n')
