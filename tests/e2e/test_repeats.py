"""A request that is sent again gets its first answer and changes nothing, however late it is."""

import itertools
import secrets
import sqlite3
import time

import msgpack
import pytest
import zmq
from gateway import Gateway
from harness import WAIT_SECONDS, kill, sh, wait_for


class Peer:
    """A client that speaks the protocol itself, and is given no worker."""

    def __init__(self, troupe, context):
        self.troupe, self.context = troupe, context
        self.name = secrets.token_hex(8).encode()
        self.ids = itertools.count(1)
        self.connect()

    def connect(self):
        self.broker = self.troupe.start("broker")
        self.socket = self.context.socket(zmq.DEALER)
        self.socket.routing_id = self.name
        self.socket.rcvtimeo = WAIT_SECONDS * 1000
        self.socket.connect(f"ipc://{self.troupe.home}/broker.sock")
        self.ask("status")

    def kill_broker(self):
        self.socket.close(0)
        kill(self.broker.pid)

    def send(self, request):
        self.socket.send(msgpack.packb(request))
        return msgpack.unpackb(self.socket.recv())

    def ask(self, kind, **fields):
        """Returns the request, so that it can be sent again, and its answer."""
        request = {"v": 1, "id": next(self.ids), "type": kind, **fields}
        return request, self.send(request)

    def repeat(self, *exchanges):
        """Once to the broker that answered them, and once to its successor."""
        for restart in (False, True):
            if restart:
                self.kill_broker()
                self.connect()
            for request, answer in exchanges:
                assert self.send(request) == answer

    def submission(self, file, purpose="run", **fields):
        checked = self.troupe("check", file, "--json", "--for", purpose).json
        run = secrets.token_hex(8)
        given = {"pipeline": checked["pipeline"], "workspace": ".", "worker": "fleet"}
        return {**given, "run": run, **fields}

    def show(self, run):
        return self.ask("show", run=run)[1]


@pytest.fixture
def peer(troupe):
    context = zmq.Context()
    yield Peer(troupe, context)
    context.destroy(0)


def test_late_budget_requests_undo_nothing(troupe, peer):
    refused = peer.ask("budget_reset", name="team")
    first = peer.ask("budget_set", terms={"name": "team", "max_nanousd": 9 * 10**9})
    reset = peer.ask("budget_reset", name="team")
    troupe("budget", "set", "team", "1")
    troupe.run(troupe.pipeline(["a"], budget={"shared": "team"}))
    before = troupe("budget", "show", "team", "--json").json
    assert refused[1]["type"] == "refused" and before["spent_usd"] > 0
    peer.repeat(first, reset, refused)
    assert troupe("budget", "show", "team", "--json").json == before


def test_late_orders_that_once_did_nothing_still_do_nothing(troupe, peer):
    submission = peer.submission(troupe.pipeline(["a"]), task="x")
    run = submission["run"]
    peer.ask("submit", **submission)
    resume = peer.ask("resume", run=run, worker="fleet")
    peer.ask("interrupt", run=run)
    interrupt = peer.ask("interrupt", run=run)
    peer.repeat(resume)
    assert peer.show(run)["result"]["status"] == "paused"
    peer.ask("resume", run=run, worker="fleet")
    peer.repeat(interrupt)
    assert peer.show(run)["result"]["status"] == "queued"


def test_a_refused_prompt_or_clear_stays_refused(troupe, peer):
    submission = peer.submission(troupe.pipeline(["a"]), "chat")
    run = submission["run"]
    peer.ask("submit", **submission)
    accepted = peer.ask("prompt", run=run, text="one", worker="fleet")
    prompt = peer.ask("prompt", run=run, text="two", worker="fleet")
    clear = peer.ask("clear", run=run)
    assert prompt[1]["code"] == clear[1]["code"] == "turn_in_flight"
    peer.ask("interrupt", run=run)
    before = peer.show(run)
    peer.repeat(accepted, prompt, clear)
    assert peer.show(run)["run_seq"] == before["run_seq"]


def test_late_key_requests_neither_restore_nor_revoke_a_key(peer):
    def names():
        return [row["name"] for row in peer.ask("key_list")[1]["keys"]]

    def add():
        public = zmq.curve_keypair()[0].decode()
        return peer.ask("key_add", name="ci", role="operator", public_key=public)[0]

    added = add()
    revoked, _ = peer.ask("key_revoke", name="ci")
    assert peer.send(added)["type"] == "keys" and names() == []
    add()
    peer.kill_broker()
    peer.connect()
    assert peer.send(revoked)["type"] == "keys" and names() == ["ci"]


def test_a_late_submit_prune_or_stop_does_nothing(troupe, peer):
    submission = peer.submission(troupe.pipeline(["a"]), task="x")
    submit = peer.ask("submit", **submission)
    peer.ask("cancel", run=submission["run"])
    prune = peer.ask("prune", before=int(time.time() + 3600) * 1000)
    assert prune[1]["runs"] == 1
    kept = troupe.run(troupe.pipeline({"a": sh("cat")}))["id"]
    stop = peer.ask("stop")
    peer.broker.finish()
    peer.socket.close(0)
    peer.connect()
    peer.repeat(submit, prune, stop)
    assert [row["id"] for row in peer.ask("list", all=True)[1]["runs"]] == [kept]


@pytest.mark.sqlite
def test_old_receipts_are_deleted_and_recent_ones_are_kept(troupe, peer):
    terms = {"name": "team", "max_nanousd": 1}
    recent = peer.ask("budget_set", terms={**terms, "max_nanousd": 5})
    peer.kill_broker()
    journal = sqlite3.connect(troupe.home / "journal.db")
    month_ago = int(time.time() - 31 * 86400) * 1000
    with journal:
        for name in (f"ffffff{n:02}" for n in range(20)):
            body = msgpack.packb({"v": 1, "type": "ok", "name": name, "time": month_ago})
            journal.execute("INSERT INTO facts VALUES (?, NULL, ?)", [f"receipt/{name}/", body])
    peer.connect()

    def are_gone():
        peer.ask("budget_set", terms=terms)
        return not journal.execute(
            "SELECT 1 FROM facts WHERE name LIKE 'receipt/ffffff%'"
        ).fetchall()

    wait_for(are_gone, "the old receipts to go")
    journal.close()
    peer.repeat(recent)
    assert peer.ask("budget_show", name="team")[1]["budgets"][0]["max_usd"] == 1e-9


def test_a_runs_id_belongs_to_one_submission(troupe, peer):
    submission = peer.submission(troupe.pipeline(["a"]), task="x")
    other = peer.submission(troupe.pipeline(["b"]))["pipeline"]
    peer.ask("submit", **submission)
    peer.kill_broker()
    peer.connect()
    assert peer.ask("submit", **submission)[1]["run"] == submission["run"]
    for change in (
        {"task": "y"},
        {"pipeline": other},
        {"workspace": "elsewhere"},
        {"ceilings": {"max_nanousd": 0}},
    ):
        assert peer.ask("submit", **{**submission, **change})[1].get("code") == "conflict"


def test_a_post_with_a_used_id_is_the_same_run_or_a_conflict(troupe):
    file = troupe.pipeline({"a": sh("tee -a tasks")})
    body = {"id": "00000000000000aa", "file": str(file), "task": "one"}
    with Gateway(troupe) as web:
        web.wait(web.post("/api/runs", body, status=201)["id"], "done")
    troupe.pipeline({"a": sh("echo edited | tee -a tasks")})
    with Gateway(troupe) as web:
        assert web.post("/api/runs", dict(reversed(body.items())), status=201)["status"] == "done"
        for change in ({"task": "two"}, {"budget_usd": 1}):
            assert "use a new id" in web.post("/api/runs", {**body, **change}, status=409)["error"]
    assert troupe.read("tasks").strip() == "one"
