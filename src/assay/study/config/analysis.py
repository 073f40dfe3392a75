"""Reads `contrasts:` and `analysis:`, and checks each name in them against the study."""

from typing import Any

from msgspec import convert

from assay.common.files import fingerprint
from assay.study.analysis import (
    Contrast,
    DeclaredAnalysis,
    Interaction,
    Model,
    Residual,
    Screening,
    Side,
    default_family,
)
from assay.study.design import Design
from assay.study.keys import MAIN
from assay.study.yaml.file import Place, YamlFile, as_tuple


class AnalysisReader:
    """Reads the analysis that a study declares."""

    def __init__(self, file: YamlFile, values: dict[str, Any], design: Design) -> None:
        self._file = file
        self._contrasts = values.get("contrasts")
        self._section = values.get("analysis", {})
        self._convention = self._section.get("convention", "all_graded")
        self._design = design
        self._series = design.series()
        self._cells = design.cell_names()
        self._labels = design.label_values()

    def read(self) -> DeclaredAnalysis:
        def each(name: str) -> list[tuple[Place, Any]]:
            items = enumerate(self._section.get(name, ()))
            return [(("analysis", name, index), item) for index, item in items]

        declared = DeclaredAnalysis(
            convention=self._convention,
            margin=self._section.get("margin"),
            families=self._section.get("families", {}),
            contrasts=None if self._contrasts is None else self._all_contrasts(),
            interactions=tuple(self._interaction(*item) for item in each("interactions")),
            models=tuple(self._model(*item) for item in each("models")),
            screening=self._screening() if "screening" in self._section else self._pool_rule(),
            residuals=tuple(self._residual(*item) for item in each("residuals")),
        )
        if declared.families:
            used = {test.family for test in self._design.contrasts(declared)}
            used |= {test.contrast.family for test in declared.interactions}
            used |= {family for model in declared.models for family in model.tests.values()}
            for name in declared.families:
                self._file.require(
                    name, sorted(used), "a family of any test", ("analysis", "families", name)
                )
        return declared

    def _all_contrasts(self) -> tuple[Contrast, ...]:
        contrasts, seen = [], set()
        for index, item in enumerate(self._contrasts or ()):
            place = ("contrasts", index)
            values = (
                dict(zip(("first", "second"), item, strict=True))
                if isinstance(item, list)
                else item
            )
            for contrast in self._contrast(place, values):
                sides = sorted(map(str, (contrast.first, contrast.second)))
                scope = (
                    contrast.measure,
                    contrast.decomposition,
                    contrast.where,
                    contrast.convention,
                )
                identity = fingerprint(sides, scope, contrast.family)
                if identity in seen:
                    raise self._file.error(place, "list each pair of two cells once.")
                seen.add(identity)
                contrasts.append(contrast)
        return tuple(contrasts)

    def _contrast(self, place: Place, values: dict[str, Any]) -> list[Contrast]:
        """Return one contrast for each decomposition, or only for the one that it names."""
        first, second = (self._side((*place, name), values[name]) for name in ("first", "second"))
        measure = values.get("measure", "score")
        self._file.require(
            measure, (*self._design.measures(), "cost", "time"), "measured here", place
        )
        if first == second:
            raise self._file.error(place, "a cell cannot be compared with itself.")
        decompositions = self._design.decompositions()
        if "decomposition" in values:
            self._file.require(values["decomposition"], decompositions, "a decomposition", place)
            decompositions = [values["decomposition"]]
        margin = None if measure in ("cost", "time") else self._section.get("margin")
        return [
            Contrast(
                first,
                second,
                convention=values.get("convention", self._convention),
                family=values.get("family", default_family(measure, decomposition)),
                measure=measure,
                decomposition=decomposition,
                where=self._file.selection(
                    (*place, "where"), values.get("where", {}), self._labels
                ),
                margin=values.get("margin", margin),
                name=values.get("name", ""),
            )
            for decomposition in decompositions
        ]

    def _side(self, place: Place, value: str | dict[str, Any]) -> Side:
        side = (
            Side(value)
            if isinstance(value, str)
            else Side(value["cell"], as_tuple(value["phases"]))
        )
        self._file.require(side.cell, self._cells, "a cell", place)
        phases = list(dict.fromkeys(each.phase for each in self._series if each.cell == side.cell))
        for phase in side.phases:
            self._file.require(phase, phases, f"a phase of {side.cell}", place)
        chosen = tuple(dict.fromkeys(side.phases))
        if not chosen and side.cell in self._design.cells and MAIN not in phases:
            chosen = tuple(phases)  # The cell runs only outside main, as in a probe.
        return Side(side.cell, () if chosen == (self._design.primary_phase(),) else chosen)

    def _interaction(self, place: Place, values: dict[str, Any]) -> Interaction:
        self._file.selection(place, {values["label"]: values["value"]}, self._labels)
        contrast, *others = self._contrast(place, {"family": "interactions"} | values)
        if others:
            raise self._file.error(place, "name a decomposition.")
        return Interaction(contrast, values["label"], values["value"])

    def _model(self, place: Place, values: dict[str, Any]) -> Model:
        for cell in values["cells"]:
            self._file.require(cell, self._cells, "a cell", (*place, "cells"))
        known = self._labels | {"cell": values["cells"]}
        indicators = {
            name: self._file.selection((*place, "indicators", name), chosen, known)
            for name, chosen in values["indicators"].items()
        }
        for factor in (factor for term in values["terms"] for factor in term.split(":")):
            self._file.require(factor, indicators, "an indicator", (*place, "terms"))
        for term in values.get("tests", ()):
            self._file.require(term, values["terms"], "a term", (*place, "tests"))
        return convert(
            {"convention": self._convention} | values | {"indicators": indicators}, Model
        )

    def _screening(self) -> Screening:
        screening = convert(self._section["screening"], Screening)
        for cell in screening.cells:
            self._side(("analysis", "screening"), {"cell": cell, "phases": screening.phase})
        if screening.phase == self._design.primary_phase():
            raise self._file.error(
                ("analysis", "screening"), "screening must be a phase of its own."
            )
        return screening

    def _pool_rule(self) -> Screening | None:
        """Return the screening that the main phase's pool implies, if it has one."""
        main = self._design.schedule[MAIN]
        return Screening(main.pool.cells, main.source) if main.pool and main.source else None

    def _residual(self, place: Place, values: dict[str, Any]) -> Residual:
        for name in ("first", "second"):
            self._file.require(values[name], self._cells, "a cell", (*place, name))
        return convert(values, Residual)
