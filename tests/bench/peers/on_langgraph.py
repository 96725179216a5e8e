"""A graph of three nodes. With a fifth argument, it checkpoints to that SQLite file."""

import asyncio
import itertools
import sys

from langchain_core.messages import SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from workload import INSTRUCTIONS, URL, measure

model = ChatOpenAI(model="bench", base_url=URL, api_key="made-up", streaming=True)
threads = itertools.count()


def node(instructions):
    async def speak(state):
        return {
            "messages": [await model.ainvoke([SystemMessage(instructions), *state["messages"]])]
        }

    return speak


async def measure_with(checkpointer):
    builder = StateGraph(MessagesState)
    builder.add_sequence([(name, node(text)) for name, text in INSTRUCTIONS.items()])
    graph = builder.add_edge(START, "writer").compile(checkpointer=checkpointer)

    async def run(task):
        config = {"configurable": {"thread_id": str(next(threads))}}
        state = await graph.ainvoke({"messages": [("user", task)]}, config)
        return [message.content for message in state["messages"][1:]]

    await measure(run)


async def measure_with_sqlite(path):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async with AsyncSqliteSaver.from_conn_string(path) as saver:
        await measure_with(saver)


asyncio.run(measure_with_sqlite(sys.argv[5]) if sys.argv[5:] else measure_with(None))
