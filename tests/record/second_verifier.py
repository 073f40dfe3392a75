"""A verifier of the record that follows docs/record.md, and imports nothing from Assay.

It needs every blob, so it reads a study's record and not a bundle's. It asks no witness.
Usage: python second_verifier.py record/STUDY [TSA_ROOTS.pem]
"""

import base64
import calendar
import hashlib
import json
import re
import subprocess
import sys
from decimal import Decimal
from itertools import chain, zip_longest
from pathlib import Path
from time import strptime

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

OUTCOMES = """completed ceiling_wallclock ceiling_tool_calls ceiling_budget parse_failure
    agent_error infra"""
VERDICTS = "pass fail timeout apply_error"


class Refused(Exception):
    pass


def need(condition, what):
    if not condition:
        raise Refused(what)


def digest(data):
    return hashlib.sha256(data).hexdigest()


def fingerprint(*values):
    text = json.dumps(values, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return digest(text.encode())


def verify(folder, roots=None):
    """Returns how many time stamps it checked."""
    lines = re.findall(rb"[^\n]*\n", (folder / "ledger.jsonl").read_bytes())
    size, head = json.loads((folder / "head").read_bytes())
    need(0 < size <= len(lines) and digest(lines[size - 1]) == head, "head")
    rules, keys = Rules(folder), []
    for seq, line in enumerate(lines):
        entry = json.loads(line)
        need((entry["v"], entry["seq"]) == (1, seq), "version or order")
        files = {}
        for blob in entry["files"]:
            read_blob(folder, blob["sha256"])
            files.setdefault(blob["kind"], []).append(blob["sha256"])
        need([entry["prev"]] == ([digest(lines[seq - 1])] if seq else files["plan"]), "chain")
        rules.take(seq, entry["type"], entry["body"], files)
        keys.append(rules.key)
    for path in (folder / "checkpoints").glob("*"):
        if path.name.isdigit():
            size = int(path.name)
            need(size <= len(lines), "checkpoint past the end")
            check_note(path.read_bytes(), lines[:size], keys[size - 1], keys[0].partition("+")[0])
    stamps = list((folder / "checkpoints").glob("*.tsr")) if roots else []
    for stamp in stamps:
        said = re.search(r"Time stamp: (.*) GMT", openssl_ts("-reply", "-in", stamp, "-text"))[1]
        time = calendar.timegm(strptime(re.sub(r"\.\d+", "", said), "%b %d %H:%M:%S %Y"))
        data = stamp.with_name(stamp.name.split(".")[0])
        openssl_ts("-verify", "-data", data, "-in", stamp, "-CAfile", roots, "-attime", str(time))
    return len(stamps)


def openssl_ts(*arguments):
    done = subprocess.run(["openssl", "ts", *arguments], capture_output=True, text=True)
    need(done.returncode == 0, "time stamp")
    return done.stdout


def read_blob(folder, name):
    path = folder / "blobs" / name[:2] / name
    need(path.is_file() and digest(content := path.read_bytes()) == name, "blob")
    return content


def root(lines):
    if len(lines) == 1:
        return hashlib.sha256(b"\0" + lines[0]).digest()
    split = 1 << (len(lines) - 1).bit_length() - 1
    return hashlib.sha256(b"\1" + root(lines[:split]) + root(lines[split:])).digest()


def check_note(note, lines, verifier, origin):
    signer, key_id, encoded = verifier.split("+", 2)
    key = base64.b64decode(encoded)
    need(key[0] == 1 and digest(f"{signer}\n".encode() + key)[:8] == key_id, "key id")
    text = f"{origin}\n{len(lines)}\n{base64.b64encode(root(lines)).decode()}\n".encode()
    need(note.startswith(text + b"\n"), "checkpoint text")
    for name, signed in re.findall(r"— (\S+) (\S+)\n", note[len(text) + 1 :].decode()):
        signature = base64.b64decode(signed)
        if (name, signature[:4].hex()) == (signer, key_id):
            try:
                return Ed25519PublicKey.from_public_bytes(key[1:]).verify(signature[4:], text)
            except InvalidSignature:
                continue
    raise Refused("signature")


def as_key(value):
    return value["phase"], value["task"], value["cell"], value.get("part", ""), value["repeat"]


def output_of(key):
    phase, task, cell, part, repeat = key
    pieces = part.split("+")
    return "main", task, pieces[1] if phase == "synthesis" else cell, pieces[0], repeat


def is_synthesis(key):
    return key[0] == "synthesis" and bool(key[3])


class Plan:
    def __init__(self, folder, name, pools):
        stored = read_blob(folder, name).decode()
        for blob in json.loads(stored).get("texts", {}).values():
            for salt, text in json.loads(read_blob(folder, blob)):
                commitment = digest(f"{salt}\n{text}".encode())
                stored = stored.replace(f'"withheld:{commitment}"', json.dumps(text))
        self.whole, self.pools = json.loads(stored), pools
        self.design = design = self.whole["design"]
        self.cells, self.tasks = design["cells"], design["tasks"]
        self.evidence = any(task["kind"] == "evidence" for task in self.tasks.values())
        self.synthesizes = self.evidence and "synthesis" in self.cells
        self.phases = design.get("phases") or {"main": {"cells": list(self.cells)}}
        if self.synthesizes:
            self.phases = self.phases | {"synthesis": {}}
        dropped = design.get("refusals", {}) if design.get("unqualified") == "drop" else {}
        self.offered = [task for task in self.tasks if task not in dropped]

    def candidates(self, name):
        phase = self.phases[name]
        where = phase.get("where", {}).items()
        return [
            task
            for task in (self.tasks_of(phase["source"]) if phase.get("source") else self.offered)
            if phase.get("tasks") is None or task in phase["tasks"]
            if all(self.tasks[task]["labels"].get(label) in values for label, values in where)
        ]

    def tasks_of(self, name):
        phase = self.phases[name]
        if phase.get("pool"):
            need(name in self.pools, "pool not locked")
            return [task for task in self.pools[name] if task in self.offered]
        tasks = self.candidates(name)
        if phase.get("sample"):
            tasks.sort(key=lambda task: fingerprint(self.design["seed"], "sample", name, task))
        return tasks[: phase.get("sample")]

    def keys(self, name):
        need(name in self.phases, "unplanned phase")
        if self.evidence:
            return [key for each in self.outputs() for key in self.parts(each) if key[0] == name]
        phase = self.phases[name]
        return [
            (name, task, cell, "", repeat + 1)
            for task in self.tasks_of(name)
            for cell in phase["cells"]
            for repeat in range(
                1
                if self.cells[cell].get("predictions")
                else phase.get("repeats") or self.cells[cell]["repeats"]
            )
        ]

    def outputs(self):
        return [
            ("main", task, cell, decomposition, repeat + 1)
            for task in self.tasks
            for decomposition in self.tasks[task].get("decompositions", {})
            for cell in self.cells.keys() - {"synthesis", "planner"}
            for repeat in range(self.cells[cell]["repeats"])
        ]

    def parts(self, output):
        _, task, cell, name, repeat = output
        count = self.tasks[task]["decompositions"][name]
        packets = [("main", task, cell, f"{name}+{n + 1}", repeat) for n in range(count)]
        if not self.synthesizes:
            return packets
        alike = [each for each in self.outputs() if each[3] == name]
        alike.sort(key=lambda each: fingerprint(self.design["seed"], "/".join(map(str, each))))
        variance = self.design["variance"]
        calls = 1 + variance["calls"] * (output in alike[: variance["cells"]])
        return packets + [
            ("synthesis", task, "synthesis", f"{name}+{cell}+{n + 1}", repeat) for n in range(calls)
        ]

    def criteria(self, name):
        task, limits = self.tasks[name], self.design["limits"]
        return fingerprint(
            *["synthesis"] * self.synthesizes,
            task["files"],
            self.whole["tests"][name],
            self.whole["environments"][task["environment"]]["digest"],
            [
                limits[each]
                for each in ("test_seconds", "memory_mb", "processes", "disk_mb")
                if each in limits
            ],
        )

    def config_hash(self, key):
        cell, always = (
            self.cells[key[2]],
            ["harness", "limits", "model", "effort", "version", "command"],
        )
        kept = {
            name: value
            for name, value in cell.items()
            if name in always or value not in (None, [], {}) or (name, value) == ("tools", [])
        }
        spell = {"run_usd": str} | dict.fromkeys(
            ("memory_mb", "processes", "tool_calls", "disk_mb"), int
        )
        limits = self.phases.get(key[0], {}).get("limits", {}).items()
        limits = cell["limits"] | {name: spell.get(name, float)(value) for name, value in limits}
        environments = self.whole["environments"].items()
        return fingerprint(
            kept | {"repeats": 0, "limits": limits},
            self.design["scripted"].get(cell["model"]),
            self.whole["programs"].get(key[2]),
            self.whole["sandbox"],
            {name: {"has_python": True} | each for name, each in environments},
        )[:16]


class Rules:
    """One method for each type of entry that has rules."""

    def __init__(self, folder):
        self.folder, self.closed, self.sealed = folder, False, set()
        self.attempts, self.running, self.final, self.failures = {}, set(), {}, {}
        self.pools, self.grades, self.scores, self.meanings = {}, {}, {}, {}

    def take(self, seq, kind, body, files):
        need((kind == "freeze") == (seq == 0), "freeze first")
        if kind in ("seal", "amend", "void", "regrade", "close"):
            need(not self.running, "an attempt is running")
        if kind not in ("leg", "reserve", "halt", "reanalyse", "recovery"):
            need(hasattr(self, f"on_{kind}"), "unknown type")
            getattr(self, f"on_{kind}")(seq, body, files)
        if kind in ("amend", "void", "regrade"):
            for phase in self.pools.keys() - self.started():
                del self.pools[phase]

    def started(self):
        return [attempt["key"][0] for attempt in self.attempts.values()]

    def gradable(self, seq):
        attempt = self.attempts.get(seq)
        return attempt and self.final.get(attempt["key"]) == seq and attempt["outcome"] != "infra"

    def awaited(self, key):
        if key in self.final or not is_synthesis(key):
            return key not in self.final
        packets = [each for each in self.plan.parts(output_of(key)) if each[0] == "main"]
        if any(each not in self.final for each in packets):
            return True
        outcomes = {self.attempts[self.final[each]]["outcome"] for each in packets}
        return "completed" in outcomes and "infra" not in outcomes

    def finals(self, starts):
        need(starts and len({*starts}) == len(starts), "no attempts, or one twice")
        need({*starts} <= {*self.final.values()}, "not final")
        return [self.attempts[seq]["key"] for seq in starts]

    def meaning(self, kind, name):
        if each := getattr(self.plan, kind).get(name):
            if kind == "tasks":
                return each["source"], each["files"]["prompt.md"]
            return [each.get(field) for field in ("harness", "model", "command", "predictions")]
        return None

    def on_freeze(self, seq, body, files):
        self.first_plan = files["plan"][0]
        need(body["max_retries"] == 2, "max_retries")
        self.on_amend(seq, body, files)
        need(self.plan.design["study"] == body["study"], "study")
        self.on_rekey(seq, body, files)

    def on_rekey(self, seq, body, files):
        self.key = body["key"]
        name = f"assay/{self.plan.design['study']}/{self.first_plan[:16]}"
        need(self.key.startswith(f"{name}+"), "origin")

    def on_amend(self, seq, body, files):
        need(len(files.get("plan", ())) == 1, "one plan")
        self.plan = Plan(self.folder, files["plan"][0], self.pools)
        for named, was in self.meanings.items():
            need(self.meaning(*named) in (None, was), "a new meaning")
        self.sealed.clear()

    def on_close(self, seq, body, files):
        self.closed = True

    def on_start(self, seq, body, files):
        key = as_key(body["key"])
        need(not self.closed and key[0] not in self.sealed, "closed or sealed")
        need(key not in self.running and key not in self.final, "running or final")
        earlier = sum(attempt["key"] == key for attempt in self.attempts.values())
        need(body["attempt"] == earlier + 1, "attempt number")
        need("main" in self.sealed or not is_synthesis(key), "synthesis before the seal")
        is_check = key[0].startswith("_")
        need(key[2] in self.plan.cells if is_check else key in self.plan.keys(key[0]), "unplanned")
        need(body["config_hash"] == self.plan.config_hash(key), "config hash")
        self.attempts[seq] = {"key": key, "outcome": None}
        self.running.add(key)

    def on_finish(self, seq, body, files):
        attempt, spend = self.attempts.get(body["start"]), body["spend"]
        need(attempt and not attempt["outcome"] and body["outcome"] in OUTCOMES.split(), "finish")
        key, infra, interrupted = (
            attempt["key"],
            body["outcome"] == "infra",
            body.get("interrupted"),
        )
        need(infra or not interrupted, "interrupted")
        need(0 <= Decimal(spend["cost_usd"]) <= Decimal(spend["charged_usd"]), "spend")
        need("calls" in files or not (spend["calls"] or Decimal(spend["charged_usd"])), "calls")
        attempt.update(outcome=body["outcome"], has_patch="patch" in files)
        self.running.remove(key)
        if key[0].startswith("_"):
            return
        self.failures[key] = self.failures.get(key, 0) + (infra and not interrupted)
        if not infra or self.failures[key] > 2:
            self.final[key] = body["start"]
        if spend["calls"] or not interrupted:
            for named in (("tasks", key[1]), ("cells", key[2])):
                self.meanings[named] = self.meaning(*named)

    def on_seal(self, seq, body, files):
        phase = body["phase"]
        need(phase in self.plan.phases and body["attempts"] == self.started().count(phase), "seal")
        need(self.closed or not any(map(self.awaited, self.plan.keys(phase))), "sealed early")
        self.sealed.add(phase)

    def on_grade(self, seq, body, files):
        need(self.gradable(body["start"]), "not gradable")
        attempt, verdict = self.attempts[body["start"]], body["verdict"]
        key = attempt["key"]
        need(key[0] in self.sealed and not key[3] and key in self.plan.keys(key[0]), "grade")
        need(body["criteria"] == self.plan.criteria(key[1]), "criteria")
        need(self.grades.get(body["start"], {}).get("criteria") != body["criteria"], "graded twice")
        need(verdict in VERDICTS.split() and body["score"] == (verdict == "pass"), "verdict")
        need(attempt["has_patch"] or verdict == "apply_error", "no patch")
        self.grades[body["start"]] = body

    def on_score(self, seq, body, files):
        output, basis = as_key(body["output"]), (body["starts"], body["criteria"])
        need(output in self.plan.outputs(), "not an output")
        need({key[0] for key in self.finals(body["starts"])} <= self.sealed, "not sealed")
        keys = self.plan.parts(output)
        starts = [self.final[key] for key in keys if key in self.final]
        need(basis == (starts, self.plan.criteria(output[1])), "basis")
        need(self.scores.get(output) != basis, "scored twice")
        need(self.closed or not any(map(self.awaited, filter(is_synthesis, keys))), "scored early")
        need(all(0 <= (body.get(at) or 0) <= 1 for at in ("f1_a", "f1_b", "instability")), "F1")
        self.scores[output] = basis

    def on_void(self, seq, body, files):
        keys = self.finals(body["starts"])
        locks = [key for key, at in self.final.items() if is_synthesis(key) and self.gradable(at)]
        for key in keys:
            packet = key[3] and not is_synthesis(key)
            need(not (key in locks or (packet and output_of(key) in map(output_of, locks))), "lock")
            self.sealed -= {key[0], *["synthesis"] * bool(key[3])}
            del self.final[key], self.failures[key]

    def on_regrade(self, seq, body, files):
        self.finals(body["starts"])
        for start in body["starts"]:
            need(self.grades.pop(start, None), "no grade to set aside")

    def on_pool(self, seq, body, files):
        name, source = body["phase"], body["source"]
        phase = self.plan.phases.get(name, {})
        need(phase.get("pool") and phase["source"] == source and "pool" in files, "pool")
        need(source in self.sealed and name not in {*self.started(), *self.pools}, "pool's turn")
        keys, passes = self.plan.keys(source), {}
        unfinished = {(key[1], key[4]) for key in keys if self.awaited(key)}
        for key in keys:
            if (key[1], key[4]) not in unfinished and self.gradable(self.final[key]):
                grade = self.grades.get(self.final[key], {})
                need(grade.get("criteria") == self.plan.criteria(key[1]), "pool before a grade")
                passes[key[1:3]] = passes.get(key[1:3], True) and grade["verdict"] == "pass"
        strata = [], [], []
        for task in sorted(self.plan.candidates(name), key=lambda task: digest(task.encode())):
            judged = [passes.get((task, cell)) for cell in phase["pool"]["cells"]]
            if None not in judged:
                strata[sum(judged)].append(task)
        chosen = [*strata[1], *filter(None, chain(*zip_longest(strata[2], strata[0])))]
        need(body["tasks"] == chosen[: phase["pool"]["size"]], "not the rule's pool")
        self.pools[name] = body["tasks"]


if __name__ == "__main__":
    print(f"Verified, with {verify(*map(Path, sys.argv[1:]))} time stamp(s).")
