import ast
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from assay.tasks.evidence import corpus_client
from assay.tasks.evidence.corpus import Corpus
from assay.tasks.evidence.serving import URL_VARIABLE, CorpusRequest, client_program, serve


def ask(corpus, **request):
    return serve(corpus, json.dumps(request).encode())[0].decode()


def test_pages_cover_everything_once():
    corpus = {f"{n:03}": "a word" for n in range(201)}
    assert ask(corpus, verb="list").endswith("199\n[documents 1 to 200; more with --offset 200]\n")
    assert ask(corpus, verb="list", offset=200) == "200\n[documents 201 to 201; the end]\n"
    pages = [ask(corpus, verb="search", query="WORD", offset=n) for n in range(0, 240, 20)]
    assert [line[:3] for page in pages for line in page.splitlines()[:-1]] == list(corpus)
    long = {"d": "x" * 12_000 + "yz"}
    assert ask(long, verb="read", document="d").endswith(
        "x\n[characters 0 to 12000 of 12002; more with --offset 12000]\n"
    )
    assert ask(long, verb="read", document="d", offset=12_000).startswith("yz\n[")


def test_search_is_literal_and_crosses_line_wraps():
    corpus = {"d": "a" * 50 + " Big\n  pump 東\n京"}
    assert ask(corpus, verb="search", query="(a+)+.") == "[no matches]\n"
    for query in "big pump", "東京":
        assert ask(corpus, verb="search", query=query).startswith("d\t0\t")


@pytest.mark.parametrize(
    "body", [b"", b"\xff", b"[" * 8000, b" " * 9000, b'{"verb": "list", "offset": -1}'], ids=len
)
def test_bad_request_is_answered_and_recorded(body):
    answer, served = serve({}, body)
    assert (served.request, served.status, served.answer_bytes) == (None, 400, len(answer))


def test_client_reads_the_corpus_and_nothing_else_over_a_socket(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/\xe9 1.txt").write_bytes("Caf\xe9 pumps".encode())
    (tmp_path / "gold.json").write_text("secret")
    corpus, log = Corpus(tmp_path / "docs", "corpus"), []
    program = tmp_path / "corpus"
    program.write_bytes(client_program([sys.executable, "-I", "-S"]))
    program.chmod(0o755)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            answer, served = serve(corpus, self.rfile.read(int(self.headers["Content-Length"])))
            log.append(served)
            self.send_response(served.status)
            self.end_headers()
            self.wfile.write(answer)

    def run(*arguments):
        variables = {URL_VARIABLE: f"http://127.0.0.1:{server.server_port}/corpus", "LC_ALL": "C"}
        done = subprocess.run([program, *arguments], env=variables, capture_output=True)
        return done.returncode, done.stdout.decode() or done.stderr.decode()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        assert "corpus search TEXT" in run("--help")[1]
        assert run("list") == (0, "\xe9 1.txt\n[documents 1 to 1; the end]\n")
        assert run("search", "CAF\xc9", "pumps")[1].startswith("\xe9 1.txt\t0\tCaf\xe9 pumps\n")
        assert run("read", "\xe9 1.txt", "--offset", "5")[1].startswith("pumps\n")
        for outside in "../gold.json", str(tmp_path / "gold.json"):
            code, said = run("read", outside)
            assert code == 1 and said.startswith("There is no document")
        server.shutdown()
    assert [served.status for served in log] == [200, 200, 200, 404, 404]
    assert log[2].request == CorpusRequest("read", "\xe9 1.txt", offset=5)


def test_client_has_only_python_37_syntax():
    assert ast.parse(Path(corpus_client.__file__).read_text(), feature_version=(3, 7)).body
