"""Studies with a marker planted in every private place, and ways to search and edit a bundle."""

import base64
import gzip
import hashlib
import json
import re
import shutil
from contextlib import contextmanager
from unittest import mock

from assay.bundles.publishing import publish
from assay.lifecycle.freezing import amend, freeze
from assay.report import writing
from assay.tasks.evidence.gold import GoldEntry
from assay.tasks.evidence.synthetic import write_task
from support import evidence
from support.rechained import STORED
from support.study import FIX, GOLD, HIDDEN_TESTS, Folder, git, shell_cell

API_KEY = "planted-api-key-5c1d07e9b3a4"
CANARY = "ACME CANARY 7c1e94d2-5b0a-4f63-9d87-e2a6c0b3f518"
IN_REPOSITORY = {
    "prompts": ["planted-prompt"],
    "gold": ["planted-gold"],
    "tests": ["planted_test_name", "planted-hidden-data"],
    "commands": ["planted-test-command"],
    "definitions": ["planted-definition"],
    "source": ["planted-source", "planted-folder-source"],
    "settings": ["planted-system", "planted-earlier", "planted-env", "planted-agent"],
    "setup": ["planted-added-file"],
    "patches": ["planted-patch"],
    "transcripts": ["planted-stdout", "planted-model-name"],
    "canaries": [CANARY],
}
IN_EVIDENCE = {
    "prompts": ["planted-prompt"],
    "gold": ["planted-criterion", "Plantedtree"],
    "definitions": ["planted-packet"],
    "source": ["planted-document", "Plantedtree"],
    "answers": ["Plantedtree"],
    "transcripts": ["planted-query"],
}

_AGENT = f"""# planted-agent
import http.client, json, os
for model in ("m", "planted" "-model-name"):
    door = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].split("//")[1])
    asked = {{"model": model, "max_tokens": 1000, "metadata": ["any", "paid"]}}
    door.request("POST", "/v1/messages", json.dumps(asked))
    door.getresponse().read()
print("planted" "-stdout")
open("notes.txt", "w").write("planted" "-patch")
os.system("{FIX}")
"""


def run_repository_study(root, shop, **config):
    """Task t0 is on a git repository, and t1 on a folder. Only cell `paid` solves them."""

    def cells(system_prompt):
        command = ["python3", "-I", "-S", "-c", _AGENT]
        return {
            "paid": {"harness": "command", "command": command, "model": "shop/m"},
            "idle": {
                "harness": "shell-loop",
                "model": "scripted/wrong",
                "system_prompt": system_prompt,
                "env": {"MODE": "planted-env"},
                "add_files": {"~/notes.md": "notes.md"},
            },
        }

    settings = shop.settings()
    settings["providers"]["shop"]["key_env"] = "SHOP_KEY"
    folder = Folder(root).make(0, sandbox="bubblewrap", cells=cells("planted-earlier"), **settings)
    folder.configure(**config)
    folder.write("notes.md", "planted-added-file\n")
    folder.write("repo/answer.txt", "0\n")
    folder.write("repo/lib/code.txt", "planted-source\n")
    git(root / "repo", "add", ".")
    git(root / "repo", "commit", "-qm", "A base with a parent")
    folder.base = git(root / "repo", "rev-parse", "HEAD")
    folder.write("app/answer.txt", "0\n")
    folder.write("app/run \N{SNOWMAN}.sh", "# planted-folder-source\n").chmod(0o755)
    folder.write("app/.gitignore", "ignored\n")
    folder.write("app/ignored", "kept all the same\n")
    folder.write("app/.gitattributes", "*.txt text eol=crlf\n")
    folder.write("app/_.gitignore", "another file\n")
    (root / "app/link").symlink_to("answer.txt")
    gold = GOLD + "diff --git a/why b/why\nnew file mode 100644\n--- /dev/null\n+++ b/why\n"
    gold += "@@ -0,0 +1 @@\n+planted-gold\n"
    tests = HIDDEN_TESTS.replace("name='answer'", "name='planted_test_name'")
    test = "sh tests/check.sh {report} # planted-test-command"
    marked = tests.replace("'<failure/>'", f"'<failure/>' # {CANARY}")
    folder.add_task("t0", gold, marked, test=test, canaries=[CANARY])
    folder.add_task("t1", gold, tests)
    definition = "repo: ../../app\ntest: test -s {hidden}/in/data && sh tests/check.sh {report}\n"
    folder.write("tasks/t1/task.yaml", f"{definition}# planted-definition\n")
    folder.write("tasks/t1/hidden/in/data", "planted-hidden-data\n")
    folder.write("tasks/t0/prompt.md", "Put the answer in answer.txt. planted-prompt\n")
    with mock.patch.dict("os.environ", SHOP_KEY=API_KEY):
        freeze(root, 1)
        folder.configure(cells=cells("planted-system"))
        amend(root, "A better system prompt.", 1)
        evidence.finish(folder)
    return folder


def run_evidence_study(root):
    names = ("Plantedtree", "Birch")
    documents = {f"{name}.txt": f"planted-document: {name} is hardy.\n" for name in names}
    gold = [GoldEntry(name, "planted-criterion", (f"{name}.txt",)) for name in names]
    write_task(root / "tasks/t0", "planted-prompt", documents, gold, {"D1": ["planted-packet"]})
    script = f"corpus search planted''-query; {evidence.writes(evidence.found(names[0]))}"
    synthesis = shell_cell(evidence.COPY, variance={"cells": 1, "calls": 1})
    folder = evidence.make(Folder(root), "bubblewrap", {"a": shell_cell(script)}, synthesis, 0)
    evidence.finish(folder)
    return folder


def publish_stored(name, folder):
    shutil.copytree(STORED / name, folder / "study")
    publish(folder / "study", folder / "bundle", ["settings", "commands"])
    return folder / "bundle"


@contextmanager
def blank_figures():
    """Drawing takes most of the time of a small study's report."""
    blank = dict.fromkeys(writing.DRAWERS, lambda canvas, results: None)
    with mock.patch.object(writing, "DRAWERS", blank):
        yield


def contents(bundle):
    paths = (path for path in bundle.rglob("*") if path.is_file())
    return {str(path.relative_to(bundle)): path.read_bytes() for path in paths}


def every_byte(bundle):
    """Names too, and whatever is compressed or in base64."""
    pieces = []
    for name, content in contents(bundle).items():
        plain = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        encoded = re.findall(rb"base64,\s*([\w+/=\s]+)", plain)
        pieces += [name.encode(), plain, *map(base64.b64decode, encoded)]
    return b"\0".join(pieces)


def found_in(bundle, planted):
    haystack = every_byte(bundle)
    return {marker for each in planted.values() for marker in each if marker.encode() in haystack}


@contextmanager
def manifest_of(bundle):
    """To edit as a forger would, who drops the signature."""
    manifest = json.loads((bundle / "bundle.json").read_bytes())
    yield manifest
    (bundle / "bundle.json").write_text(json.dumps(manifest))
    (bundle / "bundle.sig").unlink(missing_ok=True)


def forge(bundle, name, change):
    """Changes a file, or with None removes it, and brings the manifest into line."""
    path = bundle / name
    with manifest_of(bundle) as manifest:
        if change is None:
            path.unlink()
            del manifest["files"][name]
            return
        before = path.read_bytes() if path.exists() else b""
        path.write_bytes(after := change(before))
        assert after != before
        manifest["files"][name] = hashlib.sha256(after).hexdigest()
