# Looks at a part when the line's controller asks, and answers with what is on the tray.
#
#   mosquitto_rr -t steadyframe/station-1/commands/trigger -e steadyframe/station-1/replies/trigger -m '{"request_id":"part-1"}'
#
# Each detection in the reply lists the zones that it stands in.
device_id: station-1

model:
  # Put your own model here. Its classes are the parts and the flaws.
  path: yolox-s
  min_score: 0.5

cameras:
  belt:
    source: csi://0
    # The camera keeps running, so a trigger waits for one frame at most.
    mode: trigger
    # Ignores boxes that are too small to be parts.
    min_area_pct: 0.1
    zones:
      tray:
        points: [[0.1, 0.1], [0.9, 0.1], [0.9, 0.95], [0.1, 0.95]]

mqtt:
  url: mqtt://localhost:1883
  # The reply carries the result.
  detections: off

# Triggers cannot be predicted, so low latency after an idle period depends on locked clocks.
clocks:
  lock: true
