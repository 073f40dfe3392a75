"""Uses a time-stamping authority as an anchor, with one `.tsr` file beside each checkpoint."""

from datetime import UTC, datetime
from pathlib import Path

from assay.common.files import fingerprint, write_atomically
from assay.errors import AssayError
from assay.record.anchors.checkpoints import checkpoint_folder, read_small
from assay.record.anchors.stamps import BadStamp, Stamp, open_stamp, request_stamp
from assay.record.anchors.timeline import CLOCK_SLACK
from assay.record.anchors.witness import Unavailable
from assay.record.blobs import damaged
from assay.record.store import Record
from assay.study.anchors import Witness


def stamp_paths(record: Record, ending: str = ".tsr") -> dict[Path, Path]:
    """Map the path of each stamp to that of the checkpoint that it is named for."""
    paths = sorted(checkpoint_folder(record).glob(f"[1-9]*{ending}"))
    return {path: path.with_name(path.name.partition(".")[0]) for path in paths}


class Authority:
    """A time-stamping authority, as the author uses it. It implements `integrity.Anchor`."""

    def __init__(self, record: Record, witness: Witness) -> None:
        self._record = record
        self._witness = witness
        self._ending = f".tsa-{fingerprint(witness.tsa)[:12]}.tsr"

    def receipt(self, checkpoint: Path) -> Path:
        return checkpoint.with_name(checkpoint.name + self._ending)

    def held(self) -> set[int]:
        """Return the stamped sizes, from the files alone, since an authority keeps nothing."""
        record, sizes = self._record, set()
        pinned = (each for plan in record.plan_history for each in plan.design.witnesses)
        roots = "".join({each.roots for each in pinned if each.tsa == self._witness.tsa})
        for path, checkpoint in stamp_paths(record, self._ending).items():
            try:
                open_stamp(read_small(record, path), read_small(record, checkpoint), roots)
            except BadStamp as error:
                raise damaged(f"{record.study.show(path)} {error}") from None
            sizes.add(int(checkpoint.name))
        return sizes

    def check(self) -> None:
        """Ask for a trial stamp, and raise if this machine's clock disagrees with it."""
        _, stamp = self._request(b"A trial of this authority.\n")
        if abs(stamp.time - datetime.now(UTC)) > CLOCK_SLACK:
            raise AssayError(
                f"The authority {self._witness.tsa} says that it is {stamp.time:%F %T} UTC, and "
                "this machine does not. Set its clock, since readers compare the two."
            )

    def submit(self, checkpoint: Path) -> None:
        if not self.receipt(checkpoint).exists():
            answer, _ = self._request(checkpoint.read_bytes())
            write_atomically(self.receipt(checkpoint), answer, durable=True)

    def _request(self, message: bytes) -> tuple[bytes, Stamp]:
        url = self._witness.tsa
        try:
            return request_stamp(url, message, self._witness.roots)
        except BadStamp as error:
            raise Unavailable(f"The authority {url} gave no stamp: its answer {error}.") from None
