import socket
import subprocess
import sys

from tests.support.servers import LOOPBACK, ROOT, wait_for

OWNER = """
import sys
from tests.support.servers import RedisServer
print(RedisServer(sys.argv[1]).start().port, flush=True)
input()
"""


def test_a_server_ends_when_the_process_that_started_it_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], cwd=ROOT, **pipes) as owner:
        address = LOOPBACK, int(owner.stdout.readline())
        assert listens(address)
        owner.kill()
    wait_for(lambda: not listens(address))


def listens(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
