from support.billing import calling_cell


def test_plan_projects_the_rest_from_the_runs_so_far(folder, shop, bubblewrap):
    cells = {"cheap": calling_cell("cheap"), "dear": calling_cell("dear", calls=3)}
    folder.make(2, sandbox=[bubblewrap], cells=cells, **shop.settings())
    assert "Projected" not in folder.assay("freeze")
    folder.assay("run")
    folder.configure(repeats=300, cells=cells | {"new": calling_cell("new")})
    said = folder.assay("plan")
    assert "$0.30 a run so far, over 2" in said
    assert "Projected from 4 finished run(s): $239.20 more, give or take $0.00" in said
    assert "leaves out new" in said and "stop-loss would halt" in said
