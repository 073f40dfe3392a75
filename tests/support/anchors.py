"""Real anchors on loopback: `openssl ts` behind HTTP, and a bare repository behind `git daemon`."""

import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from assay.common.git import git as run_git
from support.study import git

BRANCH = "refs/heads/assay/s"
_TSA_CONFIG = """\
[tsa]
default_tsa = stamps
[stamps]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
ess_cert_id_alg = sha256
"""


class _Served:
    """A context manager. `down()` keeps its port, so that no other test can be given it."""

    up = True

    def __enter__(self):
        self.server.verify_request = lambda *_: self.up
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    @contextmanager
    def down(self):
        self.up = False
        try:
            yield
        finally:
            self.up = True


class Authority(_Served):
    """`url` takes requests, `roots` is its root's PEM file, and `entry` goes in `witnesses`."""

    def __init__(self, folder, name="Test"):
        folder.mkdir(parents=True)
        self.folder, self.roots = folder, folder / "root.pem"
        self.alter = lambda answer: answer
        """Applied to each answer on its way out."""
        self._certify("root", f"/CN={name} root")
        self._certify(
            "signer",
            f"/CN={name} stamps",
            *("-CA", "root.pem", "-CAkey", "root.key"),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", "extendedKeyUsage=critical,timeStamping"),
        )
        self.configure()
        authority = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                if self.headers["Content-Type"] != "application/timestamp-query":
                    self.send_error(415)
                    return
                query = self.rfile.read(int(self.headers["Content-Length"]))
                answer = authority.alter(authority.reply(query))
                self.send_response(200)
                self.send_header("Content-Type", "application/timestamp-reply")
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

            def log_message(self, *_):
                pass

        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/"
        self.entry = {"tsa": self.url, "roots": str(self.roots), "independent": True}

    def configure(self, **settings):
        lines = (
            f"{name} = {value}\n" for name, value in ({"digests": "sha256"} | settings).items()
        )
        (self.folder / "tsa.cnf").write_text(_TSA_CONFIG + "".join(lines))

    def reply(self, query):
        (self.folder / "query.tsq").write_bytes(query)
        return self.openssl("ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query.tsq")

    def openssl(self, *arguments):
        command = ["openssl", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=True).stdout

    def _certify(self, file, subject, *options):
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        files = ("-keyout", f"{file}.key", "-out", f"{file}.pem")
        self.openssl("req", "-x509", "-days", "30", "-subj", subject, *key, *files, *options)


class Remote(_Served):
    """`url` takes pushes but no forced ones, `path` is the repository, `entry` its setting."""

    def __init__(self, folder):
        self.path = folder / "witness.git"
        self.path.mkdir(parents=True)
        git(self.path, "init", "-q", "--bare", "--template=")
        git(self.path, "config", "receive.denyNonFastForwards", "true")
        git(self.path, "config", "receive.denyDeletes", "true")
        git(self.path, "config", "receive.autogc", "false")
        daemon = ["git", "daemon", "--inetd", "--export-all", "--enable=receive-pack"]
        daemon += ["--log-destination=none", f"--base-path={folder}"]

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                ends = {"stdin": self.request, "stdout": self.request}
                subprocess.run(daemon, stderr=subprocess.DEVNULL, check=False, **ends)

        self.server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
        self.url = f"git://127.0.0.1:{self.server.server_address[1]}/witness.git"
        self.entry = {"git": self.url, "independent": True}

    def commit(self, content, *parents, name="checkpoint", mode="100644"):
        """Make the branch a new commit of one file, as the remote's administrator can."""
        blob = self._git("hash-object", "-w", "--stdin", stdin=content)
        tree = self._git("mktree", stdin=f"{mode} blob {blob}\t{name}\n".encode())
        parents = [word for parent in parents for word in ("-p", parent)]
        commit = self._git("commit-tree", *parents, "-m", "Made by a test", tree)
        git(self.path, "update-ref", BRANCH, commit)
        return commit

    def _git(self, *arguments, stdin=b""):
        return run_git(self.path, *arguments, stdin=stdin).decode().strip()


@contextmanager
def silent_port():
    """One that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
