"""`troupe web`, and a client that holds every exchange with it to the OpenAPI file."""

import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
from urllib.parse import urlsplit

from harness import ROOT, WAIT_SECONDS, wait_for
from jsonschema import Draft202012Validator

OPENAPI = json.loads((ROOT / "actors/web/openapi.json").read_text())
OPERATIONS = {
    (method.upper(), path): operation
    for path, methods in OPENAPI["paths"].items()
    for method, operation in methods.items()
}
SERVING = {route for route, operation in OPERATIONS.items() if "tags" in operation}
OWNER = "a-made-up-token-for-the-owner"


def check_schema(value, schema):
    Draft202012Validator({**schema, "components": OPENAPI["components"]}).validate(value)


def resolved(described):
    if "$ref" not in described:
        return described
    section, name = described["$ref"].split("/")[2:]
    return OPENAPI["components"][section][name]


def route_of(method, path):
    for route in OPERATIONS:
        if route[0] == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", route[1]), path):
            return route
    return None


def check_exchange(operation, query, body, response):
    described = resolved(operation["responses"][str(response.status)])
    media = response.headers.get_content_type()
    schema = described["content"][media]["schema"]
    if media != "text/event-stream":
        check_schema(response.json or "", schema)
    if response.status < 300:
        names = {resolved(parameter)["name"] for parameter in operation.get("parameters", [])}
        assert set(re.findall(r"(\w+)=", query)) <= names
        if body is not None:
            check_schema(body, operation["requestBody"]["content"]["application/json"]["schema"])


class Stream:
    def __init__(self, response, connection):
        self.response, self.connection = response, connection

    def __iter__(self):
        """Events and deltas, until the stream ends."""
        fields = {}
        for line in self.response:
            name, _, value = line.decode().rstrip("\n").partition(": ")
            fields[name] = value
            if name:
                continue
            if "data" in fields:
                data = json.loads(fields["data"])
                is_delta = fields.get("event") == "delta"
                check_schema(
                    data, OPENAPI["components"]["schemas"]["Delta" if is_delta else "Event"]
                )
                assert fields.get("id") == (None if is_delta else str(data["seq"]))
                yield data
            fields = {}

    def until(self, kind, count=1):
        events = []
        for event in self:
            events.append(event)
            if not (count := count - (event["type"] == kind)):
                return events
        raise AssertionError(f"the stream ended without {kind}")


class Gateway:
    def __init__(self, troupe, *arguments, env=None, command="web", port=0):
        self.troupe = troupe
        env = {"TROUPE_WEB_TOKEN": OWNER, **(env or {})}
        self.process = troupe.start(command, "--listen", f"127.0.0.1:{port}", *arguments, env=env)
        self.printed = self.process.stdout.readline().strip()
        assert self.printed, self.process.finish(None).err
        self.url = self.printed.rpartition("/")[0]
        self.port = urlsplit(self.url).port
        self.succeeded = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.process.send_signal(signal.SIGTERM)
            self.process.finish()

    def token(self, name, role):
        return self.troupe("tokens", "add", name, "--role", role).out.strip()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=WAIT_SECONDS)

    def request(
        self, method, target, body=None, *, status=200, token=OWNER, headers=None, via=None
    ):
        connection = via or self.connect()
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        is_raw = body is None or isinstance(body, bytes)
        connection.request(method, target, body if is_raw else json.dumps(body), headers)
        response = connection.getresponse()
        media = response.headers.get_content_type()
        response.text = "" if media == "text/event-stream" else response.read().decode()
        response.json = json.loads(response.text) if media == "application/json" else None
        if not via:
            connection.close()
        assert status in (None, response.status), f"{response.status} {response.text}"
        path, _, query = target.partition("?")
        if route := route_of(method, path):
            check_exchange(OPERATIONS[route], query, None if is_raw else body, response)
            if response.status < 300:
                self.succeeded.add(route)
        return response

    def get(self, target, **options):
        return self.request("GET", target, **options).json

    def post(self, target, body=None, **options):
        return self.request("POST", target, body, **options).json

    def stream(self, query="", *, window=None, **options):
        """`window` is the most, in bytes, that the kernel takes in for a reader that stalls."""
        connection = self.connect()
        if window:
            connection.sock = socket.socket()
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
            connection.sock.settimeout(WAIT_SECONDS)
            connection.sock.connect(("127.0.0.1", self.port))
        response = self.request("GET", f"/api/events?{query}", via=connection, **options)
        return Stream(response, connection)

    def submit(self, file, task="the task", **fields):
        return self.post("/api/runs", {"file": str(file), "task": task, **fields}, status=201)["id"]

    def wait(self, run, status):
        def reached():
            result = self.get(f"/api/runs/{run}")
            return result["status"] == status and result

        return wait_for(reached, f"the run to be {status}")


def serve(troupe, *files, **options):
    return Gateway(troupe, *files, command="serve", **options)


def run_in_node(troupe, script, *arguments):
    """One of node_clients/, with the packages that scripts/test installs. Gives what it prints."""
    finished = subprocess.run(
        [shutil.which("node"), ROOT / "tests/e2e/node_clients" / script, *map(str, arguments)],
        env={**troupe.env, "NODE_PATH": str(ROOT / "build/node/node_modules")},
        cwd=troupe.workspace,
        capture_output=True,
        text=True,
        timeout=WAIT_SECONDS,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)
