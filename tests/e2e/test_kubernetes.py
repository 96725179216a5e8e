"""The manifests in scripts/deploy/, on a real control plane. scripts/test-kubernetes runs this.

There is no node, so every pod stays pending.
"""

import contextlib
import itertools
import json
import os
import re
import secrets
import shlex
import shutil
import subprocess

import pytest
from fleet import free_ports
from harness import ROOT, WAIT_SECONDS, wait_for

TOOLS = os.environ.get("TROUPE_TEST_KUBERNETES")
MANIFESTS = (ROOT / "scripts/deploy/kubernetes.yaml").read_text()
APPLY = ("apply", "--validate=strict", "--warnings-as-errors", "--filename=-")

pytestmark = pytest.mark.skipif(not TOOLS, reason="scripts/test-kubernetes runs it")


def tool(name):
    path = shutil.which(name, path=TOOLS)
    assert path, f"{name} is not in {TOOLS}"
    return path


class Cluster:
    def __init__(self, directory):
        self.directory = directory
        self.env = {"HOME": str(directory), "KUBECONFIG": str(directory / "kubeconfig")}
        self.servers = {}
        self.numbers = itertools.count()

    def start(self):
        etcd_port, api_port = free_ports(), free_ports()
        etcd, peers = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{etcd_port + 1}"
        self.write_credentials(api_port)
        self.serve(
            f"etcd --data-dir=etcd --listen-client-urls={etcd} --advertise-client-urls={etcd}"
            f" --listen-peer-urls={peers} --initial-advertise-peer-urls={peers}"
            f" --initial-cluster=default={peers}"
        )
        # The endpoint reconciler would refuse to advertise a loopback address.
        self.serve(
            f"kube-apiserver --etcd-servers={etcd} --secure-port={api_port}"
            " --bind-address=127.0.0.1 --advertise-address=127.0.0.1"
            " --endpoint-reconciler-type=none --service-cluster-ip-range=192.0.2.0/24"
            " --tls-cert-file=cert.pem --tls-private-key-file=key.pem"
            " --token-auth-file=tokens.csv --authorization-mode=RBAC"
            " --service-account-issuer=test --service-account-key-file=key.pem"
            " --service-account-signing-key-file=key.pem"
        )
        wait_for(self.is_ready, "the API server")
        self.serve(
            "kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false"
            " --controllers=serviceaccount,statefulset,deployment,replicaset,garbagecollector"
        )

    def write_credentials(self, port):
        make_certificate = (
            "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test"
            " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
        )
        subprocess.run(make_certificate.split(), cwd=self.directory, check=True)
        token = secrets.token_hex()
        (self.directory / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "cert.pem"}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.directory / "kubeconfig").write_text(json.dumps(kubeconfig))

    def serve(self, command):
        name, *options = command.split()
        with (self.directory / f"{name}.log").open("w") as log:
            self.servers[name] = subprocess.Popen(
                [shutil.which("setpriv"), "--pdeathsig", "KILL", tool(name), *options],
                cwd=self.directory,
                env=self.env,
                stdout=log,
                stderr=log,
            )

    def close(self):
        for server in self.servers.values():
            server.kill()
            server.wait()

    def kubectl(self, *arguments, stdin="", check=True):
        for name, server in self.servers.items():
            assert server.poll() is None, (self.directory / f"{name}.log").read_text()
        done = subprocess.run(
            [tool("kubectl"), *arguments],
            cwd=self.directory,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=WAIT_SECONDS,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def is_ready(self):
        return self.kubectl("get", "--raw=/readyz", check=False).returncode == 0


class Namespace:
    """The level is enforced on pods, and gives a warning for the workloads that would make them."""

    def __init__(self, cluster):
        self.cluster, self.name = cluster, f"test-{next(cluster.numbers)}"
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        cluster.kubectl("create", "namespace", self.name)
        cluster.kubectl("label", "namespace", self.name, *levels)

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl(f"--namespace={self.name}", *arguments, **options)

    def get(self, kind, *options):
        items = json.loads(self.kubectl("get", kind, "--output=json", *options).stdout)["items"]
        return {item["metadata"]["name"]: item for item in items}

    def pods(self, app, count):
        def all_of_them():
            pods = self.get("pods", f"--selector=app={app}")
            return len(pods) == count and list(pods.values())

        return wait_for(all_of_them, f"{count} pods of {app}")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as made:
        made.start()
        yield made


@pytest.fixture(scope="module")
def applied(cluster):
    namespace = Namespace(cluster)
    namespace.kubectl(*APPLY, stdin=MANIFESTS)
    return namespace


def test_the_workers_name_both_brokers_even_while_neither_can_start(applied):
    (service,) = applied.get("services").values()
    port = service["spec"]["ports"][0]["port"]
    addresses = []
    for pod in applied.pods("troupe-broker", 2):
        spec = pod["spec"]
        assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
        assert spec["subdomain"] == service["metadata"]["name"]
        assert f"tcp://0.0.0.0:{port}" in spec["containers"][0]["args"]
        addresses.append(f"tcp://{spec['hostname']}.{spec['subdomain']}:{port}")
    for pod in applied.pods("troupe-worker", 2):
        variable = {"name": "TROUPE_BROKER", "value": ",".join(addresses)}
        assert variable in pod["spec"]["containers"][0]["env"]


def test_the_opening_comment_makes_the_secrets_that_the_pods_use(cluster, applied):
    (cluster.directory / "worker.key").write_text("made up")
    for command in re.findall(r"^# +kubectl (create .*)", MANIFESTS.replace("\\\n#", ""), re.M):
        applied.kubectl(*shlex.split(command))
    made = applied.get("secrets")

    for pod in applied.pods("troupe-broker", 2) + applied.pods("troupe-worker", 2):
        (container,) = pod["spec"]["containers"]
        sources = [made[source["secretRef"]["name"]] for source in container["envFrom"]]
        variables = {name for source in sources for name in source["data"]}
        assert set(re.findall(r"\$\((\w+)\)", " ".join(container["args"]))) <= variables

    worker = applied.pods("troupe-worker", 2)[0]["spec"]
    (container,) = worker["containers"]
    (volume,) = [volume for volume in worker["volumes"] if "secret" in volume]
    (mount,) = [mount for mount in container["volumeMounts"] if mount["name"] == volume["name"]]
    (file,) = made[volume["secret"]["secretName"]]["data"]
    assert f"{mount['mountPath']}/{file}" in container["args"]
    assert volume["secret"]["defaultMode"] == 0o440


@pytest.mark.parametrize("app", ["troupe-broker", "troupe-worker"])
def test_troupe_has_the_options_that_the_pods_give_it(troupe, applied, app):
    command, *arguments = applied.pods(app, 2)[0]["spec"]["containers"][0]["args"]
    known = re.findall(r"^  (--[\w-]+)", troupe("help", command).out, re.M)
    given = {argument for argument in arguments if argument.startswith("-")}
    assert given and given <= set(known)


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("enableServiceLinks:", "enableServiceLink:", "unknown field"),
        ("whenUnsatisfiable: ScheduleAnyway", "whenUnsatisfiable: Anyway", "Unsupported value"),
        ("drop: [ALL]", "drop: [CHOWN]", 'would violate PodSecurity "restricted'),
    ],
)
def test_a_mistake_is_refused(cluster, right, wrong, complaint):
    assert right in MANIFESTS
    done = Namespace(cluster).kubectl(*APPLY, stdin=MANIFESTS.replace(right, wrong), check=False)
    assert done.returncode != 0 and complaint in done.stderr
