"""The harness of a cell with no agent, whose patches were made elsewhere and are only graded."""

from assay.harnesses.base import Harness, Launch, Setting
from assay.study.cells import Cell
from assay.study.providers import Api


class Predictions(Harness):
    apis = ()
    settings = required = frozenset({"predictions"})

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        if extra := cell.chosen().keys() - self.settings:
            return min(extra), "no agent runs in this cell; remove it."
        return None

    def launch(self, setting: Setting) -> Launch:
        raise NotImplementedError("execution/predicted.py records this cell's attempts")
