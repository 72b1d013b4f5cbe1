"""The examples in the manual, so that tests can run them."""

from markdown_it import MarkdownIt

from tests.harness.template import ROOT


def examples(page, language):
    tokens = MarkdownIt().parse((ROOT / "docs" / page).read_text())
    return [token.content for token in tokens if token.type == "fence" and token.info == language]
