import pytest

from crcr.domain.filters import matches


@pytest.mark.parametrize(
    ("patterns", "taken", "left"),
    [
        (["src/*"], "src/a.c", "src/x/a.c"),
        (["src/**"], "src/x/a\n.c", "srcs/a.c"),
        (["src/"], "src/x/a.c", "src"),
        (["**/*.md"], "README.md", "README.mdx"),
        (["a?.[ch]"], "ab.[ch]", "ab.c"),
        (["src/**", "!src/docs/**"], "src/a.c", "src/docs/a.c"),
        (["!docs/**", "docs/conf.py"], "docs/conf.py", "docs/a.md"),
        (["!docs/**"], "setup.py", "docs/a.md"),
    ],
)
def test_the_last_pattern_that_matches_decides(patterns, taken, left):
    assert (matches(tuple(patterns), taken), matches(tuple(patterns), left)) == (True, False)
