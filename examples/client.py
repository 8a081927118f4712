"""Sends one prompt over Pier's WebSocket protocol and prints the answer. See docs/protocol.md.

Needs cbor2 and websockets (Debian: python3-cbor2, python3-websockets).

    PIER_URL=http://127.0.0.1:4141 PIER_TOKEN=... python3 client.py "Why does the build fail?"
"""

import asyncio
import base64
import os
import sys
import uuid

import cbor2
import websockets


class PierError(Exception):
    pass


class Connection:
    """Makes one request at a time, and keeps the newest snapshot of one session."""

    def __init__(self, socket):
        self.socket = socket
        self.unread = b""
        self.last_id = 0
        self.snapshot = None

    async def send(self, message):
        body = cbor2.dumps(message)
        await self.socket.send(len(body).to_bytes(4, "big") + body)

    async def read(self, count):
        # A frame may be split over WebSocket messages, or share one with other frames.
        while len(self.unread) < count:
            self.unread += await self.socket.recv()
        data, self.unread = self.unread[:count], self.unread[count:]
        return data

    async def receive(self):
        length = int.from_bytes(await self.read(4), "big")
        message = cbor2.loads(await self.read(length))
        if message["type"] == "error":
            raise PierError(message["message"])
        if message["type"] == "deleted":
            raise PierError("The session was deleted.")
        if message["type"] == "snapshot":
            snapshot = message["snapshot"]
            if self.snapshot is None or snapshot["revision"] >= self.snapshot["revision"]:
                self.snapshot = snapshot
        return message

    async def request(self, command, **params):
        self.last_id += 1
        await self.send({"type": "request", "id": self.last_id, "command": command, "params": params})
        while True:
            message = await self.receive()
            if message["type"] != "response" or message["id"] != self.last_id:
                continue
            if "error" in message:
                raise PierError(message["error"]["message"])
            return message["result"]

    async def fetch(self, session, reference):
        data = b""
        while len(data) < reference["bytes"]:
            chunk = await self.request("fetch", session=session, value=reference["id"], offset=len(data))
            data += chunk["data"]
        return data

    async def text_of(self, session, item):
        blocks = item["content"]
        if "more" in item:
            blocks = blocks + cbor2.loads(await self.fetch(session, item["more"]))
        texts = []
        for block in blocks:
            if block["type"] == "text":
                texts.append((await self.fetch(session, block["full"])).decode() if "full" in block else block["text"])
        return "\n".join(texts)


async def ask(pier, text):
    await pier.send({"type": "hello", "protocol": "pier", "version": 1, "name": "Python"})
    await pier.receive()
    session = (await pier.request("create", key=str(uuid.uuid4())))["session"]
    await pier.request("attach", session=session)
    accepted = await pier.request("prompt", session=session, key=str(uuid.uuid4()), text=text)

    # An older snapshot is idle too, because it is from before the prompt.
    while pier.snapshot["revision"] < accepted["revision"] or pier.snapshot["phase"] != "idle":
        await pier.receive()

    head, paused = pier.snapshot["head"], pier.snapshot["paused"]
    items = (await pier.request("history", session=session, **{"from": head}))["items"] if head else []
    reply = next((item for item in reversed(items) if item["kind"] == "assistant"), {})
    if paused or reply.get("stopReason") != "stop":
        raise PierError(f"The run did not finish: {reply.get('error') or paused or reply.get('stopReason')}")
    return await pier.text_of(session, reply)


async def main(url, token, text):
    # The option for headers has different names in different versions of websockets, so this uses the subprotocols.
    encoded = base64.urlsafe_b64encode(token.encode()).decode().rstrip("=")
    address = url.rstrip("/").replace("http", "ws", 1) + "/ws"
    async with websockets.connect(address, subprotocols=["pier", f"pier.token.{encoded}"], max_size=None) as socket:
        print(await ask(Connection(socket), text))


if __name__ == "__main__":
    if len(sys.argv) != 2 or not os.environ.get("PIER_TOKEN"):
        sys.exit(__doc__)
    try:
        asyncio.run(main(os.environ.get("PIER_URL", "http://127.0.0.1:4141"), os.environ["PIER_TOKEN"], sys.argv[1]))
    except (PierError, OSError, websockets.WebSocketException) as error:
        sys.exit(str(error))
