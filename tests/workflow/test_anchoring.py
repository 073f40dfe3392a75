from support.study import wait_until

from assay.lifecycle.freezing import freeze
from assay.record.anchors.checkpoints import is_signed
from assay.workflow import anchoring


def test_runs_are_signed_while_the_study_is_under_way(folder, monkeypatch):
    monkeypatch.setattr(anchoring, "_EVERY_SECONDS", 0.01)
    record = freeze(folder.make().root, 1).record
    periodic = anchoring.Anchoring(record)
    record.start(*record.plan.design.all_keys())
    wait_until(lambda: is_signed(record))
    periodic.stop()
    assert (record.study.secrets / "last-signed").read_text().split()[0] == "2"
