import os
import shutil
import socket
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

from tablua.agent import sandbox as sandboxes
from tablua.agent.interpreter import find_interpreter
from tablua.agent.sandbox import Sandbox, SandboxError
from tablua.errors import InputError
from tests.support import until

KINDS = ["landlock", "bubblewrap"] if sys.platform == "linux" else ["sandbox-exec"]


@pytest.fixture(params=KINDS)
def confined(request, tmp_path):
    """Runs Python source in a sandbox over tmp_path/copy."""
    if request.param == "bubblewrap" and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    (tmp_path / "copy").mkdir()

    def run(source, **limits):
        box = Sandbox(tmp_path / "copy", confinement=request.param, **limits)
        return box.run([sys.executable, "-c", source])

    return run


def attempts(*statements):
    """Source that tries each statement, whatever became of the one before."""
    tries = "".join(f"try: {statement}\nexcept OSError: pass\n" for statement in statements)
    return f"import os, socket\n{tries}print('tried all')"


def is_quiet(file):
    size = file.stat().st_size
    time.sleep(0.3)
    return file.stat().st_size == size


def test_ordinary_code_works(confined, tmp_path):
    ran = confined(
        "import asyncio, shutil, sqlite3, subprocess, tempfile\n"
        "open('a', 'w').write('x'); shutil.copy2('a', tempfile.mkdtemp())\n"
        "sqlite3.connect('db').execute('create table t(a)'); asyncio.run(asyncio.sleep(0))\n"
        "subprocess.run(['sh', '-c', 'echo fine'])"
    )
    assert (ran.exit, ran.output) == (0, "fine\n")
    assert (tmp_path / "copy" / "a").read_text() == "x"


def test_files_outside_are_neither_read_nor_changed(confined, tmp_path):
    mine = tmp_path / "mine.txt"
    mine.write_text("private words")
    before = mine.stat()
    ran = confined(
        attempts(
            f"print(open('{mine}').read())",
            f"open('{mine}', 'a').write('x')",
            f"open('{tmp_path}/new.txt', 'w')",
            f"os.chmod('{mine}', 0o777)",
            f"os.utime('{mine}', (0, 0))",
            f"os.truncate('{mine}', 0)",
            f"os.symlink('{mine}', 'link'); print(open('link').read())",
            f"os.link('{mine}', 'hard'); print(open('hard').read())",
            f"os.remove('{mine}')",
        )
    )
    assert ran.output.strip() == "tried all"
    assert (mine.stat().st_mode, mine.stat().st_mtime) == (before.st_mode, before.st_mtime)
    assert mine.read_text() == "private words"
    assert not (tmp_path / "new.txt").exists()


def test_no_socket_reaches_the_host(confined, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
        sandboxes.scratch() as short,
    ):
        udp.bind(("127.0.0.1", 0))
        stream.bind(f"{short}/s")
        stream.listen()
        datagram.bind(f"{short}/d")
        ran = confined(
            attempts(
                f"socket.create_connection({tcp.getsockname()}, 1)",
                f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
                f"socket.socket(socket.AF_UNIX).connect('{short}/s')",
                f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{short}/d')",
            )
        )
        assert ran.output == "tried all\n"
        for server in (tcp, udp, stream, datagram):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept() if server in (tcp, stream) else server.recv(1)


def test_the_hosts_environment_stays_with_the_host(confined, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up-key")
    ran = confined("import os; print(dict(os.environ))")
    assert "HOME" in ran.output
    assert "made-up-key" not in ran.output
    assert f"'HOME': '{Path.home()}'" not in ran.output


def test_memory_and_output_are_bounded(confined):
    assert "MemoryError" in confined("bytearray(600 << 20)", memory=300 << 20).output
    flood = confined("while True: print('x' * 1000)", file_size=1 << 20)
    assert flood.exit != 0
    assert len(flood.output) < 70_000


HEARTBEAT = """
import os, time
if not os.fork():
    os.setsid()
for _ in range(3000):
    with open('beat', 'a') as file: file.write('.')
    time.sleep(0.01)
"""


def test_a_timeout_ends_even_a_child_that_left_the_group(confined, tmp_path):
    assert confined(HEARTBEAT, timeout=2).timed_out
    assert is_quiet(tmp_path / "copy" / "beat") or is_quiet(tmp_path / "copy" / "beat")


def test_the_command_dies_with_a_killed_host(tmp_path):
    host = (
        "import sys, pathlib; from tablua.agent.sandbox import Sandbox\n"
        f"Sandbox(pathlib.Path('{tmp_path}')).run([sys.executable, '-c', {HEARTBEAT!r}])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", host], env={**os.environ, "TMPDIR": str(tmp_path)}
    ) as process:
        until((tmp_path / "beat").exists)
        process.kill()
    until(lambda: is_quiet(tmp_path / "beat"))


def test_with_nothing_to_confine_it_there_is_a_refusal(monkeypatch):
    monkeypatch.setattr(sys, "platform", "sunos5")
    with pytest.raises(SandboxError, match="--no-sandbox"):
        sandboxes.best_confinement.__wrapped__()


def test_a_project_is_run_by_its_own_python(tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    python = find_interpreter(tmp_path)
    ran = Sandbox(tmp_path, python).run(["python", "-c", "import sys; print(sys.prefix)"])
    assert ran.output.strip() == str(tmp_path / ".venv")
    with pytest.raises(InputError, match="does not run as a Python"):
        find_interpreter(tmp_path, "true")
