import t from 'tap';
import { defaultSettings } from '../../dist/config/load.js';
import { parseSource } from '../../dist/config/source.js';
import { candidatesFor } from '../../dist/vision/capture/pipelines.js';

/** What each pipeline, with NVIDIA's decoder and without, tells GStreamer's jitter buffer. */
function jitterBuffersOf(keys) {
  const overrides = { cameras: { gate: { source: 'rtsp://camera.example/stream', ...keys } } };
  const { gate } = defaultSettings({ env: {}, overrides }).cameras;
  return candidatesFor(parseSource(gate.source), gate, () => true).map(
    ({ pipeline }) => pipeline.elements.find(({ factory }) => factory === 'rtspsrc').properties.latency,
  );
}

t.test("the RTSP jitter buffer is far below GStreamer's two seconds, and each camera can set it", async (t) => {
  t.strictSame(new Set(jitterBuffersOf({})), new Set(['100']));
  t.strictSame(new Set(jitterBuffersOf({ jitter_buffer_ms: 0 })), new Set(['0']));
});
