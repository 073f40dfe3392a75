import re
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROWS = re.findall(
    r"^\|[^|]+\| ([\d,]+)( MB| GB)? \|.* `([\w.]+)` \|$",
    (ROOT / "docs/reference/limits.md").read_text(),
    re.MULTILINE,
)
UNITS = {"": 1, " MB": 1 << 20, " GB": 1 << 30}


def test_each_stated_limit_is_the_codes():
    stated, actual = {}, {}
    for figure, unit, constant in ROWS:
        module, _, name = constant.rpartition(".")
        stated[constant] = int(figure.replace(",", "")) * UNITS[unit]
        actual[constant] = getattr(import_module(f"assay.{module}"), name, None)
    assert stated and stated == actual


def test_each_limit_on_input_is_stated():
    source = ROOT / "src/assay"
    defined = {
        ".".join((*path.relative_to(source).with_suffix("").parts, name))
        for path in source.rglob("*.py")
        if path.relative_to(source).parts[0] not in ("stats", "tables")  # these choose a method
        for name in re.findall(r"^(MAX_\w+) = ", path.read_text(), re.MULTILINE)
    }
    assert defined - {constant for _, _, constant in ROWS} == set(), "add these to the limits page"
