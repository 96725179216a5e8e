"""Takes the measurements that scripts/bench asks for, and prints them as Markdown tables."""

import argparse
import statistics
from pathlib import Path

import compare
import scale

SCALE_PARTS = {
    "open-calls": scale.open_calls,
    "growth": scale.growth,
    "conversations": scale.conversations,
    "https": scale.https,
}
PARTS = ["peers", *SCALE_PARTS]
CHART_WIDTH, LABEL_WIDTH, LONGEST_BAR, ROW_HEIGHT = 680, 210, 400, 28


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def summary(values):
    low, high = figure(min(values)), figure(max(values))
    return figure(statistics.median(values)) + (f" ({low} to {high})" if low != high else "")


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(row), "|")
    print(flush=True)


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


def report_peers(repeats, chart_path):
    samples = compare.measure(repeats)
    measures = list(samples[compare.OURS.name])
    rows = [[name, *(summary(own[key]) for key in measures)] for name, own in samples.items()]
    print_table(["", *measures], rows)
    ratios = compare.ratios(samples)
    print_table(["From the medians", ""], [[name, figure(value)] for name, value in ratios.items()])
    if chart_path:
        rates = {name: statistics.median(own[compare.RATE]) for name, own in samples.items()}
        chart_path.write_text(chart(rates))


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--chart", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    options = parser.parse_args()
    if set(options.parts) - set(PARTS) or options.repeats < 1:
        parser.error(f"the parts are {', '.join(PARTS)}, and --repeats is at least 1")
    for part in options.parts or PARTS:
        if part == "peers":
            report_peers(options.repeats, options.chart)
        else:
            samples = SCALE_PARTS[part](options.repeats)
            print_table([part, ""], [[name, summary(values)] for name, values in samples.items()])


if __name__ == "__main__":
    main()
