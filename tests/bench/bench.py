"""Takes the measurements that scripts/bench asks for, and prints them as Markdown tables."""

import argparse
import statistics
import subprocess
import sys
import time
import traceback
from pathlib import Path

import compare
import scale
from contenders import ALL_PEERS
from tables import figure, print_measures, print_table

SCALE_PARTS = {
    "open-calls": scale.open_calls,
    "growth": scale.growth,
    "conversations": scale.conversations,
    "https": scale.https,
}
PEERS_OF_PART = {
    "peers": list(ALL_PEERS),
    "peers-long": ["eino"],
    "peers-latency": list(ALL_PEERS),
    "peers-memory": [key for key in ALL_PEERS if key != "temporal"],
}
# These are programs of their own, which print their tables.
PROGRAM_PARTS = {
    "features": ["-m", "features"],
    "interfaces": ["interface_cost.py"],
    "journal": ["journal_cost.py"],
    "actors": ["actor_cost.py"],
}
PARTS = [*PEERS_OF_PART, *PROGRAM_PARTS, *SCALE_PARTS]
CHART_WIDTH, LABEL_WIDTH, LONGEST_BAR, ROW_HEIGHT = 680, 210, 400, 28


def chart(rates):
    height = ROW_HEIGHT * (len(rates) + 1) + 10
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{CHART_WIDTH}" height="{height}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LABEL_WIDTH}" y="20" font-weight="bold">{compare.RATE}</text>',
    ]
    for row, (name, rate) in enumerate(sorted(rates.items(), key=lambda item: -item[1]), 1):
        y, width = row * ROW_HEIGHT + 4, round(LONGEST_BAR * rate / max(rates.values()))
        colour = "#2563eb" if name == compare.OURS.name else "#9ca3af"
        lines += [
            f'<text x="{LABEL_WIDTH - 8}" y="{y + 15}" text-anchor="end">{name}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{y}" width="{width}" height="20" fill="{colour}"/>',
            f'<text x="{LABEL_WIDTH + width + 6}" y="{y + 15}">{figure(rate)}</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])


def whole_part(part):
    """A program's part can be followed by its arguments, as in `features:delegates`."""
    program = part.partition(":")[0]
    return program if program in PROGRAM_PARTS else part


def peer_keys(part, options):
    return [key for key in PEERS_OF_PART.get(part, []) if key in options.peers]


def report(part, options):
    peers, repeats = [ALL_PEERS[key] for key in peer_keys(part, options)], options.repeats
    if part == "peers":
        table = compare.throughput(peers, repeats)
        print_table(f"{compare.RUNS:,} runs", table)
        if options.chart:
            rates = {name: statistics.median(row[compare.RATE]) for name, row in table.items()}
            options.chart.write_text(chart(rates))
    elif part == "peers-long":
        table = compare.throughput(peers, repeats, compare.LONG_RUNS)
        print_table(f"{compare.LONG_RUNS:,} runs", table)
    elif part == "peers-latency":
        print_table("", compare.latency(peers, repeats))
    elif part == "peers-memory":
        print_table("", compare.memory(peers))
    elif whole_part(part) in PROGRAM_PARTS:
        program, *pieces = part.split(":")
        command = [sys.executable, "-B", *PROGRAM_PARTS[program], *pieces]
        subprocess.run(command, cwd=Path(__file__).parent, check=True)
    else:
        print_measures(SCALE_PARTS[part](repeats))


def try_report(part, options):
    """One part's failure should not cost the figures of those after it."""
    started = time.monotonic()
    try:
        report(part, options)
    except (AssertionError, OSError, subprocess.CalledProcessError):
        traceback.print_exc()
        return False
    print(f"bench: {part} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return True


def read_options():
    """scripts/bench describes them."""
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--peers", type=lambda text: text.split(","), default=list(ALL_PEERS))
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--install", action="store_true")
    parser.add_argument("--list-peers", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", metavar="PART", default=PARTS)
    options = parser.parse_args()
    parts = map(whole_part, options.parts)
    for what, chosen, known in ("parts", parts, PARTS), ("peers", options.peers, ALL_PEERS):
        if set(chosen) - set(known):
            parser.error(f"the {what} are {', '.join(known)}")
    if options.repeats < 1:
        parser.error("--repeats is at least 1")
    return options


def main():
    options = read_options()
    if options.list_peers:
        print(*{key for part in options.parts for key in peer_keys(part, options)})
    elif not options.install:
        failed = [part for part in options.parts if not try_report(part, options)]
        if failed:
            sys.exit(f"bench: these parts failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
