"""MODEL=PROVIDER/MODEL uvicorn fastapi_chat:app

A shop's support chat. Replies are streamed, and a refund waits until somebody approves it.

    curl -X POST localhost:8000/chats
    curl -N localhost:8000/chats/ID/messages --json '{"text": "Refund order 7, for 12.50"}'
    curl localhost:8000/chats/ID/approvals/REQUEST --json '{"approve": true}'

It has no sign-in. A real application must check who may use a chat, and who may approve.
"""

import contextlib
import json
import os
from collections.abc import AsyncIterator

import troupe
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field


class Refund(BaseModel):
    order: int
    dollars: float = Field(gt=0, le=100)


class Message(BaseModel):
    text: str = Field(min_length=1)


class Decision(BaseModel):
    approve: bool


refunds: list[Refund] = []


@troupe.tool
async def pay_refund(refund: Refund) -> str:
    """Pays a customer back for an order."""
    refunds.append(refund)
    return f"Refund {len(refunds)} is paid."


@contextlib.asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, object]]:
    # With a fixed port, a chat still finds its tools after the application restarts.
    tools = troupe.serving_tools(pay_refund, port=int(os.environ.get("TOOLS_PORT", "8001")))
    async with tools as shop, troupe.AsyncClient() as client:
        pipeline = (
            troupe.PipelineBuilder("support")
            .model(os.environ["MODEL"])
            .tools(shop=shop)
            .participants(clerk=troupe.agent("Help the customer.", tools=["shop"], max_tokens=500))
            .budget(0.50)
            .build()
        )
        yield {"client": client, "pipeline": pipeline}


app = FastAPI(lifespan=lifespan)


@app.exception_handler(troupe.Refused)
async def explain_refusal(request: Request, refusal: troupe.Refused) -> JSONResponse:
    return JSONResponse({"error": str(refusal)}, status_code=400)


def server_sent_event(name: str, **fields: object) -> str:
    return f"event: {name}\ndata: {json.dumps(fields)}\n\n"


async def reply(chat: troupe.AsyncConversation, text: str) -> AsyncIterator[str]:
    try:
        async for update in chat.stream(text):
            match update:
                case troupe.Delta() if update.text:
                    yield server_sent_event("text", text=update.text)
                case troupe.events.ApprovalRequested():
                    yield server_sent_event(
                        "approval", id=update.id, tool=update.tool, arguments=update.arguments
                    )
                case troupe.events.TurnFinished():
                    # Streamed text can be missed, so the whole reply follows it.
                    yield server_sent_event("reply", text=update.text)
    except troupe.TroupeError as error:
        yield server_sent_event("error", error=str(error))


@app.post("/chats")
async def start_chat(request: Request) -> dict[str, str]:
    chat = await request.state.client.converse(request.state.pipeline)
    return {"id": chat.id}


@app.post("/chats/{id}/messages")
async def send_message(request: Request, id: str, message: Message) -> StreamingResponse:
    chat = await request.state.client.get_conversation(id)
    return StreamingResponse(reply(chat, message.text), media_type="text/event-stream")


@app.post("/chats/{id}/approvals/{approval}", status_code=204)
async def decide(request: Request, id: str, approval: str, decision: Decision) -> None:
    chat = await request.state.client.get_conversation(id)
    await chat.respond(approval, "approve" if decision.approve else "reject")


@app.get("/refunds")
async def list_refunds() -> list[Refund]:
    return refunds
