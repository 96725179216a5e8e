"""What is particular to a journal in PostgreSQL. test_fleet.py has its failover."""

import json
import re

import pytest
from harness import wait_for
from model_server import Call, Reply

SLEEPER = {"a": {"tools": ["schedule_wakeup"]}}
ROWS_READ_MAX = 300
PAGES_READ_MAX = 1000
# All in store_postgres.c but BEGIN, COMMIT and RUNS_OF_WORKERS, which is read at start-up.
STATEMENTS = 17
EXPLAIN = """
ALTER ROLE troupe IN DATABASE {0} SET session_preload_libraries = auto_explain;
ALTER ROLE troupe IN DATABASE {0} SET auto_explain.log_min_duration = 0;
ALTER ROLE troupe IN DATABASE {0} SET auto_explain.log_analyze = on;
ALTER ROLE troupe IN DATABASE {0} SET auto_explain.log_buffers = on;
ALTER ROLE troupe IN DATABASE {0} SET auto_explain.log_format = json
"""
# 30,000 older runs. A tenth sleep on other workers. All have the row of one that sleeps, so that
# none is pruned or woken.
FILL = """
INSERT INTO troupe.runs
    SELECT -3 * n, left(md5(n::text), 16), 'key' || n, 2 - (n % 100 = 0)::int, body,
        CASE WHEN n % 10 = 0 THEN left(md5((n % 1000)::text), 16) END,
        CASE WHEN n % 10 = 0 THEN 9e12 + n END
    FROM troupe.runs, generate_series(1, 30000) n WHERE wakes IS NOT NULL;
INSERT INTO troupe.records
    SELECT number + n, number, body FROM troupe.runs, generate_series(0, 2) n WHERE number < 0;
INSERT INTO troupe.facts
    SELECT 'request/' || id || '/', number, body FROM troupe.runs WHERE number < 0
"""


def rows_read(node):
    own = node["Actual Loops"] * (node["Actual Rows"] + node.get("Rows Removed by Filter", 0))
    return max([own, *map(rows_read, node.get("Plans", []))])


def sleep(seconds):
    return Reply(calls=[Call("schedule_wakeup", {"delay_secs": seconds, "prompt": "Again"})])


def use_everything(troupe, server):
    server.script = ["Draft", sleep(2), "Later", "Done", "Row"]
    (waiting,) = troupe.run(troupe.pipeline(["a"], approve=True), status=4)["pending"]
    troupe("budget", "set", "team", "1")
    file = troupe.pipeline(SLEEPER, budget={"shared": "team"})
    run = troupe.run(file)["id"]
    troupe("batch", file, troupe.write("rows.txt", "row\n"), "--name", "named")
    troupe.events(run[:12])
    troupe("ps")
    troupe("approvals")
    troupe("reject", waiting["id"])
    troupe("prune", "--older-than", "0")
    watch = troupe.start("watch", "--from", "1", "--json")
    assert watch.stdout.readline()


@pytest.mark.parametrize("statistics", ["stale", "fresh"])
def test_no_statement_reads_a_whole_table(troupe, server, postgres, statistics):
    """The broker prepares its statements while the tables are empty, and they then fill."""
    url = postgres.new_database()
    postgres.sql(url, EXPLAIN.format(postgres.sql(url, "SELECT current_database()")))
    troupe.start_broker("--store", url)
    server.script = [sleep(3600), "Later"]
    run = troupe("run", troupe.pipeline(SLEEPER), "x", "--detach").out.strip()
    wait_for(lambda: troupe.show(run)["status"] == "sleeping", "it to sleep")
    for table in ("runs", "records", "facts"):
        postgres.sql(url, f"ALTER TABLE troupe.{table} SET (autovacuum_enabled = off)")
    troupe("prune")
    postgres.sql(url, FILL + ("; ANALYZE" if statistics == "fresh" else ""))
    log = postgres.folder / "log"
    since = log.stat().st_size
    use_everything(troupe, server)
    troupe("stop")

    text = log.read_bytes()[since:].decode()
    decode = json.JSONDecoder().raw_decode
    worst = {}
    for match in re.finditer(r"ms  plan:\s+", text):
        logged, _ = decode(text, match.end())
        plan = logged["Plan"]
        cost = (rows_read(plan), plan["Shared Hit Blocks"] + plan["Shared Read Blocks"])
        worst[logged["Query Text"]] = tuple(map(max, cost, worst.get(logged["Query Text"], cost)))
    print(*(f"{cost} {query}" for query, cost in worst.items()), sep="\n")
    for query, (rows, pages) in worst.items():
        assert rows <= ROWS_READ_MAX and pages <= PAGES_READ_MAX, query
    assert len(worst) >= STATEMENTS


def test_a_database_that_cannot_hold_every_character_is_refused(troupe, postgres):
    url = postgres.new_database("--encoding=LATIN1", "--template=template0")
    assert "--encoding UTF8" in troupe("broker", "--store", url, status=1).err
