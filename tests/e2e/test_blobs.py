"""Blobs at the level of the protocol, and the journal format that brought them."""

import contextlib
import gzip
import hashlib
import json
import random
import sqlite3

import pytest
import zmq
from fleet import Fleet
from harness import ROOT, kill, of_type, wait_for
from make_journal import view
from test_fleet import RawPeer
from test_journals import assert_keeps
from test_repeats import Peer

CHUNK = 1 << 20
CONTENT = random.Random(1).randbytes(2 * CHUNK + 5)
BLOB = {"hash": hashlib.sha256(CONTENT).hexdigest(), "size": len(CONTENT)}
ATTACHMENT = {"name": "a.png", "media_type": "image/png", "blob": BLOB, "width": 1, "height": 1}
FORMAT_1 = ROOT / "tests/journals/1"
SAMPLE = ROOT / "tests/fuzz/seeds/media/red.png"


@pytest.fixture
def peer(troupe):
    context = zmq.Context()
    yield Peer(troupe, context)
    context.destroy(0)


def send_chunk(peer, index, content=CONTENT):
    data = content[index * CHUNK :][:CHUNK]
    return peer.ask("upload", blob=BLOB, offset=index * CHUNK, data=data)[1]


def submit(peer):
    file = peer.troupe.pipeline(["a"])
    return peer.ask("submit", **peer.submission(file, task="x", attachments=[ATTACHMENT]))[1]


def download(peer, run, index):
    return peer.ask("download", run=run, hash=BLOB["hash"], offset=index * CHUNK)[1]


def test_an_upload_survives_repeats_and_a_restart(peer):
    assert [send_chunk(peer, index)["stored"] for index in (1, 0, 0, 2)] == [0] + [CHUNK] * 3
    assert "upload it first" in submit(peer)["error"]
    peer.kill_broker()
    peer.connect()
    assert peer.ask("upload", blob=BLOB)[1]["stored"] == CHUNK
    assert [send_chunk(peer, index)["stored"] for index in (1, 2)] == [2 * CHUNK, len(CONTENT)]
    run = submit(peer)["run"]
    assert b"".join(download(peer, run, index)["data"] for index in range(3)) == CONTENT
    assert download(peer, run, 3)["type"] == "refused"


def test_content_must_have_its_hash_and_cannot_be_replaced(peer):
    forged = bytes(len(CONTENT))
    answers = [send_chunk(peer, index, forged) for index in range(3)]
    assert "does not have the hash" in answers[-1]["error"]
    assert submit(peer)["type"] == "refused"
    for content in (CONTENT, forged):
        for index in range(3):
            assert send_chunk(peer, index, content)["type"] == "uploaded"
    assert "another size" in peer.ask("upload", blob={**BLOB, "size": 1}, data=b"x")[1]["error"]
    assert download(peer, submit(peer)["run"], 0)["data"] == CONTENT[:CHUNK]


@pytest.mark.parametrize(
    "fields, error",
    [
        ({"blob": {**BLOB, "hash": "../x"}}, "SHA-256"),
        ({"blob": {**BLOB, "size": (64 << 20) + 1}}, "at most 64 MiB"),
        ({"blob": {**BLOB, "size": 0}}, "does not have the hash"),
        ({"blob": BLOB, "data": b"short"}, "each chunk"),
    ],
)
def test_a_bad_upload_is_refused(peer, fields, error):
    assert error in peer.ask("upload", **fields)[1]["error"]


def test_a_blob_is_reached_only_through_a_run_and_goes_with_the_last(peer):
    def prune(run):
        peer.ask("cancel", run=run)
        assert peer.ask("prune", before=1 << 50)[1]["runs"] == 1

    for index in range(3):
        send_chunk(peer, index)
    peer.ask("prune", before=1 << 50)
    first, second = submit(peer)["run"], submit(peer)["run"]
    other = peer.ask("submit", **peer.submission("p.json", task="y"))[1]["run"]
    assert "has no blob" in download(peer, other, 0)["error"]
    prune(first)
    assert download(peer, second, 2)["data"] == CONTENT[-5:]
    prune(second)
    assert peer.ask("upload", blob=BLOB)[1]["stored"] == 0


def released(name):
    return gzip.decompress((FORMAT_1 / name).read_bytes())


def contents(journal):
    with contextlib.closing(sqlite3.connect(journal)) as database:
        tables = database.execute("SELECT name FROM sqlite_schema").fetchall()
        records = database.execute("SELECT * FROM records LIMIT 50").fetchall()
        return database.execute("PRAGMA user_version").fetchone()[0], tables, records


@pytest.mark.sqlite
def test_a_kill_at_any_write_of_the_sqlite_migration_loses_nothing(troupe):
    """A kill leaves some first part of the write-ahead log, so every such part is tried."""
    troupe.home.mkdir(0o700)
    journal, log = troupe.home / "journal.db", troupe.home / "journal.db-wal"
    journal.write_bytes(released("sqlite.db.gz"))
    before = contents(journal)
    troupe.start_broker()
    troupe.kill_everything()
    written = log.read_bytes()
    after = contents(journal)
    assert (before[0], after[0]) == (1, 2)

    def cut_at(size):
        journal.write_bytes(released("sqlite.db.gz"))
        log.write_bytes(written[:size])

    outcomes = []
    for size in [*range(0, len(written), 2048), len(written)]:
        cut_at(size)
        outcomes.append([before, after].index(contents(journal)))
    assert outcomes == sorted(outcomes) and outcomes.count(0) > 4 and outcomes[-1] == 1
    cut_at((outcomes.count(0) - 1) * 2048)
    assert_keeps(view(troupe), json.loads(released("sqlite.json.gz")))


def test_a_kill_during_the_postgresql_migration_loses_nothing(troupe, postgres):
    """A trigger holds the migration at its last statement, where its session is then ended."""
    url = postgres.new_database()
    postgres.restore(url, released("postgresql.sql.gz").decode())
    postgres.sql(
        url,
        "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';"
        "CREATE TRIGGER hold BEFORE UPDATE OF format ON troupe.meta EXECUTE FUNCTION hold()",
    )
    troupe.use_store(url)
    broker = troupe.start("broker")
    asleep = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    session = wait_for(lambda: postgres.sql(url, asleep), "the migration")
    kill(broker.pid)
    postgres.sql(url, f"SELECT pg_terminate_backend({session})")
    postgres.sql(url, "DROP TRIGGER hold ON troupe.meta")
    assert postgres.sql(url, "SELECT format, to_regclass('troupe.blobs') FROM troupe.meta") == "1|"
    assert_keeps(view(troupe), json.loads(released("postgresql.json.gz")))
    assert postgres.sql(url, "SELECT format FROM troupe.meta") == "2"


def test_a_workers_key_reaches_no_blob_without_its_own_lease(tmp_path, server):
    with contextlib.closing(Fleet(tmp_path, server)) as fleet:
        fleet.worker("w")
        client = fleet.client
        result = client.run(client.pipeline(["a"]), "x", "--attach", SAMPLE)
        blob = result["conversation"][0]["attachments"][0]["blob"]
        (turn,) = of_type(client.events(result["id"]), "turn_started")
        with RawPeer(fleet.addresses[0], fleet.key("other", "worker")) as stranger:
            for lease in (0, turn["run_seq"]):
                named = {"run": result["id"], "lease": lease}
                assert "not given" in stranger.ask("download", hash=blob["hash"], **named)["error"]
                assert "not given" in stranger.ask("upload", blob=blob, **named)["error"]
        with RawPeer(fleet.addresses[0], fleet.key("eve", "observer")) as observer:
            answer = observer.ask("download", run=result["id"], hash=blob["hash"])
            assert answer["data"] == SAMPLE.read_bytes()
