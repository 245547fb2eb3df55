"""The control plane that `tools/cluster` runs on the host, as the guest reaches it."""

import base64
import http.client
import json
import socket
import ssl
from typing import Any

ADDRESS = "10.0.2.97"
CLIENTS_PORT = 8001


class ClientError(AssertionError):
    pass


def _run(client: str, args: tuple[str, ...], stdin: str) -> str:
    """Run it on the host, in the checkout, and return its output."""
    with socket.create_connection((ADDRESS, CLIENTS_PORT)) as host:
        host.sendall(json.dumps({"client": client, "args": args, "stdin": stdin}).encode() + b"\n")
        with host.makefile() as replies:
            reply = json.loads(replies.readline())
    if reply["status"] != 0:
        raise ClientError(f"{client} {' '.join(args)} exited with {reply['status']}\n"
                          f"{reply['stdout']}{reply['stderr']}")
    return str(reply["stdout"])


def kubectl(*args: str, stdin: str = "") -> str:
    return _run("kubectl", args, stdin)


def helm(*args: str, stdin: str = "") -> str:
    return _run("helm", args, stdin)


class ApiServer:
    """Requests as an administrator, over one connection: cheap enough to poll with."""

    def __init__(self) -> None:
        config = json.loads(kubectl("config", "view", "--raw", "--flatten", "--output=json"))
        self._authority = config["clusters"][0]["cluster"]["certificate-authority-data"]
        self._tokens = {user["name"]: user["user"]["token"] for user in config["users"]}
        self.authority = base64.b64decode(self._authority).decode()
        trust = ssl.create_default_context(cadata=self.authority)
        self._connection = http.client.HTTPSConnection(ADDRESS, context=trust, timeout=120)

    def get(self, path: str) -> Any:
        """The object or list at this path, or None."""
        return self._request("GET", path, absent=http.client.NOT_FOUND)

    def create(self, path: str, manifest: object) -> Any:
        """The new object, or None if one of its name exists."""
        return self._request("POST", path, manifest, absent=http.client.CONFLICT)

    def delete(self, path: str) -> None:
        self._request("DELETE", path, absent=http.client.NOT_FOUND)

    def attempt(self, token: str, method: str, path: str, body: object = None) -> tuple[int, str]:
        """The status and the text that a dry run gets, as the bearer of this token."""
        self._connection.close()
        return self._exchange(method, f"{path}?dryRun=All", body, token)

    def node_kubeconfig(self) -> dict[str, object]:
        cluster = {"server": f"https://{ADDRESS}", "certificate-authority-data": self._authority}
        return {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "node", "user": {"token": self._tokens["node"]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "node"}}],
            "current-context": "test",
        }

    def _request(self, method: str, path: str, body: object = None, *, absent: int) -> Any:
        try:
            status, text = self._exchange(method, path, body)
        except (ConnectionError, ssl.SSLEOFError):
            # The server closes a connection that has been idle.
            self._connection.close()
            status, text = self._exchange(method, path, body)
        if status == absent:
            return None
        assert status < http.client.MULTIPLE_CHOICES, f"{method} {path}: {status} {text}"
        return json.loads(text)

    def _exchange(self, method: str, path: str, body: object,
                  token: str = "") -> tuple[int, str]:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {token or self._tokens['admin']}",
                   "Content-Type": f"application/{kind}"}
        self._connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = self._connection.getresponse()
        return response.status, response.read().decode()
