"""Mistakes that new users make, each of which must name its cause and its remedy."""

import pytest
from gateway import Gateway

GOOD = """model: local/m
agents:
  a:
    instructions: Be brief.
    tools: [read_file, list_files]
"""


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (GOOD + "    reasoning: low\n", 6, "write effort: low"),
        (GOOD + "    reasoning: true\n", 6, "write effort: high"),
        (GOOD + "    reasoning: {effort: high}\n", 6, "write effort: high"),
        (GOOD + "    reasoning_effort: high\n", 6, "write effort: high"),
        (GOOD + "    system: Be kind.\n", 6, 'did you mean "instructions"?'),
        (GOOD + "    top_p: 0.5\n", 6, "put it under request"),
        (f"```yaml\n{GOOD}```\n", 1, "fence of a Markdown block"),
        (f"Here is your pipeline:\n\n```\n{GOOD}```\n", 3, "fence of a Markdown block"),
        (f"{GOOD}```\n", 6, "fence of a Markdown block"),
        (GOOD.replace("  ", "\u00a0\u00a0"), 3, "no-break space (U+00A0)"),
        (GOOD.replace("    tools", "  \u00a0 tools"), 5, "no-break space (U+00A0)"),
        (GOOD.replace("model: ", "model:\u00a0"), 1, "no-break space (U+00A0)"),
        (GOOD.replace("instructions: ", "instructions:\u00a0"), 4, "no-break space (U+00A0)"),
        (GOOD.replace(", ", ",\u00a0"), 5, "no-break space (U+00A0)"),
        (GOOD.replace("local/m", "local/m\u00a0"), 1, "no-break space (U+00A0)"),
        ("agents:\n  a:\n    command: [echo,\u00a0hi]\n", 3, "no-break space (U+00A0)"),
        (GOOD.replace("agents", "\u200bagents"), 2, "invisible character (U+200B)"),
        (GOOD.replace("local/m", "\u201clocal/m\u201d"), 1, "curly quotes"),
    ],
)
def test_in_a_pipeline_file(troupe, text, line, cause):
    error = troupe("check", troupe.write("p.yaml", text), status=2).err
    assert f"p.yaml:{line}: " in error and cause in error, error


def test_such_characters_are_fine_in_text_and_get_no_blame(troupe):
    text = GOOD.replace("Be brief.", "Sois bref\u00a0! Dis \u201coui\u201d, puis\u00a0rien.")
    troupe("check", troupe.write("p.yaml", text))
    error = troupe("check", troupe.write("p.yaml", text.replace("tools", "tols")), status=2).err
    assert error.endswith('p.yaml:5: unknown key "tols" in agent "a"; did you mean "tools"?\n')


def test_in_the_body_of_a_post(troupe):
    with Gateway(troupe) as web:
        for target, body, cause in [
            ("/api/runs", {"prompt": "x"}, 'unknown field "prompt"; the body may have: task, '),
            ("/api/runs", {"file": "p.json", "task": 5}, '"task" must be a string'),
            ("/api/runs", ["x"], "JSON object"),
        ]:
            assert cause in web.post(target, body, status=400)["error"]
