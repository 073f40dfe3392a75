"""Anchors a study's runs while it is under way, and when it stops short of a seal.

Until then nothing shows that they were bought, and an older copy would buy them again.
"""

import threading

from assay.common.terminal import say
from assay.errors import AssayError
from assay.record.anchors.checkpoints import is_signed
from assay.record.backup import Backup
from assay.record.integrity import anchor
from assay.record.store import Record

_EVERY_SECONDS = 600


class Anchoring:
    """A thread that signs and witnesses new runs every ten minutes."""

    def __init__(self, record: Record) -> None:
        self._study, self._entries_before = record.study, record.ledger.size
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def anchor_new_runs(self) -> None:
        """Anchor this invocation's runs.

        A failure is only reported, since the next seal or invocation requires an anchor anyway.
        """
        try:
            if not Backup(self._study).agrees():  # The jobs have reported that.
                return
            record = Record(self._study)
            latest = next(reversed(record.state.attempts), -1)
            if latest >= self._entries_before and not is_signed(record):
                anchor(record)
        except (AssayError, OSError) as error:
            say(f"The runs so far are not anchored. {error}")

    def _repeat(self) -> None:
        while not self._stop.wait(_EVERY_SECONDS):
            self.anchor_new_runs()
