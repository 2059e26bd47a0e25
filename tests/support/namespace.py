"""A network namespace that has only loopback, for programs that would otherwise call their makers."""

import subprocess
from functools import cache

NEEDS = "a network namespace cannot be made here (it needs Linux, unshare, iproute2 and user namespaces)"


def loopback_only(*command):
    script = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"'
    return ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh", *map(str, command)]


@cache
def namespaces_work():
    try:
        return subprocess.run(loopback_only("true"), capture_output=True).returncode == 0
    except FileNotFoundError:
        return False
