"""Checks the includes between the project's C files, and prints each problem.

Usage: check_includes.py FILE...    Run it at the top of the source, with paths from there.

The build already refuses a header of a folder that a library does not use. This finds what the
build cannot: cycles, and includes that are written so as to avoid its include paths.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# A module is a .c with its .h. A few that call each other are often one recursive algorithm.
CYCLE_MODULES_MAX = 3

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">]+)[">]', re.MULTILINE)

Include = tuple[PurePosixPath, PurePosixPath]
# From a node to each node that it includes, with one include that shows it.
Graph = dict[str, dict[str, Include]]


def bypasses_views(file: PurePosixPath, name: PurePosixPath, is_quoted: bool) -> bool:
    """Whether the compiler could find the header outside the folders that the build allows."""
    is_beside = is_quoted and Path(file.parent, name).is_file()
    return is_beside or name.is_absolute() or ".." in name.parts


def branches(source: PurePosixPath, header: PurePosixPath) -> tuple[str, str]:
    """Where the paths of two files in different folders part.

    A subfolder stands for all that is under it, as "a/b/". The files directly in the folder that
    the two share are "a/*". So a cycle is found at the depth where it closes.
    """
    shared = next(folder for folder in source.parents if header.is_relative_to(folder))

    def branch(file: PurePosixPath) -> str:
        if file.parent == shared:
            return str(shared / "*")
        return f"{shared / file.relative_to(shared).parts[0]}/"

    return branch(source), branch(header)


def reachable(graph: Graph, start: str) -> set[str]:
    found = {start}
    pending = [start]
    while pending:
        new = graph.get(pending.pop(), {}).keys() - found
        found |= new
        pending += new
    return found


def cycles(graph: Graph, size_max: int) -> Iterator[str]:
    """Describes each group of more than size_max nodes that all lead to each other."""
    reach = {node: reachable(graph, node) for node in graph}
    groups = {frozenset(n for n in reach[node] if node in reach.get(n, ())) for node in graph}
    for group in sorted(sorted(group) for group in groups if len(group) > size_max):
        includes = (graph[a][b] for a in group for b in group if a != b and b in graph[a])
        yield ", ".join(group) + "".join(f"\n    {a} includes {b}" for a, b in includes)


def problems(files: list[PurePosixPath]) -> Iterator[str]:
    folders: Graph = defaultdict(dict)
    modules: Graph = defaultdict(dict)
    for file in files:
        for opening, name in INCLUDE.findall(Path(file).read_text()):
            header = PurePosixPath(name)
            if bypasses_views(file, header, opening == '"'):
                yield f"{file}: write the include of {header} as a path from the top of the source"
            elif not Path(header).is_file():
                continue
            elif file.parent == header.parent:
                modules[str(file.with_suffix(""))][str(header.with_suffix(""))] = (file, header)
            else:
                user, used = branches(file, header)
                folders[user][used] = (file, header)
    for cycle in cycles(folders, 1):
        yield f"folders include each other: {cycle}"
    for cycle in cycles(modules, CYCLE_MODULES_MAX):
        yield f"more than {CYCLE_MODULES_MAX} modules include each other: {cycle}"


def main(paths: list[str]) -> int:
    found = list(problems([PurePosixPath(path) for path in paths]))
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
