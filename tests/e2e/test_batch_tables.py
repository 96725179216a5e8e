"""The tables that `batch` reads and writes, in the forms in which people save them."""

import csv
import json

import pytest
from test_attachments import png, sent

INPUTS = {"subject": {"type": "string"}, "amount": {"type": "number"}}
CLEAN = 'id,subject,amount\n007,"two\nlines, ""quoted""",1.5\n8,Größe,1234.25\n'
EXPECTED = [
    ("007", {"id": "007", "subject": 'two\nlines, "quoted"', "amount": 1.5}),
    ("8", {"id": "8", "subject": "Größe", "amount": 1234.25}),
]
ROWS = [row for _, row in EXPECTED]
QUOTED = '"two\nlines, ""quoted"""'
BODY = CLEAN.partition("\n")[2]
SEMICOLONS = f"id;subject;amount\n007;{QUOTED};1,5\n8;Größe;1.234,25\n"
TABS = f"id\tsubject\tamount\n007\t{QUOTED}\t1.5\n8\tGröße\t1234.25\n"
FORMS = {
    "clean.csv": CLEAN,
    "byte order mark.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "no last newline.csv": CLEAN.rstrip(),
    "semicolons and decimal commas.csv": SEMICOLONS,
    "quoted decimal commas.csv": CLEAN.replace("1.5", '"1,5"').replace("1234.25", '"1 234,25"'),
    "thousands.csv": CLEAN.replace("1234.25", '"1,234.25"'),
    "sep line.csv": "\ufeffsep=;\r\n" + SEMICOLONS,
    "title.csv": "Tickets, March, all teams\n\n" + CLEAN,
    "padded title.csv": "Tickets;;\nExported;Monday;\n;;\n" + SEMICOLONS,
    "empty rows.csv": "\n,,\n" + CLEAN.replace("\n8", "\n\n , ,\n8") + ",,\n\n",
    "headers in another case.csv": " ID ,SUBJECT\u00a0, Amount\n" + BODY,
    "spaces after commas.csv": f"id, subject, amount\n007, {QUOTED}, 1.5\n8, Größe, 1234.25\n",
    "empty last column.csv": f"id,subject,amount,\n007,{QUOTED},1.5,\n8,Größe,1234.25\n",
    "two files joined.csv": CLEAN.replace("\n8", "\n\ufeffid,subject,amount\n8"),
    "tabs.tsv": TABS,
    "tabs.txt": TABS,
    "tabs.CSV": TABS,
    "no extension": SEMICOLONS,
    "array.json": json.dumps(ROWS),
    "indented array.json": "\ufeff" + json.dumps(ROWS, indent=2).replace("\n", "\r\n"),
    "array with no extension": json.dumps(ROWS),
    "lines.jsonl": "\n\n".join(map(json.dumps, ROWS)),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "from jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "numbers as text.json": json.dumps([{**row, "amount": str(row["amount"])} for row in ROWS]),
}


@pytest.fixture
def cat(troupe):
    return lambda **keys: troupe.pipeline({"a": {"command": ["cat"]}}, **keys)


def read_csv(troupe, name):
    with (troupe.workspace / name).open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_form_gives_the_same_result(troupe, cat):
    file = cat(inputs=INPUTS, task="${{ inputs.subject }}|${{ inputs.amount }}")
    for name, text in FORMS.items():
        rows = troupe("batch", file, troupe.write(name, text)).lines
        assert [(row["input_id"], row["input"]) for row in rows] == EXPECTED, name
        outputs = [row["output"] for row in rows]
        assert outputs == ['two\nlines, "quoted"|1.5', "Größe|1234.25"], name
    assert [row["input"] for row in troupe("batch", file, "-", stdin=SEMICOLONS).lines] == ROWS


def test_with_no_task_at_all_the_columns_are_listed(troupe, cat):
    for text in (
        "Type,Unit Price\nTask,2\nBug,3\n",
        "Export\n\ntype;unit price\nTask;2\nBug;3\n",
        "Export,\ntype,unit_price\nTask,2\nBug,3\n",
    ):
        command = troupe("batch", cat(), troupe.write("t.csv", text))
        assert [(row["input_id"], row["output"]) for row in command.lines] == [
            (1, "type: Task\nunit_price: 2"),
            (2, "type: Bug\nunit_price: 3"),
        ]
        assert ("taken for a title" in command.err) == text.startswith("Export")


def test_id_task_and_limit(troupe, cat):
    table = troupe.write(
        "t.csv", 'Ticket No,Body,Notes\n01,a 5" disk,n\n02,${{ task }},n\n03,c,n\n'
    )
    options = ("--id", "ticket_no", "--task", "<${{ inputs.body }}>", "--limit", 2)
    command = troupe("batch", cat(), table, *options)
    assert [(row["input_id"], row["output"]) for row in command.lines] == [
        ("01", '<a 5" disk>'),
        ("02", "<${{ task }}>"),
    ]
    assert '"Notes" is copied to the results, and not given to the pipeline' in command.err


def test_keys_beside_id_and_task_are_inputs(troupe, server):
    inputs = {"tone": {"type": "string"}, "words": {"type": "integer", "default": 9}}
    agent = {"instructions": "${{ inputs.tone }} ${{ inputs.words }}"}
    file = troupe.pipeline({"a": agent}, inputs=inputs)
    row = {"id": 1, "task": "t", "tone": "dry", "extra": [0.10000000000000000001]}
    (result,) = troupe("batch", file, troupe.write("t.jsonl", json.dumps(row))).lines
    assert result["input"] == row
    table = troupe.write("t.csv", "task,tone,words\nt,,\nu,warm,007\nv,warm,5.00\n")
    troupe("batch", file, table, "--set", "tone=flat", "--jobs", 1)
    assert [r.system for r in server.requests] == ["dry 9", "flat 9", "warm 7", "warm 5"]


def test_a_column_of_tasks_may_have_commas_and_tsv_may_have_bare_quotes(troupe, cat):
    for name, text, output in [
        ("t.csv", "task\nfirst, second\n", "first, second"),
        ("t.tsv", 'id\ttask\n1\t"Hi" she said\n', '"Hi" she said'),
        ("t.json", '["a task"]', "a task"),
        ("t.txt", "Hello, world\n", "Hello, world"),
    ]:
        (row,) = troupe("batch", cat(), troupe.write(name, text)).lines
        assert row["output"] == output


def test_the_rest_of_a_column_settles_what_a_mark_means(troupe, cat):
    file = cat(inputs=INPUTS)

    def amounts(cells, *options, subject="1.5"):
        text = "subject;amount\n" + "".join(f"{subject};{cell}\n" for cell in cells)
        rows = troupe("batch", file, troupe.write("t.csv", text), *options).lines
        return [row["input"]["amount"] for row in rows]

    assert amounts(["1.234", "1,234", "2,5"]) == [1234, 1.234, 2.5]
    assert amounts(["1.234", "1,234", "2.5"]) == [1.234, 1234, 2.5]
    assert amounts(["1.234"], subject="9.876,5") == [1234]
    assert amounts(["1.234"], "--decimal", "comma") == [1234]


def test_every_bad_row_is_reported_with_its_line(troupe, server):
    text = (
        'id,subject,amount\n1,"good\nrow",1\n2,word,many\n3,short\n4,too,many,4\n1,again,1\n'
        '5,"stray" quote,1\n6,no amount,\n7,good,1\n8,"never closed,1\n9,swallowed,1\n'
    )
    file = troupe.pipeline(["a"], inputs=INPUTS)
    *errors, last = troupe("batch", file, troupe.write("t.csv", text), status=2).err.splitlines()
    causes = {
        4: '"amount" is not valid',
        5: "has 2 cells, but the header on line 1 has 3",
        6: 'quote a cell that has a ","',
        7: "used twice, first on line 2",
        8: "stray quote",
        9: '"amount" is required',
        11: "never closed",
    }
    for error, (line, cause) in zip(errors, causes.items(), strict=True):
        assert f"t.csv:{line}: " in error and cause in error
    assert "7 bad rows" in last and server.requests == []


def test_a_header_that_could_be_a_row_is_not_passed_over_in_silence(troupe):
    file = troupe.pipeline(["a"])
    unknown = troupe("batch", file, troupe.write("a.csv", "apple,red\nlime,green\n"))
    assert "a.csv: line 1 was taken for the header" in unknown.err
    assert troupe("batch", file, troupe.write("b.csv", "id,task\n1,green\n")).err == ""


def test_what_is_in_doubt_is_named(troupe, server):
    typed = troupe.pipeline(["a"], inputs=INPUTS, file="typed.json")
    plain = troupe.pipeline(["a"])
    for file, name, text, cause in [
        (typed, "t.csv", 'subject,amount\ns,"1,234"\n', ':2: the input "amount": "1,234" could be'),
        (typed, "t.csv", "subject;amount\ns;1.234\n", "could be 1.234 or 1234; add --decimal"),
        (typed, "t.csv", "subjekt,amount\ns,1\n", 'needs a column "subject", but the header has'),
        (typed, "t.csv", "Subject,SUBJECT,amount\ns,t,1\n", 'could be "subject"'),
        (plain, "t.csv", "task,task\na,b\n", ':1: two columns are named "task"'),
        (plain, "t.csv", "id,task,\n1,a,lost\n", ":2: column 3 has text, but no name"),
        (plain, "t.csv", "a,b;c\nd,e;f\n", 'separated by "," or by ";"'),
        (plain, "t.csv", "1,first\n2,second\n", "looks like a row, and not a header"),
        (plain, "t.csv", "T-1001,late\nT-1002,lost\n", "looks like a row"),
        (plain, "t.csv", "Ada,ada@example.org\nBo,bo@example.org\n", "looks like a row"),
        (plain, "t.csv", "late,2027-01-02\nlost,2027-01-03\n", "looks like a row"),
        (plain, "t.csv", "late,My parcel is missing.\nlost,So is mine.\n", "looks like a row"),
        (plain, "t.csv", "Say hello\nSay goodbye\n", "may be a header or a task"),
        (plain, "piped", "name,city\nAda,Paris\n", "--format csv or --format lines"),
        (plain, "t.tsv", 'id\ttask\n1\t"a\n2\tb"\n', "one row with a quoted cell or 2 rows"),
        (plain, "t.csv", "task\na\né\n".encode("cp1252"), ":3: this is not UTF-8"),
        (plain, "t.csv", "task\na\n".encode("utf-16"), ":1: this is not UTF-8"),
        (plain, "t.csv", "task\na\0b\n", ":2: there is a NUL byte"),
        (plain, "t.csv", "```csv\nid,task\n1,a\n```\n", "fence of a Markdown block"),
        (plain, "t.json", '// Mine\n[\n{"task": "a"}\n]', "begins with a comment"),
        (plain, "t.xlsx", b"PK\3\4", "is a workbook"),
        (plain, "t.csv", "id,task\n", "has no tasks"),
        (plain, "t.json", '{"items": [{"task": "a"}]}', 'a list under "items"'),
        (plain, "t.json", '[\n{"task": "a"},\n{"task": "b"}', "no closing ]"),
        (plain, "t.json", '[\n{"task": "a"},\n]', ":3: JSON allows no comma"),
        (plain, "t.json", '[\n{"task": "a"}\n{"task": "b"}]', ":3: a comma is missing"),
        (plain, "t.json", '[{"task": "a"}]\n[{"task": "b"}]', ":2: there is more text"),
        (plain, "t.json", '[{"task": "a"},\n{\n"task": b}]', ":3: invalid token"),
    ]:
        error = troupe("batch", file, troupe.write(name, text), status=2).err
        assert cause in error, (text, error)
    assert server.requests == []


def test_out_has_the_rows_own_columns_and_each_field(troupe):
    file = troupe.pipeline({"a": {"command": ["cat"], "output_schema": {"type": "object"}}})
    rows = [
        {"id": "007", "status": "open", "task": '{"team": "a", "id": 5}'},
        {"id": "008", "status": "new", "task": "not JSON"},
        {"id": "009", "status": "new", "task": '{"tags": ["x", "y"]}', "late": "z"},
    ]
    table = troupe.write("t.json", json.dumps(rows))
    assert troupe("batch", file, table, "--out", "r.csv", status=1).out == ""
    first, second, third = read_csv(troupe, "r.csv")
    assert list(first.items()) == [
        ("id", "007"),
        ("input.status", "open"),
        ("task", rows[0]["task"]),
        ("late", ""),
        ("status", "done"),
        ("output", rows[0]["task"]),
        ("team", "a"),
        ("data.id", "5"),
        ("tags", ""),
        ("cost_usd", "0.0"),
        ("error", ""),
    ]
    assert second["status"] != "done" and "output_schema" in second["error"]
    assert (third["tags"], third["late"]) == ('["x","y"]', "z")
    troupe("batch", file, table, "--out", "r.jsonl", status=1)
    last = json.loads(troupe.read("r.jsonl").splitlines()[2])
    assert (last["id"], last["status"], last["tags"]) == ("009", "done", ["x", "y"])
    assert not list(troupe.workspace.glob(".troupe*"))


def test_a_formula_stays_text(troupe, cat):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=cmd|x", " \n=1", "\uff1d1"]
    texts = ["-5", "+1,5", "a=b", "x;=1"]
    table = troupe.write("t.json", json.dumps([{"task": t, "=h": t} for t in formulas + texts]))
    troupe("batch", cat(), table, "--out", "r.csv")
    expected = [f"'{formula}" for formula in formulas] + texts
    for column in ("task", "'=h", "output"):
        assert [row[column] for row in read_csv(troupe, "r.csv")] == expected


def test_a_bad_option_is_refused_before_anything_runs(troupe, server):
    file, table = troupe.pipeline(["a"]), troupe.write("t.csv", "id,task\n1,a\n")
    for options, cause in [
        (["--out", "r.xlsx"], "must end in .csv"),
        (["--out", "missing/r.csv"], "No such file"),
        (["--out", "./t.csv"], "would replace the table"),
        (["--id", "ticket"], '--id needs a column "ticket"'),
        (["--task", "${{ inputs.body }}"], '--task needs a column "body"'),
        (["--task", "{{task}}"], "write a column as ${{ inputs.NAME }}"),
        (["--redo"], "need its --name or --out"),
    ]:
        assert cause in troupe("batch", file, table, *options, status=2).err
    assert server.requests == [] and troupe.read("t.csv") == "id,task\n1,a\n"


def test_files_are_found_beside_the_table(troupe, server):
    inputs = {"shot": {"type": "file", "default": ""}, "log": {"type": "file"}}
    file = troupe.pipeline(["a"], inputs=inputs, task="Log: ${{ inputs.log }}")
    for width in (1, 2, 3):
        troupe.write(f"data/{width}.png", png(width))
    troupe.write("here.txt", "it broke")
    table = troupe.write("data/t.csv", "shot,log,attach\n1.png,here.txt,2.png; 3.png\n,here.txt,\n")
    rows = troupe("batch", file, table, "--jobs", 1).lines
    assert [sent(request) for request in server.requests] == [[png(1), png(2), png(3)], []]
    assert server.requests[1].messages[0].text == "Log: it broke"
    assert rows[0]["input"]["shot"] == "1.png"
    troupe.write("1.png", png(9))
    assert "both beside the table and in" in troupe("batch", file, table, status=2).err
