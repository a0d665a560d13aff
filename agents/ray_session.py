"""Start Ray so that it talks to nothing outside this machine, or join a cluster that the user names.

Import Ray only inside a session: some switches are read at import. They rest on Ray's internals, which is
why its minor version is pinned and a test watches its connections.
"""

import contextlib
import ipaddress
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

_SWITCHES = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_AUTO_CONNECT": "0"}
# Unless this is 0, Ray finds its own address by dialling a public one, and listens there.
_BEYOND_LOOPBACK = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10
_TOKEN = secrets.token_hex(32)  # Ray reads it once in a process, however many sessions follow.


class ClusterError(ConnectionError):
    """The cluster can't be joined."""


@contextlib.contextmanager
def ray_session(address: str | None = None, cpus: int = 1) -> Iterator[None]:
    """Start Ray with `cpus`, or join the cluster at `address`. Inside another session, do nothing."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    own_ip = _route_to(address) if address else _LOOPBACK
    switches = _SWITCHES | {_BEYOND_LOOPBACK: "0" if ipaddress.ip_address(own_ip).is_loopback else "1"}
    if "ray" in sys.modules and any(os.environ.get(name) != value for name, value in switches.items()):
        raise RuntimeError("import ray only inside ray_session, or it will contact outside addresses")
    os.environ.update(switches)
    import ray

    quiet = {"logging_level": "ERROR", "log_to_driver": False, "_node_ip_address": own_ip}
    with contextlib.ExitStack() as stack:
        if address:
            try:
                ray.init(address, **quiet)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                cause = str(error).strip().partition("\n")[0]
                raise ClusterError(f"can't join the Ray cluster at {address}: {cause}") from None
        else:
            home = stack.enter_context(_private_home())
            try:
                ray.init(
                    address="local",
                    num_cpus=cpus,
                    num_gpus=0,
                    resources={"TPU": 0},  # Skips the TPU metadata requests.
                    include_dashboard=False,
                    object_store_memory=500 << 20,
                    _temp_dir=home,
                    **quiet,
                )
            except Exception as error:  # On a very busy machine it times out, with no class of its own.
                raise ClusterError(f"Ray didn't start: {error}") from None
        stack.callback(ray.shutdown)
        yield


@contextlib.contextmanager
def _private_home() -> Iterator[str]:
    # Ray's sockets live under this folder, and their paths may not pass 107 bytes.
    parent = None if len(tempfile.gettempdir()) < 20 else "/tmp"
    with tempfile.TemporaryDirectory(prefix="nv", dir=parent, ignore_cleanup_errors=True) as home:
        # Without this file Ray probes cloud metadata addresses, even with usage reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        # Given no token, Ray makes one and says so on stderr.
        with mock.patch.dict(os.environ, HOME=home, TMPDIR=home, RAY_AUTH_TOKEN=_TOKEN):
            yield home


def _route_to(address: str) -> str:
    """This machine's address as the cluster sees it. Ray itself would retry a dead one for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise ClusterError(f"bad Ray address {address!r}: write HOST:PORT, as `ray start --head` prints it")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS) as connection:
            return str(connection.getsockname()[0])
    except (OSError, UnicodeError) as error:
        raise ClusterError(f"can't reach the Ray cluster at {address}: {error}") from None
