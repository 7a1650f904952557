"""Real servers on loopback, from scripts/fetch-test-tools: PostgreSQL, SeaweedFS for S3, and Kubernetes' API."""
import json
import random
import socket
import subprocess
from pathlib import Path

import pytest

from harness import TOOLS, wait_for
from servers import accepts

# Below the ports that the kernel hands out, so that one stays free until its server starts.
CANDIDATES = iter(random.sample(range(20000, 32000), 1000))


def free_port():
    for port in CANDIDATES:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise AssertionError("no port is free")


def from_conda_forge(program):
    if not (TOOLS / "servers" / program).exists():
        pytest.skip(f"{program} comes from conda-forge: put micromamba on PATH and run scripts/fetch-test-tools")
    return TOOLS / "servers" / program


class Backend:
    """Has its port from the first, for a jail's settings, and runs during a `with` block."""

    def __init__(self, dev, authority=None):
        self.dev, self.authority = dev, authority
        self.port = free_port()
        self.folder = dev.home.parent / type(self).__name__
        self.folder.mkdir()
        self.processes = []

    def spawn(self, *argv, **options):
        with open(self.folder / "log", "a") as log:
            self.processes.append(self.dev.start(*argv, stdout=log, cwd=self.folder, **options))

    def wait_until(self, condition):
        def look():
            assert all(process.poll() is None for process in self.processes), (self.folder / "log").read_text()[-4000:]
            return condition()
        wait_for(look, type(self).__name__)

    def curl(self, path, *options):
        """Asks the server directly, and returns the status and the body."""
        result = self.dev.run("curl", "-s", "--cacert", self.authority.path, "--connect-to", f"::127.0.0.1:{self.port}",
                              "-w", "%{http_code}", *options, f"https://{self.name}{path}", check=False, text=False)
        return int(result.stdout[-3:]), result.stdout[:-3]

    def __exit__(self, *_):
        for process in reversed(self.processes):
            self.stop(process)
            process.wait()

    stop = staticmethod(subprocess.Popen.kill)


class Postgres(Backend):
    def __enter__(self):
        [programs] = TOOLS.glob("postgresql/usr/lib/postgresql/*/bin")
        env = {"LD_LIBRARY_PATH": str(TOOLS / "postgresql/usr/lib/x86_64-linux-gnu")}
        (self.folder / "password").write_text("sesame")
        self.dev.run(programs / "initdb", "--no-sync", "--username=shop", "--auth=scram-sha-256", "--pwfile=password",
                     "data", env=env, cwd=self.folder)
        self.spawn(programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F",
                   env=env)
        self.wait_until(lambda: self.dev.run(programs / "pg_isready", "-h", "127.0.0.1", "-p", str(self.port), env=env,
                                             check=False).returncode == 0)
        return self

    # Killed, it would leave its shared memory behind.
    stop = staticmethod(subprocess.Popen.terminate)


class S3(Backend):
    """Has the empty bucket shop-prod, and verifies each request's signature."""
    name = "s3.test"
    key_id, key = "AKIAREALKEYOFTHEUSER", "real/Secret+Key0fTheUser0123456789abcdefg"

    def __enter__(self):
        weed = from_conda_forge("weed")
        certificate, key = self.authority.issue(self.name)
        user = {"name": "dev", "credentials": [{"accessKey": self.key_id, "secretKey": self.key}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        self.grpc_ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
        ports = [f"-{part}.port.grpc={port}" for part, port in self.grpc_ports.items()]
        ports += [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
        self.spawn(weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", *ports,
                   "-master.volumeSizeLimitMB=64", "-master.raftHashicorp", "-master.electionTimeout=1s",
                   "-volume.max=20", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
                   "-s3", "-s3.ip.bind=127.0.0.1", f"-s3.port={self.port}",
                   "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-s3.config=s3.json",
                   f"-s3.cert.file={certificate}", f"-s3.key.file={key}")
        self.wait_until(lambda: accepts(self.port) and self.ask("/shop-prod", "-X", "PUT")[0] == 200)
        return self

    def __exit__(self, *_):
        super().__exit__()
        for part, port in self.grpc_ports.items():
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def ask(self, path, *options):
        return self.curl(path, "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{self.key_id}:{self.key}",
                         "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", *options)


class Kubernetes(Backend):
    name = "kube.test"
    token = "real-token-of-the-cluster-0123456789"

    def __enter__(self):
        etcd, api_server = from_conda_forge("etcd"), from_conda_forge("kube-apiserver")
        certificate, key = self.authority.issue(self.name)
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        (self.folder / "tokens").write_text(f"{self.token},dev,1,system:masters\n")
        self.spawn(etcd, "--data-dir=etcd", f"--listen-client-urls={store}", f"--advertise-client-urls={store}",
                   f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
                   f"--initial-cluster=default={peer}")
        self.spawn(api_server, f"--etcd-servers={store}", "--bind-address=127.0.0.1", f"--secure-port={self.port}",
                   "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--token-auth-file=tokens",
                   "--anonymous-auth=false", f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}",
                   f"--service-account-key-file={certificate}", f"--service-account-signing-key-file={key}",
                   f"--service-account-issuer=https://{self.name}", "--service-cluster-ip-range=10.0.0.0/24")
        self.wait_until(lambda: accepts(self.port) and self.ask("/api/v1/namespaces/default")[0] == 200)
        return self

    def ask(self, path, *options):
        return self.curl(path, "-H", f"Authorization: Bearer {self.token}", *options)

    def create(self, resource, name, **fields):
        status, body = self.ask(f"/api/v1/namespaces/default/{resource}", "--json",
                                json.dumps({"metadata": {"name": name}} | fields))
        assert status == 201, body
