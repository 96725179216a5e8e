"""Branches that change one file never lose each other's changes."""

from collections import Counter, defaultdict

from model_server import Call, Gate, Reply

TOOLS = ["read_file", "write_file", "edit_file"]
# Enough that an edit is still at work when the other branch's begins.
PADDING = "padding\n" * 500_000


def run_in_step(troupe, scripts):
    """Runs a branch for each list of calls, and gives each one's results. A round of calls is sent
    out only when every branch has finished the round before."""
    gates, arrivals, results = defaultdict(Gate), Counter(), {}

    def reply(request):
        name = next(name for name in scripts if f"You are {name}." in request.system)
        results[name] = [m.text for m in request.messages if m.role == "tool"]
        number = len(results[name])
        if number == len(scripts[name]):
            return "Done"
        arrivals[number] += 1
        if arrivals[number] == len(scripts):
            gates[number].open()
        return Reply(calls=[scripts[name][number]], gate=gates[number])

    troupe.server.script = reply
    agents = {
        name: {"instructions": f"You are {name}.", "tools": TOOLS, "allow": TOOLS}
        for name in scripts
    }
    troupe.run(troupe.pipeline(agents, steps=[{"parallel": list(scripts)}]))
    return results


def edit(old, new):
    return Call("edit_file", {"path": "f.txt", "old_text": old, "new_text": new})


def write(content):
    return Call("write_file", {"path": "f.txt", "content": content})


def read(path="f.txt"):
    return Call("read_file", {"path": path})


def succeeded(results, number):
    return [name for name, texts in results.items() if not texts[number].startswith("Failed")]


def test_of_two_edits_of_one_line_the_second_misses(troupe):
    troupe.write("f.txt", "the line\n" + PADDING)
    results = run_in_step(troupe, {name: [edit("the line", f"by {name}")] for name in "ab"})
    (winner,) = succeeded(results, 0)
    assert troupe.read("f.txt").startswith(f"by {winner}\n")
    assert "old_text is not in" in results["b" if winner == "a" else "a"][0]


def test_edits_of_different_lines_are_all_kept(troupe):
    troupe.write("f.txt", "<a>\n<b>\n<c>\n" + PADDING)
    run_in_step(troupe, {name: [edit(f"<{name}>", name.upper())] for name in "abc"})
    assert troupe.read("f.txt")[:6] == "A\nB\nC\n"


def test_of_two_branches_that_create_one_file_the_second_misses(troupe):
    (winner,) = succeeded(run_in_step(troupe, {name: [write(name)] for name in "ab"}), 0)
    assert troupe.read("f.txt") == winner


def test_a_write_does_not_undo_a_change_that_its_author_has_not_read(troupe):
    troupe.write("f.txt", "one\ntwo\n")
    a = [read(), read("p.json"), edit("two", "2"), write("stale"), read(), write("x"), write("y")]
    b = [read(), edit("one", "1"), *(read(f"absent{n}") for n in range(5))]
    seen = run_in_step(troupe, {"a": a, "b": b})["a"]
    assert (
        "has changed since you last saw it" in seen[3]
        and seen[4] == "1\t1\n2\t2\n[Lines 1 to 2 of 2.]"
    )
    assert troupe.read("f.txt") == "y" and not seen[5].startswith("Failed")
