import pytest
from msgspec.structs import replace
from support.evidence import finish
from tasks.test_kattis import DOUBLE, problem

from assay.bundles.opening import open_bundle
from assay.bundles.publishing import publish
from assay.bundles.regrading import regrade
from assay.bundles.tasks import RegradeOptions, reopen
from assay.bundles.verifying import verify
from assay.errors import AssayError
from assay.record.anchors.trust import Trust
from assay.study.environments import Environment


@pytest.fixture
def opened(tmp_path):
    return lambda bundle: open_bundle(bundle, tmp_path)


def without_source(bundle):
    included = tuple(kind for kind in bundle.manifest.included if kind != "source")
    return type(bundle)(**vars(bundle) | {"manifest": replace(bundle.manifest, included=included)})


def test_an_open_bundle_is_regraded_from_its_own_source(repository, blank_figures):
    verified = verify(repository.opened, Trust(), RegradeOptions())
    assert "4 verdicts: the same" in " ".join(verified.checked)
    assert "The scoring itself" not in str(verified)


def test_a_false_verdict_is_found_on_the_readers_copy_of_the_source(repository, opened):
    bundle, root = without_source(opened(repository.opened)), repository.study.root
    with pytest.raises(AssayError, match=r"source of task t0\. Name it with --source"):
        regrade(bundle, RegradeOptions((root / "tasks",)))
    key, attempt = next(
        each for each in bundle.record.state.final.items() if each[0].cell == "idle"
    )
    attempt.grade = replace(attempt.grade, verdict="pass")
    with pytest.raises(AssayError, match=f"ledger: {key} was pass, and is now fail\\.$"):
        regrade(bundle, RegradeOptions((root / "app", root / "repo")))


def test_another_tools_task_opens_only_whole_and_is_regraded(folder, opened, blank_figures):
    solution = {"submissions/accepted/a.py": DOUBLE}
    finish(problem(folder, files=solution, suite={"languages": ["python"]}))
    out, kinds = folder.root / "out", ["prompts", "gold", "tests", "patches"]
    publish(folder.root, out, kinds)
    assert [path.name for path in out.glob("tasks/*/*")] == ["prompt.md"]
    assert not (out / "data").exists()
    publish(folder.root, out, [*kinds, "source"])
    assert regrade(opened(out), RegradeOptions()).checked[0].startswith("1 verdict: the same")


def test_evidence_is_scored_again_with_no_sandbox(evidence, opened):
    found = regrade(opened(evidence.opened), RegradeOptions(sandbox="none"))
    assert found.checked[0].startswith("1 output: scored again") and not found.unchecked


def test_a_false_f1_is_found_on_the_readers_copy_of_the_corpus(evidence, opened):
    bundle = without_source(opened(evidence.opened))
    ((output, scored),) = bundle.record.state.scores.items()
    bundle.record.state.scores[output] = type(scored)(replace(scored.score, f1_a=1.0), scored.files)
    with pytest.raises(AssayError, match=r"had the F1s 1\.0 and 0\.66\d+, and now 0\.66"):
        regrade(bundle, RegradeOptions((evidence.study.root / "tasks",)))


def test_a_closed_bundle_names_what_a_regrade_lacks(repository, opened):
    with pytest.raises(AssayError, match="needs gold, tests, commands, patches, which"):
        regrade(opened(repository.closed), RegradeOptions())


def test_tests_get_a_real_sandbox_and_none_of_the_readers_variables(repository, opened):
    bundle = opened(repository.opened)
    with pytest.raises(AssayError, match="only in a real sandbox"):
        reopen(bundle, RegradeOptions(sandbox="none"))
    greedy = Environment(host=True, setup="env", secrets=("READERS_TOKEN",))
    bundle.record.plan.design.environments["python"] = greedy
    with pytest.raises(AssayError, match="add --run-setup"):
        reopen(bundle, RegradeOptions())
    assert (
        reopen(bundle, RegradeOptions(run_setup=True)).design.environments["python"].secrets == ()
    )
