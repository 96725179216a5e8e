"""`troupe eval`: scores, variants, judges and exit statuses."""

import csv
import json
import shlex

import pytest
from harness import nanousd, sh
from model_server import HttpError

SCHEMA = {
    "type": "object",
    "properties": {"team": {"type": "string"}, "total": {"type": "number"}, "urgent": {}, "to": {}},
}
CASES = "id,task,expect_output\na,one,ONE\nb,two,TWO\nc,three,3\nd,four,4\n"


def shout(request):
    """The prompt "digits" gets the last two cases right, and the second wrong."""
    task = request.messages[0].text
    digits = {"two": "2", "three": "3", "four": "4"} if request.system == "digits" else {}
    return digits.get(task, task.upper()) + "\n"


@pytest.fixture
def two_prompts(troupe, server):
    server.script = shout
    troupe.pipeline({"a": {"instructions": "words", "max_tokens": 20}}, file="v1.json")
    troupe.pipeline({"a": {"instructions": "digits", "max_tokens": 20}}, file="v2.json")
    troupe.write("cases.csv", CASES)
    return ("eval", "v1.json", "cases.csv", "--against", "v2.json")


def scores(report):
    return [(variant["passed"], variant["total"]) for variant in report["variants"]]


def test_two_prompts_are_compared(troupe, server, two_prompts):
    report = troupe(*two_prompts, "--repeat", 3, "--json").json
    assert scores(report) == [(6, 12), (9, 12)] and len(server.requests) == 24
    assert [case["id"] for case in report["cases"] if case["differs"]] == ["b", "c", "d"]
    assert sum(nanousd(variant["cost_usd"]) for variant in report["variants"]) == server.bill
    # Wilson's intervals for 2 and for 3 of 4, since repeats add no cases.
    intervals = [bound for variant in report["variants"] for bound in variant["interval"]]
    assert intervals == pytest.approx([0.1500, 0.8500, 0.3006, 0.9544], abs=1e-4)

    text = troupe(*two_prompts).out
    assert text.splitlines()[2].split()[:6] == ["v2.json", "3/4", "75.0%", "30%", "to", "95%"]
    assert "v2.json is better than v1.json on 2 of 4 cases, and worse on 1." in text
    assert 'b  two\n    1/1  v1.json\n    0/1  v2.json: output is "2\\n", expected "TWO"' in text
    assert "a  one" not in text


def test_min_pass_holds_for_every_variant(troupe, two_prompts):
    troupe(*two_prompts, "--min-pass", 0.5)
    error = troupe(*two_prompts, "--min-pass", 0.75, status=1).err
    assert "v1.json passed 2 of 4" in error and "v2.json" not in error
    assert "from 0 to 1" in troupe(*two_prompts, "--min-pass", 90, status=2).err


def test_models_are_variants(troupe, server):
    server.script = lambda request: request.model
    cases = troupe.write("c.csv", "task,expect_output\nx,big\n")
    models = ("--model", "lab/small", "--model", "lab/big")
    report = troupe("eval", troupe.pipeline(["a"]), cases, *models, "--json").json
    assert [(v["name"], v["passed"]) for v in report["variants"]] == [
        ("lab/small", 0),
        ("lab/big", 1),
    ]


def test_each_kind_of_expectation(troupe):
    file = troupe.pipeline({"a": {"command": ["cat"], "output_schema": SCHEMA}})
    answer = {"team": "007", "total": 1.5, "urgent": True, "to": {"city": "Oslo"}}
    expectations = [
        ({"Expect Team": "007", "expect_total": "1,50", "expect_urgent": "TRUE"}, True),
        ({"expect_total": 1.5, "expect_to": {"city": "Oslo"}, "expect_team": ""}, True),
        ({"expect_to.city": "Oslo", "expect_contains": ["Oslo", "team"]}, True),
        ({"expect_output": json.dumps(answer, indent=1, sort_keys=True)}, True),
        ({"expect_team": "7"}, False),
        ({"expect_team": "007", "expect_total": "15"}, False),
        ({"expect_urgent": False}, False),
        ({"expect_to.street": "x"}, False),
        ({"expect_contains": ["Oslo", "oslo"]}, False),
        ({"expect_output": "Oslo"}, False),
    ]
    rows = [{"task": json.dumps(answer), **expected} for expected, _ in expectations]
    report = troupe("eval", file, troupe.write("c.json", json.dumps(rows)), "--json").json
    passed = [case["variants"][0]["passed"] == 1 for case in report["cases"]]
    assert passed == [passes for _, passes in expectations]


def test_expectations_never_reach_the_model(troupe, server):
    cases = troupe.write("c.csv", "subject,body,Expect Contains\ns,b,SECRET\n")
    file = troupe.pipeline(["a"])
    troupe("eval", file, cases)
    leaky = troupe.pipeline(["a"], inputs={"expect_contains": {"type": "string"}}, file="l.json")
    for arguments in [(file, cases, "--task", "${{ inputs.expect_contains }}"), (leaky, cases)]:
        assert "is an expectation" in troupe("eval", *arguments, status=2).err
    (request,) = server.requests
    assert request.messages[0].text == "subject: s\nbody: b" and b"SECRET" not in request.raw


def test_a_case_that_cannot_be_scored_is_refused_first(troupe, server):
    file = troupe.pipeline({"a": {"output_schema": SCHEMA}})
    cases = troupe.write("c.csv", "task,expect_team,expect_teem\na,x,\nb,,\nc,,x\n")
    second, third, _ = troupe("eval", file, cases, status=2).err.splitlines()
    assert "c.csv:3: the case expects nothing" in second
    assert "c.csv:4: " in third and 'the field "teem"' in third and server.requests == []


def test_a_judge_scores_what_the_expectations_pass(troupe, server):
    def script(request):
        text = request.messages[0].text
        if request.system != "You are judge.":
            return text.upper()
        return json.dumps({"pass": text == "one ONE be loud", "reason": "too quiet"})

    server.script = script
    judge = troupe.pipeline(
        ["judge"],
        inputs={name: {"type": "string"} for name in ("task", "output", "expect_style")},
        task="${{ inputs.task }} ${{ inputs.output }} ${{ inputs.expect_style }}",
        file="judge.json",
    )
    text = "task,expect_style,expect_contains\none,be loud,\ntwo,be loud,\nthree,be loud,x\n"
    arguments = ("eval", troupe.pipeline(["a"]), troupe.write("c.csv", text), "--judge", judge)
    (variant,) = troupe(*arguments, "--json", "--out", "r.csv").json["variants"]
    assert (variant["passed"], variant["total"], len(server.requests)) == (1, 3, 5)
    assert nanousd(variant["cost_usd"]) + nanousd(variant["judge_cost_usd"]) == server.bill
    rows = list(csv.DictReader(troupe.read("r.csv").splitlines()))
    assert [(row["passed"], row["reason"], row["output"]) for row in rows] == [
        ("true", "", "ONE"),
        ("false", "the judge fails it: too quiet", "TWO"),
        ("false", '"x" is not in "THREE"', "THREE"),
    ]


def test_a_judge_with_no_verdict_is_not_a_score(troupe):
    file, cases = troupe.pipeline({"a": {"command": ["cat"]}}), troupe.write("c.txt", "x\n")
    judge = troupe.pipeline({"j": sh("tee seen >&2; cat verdict")}, file="judge.json")
    troupe.write("verdict", "PASS\n")
    assert scores(troupe("eval", file, cases, "--judge", judge, "--json").json) == [(1, 1)]
    assert troupe.read("seen") == "task: x\noutput: x"
    troupe.write("verdict", "It passes no test.")
    command = troupe("eval", file, cases, "--judge", judge, "--json", status=1)
    assert scores(command.json) == [(0, 0)] and "the judge must answer pass" in command.err


def test_a_providers_failure_is_not_the_prompts(troupe, server, two_prompts):
    server.script = lambda request: HttpError(401)
    command = troupe(*two_prompts, "--json", "--jobs", 1, status=1)
    assert scores(command.json) == [(0, 0), (0, 0)] and len(server.requests) == 1
    assert "7 not started" in command.err.splitlines()[-1]
    assert "better than" not in troupe(*two_prompts, status=1).out


def test_one_budget_covers_all_and_the_eval_can_be_continued(troupe, server, two_prompts):
    server.script = lambda request: shout(request) + " " * 60
    stopped = troupe(*two_prompts, "--budget", 0.002, "--jobs", 1, status=3)
    assert "not scored" in stopped.out and 0 < server.bill <= nanousd(0.002)
    arguments = shlex.split(stopped.err.splitlines()[-1].partition(": troupe ")[2])
    assert scores(troupe(*arguments, "--budget", 1, "--json").json) == [(2, 4), (3, 4)]
    assert len(server.requests) == 8


def test_a_named_eval_runs_only_what_changed_and_gives_no_second_try(troupe, server, two_prompts):
    arguments = (*two_prompts, "--name", "n", "--json")
    troupe(*arguments)
    troupe.write("cases.csv", CASES.replace(",3", ",THREE"))
    assert scores(troupe(*arguments).json) == [(3, 4), (2, 4)] and len(server.requests) == 8
    troupe.pipeline({"a": {"output_schema": SCHEMA}}, file="v2.json")
    first = troupe(*arguments).json
    asked = len(server.requests)
    assert not any(request.system == "words" for request in server.requests[8:])
    assert scores(first) == [(3, 4), (0, 4)] and first["variants"][1]["errors"] == 4
    assert scores(troupe(*arguments).json) == scores(first) and len(server.requests) == asked
