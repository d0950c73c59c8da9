"""A hierarchy of classes, as real ones are: several roots, several parents, cycles, any depth."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property


class Hierarchy:
    """A graph of (parent, child) edges. A label that it lacks is a root without children.

    Nothing depends on the order of the edges, and no walk is recursive.
    """

    def __init__(self, edges: Iterable[tuple[str, str]] = ()) -> None:
        self._parents: dict[str, list[str]] = {}
        self._children: dict[str, list[str]] = {}
        labels: set[str] = set()
        for parent, child in sorted({(parent, child) for parent, child in edges}):
            labels.update((parent, child))
            if parent != child:
                self._parents.setdefault(child, []).append(parent)
                self._children.setdefault(parent, []).append(child)
        self._labels = dict.fromkeys(sorted(labels))

    def __len__(self) -> int:
        return len(self._labels)

    def __contains__(self, label: object) -> bool:
        return label in self._labels

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def children(self, label: str) -> Sequence[str]:
        return self._children.get(label, ())

    def steps_up(self, labels: Iterable[str]) -> dict[str, int]:
        """The labels and all their ancestors, nearest first, with the fewest edges to each."""
        return _breadth_first(labels, self._parents)

    def depth(self, label: str) -> int:
        """The fewest edges from a root, which has depth 0."""
        return self._depths.get(label, 0)

    @cached_property
    def roots(self) -> list[str]:
        """Classes without a parent, and one class of each cycle that has nothing above it."""
        # Whatever finishes last in a depth-first search has nothing above it but its own cycle.
        finished = [label for label, entering in self._walk(self._labels, set()) if not entering]
        reached: set[str] = set()
        return sorted(label for label in reversed(finished) if list(self._walk([label], reached)))

    @cached_property
    def order(self) -> list[str]:
        """Every class once, depth first, so that a branch's classes stand together."""
        return [label for label, entering in self._walk(self.roots, set()) if entering]

    @cached_property
    def _depths(self) -> dict[str, int]:
        return _breadth_first(self.roots, self._children)

    def _walk(self, starts: Iterable[str], seen: set[str]) -> Iterator[tuple[str, bool]]:
        """Depth first through what is not yet seen: (label, True) going in, False coming out."""
        stack = [(label, True) for label in starts][::-1]
        while stack:
            label, entering = stack.pop()
            if entering:
                if label in seen:
                    continue
                seen.add(label)
                stack.append((label, False))
                stack.extend((child, True) for child in reversed(self.children(label)))
            yield label, entering


def _breadth_first(starts: Iterable[str], links: Mapping[str, Sequence[str]]) -> dict[str, int]:
    steps = dict.fromkeys(starts, 0)
    queue = list(steps)
    for label in queue:
        for neighbour in links.get(label, ()):
            if neighbour not in steps:
                steps[neighbour] = steps[label] + 1
                queue.append(neighbour)
    return steps
