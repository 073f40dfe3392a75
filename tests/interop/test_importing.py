import pytest
from support.study import Folder

from assay.errors import AssayError
from assay.interop import importing, source
from assay.lifecycle.freezing import freeze
from assay.lifecycle.validation import load_study
from assay.record.imports import read_imports


def add(folder, *sources, label=None):
    return importing.import_results(list(map(str, sources)), folder.root, label=label, cores=1)


@pytest.fixture
def csv(tmp_path):
    def write(name, *rows, header="task,cell,verdict,cost_usd"):
        return Folder(tmp_path / "day=1").write(name, "\n".join([header, *rows]))

    return write


def test_a_new_study_keeps_the_order_of_the_command_line(folder, csv, tmp_path):
    last = csv("z.csv", "t1,z,pass,1", "t2,z,,2")
    said = add(folder, last, csv("a.csv", "t1,a,fail,"), label="reconstructed")
    assert "z: 2 runs, 2 tasks, 1 infra, cost known\n" in said
    assert (
        "a: 1 run, 1 task, 0 infra, cost unknown, lacks 1 task that other cells have (t2)" in said
    )
    assert said.endswith("a study' results")
    assert not any(str(tmp_path).encode() in each for each in folder.files(".").values())
    design = freeze(folder.root, 1).record.plan.design
    assert design.cell_names() == ["z", "a"]
    assert {each.labels for each in design.imports.values()} == {("reconstructed",)}


def test_the_configs_suggestions_work_once_uncommented(folder, csv):
    add(folder, csv("r.csv", "t,yes,pass,", "t,b: #2,fail,"))
    config = (folder.root / "config/config.yaml").read_text()
    for start in ("contrasts", "analysis", "  margin"):
        config = config.replace(f"# {start}", start)
    folder.write("config/config.yaml", config)
    assert load_study(folder.root).declaration.design.analysis.margin == 0.05


def test_importing_again_changes_nothing(folder, csv):
    path = csv("r.csv", "t,a,pass,1.50")
    add(folder, path)
    before = folder.files(".")
    assert "already in imports/0001-r.json" in add(folder, path)
    assert folder.files(".") == before


def test_a_key_in_two_sources_writes_nothing(folder, csv):
    first, second = csv("1.csv", "t,a,pass,"), csv("2.csv", "t,a,fail,")
    with pytest.raises(AssayError, match="both hold repeat 1 of cell a on task t"):
        add(folder, first, second)
    assert not folder.root.exists()
    add(folder, first)
    before = folder.files(".")
    with pytest.raises(AssayError, match=r"imports/0001-1\.json both hold"):
        add(folder, csv("3.csv", "t,c,pass,"), second)
    assert folder.files(".") == before
    assert "b: 1 run" in add(folder, f"b={second}")


def test_a_label_that_sources_disagree_on_is_dropped(folder, csv):
    header = "task,cell,score,model,family"
    sources = (csv(f"{cell}.csv", f"t,{cell},1,m-{cell},web", header=header) for cell in "ab")
    assert "label model is dropped" in add(folder, *sources)
    assert [each.task_labels for *_, each in read_imports(folder.root)] == [
        {"t": {"family": "web"}}
    ] * 2


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_RUNS"])
def test_a_source_past_a_limit_is_refused(folder, csv, monkeypatch, limit):
    monkeypatch.setattr(source, limit, 1)
    with pytest.raises(AssayError, match="limit"):
        add(folder, csv("r.csv", "t1,a,pass,", "t2,a,pass,"))


def test_last_months_baseline_is_added_as_an_amendment(finished, finished_once):
    config = finished.files("config")
    with pytest.raises(AssayError, match="has a cell right, and so has config"):
        add(finished, finished_once.root)
    add(finished, f"may=right={finished_once.root}")
    study_state = load_study(finished.root)
    assert study_state.committed
    assert study_state.declaration.design.cell_names() == ["right", "wrong", "may"]
    assert len(study_state.record.state.amendments) == 1
    assert finished.files("config") == config


def test_other_edits_are_not_slipped_into_the_amendment(finished, csv):
    finished.configure(repeats=2)
    with pytest.raises(AssayError, match="differs from its frozen plan"):
        add(finished, csv("r.csv", "t0,x,pass,"))
    assert not (finished.root / "imports").exists()


def test_an_amendment_that_fails_leaves_nothing(finished, finished_once, monkeypatch):
    def refuse(*_):
        raise AssayError("1 block(s) are still running.")

    monkeypatch.setattr(importing, "amend", refuse)
    with pytest.raises(AssayError, match="still running"):
        add(finished, f"may={finished_once.root}")
    assert not (finished.root / "imports").exists()


def test_a_task_that_starts_from_other_code_is_refused(folder, finished_once):
    folder.write("repo/another.txt", "")
    with pytest.raises(AssayError, match="Task t0 starts from other code"):
        add(folder.make(), finished_once.root)


def test_a_model_keeps_runs_apart_however_its_column_is_spelt(folder, csv):
    add(
        folder,
        csv("1.csv", "t1,a,1,haiku", header="task,cell,score,model"),
        csv("2.csv", "t2,a,1,sonnet", "t3,a,1,haiku", header="task,cell,score,model_name"),
        csv("3.csv", "t1,b,1,1,low", "t1,b,2,0,high", header="task,cell,repeat,score,agent_effort"),
    )
    runs = [run for *_, each in read_imports(folder.root) for run in each.runs]
    haiku, sonnet, haiku_again, low, high = (run.cell for run in runs)
    assert haiku == haiku_again != sonnet and low != high
