# A gate on a mobile or satellite link. Every frame is still inferred, but only events, counts and health are sent.
device_id: farm-gate

model:
  classes: [person, car, truck]

cameras:
  gate:
    source: 'rtsp://user:password@camera.example/stream'
    lines:
      gate:
        points: [[0.4, 1], [0.4, 0]]

mqtt:
  # Add username and password_file.
  url: mqtts://broker.example:8883
  detections: off
  # Counts go out at most once in 100 s. Each crossing is still an event at once.
  counts_max_hz: 0.01
  # Fewer pings; a dead link is then noticed after 7.5 minutes. Stay below the carrier's limit for an idle connection.
  keepalive_s: 300

# Health is the largest message. It also goes out at once when a camera or a finding changes.
health:
  interval_s: 900

# Events wait on the disk for up to 30 days without a link.
outbox:
  max_age_h: 720
