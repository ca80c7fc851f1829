"""The manifests, against a real Kubernetes API server on loopback."""

import http.client
import json
import secrets
import socket
import ssl
import unittest

import yaml
from support import PATIENCE, ROOT, TestCase, wait_until

MANIFESTS = sorted((ROOT / "deploy/kubernetes").glob("*.yaml"))


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Cluster(TestCase):
    def setUp(self):
        self.port, clients, peers = free_ports(3)
        store, peer = f"http://127.0.0.1:{clients}", f"http://127.0.0.1:{peers}"
        self.spawn(
            "etcd",
            f"--data-dir={self.directory}/etcd",
            *(f"--{option}-client-urls={store}" for option in ("listen", "advertise")),
            *(f"--{option}-peer-urls={peer}" for option in ("listen", "initial-advertise")),
            f"--initial-cluster=default={peer}",
        )
        self.token = secrets.token_hex()
        (self.directory / "tokens").write_text(f"{self.token},admin,admin,system:masters\n")
        key = self.directory / "key.pem"
        self.run_command("openssl", "genrsa", "-out", key)
        self.server = self.spawn(
            "kube-apiserver",
            f"--etcd-servers={store}",
            *(f"--{option}-address=127.0.0.1" for option in ("bind", "advertise")),
            f"--secure-port={self.port}",
            f"--cert-dir={self.directory}",
            f"--token-auth-file={self.directory}/tokens",
            "--authorization-mode=RBAC",
            "--service-account-issuer=nmt-bpf-test",
            *(f"--service-account-{option}-file={key}" for option in ("key", "signing-key")),
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
            # No controller runs here to make each namespace's account.
            "--disable-admission-plugins=ServiceAccount",
        )
        wait_until(self.is_ready, "the API server was ready")

    def call(self, method, path, document=None):
        trust = ssl.create_default_context(cafile=self.directory / "apiserver.crt")
        link = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=trust)
        self.addCleanup(link.close)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        link.request(method, path, document and json.dumps(document), headers)
        reply = link.getresponse()
        return reply.status, reply.headers["Warning"], reply.read().decode()

    def is_ready(self):
        self.assertIsNone(self.server.popen.poll(), "the API server ended")
        try:
            return self.call("GET", "/api/v1/namespaces/default")[0] == 200
        except OSError:
            return False

    def create(self, document):
        version, kind = document["apiVersion"], document["kind"]
        group = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if kind != "Namespace":
            group += f"/namespaces/{document['metadata'].get('namespace', 'default')}"
        return self.call("POST", f"{group}/{kind.lower()}s?fieldValidation=Strict", document)

    def assert_accepted(self, document):
        status, warning, body = self.create(document)
        self.assertEqual((status, warning), (201, None), body)

    def test_it_accepts_the_manifests_and_their_pods(self):
        documents = [each for path in MANIFESTS for each in yaml.safe_load_all(path.read_text())]
        self.assertEqual({d["kind"] for d in documents}, {"Namespace", "DaemonSet", "Deployment"})
        strict = {"name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "baseline"}}
        self.assert_accepted({"apiVersion": "v1", "kind": "Namespace", "metadata": strict})
        for document in documents:
            self.assert_accepted(document)
            if "spec" not in document:
                continue
            spec = document["spec"]["template"]["spec"]
            pod = {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": document["metadata"],
                "spec": spec,
            }
            self.assert_accepted(pod)

            # The server does check: a misspelt field, and a namespace that forbids SYS_ADMIN.
            status, _, body = self.create(pod | {"spec": spec | {"hostPid": True}})
            self.assertEqual((status, "unknown field" in body), (400, True), body)
            status, _, body = self.create(pod | {"metadata": {"name": "a", "namespace": "strict"}})
            self.assertEqual((status, "SYS_ADMIN" in body), (403, True), body)


if __name__ == "__main__":
    unittest.main(verbosity=2, buffer=True)
