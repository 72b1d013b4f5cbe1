"""YAML as a tree of places in its text, so that one part can be changed and the rest left as it is."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(eq=False)
class Span:
    kind: str  # scalar, alias, list or mapping
    start: int
    end: int  # of its last character that is not white space or a comment
    value: str = ""  # a scalar's text, or the anchor that an alias names
    anchor: str | None = None
    is_flow: bool = False
    children: list["Span"] = field(default_factory=list)  # a mapping's keys and values alternate

    @property
    def pairs(self) -> list[tuple["Span", "Span"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True)) if self.kind == "mapping" else []

    @property
    def is_empty(self) -> bool:
        return self.value.strip() in _NULLS if self.kind == "scalar" else self.kind != "alias" and not self.children

    def walk(self) -> Iterator["Span"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def as_flow(self, anchors: dict[str, "Span"]) -> str:
        """On one line, with its aliases written out."""
        if self.kind == "alias":
            return anchors[self.value].as_flow(anchors)
        if self.kind == "list":
            return f"[{', '.join(child.as_flow(anchors) for child in self.children)}]"
        if self.kind == "mapping":
            return f"{{{', '.join(f'{key.as_flow(anchors)}: {value.as_flow(anchors)}' for key, value in self.pairs)}}}"
        return self.value if self.value == "<<" else json.dumps(self.value)


def parse(text: str) -> Span:
    """The root of a document that is known to be valid and not empty."""
    stack = [Span("list", 0, 0)]
    # The pure loader, since its marks count characters.
    for event in yaml.parse(text, yaml.SafeLoader):
        assert event.start_mark is not None
        assert event.end_mark is not None
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.CollectionStartEvent):
            kind = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
            stack.append(Span(kind, start, end, anchor=event.anchor, is_flow=bool(event.flow_style)))
        elif isinstance(event, yaml.CollectionEndEvent):
            span = stack.pop()
            span.end = end if span.is_flow else max(child.end for child in span.children)
            stack[-1].children.append(span)
        elif isinstance(event, yaml.ScalarEvent):
            end = start + len(text[start:end].rstrip())
            stack[-1].children.append(Span("scalar", start, end, event.value, event.anchor))
        elif isinstance(event, yaml.AliasEvent):
            stack[-1].children.append(Span("alias", start, end, event.anchor or ""))
    return stack[0].children[0]
