"""python langgraph_triage.py

Serves a LangGraph graph to any pipeline that has `triage: {external: triage}`. The graph calls no
model. Any that yours calls is outside troupe's budgets.
"""

import os
from typing import TypedDict

import troupe
from langgraph.graph import END, START, StateGraph

# LangGraph sends traces to LangSmith if any of these says so.
for variable in ("LANGSMITH", "LANGCHAIN"):
    os.environ[f"{variable}_TRACING"] = os.environ[f"{variable}_TRACING_V2"] = "false"


class Ticket(TypedDict, total=False):
    text: str
    team: str
    urgent: bool


def pick_team(state: Ticket) -> Ticket:
    return {"team": "billing" if "invoice" in state["text"].lower() else "tech", "urgent": False}


def judge_urgency(state: Ticket) -> Ticket:
    return {"urgent": "down" in state["text"].lower().split()}


builder = StateGraph(Ticket)
builder.add_node(pick_team)
builder.add_node(judge_urgency)
builder.add_edge(START, "pick_team")
builder.add_conditional_edges(
    "pick_team", lambda state: "judge_urgency" if state["team"] == "tech" else END
)
builder.add_edge("judge_urgency", END)
graph = builder.compile()


# The graph knows nothing of troupe. This is all that joins them.
@troupe.participant("triage")
def triage(turn: troupe.Turn) -> object:
    return graph.invoke({"text": turn.text})


if __name__ == "__main__":
    troupe.serve(triage)
