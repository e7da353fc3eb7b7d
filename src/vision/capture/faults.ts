import { existsSync } from 'node:fs';
import { MAX_FRAME_SIDE } from '../../config/settings.js';
import type { Source } from '../../config/source.js';
import type { CaptureFault } from '../addon.js';

const ARGUS_FIX = 'check the ribbon cable and the sensor number, or run: sudo systemctl restart nvargus-daemon';
const SAME_ON_EVERY_ROUTE: CaptureFault['kind'][] = ['too_large', 'unauthorised', 'bad_pipeline', 'http'];
/** The faults that RTSP and HTTP cameras share. */
const NETWORK_FAULTS: Partial<Record<CaptureFault['kind'], string>> = {
  unauthorised: 'the camera refused the user name or password; correct them in its source, or in username and password',
  unknown_login: 'the camera asks for an unknown kind of login; set it to Basic, or to Digest with MD5 or SHA-256',
  certificate: "this device does not trust the camera's certificate; save that to a file, and name the file in ca_file",
  not_found: 'the camera has no stream at this path; correct the path in its source',
  no_video: 'the stream at this path has no video; correct the path in its source',
};

/** An end that came too soon, or from a source that should have none. */
export function faultOfEnd(message: string, receivedData: boolean): CaptureFault {
  return { kind: 'stream', message, element: '', detail: '', receivedData };
}

export function explainTruncation(playedFraction: number): string {
  return `the video stops at ${Math.floor(playedFraction * 100)}% of its stated length; check that the file is whole`;
}

/** Whether another decoder or format could do better, as against a source that is simply not there. */
export function anotherRouteMayWork(fault: CaptureFault): boolean {
  if (SAME_ON_EVERY_ROUTE.includes(fault.kind)) return false;
  const decoderFailed = fault.element.startsWith('nv');
  const formatsDiffer = fault.kind === 'negotiation' || fault.detail.includes('not-linked');
  return fault.receivedData || decoderFailed || formatsDiffer || fault.kind === 'missing_plugin';
}

/** Whether a route that gave no frame in NVMM could give one in ordinary memory. */
export function copyingMayWork(fault: CaptureFault): boolean {
  return anotherRouteMayWork(fault) && (fault.receivedData || fault.kind === 'negotiation');
}

/** GStreamer's detail starts with a line that names its own source file. */
export function inGStreamersWords({ message, detail }: CaptureFault): string {
  const cause = detail.split('\n').slice(1).join(' ').trim();
  return [message, cause]
    .map((part) => part.replace(/\.$/, ''))
    .filter(Boolean)
    .join(': ');
}

/** For a web page or an archive too, GStreamer says that a plug-in is missing. */
function lacksOnlyNonVideo({ detail }: CaptureFault): boolean {
  return detail.includes('Missing decoder') && !/\((?:video|image)\/|media=\(string\)video/.test(detail);
}

function explainUsb(device: string, fault: CaptureFault): string {
  if (!existsSync(device)) return `${device} does not exist; plug the camera in, and use its link under /dev/v4l/by-id`;
  if (/No space left|allocate required memory/i.test(fault.message + fault.detail)) {
    return 'the USB bus has too little bandwidth left; set format: mjpeg, lower width, height or fps, or use another port';
  }
  if (fault.kind === 'unauthorised' || fault.detail.includes('Permission denied')) {
    return `no permission to open ${device}; add this user to the video group`;
  }
  if (fault.kind === 'negotiation') {
    return `the camera does not offer this format, width, height and fps; list its modes with v4l2-ctl --list-formats-ext -d ${device}`;
  }
  return `${inGStreamersWords(fault)}; check that ${device} is a camera and that nothing else is using it`;
}

function explainHttp(fault: CaptureFault): string {
  if (fault.kind === 'http') return `${fault.message}; use the address of the camera's MJPEG stream or JPEG snapshot`;
  if (fault.kind === 'stream' || fault.kind === 'negotiation') {
    return `its JPEGs do not decode (${inGStreamersWords(fault)}); check that a browser shows them`;
  }
  const orWait = fault.kind === 'silence' ? ', or raise timeout_s' : '';
  return `${fault.message}; check the camera's power, address and network${orWait}`;
}

function explainUndecoded(codec: string, fault: CaptureFault): string {
  const cause = `video arrives, but does not decode as ${codec}, the codec that the camera states`;
  const fix = 'check the codec that is set on the camera, or on the server that relays it';
  return fault.kind === 'silence'
    ? `${cause}; ${fix}, or raise timeout_s if its key frames are far apart`
    : `${cause} (${inGStreamersWords(fault)}); ${fix}`;
}

function explainRtsp(fault: CaptureFault): string {
  if (fault.arrivingCodec && ['silence', 'stream', 'negotiation'].includes(fault.kind)) {
    return explainUndecoded(fault.arrivingCodec, fault);
  }
  // In GStreamer 1.16, rtspsrc takes a 404 for a demand to log in, and then misses the challenge.
  if (fault.detail.includes('No supported authentication protocol')) {
    return 'the camera has no stream at this path, or asks for an unknown kind of login; correct the path in its source';
  }
  if (fault.kind === 'backlog') {
    return "decoding on this device cannot keep up with the stream; use the camera's smaller stream, or lower its rate";
  }
  if (fault.message.includes('transport protocols')) {
    return 'the camera offers no video over this transport; set transport to the other of tcp and udp';
  }
  if (fault.kind === 'silence' && fault.receivedData) {
    return `${fault.message}; check the camera's power and network, or raise timeout_s`;
  }
  const cause = /(?:Failed to|Could not) connect/.test(fault.detail) ? 'no connection' : inGStreamersWords(fault);
  return `${cause}; check the camera's power, address and network`;
}

function explainFile(fault: CaptureFault): string {
  if (fault.kind === 'not_found') return 'there is no such file; check the path';
  if (fault.kind === 'resource') return `${inGStreamersWords(fault)}; check the path and its permissions`;
  if (fault.detail.includes('not-linked') || lacksOnlyNonVideo(fault)) {
    return 'it holds no picture or video; check that it is the right file';
  }
  return `it cannot be read as a picture or a video (${fault.message.replace(/\.$/, '')}); check that the file is whole`;
}

/** One line with the cause and the fix. */
export function explainFault(source: Source, fault: CaptureFault): string {
  if (fault.kind === 'too_large') {
    return `its frames are ${fault.message}, above the limit of ${MAX_FRAME_SIDE} pixels a side; use a smaller size`;
  }
  if (fault.kind === 'missing_plugin' && !lacksOnlyNonVideo(fault)) {
    return source.kind === 'csi'
      ? `${fault.message}; CSI cameras need a Jetson with nvidia-l4t-gstreamer installed`
      : `${inGStreamersWords(fault)}; install GStreamer's base, good, bad, ugly and libav plug-ins`;
  }
  switch (source.kind) {
    case 'rtsp':
      return NETWORK_FAULTS[fault.kind] ?? explainRtsp(fault);
    case 'http':
      return NETWORK_FAULTS[fault.kind] ?? explainHttp(fault);
    case 'usb':
      return explainUsb(source.device, fault);
    case 'csi':
      return `${inGStreamersWords(fault)}; ${ARGUS_FIX}`;
    case 'file':
      return explainFile(fault);
    case 'gst':
      return `${inGStreamersWords(fault)}; try the pipeline in gst-launch-1.0, followed by "! fakesink"`;
    case 'test':
      return inGStreamersWords(fault);
  }
}
