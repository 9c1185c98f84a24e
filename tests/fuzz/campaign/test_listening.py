"""On a cluster that is started as the manual says, nothing listens beyond the address that was given."""

import contextlib
import shutil
import subprocess
import time

import pytest
from benchmarks.cluster import Cluster, figures_of, listening, start_run

pytestmark = pytest.mark.slow


def require_tls(home, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on the path")
    cert, key = home / "cert.pem", home / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=grapfuzz"
    subprocess.run([*command.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    variables = {"REQUIRE_ENCRYPTION": True, "TLS__CA_FILE": cert}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        variables |= {f"TLS__{role}__CERT": cert, f"TLS__{role}__KEY": key}
    for name, value in variables.items():
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__{name}", str(value))


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
def test_only_dask_listens_and_only_where_it_was_told(tmp_path, monkeypatch, protocol):
    if protocol == "tls":
        require_tls(tmp_path, monkeypatch)
    with contextlib.closing(Cluster(tmp_path, tls=protocol == "tls")) as cluster:
        assert cluster.address.startswith(f"{protocol}://")
        nanny = cluster.add_worker("only", nanny=True)
        run = start_run(tmp_path / "out", 600, "--cases", "3", "--cluster", cluster.address)
        seen = {each: set() for each in (cluster.scheduler, nanny, run)}
        while run.poll() is None:
            for process, addresses in seen.items():
                addresses.update(listening(process))
            time.sleep(0.2)
        assert figures_of(run)["cases"] == 3
    # The scheduler and the worker each have an HTTP port beside their own, and the nanny has one port.
    hosts = [[address.ip for address in addresses] for addresses in seen.values()]
    assert hosts == [["127.0.0.1"] * 2, ["127.0.0.1"] * 3, []]
