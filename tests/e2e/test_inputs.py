"""Inputs, --set, the file's own task, and what a run keeps of them."""

import json

import pytest
from harness import of_type, sh
from test_attachments import names, png, sent, text_only_pipeline

POST = {
    "inputs": {"topic": {"type": "string"}, "words": {"type": "integer", "default": 300}},
    "task": "Write ${{ inputs.words }} words on ${{ inputs.topic }}.",
}
ECHO = {"echo": {"command": ["cat"]}}


def settings(**values):
    return [word for name, value in values.items() for word in ("--set", f"{name}={value}")]


def run(troupe, file, *arguments, **options):
    return troupe("run", file, "--json", *arguments, **options).json


def test_the_files_task_is_filled_in_and_standard_input_is_not_awaited(troupe):
    command = troupe.start("run", troupe.pipeline(ECHO, **POST), "--json", *settings(topic="tides"))
    assert command.wait(60) == 0
    result = command.finish().json
    assert result["output"] == "Write 300 words on tides."
    assert result["inputs"] == {"topic": "tides", "words": 300}
    (started,) = of_type(troupe.events(result["id"]), "run_started")
    assert started["task"] == result["output"] and started["inputs"] == result["inputs"]


def test_a_typed_task_replaces_the_files_and_an_attachment_follows_it(troupe):
    file = troupe.pipeline(ECHO, **POST)
    troupe.write("n.txt", "${{ inputs.topic }}\n")
    topic = settings(topic="x")
    assert run(troupe, file, "${{ inputs.topic }}", *topic)["output"] == "${{ inputs.topic }}"
    assert run(troupe, file, "-", *topic, stdin="piped")["output"] == "piped"
    assert run(troupe, file, "--attach", "n.txt", *topic)["output"] == (
        'Write 300 words on x.\n\n<file name="n.txt">\n${{ inputs.topic }}\n</file>'
    )


def test_with_no_task_at_all_the_task_lists_the_inputs(troupe):
    file = troupe.pipeline(ECHO, inputs=POST["inputs"])
    assert run(troupe, file, *settings(topic="a=b"))["output"] == "topic: a=b\nwords: 300"
    assert run(troupe, file, *settings(topic="a\nwords: 1"))["output"] == (
        "<topic>\na\nwords: 1\n</topic>\nwords: 300"
    )
    assert run(troupe, file, *settings(topic="a"), stdin="piped")["output"] == "piped"
    troupe.terminal("run", file, *settings(topic="tides")).finish()


def test_text_becomes_the_declared_type(troupe):
    cases = {
        "zip": ({"type": "string"}, "007", "007"),
        "word": ({"type": "string"}, "true", "true"),
        "count": ({"type": "integer"}, " 12 ", 12),
        "flag": ({"type": "boolean"}, "FALSE", False),
        "level": ({"enum": [1, "two"]}, "1", 1),
        "tags": ({"type": "array", "items": {"type": "string"}}, '["a"]', ["a"]),
        "maybe": ({"type": ["integer", "null"]}, "null", None),
        "big": ({"type": "integer"}, str(10**30 + 1), 10**30 + 1),
        "empty": ({"type": "string"}, "", ""),
    }
    file = troupe.pipeline(ECHO, inputs={name: case[0] for name, case in cases.items()})
    result = run(troupe, file, *settings(**{name: case[1] for name, case in cases.items()}))
    assert result["inputs"] == {name: case[2] for name, case in cases.items()}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "--set topic=VALUE"),
        (["topic"], "NAME=VALUE"),
        (["topc=x"], 'no input "topc"; the pipeline has topic, words'),
        (["topic=x", "topic=y"], "set twice"),
        (["topic=x", "words=many"], 'input "words" is not valid'),
        (["topic=x", "words=1.5"], 'input "words" is not valid'),
        (["topic=\udcff"], "not UTF-8"),
    ],
)
def test_a_bad_setting_starts_nothing(troupe, words, complaint):
    arguments = [f"--set={word}" for word in words]
    assert complaint in troupe("run", troupe.pipeline(ECHO, **POST), *arguments, status=2).err
    assert troupe("ps", "--all", "--json").json == []


def test_a_field_that_an_input_lacks_is_refused_before_any_call(troupe, server):
    user = {"type": "object", "properties": {"name": {"type": "string"}}}
    agents = {"first": {}, "second": {"instructions": "For ${{ inputs.user.name }}"}}
    file = troupe.pipeline(agents, inputs={"user": user})
    error = troupe("run", file, "x", *settings(user="{}"), status=2).err
    assert "second: cannot fill in ${{ inputs.user.name }}" in error and not server.requests


def test_a_text_file_is_an_input(troupe):
    inputs = {"notes": {"type": "file"}, "extra": {"type": "file", "default": ""}}
    file = troupe.pipeline(ECHO, inputs=inputs, task="<${{ inputs.notes }}${{ inputs.extra }}>")
    troupe.write("n.txt", "\ufeffa\r\nb")
    assert run(troupe, file, *settings(notes="n.txt"))["output"] == "<a\nb>"
    assert "gone.txt" in troupe("run", file, *settings(notes="gone.txt"), status=2).err


def test_an_image_is_attached_and_goes_with_the_prompts_that_quote_it(troupe, server):
    old, new = png(10), png(20)
    files = settings(old=troupe.write("a/s.png", old), new=troupe.write("b/s.png", new))
    inputs = {"old": {"type": "file"}, "new": {"type": "file"}}
    prompts = [None, "See ${{ inputs.new }}", "${{ task }}", "${{ agents.a0.text }}"]
    agents = {f"a{n}": {"prompt": prompt} for n, prompt in enumerate(prompts)}
    server.script = lambda request: "ok"
    result = run(troupe, troupe.pipeline(agents, inputs=inputs), *files)
    assert result["inputs"] == {"old": "s.png", "new": "new-s.png"}
    assert names(result["conversation"][0]) == ["s.png", "new-s.png"]
    assert [sent(request) for request in server.requests] == [[old, new], [new], [old, new], []]
    fork = troupe("fork", result["id"], "--from", "a1", *files, status=2)
    assert "only in a new run" in fork.err

    blind = text_only_pipeline(troupe, {"prompt": "${{ inputs.old }}"})
    blind.write_text(json.dumps({**json.loads(blind.read_text()), "inputs": inputs}))
    assert "takes no images" in troupe("run", blind, *files, status=2).err


def test_a_fork_keeps_the_inputs_and_may_change_those_that_are_not_in_the_task(troupe):
    inputs = {**POST["inputs"], "tone": {"type": "string", "default": "dry"}}
    agents = {
        "first": sh("echo ran >>log; cat"),
        "last": {"command": ["cat"], "prompt": "${{ inputs.tone }}: ${{ agents.first.text }}"},
    }
    file = troupe.pipeline(agents, inputs=inputs, task=POST["task"])
    source = run(troupe, file, *settings(topic="tides", tone="warm"))
    fork = ["fork", source["id"], "--from", "last", "--json"]
    assert troupe(*fork).json["output"] == "warm: Write 300 words on tides."
    assert troupe(*fork, *settings(tone="cold")).json["output"].startswith("cold: Write 300")
    assert "would change the task" in troupe(*fork, *settings(words=5), status=2).err
    assert troupe.read("log") == "ran\n"


def test_a_reload_keeps_the_values_and_fills_in_new_defaults(troupe):
    def write(script, **inputs):
        prompt = " ".join(f"${{{{ inputs.{name} }}}}" for name in inputs)
        return troupe.pipeline({"a": sh(script, prompt=prompt)}, inputs=inputs)

    failed = run(troupe, write("exit 1", old={"default": "kept"}), status=1)
    reload = ["resume", failed["id"], "--reload", "--json"]
    write("cat", old={"default": "edited"}, new={"type": "string"})
    assert 'the input "new" is required' in troupe(*reload, status=2).err
    write("cat", old={"default": "edited"}, new={"default": "added"})
    assert troupe(*reload).json["output"] == "kept added"
    assert troupe.show(failed["id"])["inputs"] == {"old": "kept", "new": "added"}


def test_a_conversation_needs_only_the_inputs_of_its_instructions(troupe, server):
    inputs = {"tone": {"type": "string"}, "topic": {"type": "string"}}
    agent = {"instructions": "Be ${{ inputs.tone }}.", "prompt": "${{ inputs.topic }}"}
    file = troupe.pipeline({"a": agent}, inputs=inputs)
    server.script = lambda request: "ok"
    assert "--set tone=VALUE" in troupe("send", file, "hi", status=2).err
    talk = troupe("send", file, "hi", "--json", *settings(tone="kind")).json["id"]
    troupe("send", talk, "again")
    assert [request.system for request in server.requests] == ["Be kind."] * 2
    assert [message.text for message in server.requests[1].messages] == ["hi", "ok", "again"]
    assert "new conversation" in troupe("send", talk, "x", *settings(tone="a"), status=2).err


def test_instructions_and_schemas_come_from_files_and_travel_with_the_run(troupe, server):
    troupe.write("team/prompts/a.md", "Rate ${{ inputs.stars }}.\n")
    troupe.write("team/schemas/stars.yaml", "$defs: {n: {type: integer, maximum: 5}}\n")
    review = {"type": "object", "properties": {"stars": {"$ref": "stars.yaml#/$defs/n"}}}
    troupe.write("team/schemas/review.json", json.dumps(review))
    agent = {"instructions_file": "prompts/a.md", "output_schema": {"$ref": "schemas/review.json"}}
    inputs = {"stars": {"$ref": "./schemas/stars.yaml#/$defs/n"}}
    file = troupe.pipeline({"a": agent}, file="team/p.json", inputs=inputs)
    named = {"prompts/a.md", "schemas/stars.yaml", "schemas/review.json"}
    protected = troupe("check", file, "--json").json["pipeline"]["protected"]
    assert set(protected) == {str(file.parent / name) for name in {*named, "p.json"}}
    assert "not valid" in troupe("run", file, *settings(stars=6), status=2).err

    server.script = ['{"stars": 9}', '{"stars": 4}', '{"stars": 3}']
    result = run(troupe, file, *settings(stars=4))
    assert result["data"] == {"stars": 4} and server.requests[0].schema["type"] == "object"
    for name in named:
        (file.parent / name).unlink()
    assert troupe("fork", result["id"], "--from", "a", "--json").json["data"] == {"stars": 3}
    assert server.requests[-1].system.startswith("Rate 4.")
