"""scripts/packaging/pipeline.schema.json agrees with the parser. A new key belongs in both."""

import copy
import json
import re

import pytest
from harness import ROOT
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

SCHEMA = json.loads((ROOT / "scripts/packaging/pipeline.schema.json").read_text())
MAPS = {"top": SCHEMA} | {k: v for k, v in SCHEMA["definitions"].items() if "properties" in v}
PARSER = ROOT / "actors/loader"
# The replies of a scripted model, which are no pipeline.
SCRIPT_FILE = "replies.yaml"
# Editors read YAML 1.2, where `off` is a string.
load = YAML(typ="safe", pure=True).load

EVERY_MAP = load("""
model: local/m
providers: {local: {}}
prices: {local/other: {input: 1, output: 2}}
budget: {max_usd: 1000000, shared: team}
notify: {command: [cat]}
triggers: {webhook: {secret_env: HOOK}}
inputs: {notes: {type: file}}
tools: {count: {command: [wc]}, server: {mcp: {command: [cat]}}}
agents:
  a: {fallback: [{model: local/spare}], sandbox: {}}
  b: {output_schema: {type: object, properties: {f: {}}}}
  c: {claude_code: {}}
steps:
  - repeat: {steps: [b], until: {agent: b, field: f, equals: true}, max: 2}
  - route: {agent: b, field: f, cases: {x: [a], y: c, z: null}}
  - for_each: {agent: b, field: f, steps: a}
  - parallel: [a, [b, c]]
  - isolated: {name: one, steps: a}
  - apply: {name: one}
""")
# These are apart, since a schedule cannot give the file that EVERY_MAP needs.
TRIGGERS = load("""
task: Report
agents: {a: {command: [cat]}}
triggers: {schedule: {cron: 0 2 * * *, tz: Europe/London, task: Go}, webhook: {secret_env: HOOK}}
""")
PLACES = {
    "top": [],
    "triggers": ["triggers"],
    "schedule": ["triggers", "schedule"],
    "webhook": ["triggers", "webhook"],
    "file_input": ["inputs", "notes"],
    "provider": ["providers", "local"],
    "price": ["prices", "local/other"],
    "budget": ["budget"],
    "notify": ["notify"],
    "tool": ["tools", "count"],
    "mcp": ["tools", "server", "mcp"],
    "agent": ["agents", "a"],
    "choice": ["agents", "a", "fallback", 0],
    "sandbox": ["agents", "a", "sandbox"],
    "claude_code": ["agents", "c", "claude_code"],
    "repeat": ["steps", 0, "repeat"],
    "until": ["steps", 0, "repeat", "until"],
    "route": ["steps", 1, "route"],
    "for_each": ["steps", 2, "for_each"],
    "step": ["steps", 3],
    "isolated": ["steps", 4, "isolated"],
    "apply": ["steps", 5, "apply"],
}


@pytest.fixture
def verdicts(troupe):
    """What the schema and then the parser have against a file: None if they take it."""

    def judge(text, path=None):
        error = next(Draft7Validator(SCHEMA).iter_errors(load(text)), None)
        check = troupe("check", path or troupe.write("p.yaml", text), status=None)
        assert check.returncode in (0, 2), check.err
        return error and error.message, check.err if check.returncode else None

    return judge


@pytest.fixture
def is_taken(troupe):
    """Whether a document is valid, on which the two must agree."""

    def judge(document):
        text = json.dumps(document)
        check = troupe("check", troupe.write("p.json", text), status=None)
        expected = 0 if Draft7Validator(SCHEMA).is_valid(document) else 2
        assert check.returncode == expected, f"{text}\n{check.err or 'only the schema refuses it'}"
        return expected == 0

    return judge


def parser_tables():
    tables = {}
    for path in set(PARSER.glob("*.c")) - {PARSER / "script_file.c"}:
        source = path.read_text().replace("\\\n", " ")
        for macro, rows in re.findall(r"#define (\w+_KEYS) (.*)", source):
            source = source.replace(f"{macro},", f"{rows},")
        for name, rows in re.findall(r"struct map_key (\w+)\[\] = \{(.*?)\};", source, re.DOTALL):
            name = "step" if name == "kinds" else name.removesuffix("_keys")
            tables[name] = set(re.findall(r'\{\s*"(\w+)",', rows))
    return tables


def with_key(name, key, value):
    document = place = copy.deepcopy(TRIGGERS if "triggers" in PLACES[name] else EVERY_MAP)
    for part in PLACES[name]:
        place = place[part]
    place[key] = value
    return document, place


def resolved(rule):
    for part in rule.get("allOf", []):
        rule = SCHEMA["definitions"][part["$ref"].rpartition("/")[2]] | rule
    return rule


def test_it_has_the_keys_of_the_parsers_tables_and_no_others():
    Draft7Validator.check_schema(SCHEMA)
    assert {name: set(rule["properties"]) for name, rule in MAPS.items()} == parser_tables()
    assert PLACES.keys() == MAPS.keys()
    for name, rule in MAPS.items():
        for key, member in rule["properties"].items():
            assert member.get("description"), f"{key} in {name}"


def test_it_has_the_built_in_tools():
    names = re.findall(r'\{"(\w+)",', (ROOT / "common/pipeline/builtin_tools.c").read_text())
    assert set(SCHEMA["definitions"]["built_in_tool"]["enum"]) == set(names)


@pytest.mark.parametrize("name", PLACES)
def test_they_agree_on_ranges_choices_and_missing_keys(is_taken, name):
    assert is_taken(EVERY_MAP)
    assert not is_taken(with_key(name, "surprise", 1)[0])
    for key, rule in MAPS[name]["properties"].items():
        rule = resolved(rule)
        values = [[[[]]]]
        if "maximum" in rule:
            values += [rule["minimum"] - 1, rule["minimum"], rule["maximum"], rule["maximum"] + 1]
        if "enum" in rule:
            values += [*rule["enum"], "surprise"]
        if "default" in rule:
            values.append(rule["default"])
        for value in values:
            is_taken(with_key(name, key, value)[0])
        document, place = with_key(name, key, None)
        del place[key]
        # The schema cannot know whether --model is given.
        if document != EVERY_MAP and (name, key) != ("top", "model"):
            is_taken(document)


@pytest.mark.parametrize("kind", [{}, {"command": ["cat"]}, {"claude_code": {}}, {"external": "s"}])
def test_they_agree_on_the_keys_of_each_kind_of_participant(is_taken, kind):
    taken = [
        is_taken({"model": "local/m", "agents": {"a": {key: None, **kind}}})
        for key in MAPS["agent"]["properties"].keys() - {"external"}
    ]
    assert any(taken) and not all(taken)


def test_both_take_every_example(verdicts):
    paths = [path for path in (ROOT / "examples").rglob("*.yaml") if path.name != SCRIPT_FILE]
    assert paths
    for path in paths:
        assert verdicts(path.read_text(), path) == (None, None), path


def test_both_take_every_pipeline_in_the_manual(troupe, verdicts):
    blocks = [
        (page.name, block)
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
        for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        if not block.startswith(f"# {SCRIPT_FILE}\n")
    ]
    assert blocks
    for page, block in blocks:
        # A block that opens with its file's name can be a later one's sub-pipeline.
        if named := re.match(r"# ([\w-]+\.yaml)\n", block):
            troupe.write(named[1], block)
        # A page may leave out what is not its subject.
        for key, value in {"model": "anthropic/claude-sonnet-4-5", "agents": "{a: {}}"}.items():
            if key not in load(block):
                block += f"{key}: {value}\n"
        assert verdicts(block) == (None, None), f"{page}:\n{block}"


WRONG = """
agents: {}
agents: [a]
agents: {a: hello}
agents: {a: {command: cat}}
agents: {a: {command: []}}
agents: {a: {command: [cat], external: s}}
agents: {a: {command: [cat], env: [sk-123]}}
agents: {a: {command: [cat], env: [A, A]}}
agents: {a: {claude_code: {max_turn_usd: 0}}}
agents: {a: {external: ""}}
agents: {a: {every: often}}
agents: {a: {max_steps: 1.5}}
agents: {a: {plan: maybe}}
agents: {a: {sandbox: maybe}}
agents: {a: {sandbox: {read: [~other/x]}}}
agents: {a: {tools: [shell, shell]}}
agents: {a: {output_schema: text}}
model: gpt-5
name: ""
budget:
budget: {}
budget: {max_usd: null}
budget: $5
approve: a
notify: {events: [run_finished]}
providers: {a/b: {api: anthropic, base_url: "http://127.0.0.1:1"}}
providers: {local: {base_url: "127.0.0.1:1"}}
providers: {local: {api_key_env: sk-123}}
prices: {m: {input: 1, output: 1}}
tools: [shell]
tools: {shell: {command: [sh]}}
tools: {a__b: {command: [sh]}}
tools: {t: {command: [sh], parameters: {type: string}}}
tools: {t: {command: [sh], mcp: {command: [sh]}}}
tools: {t: {mcp: {url: "http://127.0.0.1:1", command: [sh]}}}
tools: {t: {mcp: {url: "http://127.0.0.1:1"}, sandbox: true}}
tools: {t: {mcp: {command: [sh], headers_env: {A: B}}}}
steps: []
steps: a
steps: [[a]]
steps: [{parallel: []}]
steps: [{parallel: [a, []]}]
steps: [{parallel: [{parallel: [{loop: a}]}]}]
output_from: [a, a]
""".strip().split("\n")


def test_both_refuse_wrong_files(is_taken):
    right = {"model": "local/m", "agents": {"a": {"sandbox": "off"}}, "x-notes": [1]}
    assert is_taken(right)
    for line in WRONG:
        assert not is_taken(right | load(line)), line
