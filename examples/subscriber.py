"""Prints what every steadyframe device on a broker sees. Usage: python3 subscriber.py [HOST [PORT]]"""

import json
import sys
from collections import deque

import paho.mqtt.client as mqtt

TOPICS = ["steadyframe/+/cameras/+/detections", "steadyframe/+/health", "steadyframe/+/events"]
seen_events = deque(maxlen=10_000)


def on_detections(payload):
    where = f"{payload['device']}/{payload['camera']} frame {payload['frame']}"
    for detection in payload["detections"]:
        box = ",".join(str(round(side)) for side in detection["box"])
        print(f"{where}: {detection['label']} {detection['score']:.2f} at {box}")


def on_health(health):
    print(f"{health['device']} is {health['state']}")
    for finding in health["findings"]:
        print(f"{health['device']} has {finding['cause']}: {finding['remedy']}")


def on_event(event):
    # An event arrives at least once, so it may arrive twice.
    if event["id"] in seen_events:
        return
    seen_events.append(event["id"])
    detail = f": {event['camera']}" if event["type"] == "camera_lost" else ""
    print(f"{event['device']} event {event['type']}{detail}")


def on_message(_client, _userdata, message):
    # An empty message clears a retained topic.
    if message.payload:
        handlers = {"detections": on_detections, "health": on_health, "events": on_event}
        handlers[message.topic.split("/")[-1]](json.loads(message.payload))


def on_connect(client, _userdata, _flags, reason, _properties=None):
    if reason != 0:
        print(f"broker: refused ({reason})", file=sys.stderr)
        return
    # Subscribing here renews the subscriptions after each reconnect.
    client.subscribe([(topic, 1) for topic in TOPICS])


def main(host="localhost", port="1883"):
    sys.stdout.reconfigure(line_buffering=True)
    # paho 2 asks which callbacks are meant. Those here fit both.
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2) if hasattr(mqtt, "CallbackAPIVersion") else mqtt.Client()
    client.on_connect = on_connect
    client.on_subscribe = lambda *_: print("subscribed")
    client.on_message = on_message
    client.connect(host, int(port))
    client.loop_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
