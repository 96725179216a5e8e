"""A function as a tool. In a pipeline file:

tools:
  calendar: {mcp: {command: [python3, ./calendar_tool.py]}}
"""

from datetime import date
from typing import Annotated

import troupe

Day = Annotated[str, "YYYY-MM-DD"]


@troupe.tool
def days_between(first: Day, last: Day) -> int:
    """Count the days from one date to another."""
    return (date.fromisoformat(last) - date.fromisoformat(first)).days


if __name__ == "__main__":
    troupe.serve_tools(days_between)
