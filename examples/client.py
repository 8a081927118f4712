"""Send one prompt to a new Pier session, and print the reply as it streams.

Needs cbor2 and websockets (Debian: python3-cbor2, python3-websockets).

Usage: PIER_URL=http://127.0.0.1:4141 PIER_TOKEN=... python3 client.py "PROMPT"
"""

import asyncio
import os
import sys

import cbor2
import websockets


class Connection:
    def __init__(self, socket):
        self.socket, self.buffer, self.backlog = socket, bytearray(), []

    async def send(self, **message):
        body = cbor2.dumps(message)
        await self.socket.send(len(body).to_bytes(4, "big") + body)

    async def read(self, size):
        # Frames may be split or joined anywhere, so messages are read as one stream.
        while len(self.buffer) < size:
            self.buffer += await self.socket.recv()
        data = self.buffer[:size]
        del self.buffer[:size]
        return data

    async def receive(self):
        message = cbor2.loads(await self.read(int.from_bytes(await self.read(4), "big")))
        if message["type"] == "error":
            raise RuntimeError(message["message"])
        return message

    async def request(self, command, **params):
        # Only one request is unanswered at a time, so one id is enough.
        await self.send(type="request", id=0, command=command, params=params)
        while (message := await self.receive())["type"] != "response":
            self.backlog.append(message)
        if "error" in message:
            raise RuntimeError(message["error"]["message"])
        return message.get("result")


async def fetch(pier, session, value):
    data = b""
    while len(data) < value["bytes"]:
        data += (await pier.request("fetch", session=session, value=value["id"], offset=len(data)))["data"]
    return data


async def text_of(pier, session, item):
    blocks = item["content"]
    if "more" in item:
        blocks = blocks + cbor2.loads(await fetch(pier, session, item["more"]))
    text = ""
    for block in blocks:
        if block["type"] == "text":
            text += (await fetch(pier, session, block["full"])).decode() if "full" in block else block["text"]
    return text


def show(text, shown):
    # A retry or an extension can replace text that is already printed.
    print(text[len(shown):] if text.startswith(shown) else "\n" + text, end="", flush=True)
    return text


async def unseen_items(pier, session, message, seen):
    items = message["items"]
    while (older := items[0]["parent"] if items else message["snapshot"]["head"]) not in seen:
        page = await pier.request("history", session=session, **{"from": older})
        items = page["items"] + items
    return [item for item in items if item["id"] not in seen]


def draw(append, snapshot, live):
    # After a gap, appends are dropped: the next snapshot or the finished item supplies their text.
    if append["revision"] != snapshot["revision"] or append["item"] != live["id"]:
        return
    blocks, index = live["content"], append["block"]
    if index == len(blocks) and "opens" in append:
        blocks.append({**append["opens"], "text": "", "position": 0})
    if index < len(blocks) and append["offset"] == blocks[index]["position"]:
        blocks[index]["text"] += append["text"]
        blocks[index]["position"] += len(append["text"].encode())


async def follow(pier, session, revision):
    snapshot = {"revision": -1, "live": []}
    seen = {None}
    # What has been printed of the live reply, the last finished reply, and the last notice's text.
    shown, reply, notice = "", {}, ""
    while snapshot["revision"] < revision or snapshot["phase"] != "idle":
        message = pier.backlog.pop(0) if pier.backlog else await pier.receive()
        if message["type"] == "deleted":
            raise RuntimeError("The session was deleted.")
        if message["type"] == "snapshot" and message["snapshot"]["revision"] >= snapshot["revision"]:
            snapshot = message["snapshot"]
            for item in await unseen_items(pier, session, message, seen):
                seen.add(item["id"])
                if item["kind"] == "notice":
                    notice = await text_of(pier, session, item)
                elif item["kind"] == "assistant":
                    if show(await text_of(pier, session, item), shown) or item["stopReason"] == "stop":
                        print(flush=True)
                    reply, shown = item, ""

        live = next((item for item in snapshot["live"] if item["kind"] == "assistant"), None)
        if live and message["type"] == "append":
            draw(message, snapshot, live)
        text = "".join(block["text"] for block in live["content"] if block["type"] == "text") if live else ""
        if text.startswith(shown):
            shown = show(text, shown)

    if shown:
        print(flush=True)
    if snapshot["paused"] or reply.get("stopReason") != "stop":
        ending = snapshot["paused"] or reply.get("stopReason")
        raise RuntimeError(reply.get("error") or notice or f"The run ended: {ending}")


async def main(url, token, prompt):
    address = url.rstrip("/").replace("http", "ws", 1) + "/ws"
    headers = {"Authorization": f"Bearer {token}"}
    async with websockets.connect(address, extra_headers=headers, max_size=None) as socket:
        pier = Connection(socket)
        await pier.send(type="hello", protocol="pier", version=1)
        await pier.receive()
        session = (await pier.request("create"))["session"]
        await pier.request("attach", session=session)
        accepted = await pier.request("prompt", session=session, text=prompt)
        await follow(pier, session, accepted["revision"])


if len(sys.argv) != 2 or not {"PIER_URL", "PIER_TOKEN"} <= set(os.environ):
    sys.exit(__doc__)
try:
    asyncio.run(main(os.environ["PIER_URL"], os.environ["PIER_TOKEN"], sys.argv[1]))
except (RuntimeError, OSError, asyncio.TimeoutError, websockets.WebSocketException) as error:
    sys.exit(str(error) or repr(error))
