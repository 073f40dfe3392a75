import shutil
import subprocess
from types import SimpleNamespace

import pytest
import yaml
from msgspec.json import encode
from support.study import Folder

from assay.lifecycle.freezing import freeze
from assay.record.blobs import pack
from assay.record.imports import Imported, Run, Turn, save_import
from assay.report.writing import write_report
from assay.tables import tables_for
from assay.tables.output.writing import write_tables

MARKUP = "</script><!--<img src=x onerror=document.title='run'>"
MATH = r"$\frac{1}{$ \end{document} {{7*7}} & 模型"


@pytest.fixture(scope="session")
def reported(finished_once, tmp_path_factory):
    """The `finished` study, with its report. Do not change it."""
    study = Folder(tmp_path_factory.mktemp("reported") / "a study")
    subprocess.run(["cp", "-a", finished_once.root, study.root], check=True)
    study.assay("run", "results")
    return study


@pytest.fixture(scope="session")
def report_on(tmp_path_factory):
    """Makes a study of imported runs, and its report, without the seconds that Snakemake takes."""

    def make(runs, task_labels=None, labels=(), stored=None, **config):
        study = Folder(tmp_path_factory.mktemp("imported"))
        study.write("config/config.yaml", yaml.safe_dump({"study": "s", **config}))
        imported = Imported(1, "csv", "it", tuple(runs), task_labels or {}, labels)
        save_import(study.root, "it", imported, stored or {})
        record = freeze(study.root, 1).record
        write_tables(record, tables_for(record.plan.design))
        write_report(record)
        return study

    return make


@pytest.fixture(scope="session")
def hostile(report_on):
    """An import with markup in every name and text. Cell `math` has no cost, and one gap."""
    texts = {
        "patch": f"+{MARKUP}\n".encode(),
        "test_log": MARKUP.encode() + b"\xff" * 100_000,
        "dialogue": encode([Turn(MARKUP, MARKUP + MATH)]),
    }
    stored = dict(pack(kind, text) for kind, text in texts.items())
    runs = (
        Run(MARKUP, MARKUP, score=1, verdict="pass", cost_usd=2, files=tuple(stored)),
        Run(MARKUP, MATH, score=0.25),
        Run(MATH, MARKUP, outcome="infra", cause=MARKUP, cost_usd=1),
        Run(MATH, MARKUP, attempt=2, score=0, verdict="fail", cost_usd=1),
        Run("__proto__", MATH, phase="probe", score=1, verdict="pass"),
    )
    contrasts = [
        {"first": MARKUP, "second": MATH},
        {"first": MARKUP, "second": MATH, "convention": "planned", "family": "strict"},
        {"first": MARKUP, "second": MATH, "measure": "cost"},
    ]
    labels = MARKUP, MATH, "witnessed"
    study = report_on(runs, {MARKUP: {"family": MARKUP}}, labels, stored, contrasts=contrasts)
    return SimpleNamespace(study=study, markup=MARKUP, math=MATH)


@pytest.fixture(scope="session")
def crowded(report_on):
    """45 cells, each of which solves one task more than the last; the first half have costs."""
    return report_on(
        Run(
            f"t{task}",
            f"c{cell}",
            score=int(task <= cell),
            cost_usd=cell + 1 if cell < 22 else None,
        )
        for cell in range(45)
        for task in range(46)
    )


@pytest.fixture(scope="module")
def browser(request):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not program:
        pytest.skip("needs chromium on PATH")
    # Playwright keeps an event loop running, and a freeze needs its own. So the studies are made
    # first, and the browser stops before other modules' tests.
    for study in ("hostile", "crowded"):
        request.getfixturevalue(study)
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a report. Any request, script error or blocked content fails the test."""
    context, trouble = browser.new_context(offline=True), []

    def open_report(study, width=1100):
        page, address = context.new_page(), (study.root / "results/report.html").as_uri()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", trouble.append)
        page.on("console", trouble.append)
        page.on("request", lambda each: each.url == address or trouble.append(each.url))
        page.goto(address)
        return page

    yield open_report
    context.close()
    assert not trouble
