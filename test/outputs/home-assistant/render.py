"""Renders templates as Home Assistant's MQTT integration does. Takes [[template, payload]] and gives [text], in JSON."""
import json
import sys

from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

# Home Assistant would log a warning for anything undefined.
environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)


def render(template, payload):
    variables = {"value": payload}
    try:
        variables["value_json"] = json.loads(payload)
    except ValueError:
        pass
    return environment.from_string(template).render(variables).strip()


json.dump([render(*pair) for pair in json.load(sys.stdin.buffer)], sys.stdout)
