"""What a confined command may use. Every loop here is bounded, and every limit small."""

import subprocess

import pytest
from harness import needs_sandbox
from model_server import Call, Reply

pytestmark = needs_sandbox


def shell(troupe, *commands, **limits):
    calls = [Call("shell", {"command": command, "timeout_secs": 20}) for command in commands]
    troupe.server.script = [Reply(calls=calls), "Done"]
    agent = {"tools": ["shell"], "allow": ["shell"], "sandbox": limits}
    troupe.run(troupe.pipeline({"a": agent}))
    return [m.text for m in troupe.server.requests[-1].messages if m.role == "tool"]


def python(code):
    return f"/usr/bin/python3 -c 'import os, threading, time\n{code}'"


def test_there_are_limits_by_default(troupe):
    sizes, file_kib, in_dev = shell(
        troupe,
        "grep MemTotal /proc/meminfo; df -k --output=size /var/tmp /dev/shm ~ | tail -3",
        "ulimit -f",
        "touch /dev/made",
    )
    _, memory_kib, _, *folders_kib = sizes.split()
    expected = min(int(memory_kib) // 2, max(int(memory_kib) // 8, 1 << 20))
    assert [int(size) for size in folders_kib] == [pytest.approx(expected, abs=8)] * 3
    assert int(file_kib) == 16 << 20 and "Read-only" in in_dev


def test_too_many_processes_or_threads_stop_the_command(troupe):
    few, processes, orphans, threads = shell(
        troupe,
        "for i in $(seq 60); do /bin/true; done; sleep 0.2 & sleep 0.2; echo ok",
        "for i in $(seq 15); do sleep 60 & done; wait",
        "for i in $(seq 15); do (setsid sleep 60 &); done; sleep 60",
        python("for i in range(15): threading.Thread(target=time.sleep, args=[60]).start()"),
        max_processes=10,
    )
    assert few == "ok\n"
    for text in (processes, orphans, threads):
        assert text.startswith("Failed") and "more than 10 processes" in text


def test_the_users_other_processes_do_not_count(troupe):
    others = [subprocess.Popen(["sleep", "60"]) for _ in range(30)]
    try:
        assert shell(troupe, "sleep 0.2 | sleep 0.2; echo ok", max_processes=5) == ["ok\n"]
    finally:
        for process in others:
            process.kill()
            process.wait()


def test_too_much_memory_stops_the_command_and_shared_pages_count_once(troupe):
    shared, large = shell(
        troupe,
        python(
            'x = b"x" * (40 << 20); first = os.fork() and os.fork() and os.fork()\n'
            'time.sleep(0.4); first and print("ok")'
        ),
        python('x = b"x" * (150 << 20); time.sleep(60)'),
        max_memory_mb=100,
    )
    assert shared == "ok\n"
    assert large.startswith("Failed") and "more than 100 MiB of memory" in large


def test_a_command_that_keeps_filling_tmp_is_stopped(troupe):
    filler = "for n in $(seq 500); do head -c 100K /dev/zero > /tmp/$n; sleep 0.02; done; echo END"
    stopped, after = shell(troupe, filler, "test ! -e /tmp/1 && echo emptied", max_tmp_mb=1)
    assert "filled /tmp (sandbox.max_tmp_mb)" in stopped and "END" not in stopped
    assert after == "emptied\n"


def test_private_folders_and_files_have_a_size(troupe):
    folders = ["/tmp", "/var/tmp", "/dev/shm", "~"]
    commands = [f"head -c 2M /dev/zero > {folder}/big" for folder in folders]
    *full, large = shell(
        troupe, *commands, "head -c 4M /dev/zero > big", max_tmp_mb=1, max_file_mb=3
    )
    assert all("No space left" in text for text in full)
    assert large.startswith("Failed") and (troupe.workspace / "big").stat().st_size == 3 << 20
