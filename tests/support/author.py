"""Writes a finished study's entries again, honestly or not, with no run made."""

import json
import shutil
from datetime import UTC, datetime

from msgspec.structs import replace

from assay.common.files import sha256
from assay.record.anchors.checkpoints import verifier_key
from assay.record.anchors.signer import forget
from assay.record.integrity import anchor
from assay.study.config.reader import Config


class Author:
    """`entries` is the history as JSON, to be edited at will. Sizes count its entries."""

    def __init__(self, folder):
        self.folder = folder
        self.path = folder.root / "record/s"
        lines = (self.path / "ledger.jsonl").read_bytes().splitlines()
        now = datetime.now(UTC).isoformat()
        self.entries = [json.loads(line) | {"time": now} for line in lines]
        for finish in self.of_type("finish"):
            finish["body"]["wall_seconds"] = 0
        self.sealed = self.of_type("seal")[0]["seq"] + 1
        self.size = len(self.entries)

    def of_type(self, kind):
        return [entry for entry in self.entries if entry["type"] == kind]

    def plan(self, *witnesses, **changes):
        """Start again, from a plan that names these anchors."""
        record = self.folder.record()
        self.folder.configure(witnesses=list(witnesses), **changes)
        declared = Config(self.folder.root).design(record.plan.design.tasks)
        design = replace(record.plan.design, witnesses=declared.witnesses, **changes)
        blob, *_ = record.put_plan(replace(record.plan, design=design))
        self.entries[0]["files"][0]["sha256"] = blob.sha256
        self.entries[0]["body"]["key"] = verifier_key(record.study, blob.sha256)
        self.erase()
        return self

    def erase(self):
        """All that this machine remembers of what was signed."""
        shutil.rmtree(self.path / "checkpoints", ignore_errors=True)
        forget(Config(self.folder.root).study)

    def write(self, size=None):
        """Chain the entries, and make `head` agree."""
        head, lines = self.entries[0]["files"][0]["sha256"], []
        for seq, entry in enumerate(self.entries[:size]):
            lines.append(json.dumps(entry | {"seq": seq, "prev": head}).encode() + b"\n")
            head = sha256(lines[-1])
        (self.path / "ledger.jsonl").write_bytes(b"".join(lines))
        (self.path / "locks/backup.jsonl").unlink(missing_ok=True)
        (self.path / "head").write_text(json.dumps([len(lines), head]))

    def anchor(self, *sizes):
        """By default where Assay does: at the plan, the seal and the scores."""
        for size in sizes or (1, self.sealed, self.size):
            self.write(size)
            anchor(self.folder.record())
        return self.folder.record()

    def improve_a_verdict(self):
        failed = next(each for each in self.of_type("grade") if each["body"]["verdict"] == "fail")
        failed["body"] |= {"verdict": "pass", "score": 1.0}
