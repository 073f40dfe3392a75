import csv

from support.provider import FakeProvider


def rehearsed(folder, name):
    with (folder.root / f".assay/rehearsal/results/tables/{name}.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_rehearsal_needs_no_key_and_reaches_no_provider_witness_or_record(folder, bubblewrap):
    cells = {
        name: {"harness": "shell-loop", "model": "fake/m", "add_files": {"NOTES.md": "notes.md"}}
        for name in "ab"
    }
    folder.write("notes.md", "Be brief.\n")
    with FakeProvider() as provider:
        settings = provider.settings() | {"witnesses": [{"git": "no-such-remote"}]}
        folder.make(3, sandbox=[bubblewrap], cells=cells, scripted={"m": {"solves": 1}}, **settings)
        assert "Cost: nothing" in folder.assay("rehearse", "--tasks", "2")
        runs = rehearsed(folder, "runs")
        assert [(row["verdict"], row["label"][:19]) for row in runs] == [
            ("pass", "rehearsal, scripted")
        ] * 4
        assert all(float(row["cost_usd"]) > 0 for row in runs)

        folder.configure(scripted={"m": {"solves": 0}})
        folder.assay("rehearse", "--built-in", "results/tables/runs.csv")
        assert [row["verdict"] for row in rehearsed(folder, "runs")] == ["fail"] * 6
        assert provider.requests == []
    assert not {"record", "results", "secrets"} & {path.name for path in folder.root.iterdir()}
    assert "Run `assay freeze`" in folder.assay("run", fails=True)


def test_a_rehearsal_leaves_a_finished_study_as_it_was(finished):
    before = finished.files("record") | finished.files("results") | finished.files("secrets")
    finished.assay("rehearse", "--tasks", "1")
    assert (
        finished.files("record") | finished.files("results") | finished.files("secrets") == before
    )
