def test_status_shows_progress_and_spend_but_never_a_score(finished):
    output = finished.assay("status")
    assert "4 of 4 runs are final" in output
    assert "right  2/2  2 completed" in output
    assert "wrong  2/2  2 completed" in output
    assert "Spent $0.0" in output
    assert "pass" not in output
    assert "fail" not in output


def test_plan_says_when_no_result_could_be_significant_and_spends_nothing(finished):
    finished.configure(study="next")
    output = finished.assay("plan")
    assert "4 runs; 4 to run" in output
    assert "no result can be significant" in output
    assert not (finished.root / "record/next").exists()
