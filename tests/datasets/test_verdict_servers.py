"""Several processes, each with several threads, on one verdicts file."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from inspector.datasets.review.database import FILE_NAME
from inspector.storage.cache import data_root

# As in a server: while one thread saves verdicts, others open the file, read it and close it.
SERVER = """
import sys, threading
from inspector.datasets.review.database import VerdictEntry, VerdictFile

name, count, done = sys.argv[1], int(sys.argv[2]), threading.Event()

def read():
    file = VerdictFile("store", ["mark"])
    while not done.wait(0.002):
        file.new_entries()

print("ready", flush=True)
sys.stdin.readline()
for _ in range(3):
    threading.Thread(target=read).start()
try:
    for row in range(count):
        VerdictFile("store", ["mark"]).add(VerdictEntry(row, "clip", None, "codes", "good", (), "", name, "now"))
        print(name, row, flush=True)
finally:
    done.set()
"""


def run_servers(count):
    """Gives the verdicts that were acknowledged, and what the servers complained of."""
    # Each close() of the file waits 1 ms, which widens the gap in which it can drop another thread's lock.
    strace = ["strace", "--follow-forks", "--seccomp-bpf", "--output=/dev/null", "--trace=close"]
    strace += [f"--trace-path={data_root() / FILE_NAME}", "--inject=close:delay_enter=1000"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    servers = [subprocess.Popen([*strace, sys.executable, "-c", SERVER, name, str(count)], **pipes) for name in "abc"]
    for server in servers:
        assert server.stdout.readline() == "ready\n", server.stderr.read()
    for server in servers:
        print(file=server.stdin, flush=True)
    printed, complaints = zip(*(server.communicate() for server in servers), strict=True)
    return "".join(printed).splitlines(), "".join(complaints)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is missing. Install it; it needs Linux.")
def test_no_acknowledged_verdict_is_lost():
    acknowledged, complaints = run_servers(100)
    with closing(sqlite3.connect(data_root() / FILE_NAME)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        saved = [f"{name} {row}" for name, row in database.execute("SELECT reviewer, row FROM verdicts")]
    assert sorted(saved) == sorted(acknowledged)
    assert len(saved) == 300 and "Error" not in complaints, complaints
