"""The floor in Python: parse JSON, compare with a dict, publish. No rules, no storage.

Usage: python floor.py HOST PORT QOS
"""

import asyncio
import json
import sys

from mqttium import MQTTProtocolVersion
from mqttium.api import AsyncClient


async def serve(host: str, port: int, qos: int) -> None:
    hot: dict[str, bool] = {}
    client = AsyncClient(
        "floor", protocol=MQTTProtocolVersion.MQTTv5, manual_ack=True, max_inbound_inflight=65535
    )
    await client.connect(host, port)
    await client.subscribe("devices/+/state", qos=qos)
    async for message in client.messages():
        topic = message.topic
        was = hot.get(topic)
        above = hot[topic] = json.loads(message.payload)["temperature"] > 30
        if above and not was:
            await client.publish(f"devices/fan{topic[14:-6]}/set", b'{"state":"ON"}', qos=qos)
        await client.ack(message)


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
