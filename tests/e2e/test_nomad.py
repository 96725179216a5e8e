"""The job in scripts/deploy/, under a real Nomad. scripts/test-nomad runs this."""

import json
import os
import shutil
import subprocess

import pytest
from fleet import places, rows
from harness import PROGRAM, ROOT, nanousd, wait_for
from model_server import Gate, Reply
from network import network_fleet

NOMAD = os.environ.get("TROUPE_TEST_NOMAD")
JOB = ROOT / "scripts/deploy/troupe-worker.nomad.hcl"
SLOTS = 2
ROWS = 16
# It is to look for no update, no cloud, and no other service or container engine.
CONFIGURATION = """
disable_update_check = true
client {
  cpu_total_compute = 4000
  memory_total_mb   = 8192
  max_kill_timeout  = "10m"
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
"""

pytestmark = pytest.mark.skipif(not NOMAD, reason="scripts/test-nomad runs it")


class Nomad:
    def __init__(self, namespace, directory):
        routes = namespace.ip("route show").splitlines()
        assert [route.split()[0] for route in routes] == ["192.0.2.0/24"]
        self.namespace, self.directory = namespace, directory
        directory.mkdir()
        (directory / "agent.hcl").write_text(CONFIGURATION)
        with (directory / "agent.log").open("w") as log:
            arguments = ["agent", "-dev", "-config=agent.hcl", f"-data-dir={directory}/data"]
            self.agent = self.start(*arguments, stdout=log, stderr=log)

    def start(self, *arguments, **streams):
        """Not as root, so that it leaves the machine's cgroups alone, and without the sockets in
        /run. Its tasks end with its process namespace."""
        confined = (
            "bwrap --dev-bind / / --tmpfs /run --unshare-user --uid 1000 --gid 1000"
            " --unshare-pid --proc /proc --die-with-parent"
        )
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "CHECKPOINT_DISABLE": "1"}
        with self.namespace.entered():
            return subprocess.Popen(
                [*confined.split(), NOMAD, *arguments],
                cwd=self.directory,
                env=env | {"HOME": str(self.directory)},
                text=True,
                **streams,
            )

    def __call__(self, *arguments, check=True):
        command = self.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = command.communicate()
        assert command.returncode == 0 or not check, out + err
        return out

    def is_ready(self):
        assert self.agent.poll() is None, (self.directory / "agent.log").read_text()
        return "ready" in self("node", "status", check=False)

    def scale(self, count):
        self("job", "scale", "-detach", "troupe-worker", str(count))

    def wait_until_deployed(self):
        """Nomad refuses to scale a job before then."""
        wait_for(lambda: "successful" in self("job", "deployments", "-latest", "troupe-worker"))

    def ended_tasks(self):
        allocations = json.loads(self("job", "allocs", "-json", "troupe-worker"))
        tasks = [allocation["TaskStates"]["worker"] for allocation in allocations]
        return [task for task in tasks if task["State"] == "dead"]


@pytest.fixture
def fleet(tmp_path):
    with network_fleet(tmp_path) as made:
        yield made


@pytest.fixture
def nomad(fleet, tmp_path):
    made = Nomad(fleet.network.host("nomad"), tmp_path / "nomad")
    yield made
    made.agent.kill()
    made.agent.wait()


def test_nomad_scales_the_workers_during_a_batch(fleet, nomad, tmp_path):
    server, client = fleet.server, fleet.client
    installed = tmp_path / "bin"
    installed.mkdir()
    for program in PROGRAM.parent.glob("troupe*"):
        shutil.copy(program, installed)
    wait_for(nomad.is_ready, "Nomad's client")
    secrets = [f"key=@{fleet.worker_key}", f"LAB_KEY={server.key}"]
    nomad("var", "put", "nomad/jobs/troupe-worker", *secrets)
    variables = {
        "broker": fleet.addresses[0],
        "workspace": client.workspace,
        "program": installed / "troupe",
        "slots": SLOTS,
    }
    nomad("job", "run", "-detach", *(f"-var={k}={v}" for k, v in variables.items()), JOB)

    gate = Gate()
    server.script = lambda request: Reply("ok", gate=gate)
    batch = client.start("batch", client.pipeline(["a", "b"]), rows(client, ROWS), "--jobs", ROWS)
    gate.wait_for_arrivals(SLOTS, timeout=60)
    nomad.wait_until_deployed()
    assert len(fleet.worker_names()) == 1
    nomad.scale(4)
    gate.wait_for_arrivals(4 * SLOTS, timeout=60)
    nomad.wait_until_deployed()
    nomad.scale(1)
    wait_for(lambda: sum(bool(w.get("draining")) for w in client.status()["workers"]) == 3)
    gate.open()

    results = batch.finish().lines
    assert [result["status"] for result in results] == ["done"] * ROWS
    assert len(server.requests) == 2 * ROWS
    assert sum(nanousd(result["cost_usd"]) for result in results) == server.bill
    used = [name for result in results for name in places(client.events(result["id"]))]
    (survivor,) = fleet.worker_names()
    assert len(set(used)) == 4 and used.count(survivor) == 2 * ROWS - 3 * SLOTS
    wait_for(lambda: len(nomad.ended_tasks()) == 3, "Nomad to see three workers exit")
    for task in nomad.ended_tasks():
        assert [e["ExitCode"] for e in task["Events"] if e["Type"] == "Terminated"] == [0]
