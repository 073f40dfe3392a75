import pytest

from assay.grading.inline_tests import split

RUST_CODE = r"""//! A crate.
#![no_std]
const BRACES: [&str; 3] = ["}", r#"" } #[test] fn a() {"#, "\"{"];
/* } /* #[cfg(test)] mod tests { */ } */
fn first<'a>(text: &'a str) -> (char, char) { ('}', '\'') }
#[cfg(not(test))]
mod real { fn now() {} }
#[cfg(test)]
mod test_util;
#[cfg(test)]
mod fakes { pub fn now() {} }
"""
RUST_TESTS = [
    "#[cfg(test)]\nmod tests;",
    '/// Its doc.\n#[test]\n#[should_panic(expected = "}")]\nfn one() { let _ = [0; 2]; }',
    '#[tokio::test(flavor = "multi_thread")]\nasync fn two() {}',
    "#[cfg(all(test, unix))]\npub(crate) mod checks {\n    #[test] fn brace() -> char { '{' }\n}",
    "#[cfg(any())]",
]


@pytest.mark.parametrize("test", RUST_TESTS)
def test_rust_tests_are_told_from_code(test):
    parts = split("lib.rs", f"{RUST_CODE}{test}")
    assert (parts.code, parts.tests) == (RUST_CODE, {(): f"{test}\n"})


def test_rust_tests_go_back_into_their_own_modules():
    theirs = split("lib.rs", "mod a { mod b { #[test] fn deep() {} } #[test] fn near() {} }")
    ours = split("lib.rs", "pub mod a { #[test] fn mine() {} mod b { fn f() {} } } fn g() {}")
    joined = "pub mod a { mod b { fn f() {} #[test] fn deep() {} } #[test] fn near() {} } fn g() {}"
    assert ours.with_tests(theirs.tests).split() == joined.split()


def test_python_tests_are_told_from_code_and_come_before_its_main_block():
    code = 'TEXT = """\ndef test_quoted(): (\n"""\nclass TestClient:\n    def get(self): "("\n'
    tests = (
        "@mark(\n1,\n)\n@other\ndef test_one():\n# A comment.\n    assert 1 + \\\n1\n",
        "class Sums(TestCase):\n    def test_two(self): pass\n",
    )
    main = "if __name__ == '__main__':\n    main()\n"
    parts = split("calc.py", tests[0] + code + tests[1] + main)
    assert (parts.code, parts.tests) == (code + main, {(): "\n".join(tests)})
    assert parts.with_tests({(): "NEW\n"}) == f"{code}\nNEW\n{main}"


@pytest.mark.parametrize("path", ["a.rs", "a.py"])
@pytest.mark.parametrize("piece", ["/*", '"', "'''", "mod a {", "}", "(", 'r#"', "\\", "@a\n"])
def test_unbalanced_text_is_split_with_nothing_lost(path, piece):
    text = piece * 5_001
    parts = split(path, text)
    assert len("".join(parts.code.split() + " ".join(parts.tests.values()).split())) == len(
        "".join(text.split())
    )
