import { randomUUID } from 'node:crypto';
import { messageOf } from '../../common/errors.js';
import { describeMismatch, type Format, wholeNumber, yesOrNo } from '../../config/formats.js';
import { type CameraSettings, MAX_FRAME_SIDE, MIN_SNAPSHOT_WIDTH } from '../../config/settings.js';
import type { OutputContext } from '../output.js';
import { Refusal, type Reply } from './response.js';

const PARAMETERS = { annotated: yesOrNo, max_width: wholeNumber(MIN_SNAPSHOT_WIDTH, MAX_FRAME_SIDE) };

export function cameraNamed(context: OutputContext, name: string): CameraSettings {
  const { cameras } = context.settings();
  const camera = Object.hasOwn(cameras, name) ? cameras[name] : undefined;
  if (!camera) throw new Refusal(404, `there is no such camera; the cameras are ${Object.keys(cameras).join(', ')}`);
  return camera;
}

function readParameter<T>(query: URLSearchParams, name: string, format: Format<T>): T | undefined {
  const given = query.get(name);
  if (given === null) return undefined;
  // A bare `?annotated` means yes.
  const value = format.read(given === '' && format === yesOrNo ? 'yes' : given, { base: '/', home: undefined });
  if (value === undefined) throw new Refusal(400, `${name} ${describeMismatch(format, given, false)}`);
  return value;
}

function take(context: OutputContext, camera: string, query: URLSearchParams): ReturnType<OutputContext['snapshot']> {
  cameraNamed(context, camera);
  const annotated = readParameter(query, 'annotated', PARAMETERS.annotated) ?? false;
  const maxWidth = readParameter(query, 'max_width', PARAMETERS.max_width);
  return context.snapshot(camera, { annotated, maxWidth }).catch((error) => {
    throw new Refusal(503, messageOf(error), { 'retry-after': '1' });
  });
}

export async function snapshot(context: OutputContext, camera: string, query: URLSearchParams): Promise<Reply> {
  return { type: 'image/jpeg', body: [(await take(context, camera, query)).jpeg] };
}

/** A picture with its own result, in one answer, so that boxes are never drawn on another frame. */
export async function frame(context: OutputContext, camera: string, query: URLSearchParams): Promise<Reply> {
  const { jpeg, body } = await take(context, camera, query);
  const boundary = randomUUID();
  const part = (name: string): string => `--${boundary}\r\nContent-Disposition: form-data; name="${name}"`;
  return {
    type: `multipart/form-data; boundary=${boundary}`,
    body: [
      `${part('result')}\r\n\r\n${JSON.stringify({ body, counts: context.counts(camera) })}\r\n` +
        `${part('picture')}; filename="picture.jpg"\r\nContent-Type: image/jpeg\r\n\r\n`,
      jpeg,
      `\r\n--${boundary}--\r\n`,
    ],
  };
}
