import t from 'tap';
import { colourMeter, saveModel } from '../models/small-models.js';
import { startDaemon } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { until } from '../support/wait.js';

const ORANGE = [220, 100, 40];
// GStreamer's names for BT.601 and BT.709, limited and then full range, and for BT.2020.
const COLORIMETRIES = ['bt601', 'bt709', '1:4:5:4', '1:3:5:1', 'bt2020'];
const FORMATS = [
  ...['NV12', 'I420', 'YUY2'].flatMap((format) => COLORIMETRIES.map((each) => `${format},colorimetry=${each}`)),
  'RGBA',
  'BGR',
  // These are converted first.
  ...['RGB', 'BGRx', 'UYVY', 'Y444', 'I420_10LE'],
];

t.test('the network sees the true colour, in every pixel format, matrix and range', async (t) => {
  // A width of 50 makes GStreamer pad the rows.
  const orange =
    `gst://videotestsrc pattern=solid-color foreground-color=0xff${Buffer.from(ORANGE).toString('hex')} ! ` +
    'video/x-raw,format=RGB,width=50,height=50,framerate=1/1 ! videoconvert ! video/x-raw,format=';
  const cameras = Object.fromEntries(FORMATS.map((format, index) => [`c${index}`, { source: orange + format }]));
  const model = { path: saveModel(t, colourMeter()), min_score: 0.01 };
  const daemon = await startDaemon(t, await startMosquitto(t), { model, cameras });
  for (const [index, format] of FORMATS.entries()) {
    const { detections } = await until(format, () => daemon.detections(`c${index}`)[0]);
    const seen = detections.toSorted((a, b) => a.class - b.class).map(({ score }) => Math.round(255 * score));
    // GStreamer's own conversions round by a few levels.
    t.ok(
      ORANGE.every((level, channel) => Math.abs(seen[channel] - level) <= 4),
      `${format}: ${seen}`,
    );
  }
});
