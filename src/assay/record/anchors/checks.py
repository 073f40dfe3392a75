"""Says in plain sentences what the anchors that a reader trusts saw of a record.

An anchor earns a label only if it saw the plan before any run, and then all that results rest on.
"""

from pathlib import Path

from assay.common.secret_matcher import without_logins
from assay.errors import printable
from assay.record.anchors.authority import stamp_paths
from assay.record.anchors.checkpoints import checkpoint_paths, read_small
from assay.record.anchors.remote import open_remote
from assay.record.anchors.stamps import BadStamp, Stamp, UnknownAuthority, open_stamp
from assay.record.anchors.timeline import Timeline
from assay.record.anchors.witness import Unavailable, locate, read_history
from assay.record.blobs import damaged
from assay.record.store import Record
from assay.study.anchors import read_roots


class AnchorReport:
    """Gathers sentences about what the reader now knows (`checked`) and does not (`unchecked`)."""

    def __init__(self, record: Record, timeline: Timeline) -> None:
        self.checked: list[str] = []
        self.unchecked: list[str] = []
        self._record, self._timeline = record, timeline
        self._anchored: set[int] = set()
        """The sizes of the checkpoints that any trusted anchor saw."""

    def note(self, known: bool, sentence: str) -> None:
        (self.checked if known else self.unchecked).append(sentence)

    def check_stamps(self, roots: tuple[Path, ...]) -> bool:
        """Report on the stamps under these roots. Return whether they earn `time-stamped`."""
        stamps = self._open_stamps(roots)
        if not stamps:
            self.note(False, "No outside time is known for the plan or for the head.")
            return False
        self._anchored |= stamps.keys()
        timeline, latest = self._timeline, max(stamps)
        self._note_stamp(stamps[latest], self._describe_size(latest))
        early = [stamp for size, stamp in stamps.items() if size in timeline.plan_sizes]
        if not early:
            self.note(False, "No stamp shows that the plan came before the first run.")
            return False
        start = min(early)
        self._note_stamp(start, "the plan")
        if timeline.bears_on_results(after=latest):
            self.note(False, "Results rest on entries that no stamp covers.")
            return False
        if not timeline.runs:
            return True
        ended = timeline.size_after_runs()
        end = min(stamp for size, stamp in stamps.items() if size >= ended)
        self._note_stamp(end, "every run")
        if start.time > end.time or not timeline.runs_fit(start.time, end.time):
            self.note(
                False,
                "By the record's own times, its runs did not fall between the plan's stamp and "
                "their own. So no stamp shows that the plan came before the first run.",
            )
            return False
        span = end.time.replace(microsecond=0) - start.time.replace(microsecond=0)
        self.note(
            True,
            "The plan was stamped before the first run in the record, whose own times put all "
            f"{len(timeline.runs)} attempt(s) in the {span} (h:mm:ss) from then to their stamp.",
        )
        self.note(
            False,
            "A stamp shows that something existed, never that it was new. Runs made earlier could "
            f"have been written in after the plan's stamp: judge whether {span} is long enough for "
            "them, and compare its date with the study's registration.",
        )
        return True

    def check_witnesses(self, urls: tuple[str, ...]) -> bool:
        """Report on each witness, and return whether any earns `witnessed`.

        All are read, since any may hold a rival history.
        """
        earned = [self._check_witness(url) for url in dict.fromkeys(urls)]
        if any(earned):
            self.note(
                False,
                "Git keeps no trusted time, and a remote's administrator can rewrite it. Only its "
                "host or a mirror can say when the plan was pushed.",
            )
        elif not urls:
            self.note(False, "You gave no witness, so a rival or a longer history may exist.")
        return any(earned)

    def conclude(self) -> None:
        """Report on what the anchors cover when they are taken together."""
        if not self._anchored:
            self.note(False, "No anchor that you trust saw the plan before the first run.")
            return
        if after := self._record.ledger.size - max(self._anchored):
            self.note(False, f"{after} entries follow the latest anchor, and can be rewritten.")
        else:
            self.note(True, "No entry follows the latest anchor.")
        if self._record.state.scored:
            held = self._timeline.seals_before_scores(self._anchored)
            which = "Each" if held else "Not every"
            self.note(held, f"{which} seal has an anchored checkpoint that covers no later score.")

    def _check_witness(self, url: str) -> bool:
        name = without_logins(url)
        try:
            with open_remote(locate(url, Path.cwd()), follow_redirects=False) as remote:
                history = read_history(self._record, remote, name)
        except Unavailable as error:
            self.note(False, f"{error} It may hold a rival history.")
            return False
        witness, sizes = f"The witness {name}", set(history.sizes.values())
        if history.other_studies:
            self.note(False, f"{witness} also holds {history.other_studies} other study name(s).")
        if not sizes:
            self.note(False, f"{witness} holds nothing of this study.")
            return False
        self._anchored |= sizes
        self.note(
            True,
            f"{witness} holds {len(sizes)} checkpoint(s), and the record extends them all. "
            f"The latest covers {self._describe_size(max(sizes))}.",
        )
        if not history.took_first(self._timeline.plan_sizes):
            self.note(False, f"{witness} did not take the plan before the first run.")
            return False
        self.note(True, f"{witness} took the plan before any checkpoint that covers a run.")
        if self._timeline.bears_on_results(after=max(sizes)):
            self.note(False, f"Results rest on entries that {name} has not seen.")
            return False
        return True

    def _open_stamps(self, files: tuple[Path, ...]) -> dict[int, Stamp]:
        """Return the earliest trusted stamp of each checkpoint, by the checkpoint's size."""
        record, paths = self._record, stamp_paths(self._record)
        roots = "".join(read_roots(file, str(file)) for file in files)
        checkpoints = set(checkpoint_paths(record))
        stamps: dict[int, Stamp] = {}
        unknown = 0 if roots else len(paths)
        for path, checkpoint in paths.items() if roots else ():
            shown = printable(record.study.show(path))
            if checkpoint not in checkpoints:
                raise damaged(f"{shown} is the stamp of a checkpoint that is missing")
            try:
                stamp = open_stamp(read_small(record, path), read_small(record, checkpoint), roots)
            except UnknownAuthority:
                unknown += 1
            except BadStamp as error:
                raise damaged(f"{shown} {error}") from None
            else:
                size = int(checkpoint.name)
                stamps[size] = min(stamp, stamps.get(size, stamp))
        if unknown:
            self.note(False, f"{unknown} stamp(s) lead to no root that you gave, and do not count.")
        return stamps

    def _note_stamp(self, stamp: Stamp, what: str) -> None:
        self.note(True, f"The authority {stamp.authority} saw {what} by {stamp.time:%F %T} UTC.")

    def _describe_size(self, size: int) -> str:
        total = self._record.ledger.size
        return "the head" if size == total else f"the first {size} of {total} entries"
