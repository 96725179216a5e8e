"""Figures as Markdown tables."""

import statistics


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def summary(values):
    low, high = figure(min(values)), figure(max(values))
    return figure(statistics.median(values)) + (f" ({low} to {high})" if low != high else "")


def print_table(title, table):
    """The table is by row and then by column. A cell is text, or samples."""
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    print("|", " | ".join([title, *columns]), "|")
    print("|---" * (1 + len(columns)) + "|")
    for name, row in table.items():
        cells = (row.get(column, "") for column in columns)
        texts = (cell if isinstance(cell, str) else summary(cell) for cell in cells)
        print("|", " | ".join([name, *texts]), "|")
    print(flush=True)


def print_measures(samples):
    print_table("Measure", {name: {"Figure": values} for name, values in samples.items()})
