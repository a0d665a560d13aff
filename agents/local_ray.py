"""Start Ray so that it talks to nothing outside this machine.

Import this module before Ray: some switches are read at import. They rest on Ray's internals, which is why
its minor version is pinned and a test watches its connections.
"""

import contextlib
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

_SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray finds its own address by dialling a public one, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",
}
_imported_too_early = "ray" in sys.modules and any(os.environ.get(k) != v for k, v in _SWITCHES.items())
os.environ.update(_SWITCHES)


@contextlib.contextmanager
def local_ray() -> Iterator[None]:
    if _imported_too_early:
        raise RuntimeError(
            "import neurovec.agents.local_ray before ray, or Ray will contact outside addresses"
        )
    import ray

    # Ray's sockets live under this folder, and their paths may not pass 107 bytes.
    parent = None if len(tempfile.gettempdir()) < 20 else "/tmp"
    with tempfile.TemporaryDirectory(prefix="nv", dir=parent, ignore_cleanup_errors=True) as home:
        # Without this file Ray probes cloud metadata addresses, even with usage reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        # Given no token, Ray makes one and says so on stderr.
        with mock.patch.dict(os.environ, HOME=home, RAY_AUTH_TOKEN=secrets.token_hex(32)):
            ray.init(
                address="local",
                num_cpus=1,
                num_gpus=0,
                resources={"TPU": 0},  # Skips the TPU metadata requests.
                include_dashboard=False,
                object_store_memory=100 << 20,
                logging_level="ERROR",
                log_to_driver=False,
                _node_ip_address="127.0.0.1",
                _temp_dir=home,
            )
            try:
                yield
            finally:
                ray.shutdown()
