"""Stand-ins for Claude Code, and for the API behind the real one."""

from pathlib import Path

SCRIPTED = Path(__file__).parent / "scripted.py"
