"""Sets keys in a matrix's text, and keeps the rest as it was typed. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import yaml

from farm.cli.yaml_text import indented
from farm.matrix.section import key_name

Entry = tuple[yaml.Node, yaml.Node]


def is_guess(text: str, path: Sequence[str]) -> bool:
    """Whether `farm init` marked this key as one to fill in, or the key is absent."""
    entries = _entries(text, path)
    if len(entries) < len(path):
        return True
    return any("TODO" in comment for comment in _comments(text, entries[-1]).values())


def set_key(text: str, path: Sequence[str], value: str | list[str]) -> str:
    """A list is the lines under the key. Comments in the old value move above the key."""
    entries = _entries(text, path)
    for depth, (_key, parent) in enumerate(entries[: len(path) - 1], 1):
        if isinstance(parent, yaml.MappingNode) and parent.flow_style and parent.value:
            lines = [text[k.start_mark.index : v.end_mark.index] for k, v in parent.value]
            return set_key(set_key(text, path[:depth], lines), path, value)
    lines = text.split("\n")
    if len(entries) == len(path):
        key, comments = entries[-1][0], _comments(text, entries[-1])
        first, last, indent = key.start_mark.line, _last_line(entries[-1]), key.start_mark.column
        kept = {line: words for line, words in comments.items() if "TODO" not in words}
        new = _written(text[key.start_mark.index : key.end_mark.index], value)
        new[0] += f"  {kept.pop(first)}" if first in kept else ""
        lines[first : last + 1] = [" " * indent + line for line in (*kept.values(), *new)]
        return "\n".join(lines)
    for name in reversed(path[len(entries) :]):
        value = _written(name, value)
    parent = entries[-1][1]
    if not (isinstance(parent, yaml.MappingNode) and parent.value):
        return set_key(text, path[: len(entries)], value)
    end, indent = _last_line(entries[-1]) + 1, parent.value[0][0].start_mark.column
    lines[end:end] = [" " * indent + line for line in value]
    return "\n".join(lines)


def _written(key: str, value: str | list[str]) -> list[str]:
    return [f"{key}: {value}"] if isinstance(value, str) else [f"{key}:", *indented(value)]


def _entries(text: str, path: Sequence[str]) -> list[Entry]:
    """The key and the value at each level, as far as the text has them."""
    node, found = yaml.compose(text, yaml.SafeLoader), []
    for name in path:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        if not (entry := next((p for p in pairs if key_name(p[0].value) == key_name(name)), None)):
            break
        found.append(entry)
        node = entry[1]
    return found


def _leaves(node: yaml.Node) -> Iterator[yaml.Node]:
    if isinstance(node, yaml.ScalarNode):
        yield node
        return
    for item in node.value:
        for part in item if isinstance(item, tuple) else [item]:
            yield from _leaves(part)


def _last_line(entry: Entry) -> int:
    """A block's own end lies past the comments that follow it, and those are not the block's."""

    def end(node: yaml.Node) -> int:
        if isinstance(node, yaml.CollectionNode) and not node.flow_style:
            last = node.value[-1]
            return max(map(end, last)) if isinstance(last, tuple) else end(last)
        return node.end_mark.line - (node.end_mark.column == 0)

    return max(map(end, entry))


def _comments(text: str, entry: Entry) -> dict[int, str]:
    """By line. A # inside a value is not one."""
    masked = list(text)
    for leaf in (*_leaves(entry[0]), *_leaves(entry[1])):
        for index in range(leaf.start_mark.index, leaf.end_mark.index):
            masked[index] = "\n" if text[index] == "\n" else " "
    lines = "".join(masked).split("\n")
    numbers = range(entry[0].start_mark.line, _last_line(entry) + 1)
    return {n: lines[n][lines[n].index("#") :] for n in numbers if "#" in lines[n]}
