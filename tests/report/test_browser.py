import pytest


def square(page, cell, task):
    return page.get_by_role("button", name=f"{cell} on {task}:")


def read(page, tab):
    page.get_by_role("button", name=tab, exact=True).click()
    return page.locator("article").all_inner_texts()


def test_a_square_opens_its_diff_tests_and_transcript(visit, reported):
    page = visit(reported)
    square(page, "right", "t1").click()
    assert page.inner_text("#viewer-task") == "t1"
    assert "+42" in read(page, "Diff")[0]
    assert "pass" in read(page, "Tests")[0]
    (transcript,) = read(page, "Transcript")
    assert "This is t1." in transcript
    assert "A scripted model wrote this." in transcript


def test_two_runs_stand_side_by_side(visit, reported):
    page = visit(reported)
    square(page, "right", "t0").click()
    page.get_by_label("Compare with").select_option(index=2)
    right, wrong = read(page, "Diff")
    assert right.startswith("right") and "+42" in right
    assert wrong.startswith("wrong") and "The agent changed nothing." in wrong
    first, second = (each.bounding_box() for each in page.locator("article").all())
    assert first["y"] == second["y"] and first["x"] + first["width"] <= second["x"]


def test_the_keyboard_reaches_a_run_and_comes_back(visit, reported):
    page = visit(reported)
    page.focus("#disagree")
    for key in ("Tab", "ArrowUp", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert (page.inner_text("#viewer-task"), page.inner_text("article h3")) == ("t1", "wrong")
    page.keyboard.press("Escape")
    assert page.locator(":focus").get_attribute("aria-label") == "wrong on t1: score 0"


def test_hostile_text_stays_text(visit, hostile):
    page, markup = visit(hostile.study), hostile.markup
    for place in ("header", "#answer", "#grid", "#provenance", "#table-panels"):
        assert markup in page.text_content(place)
    square(page, markup, markup).click()
    assert markup in page.inner_text("#viewer-labels")
    for tab in ("Diff", "Tests", "Transcript"):
        read(page, tab)
        assert markup in page.inner_text("article pre")
    assert hostile.math in page.inner_text("article pre")
    assert page.locator("img:not(picture img)").count() == 0
    assert page.title().endswith("Assay")
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_cut_text_names_a_blob_that_exists(visit, hostile):
    page = visit(hostile.study)
    square(page, hostile.markup, hostile.markup).click()
    assert "Cut to fit this page" in read(page, "Tests")[0]
    assert (hostile.study.root / page.inner_text("article code")).is_file()


def test_retries_phases_gaps_and_fractions_are_all_reachable(visit, hostile):
    page = visit(hostile.study)
    assert page.locator("#grid button").all_inner_texts() == ["✓", ".25", "✗", "·"]
    square(page, hostile.markup, hostile.math).click()
    page.get_by_label("Run", exact=True).select_option("Repeat 1, attempt 1: infra (not counted)")
    assert hostile.markup in page.inner_text("article dl")
    page.keyboard.press("Escape")
    page.select_option("#sheet", "probe")
    square(page, hostile.math, "__proto__").click()
    assert "Cost\nunknown" in page.inner_text("article dl")


def test_a_large_grid_is_paged_and_filtered(visit, crowded):
    page = visit(crowded)
    page.click("#next")
    assert page.inner_text("#shown").startswith("Tasks 26 to 46 of 46; 45 of 45 cells")
    page.fill("#cell-filter", "c44, c42")
    page.check("#disagree")
    assert page.locator("#grid tbody th").all_inner_texts() == ["t43", "t44"]


@pytest.mark.parametrize("width", [390, 1100])
def test_the_page_never_scrolls_sideways(visit, crowded, hostile, width):
    for study in (crowded, hostile.study):
        page = visit(study, width)
        page.click("#table-contrasts summary")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
