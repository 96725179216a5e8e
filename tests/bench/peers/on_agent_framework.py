"""A sequential workflow of Microsoft Agent Framework."""

import asyncio

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework.orchestrations import SequentialBuilder
from workload import INSTRUCTIONS, URL, measure

client = OpenAIChatCompletionClient(model="bench", base_url=URL, api_key="made-up")
agents = [Agent(client=client, name=name, instructions=text) for name, text in INSTRUCTIONS.items()]


async def run(task):
    # A workflow holds one run's state, and cannot take two at once.
    workflow = SequentialBuilder(participants=agents, output_from="all").build()
    replies = dict.fromkeys(INSTRUCTIONS, "")
    async for event in workflow.run(task, stream=True):
        if event.type == "output" and event.executor_id in replies:
            replies[event.executor_id] += event.data.text
    return list(replies.values())


asyncio.run(measure(run))
