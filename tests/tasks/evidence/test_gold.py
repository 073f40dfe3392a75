import json

import pytest

from assay.errors import AssayError
from assay.study.digests import Digests
from assay.tasks.evidence.corpus import Corpus
from assay.tasks.evidence.gold import Gold, GoldEntry, read_gold
from assay.tasks.evidence.qualification import qualify

ENTRY = {"entity": "Ax", "criterion": "red", "documents": ["a"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_gold_is_read_in_any_marked_encoding(encoding):
    assert read_gold(json.dumps([ENTRY]).encode(encoding), "g").pairs == {("Ax", "red")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[\n{", "g:2: this is not JSON"),
        ("[]", "at least one"),
        ("[" * 50_000, "nested"),
        ('[{"entity": "a", "entity": "b"}]', "entry 1: a field is given twice"),
        (json.dumps([ENTRY, ENTRY | {"alias": []}]), "g: entry 2: .*alias"),
        (json.dumps([ENTRY | {"documents": []}, 3]), "(?s)entry 1: .*documents.*entry 2"),
        (json.dumps([ENTRY | {"aliases": ["\xa0"]}]), "entry 1: .*blank"),
        (json.dumps([ENTRY | {"entity": "\ud800"}]), "entry 1"),
    ],
    ids=range(8),
)
def test_mistake_in_gold_is_named(text, message):
    with pytest.raises(AssayError, match=message):
        read_gold(text.encode(), "g")


def test_qualification_names_every_offender(tmp_path):
    (tmp_path / "a").write_text("Ax, Bo and the LGPL")
    (tmp_path / "b").write_bytes(b"\xff")
    entries = [
        GoldEntry("Ax", "red", ("a",), ("X",)),
        GoldEntry("Bo", "Red", ("a", "gone"), ("x",)),
        GoldEntry("GPL", "red", ("a",)),
        GoldEntry("Ax", "red", ("a",)),
        GoldEntry("Ax", "round", ("a",)),
    ]
    with pytest.raises(AssayError) as refusal:
        qualify(Gold(entries), Corpus(tmp_path, "corpus"), "Find what is red.")
    expected = [
        "'x' is shared by 'Ax' and 'Bo'",
        "entry 4 repeats the pair of entry 1",
        "spelled 'Red' and 'red'",
        "must name the criterion 'round'",
        "entry 2 ('Bo', 'Red'): the corpus has no document 'gone'",
        "entry 3 ('GPL', 'red'): no excerpt of 'a'",
        "corpus: 'b' is not UTF-8",
    ]
    for line, part in zip(str(refusal.value).splitlines(), expected, strict=True):
        assert part in line


def test_corpus_refuses_links_folders_and_the_gold(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "gold.json").write_text("[]")
    (tmp_path / "link").symlink_to("gold.json")
    with pytest.raises(AssayError, match=r"(?s)'folder'.*'gold.json'.*'link'"):
        Corpus(tmp_path, "corpus")


def test_digest_follows_names_and_bytes_but_not_hidden_files(tmp_path):
    def digest():
        return Corpus(tmp_path, "corpus").digest(Digests())

    (tmp_path / "a").write_text("one")
    first = digest()
    (tmp_path / ".DS_Store").write_text("x")
    assert digest() == first
    (tmp_path / "a").write_text("two")
    second = digest()
    (tmp_path / "a").rename(tmp_path / "b")
    assert len({first, second, digest()}) == 3
