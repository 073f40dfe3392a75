import pytest
from support import evidence
from support.evidence import finish, found, writes
from support.study import Folder

from assay.report.writing import write_report
from assay.tables import tables_for
from assay.tables.output.writing import write_tables

MARKUP = "<img src=x onerror=document.title='run'>"


@pytest.fixture(scope="session")
def cited(tmp_path_factory):
    """Of the session, so that it is made before the browser starts its event loop."""
    answer = [*found("Alder"), {"entity": "Birch", "document": "Birch.txt", "excerpt": MARKUP}]
    script = {"commands": [f'grep -q "Packet 2" "$ASSAY_PROMPT" || {writes(answer)}']}
    cells = {"a": {"harness": "shell-loop", "model": "scripted/a"}}
    synthesis = {"harness": "shell-loop", "model": "scripted/all", "variance": {"cells": 0}}
    study = Folder(tmp_path_factory.mktemp("cited"))
    evidence.make(study, "none", cells, synthesis, 2, scripted={"a": script, "all": {"solves": 1}})
    record = finish(study)
    write_tables(record, tables_for(record.plan.design))
    write_report(record)
    return study


def test_each_excerpt_is_shown_in_its_document_with_its_reason(cited, visit):
    page = visit(cited)
    page.get_by_role("button", name="a on t0:").click()
    quotes = page.locator("blockquote").all_inner_texts()
    assert quotes == ["Of these trees, Alder is hardy. It grows slowly.", MARKUP] * 2
    assert page.locator("mark").all_inner_texts() == ["Alder is hardy"] * 2
    assert page.locator(".citation b").all_inner_texts() == ["credited", "not_verbatim"] * 2
    assert "Excluded: D1+2 (parse_failure)" in page.inner_text("article")
    page.get_by_label("Run", exact=True).select_option(label="Repeat 1, packet 2: parse_failure")
    assert "no_answer" in page.inner_text("article dl")
