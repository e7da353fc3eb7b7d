import { messageOf, UserError } from '../errors.js';
import { escapeMarkup } from '../markup.js';
import type { Detection, DetectionsBody } from '../mqtt/payloads.js';
import type { Addon, Picture } from './addon.js';
import { element } from './pipelines.js';

const COLOURS = ['#ff5252', '#40e070', '#40b0ff', '#ffd740', '#ea80fc', '#18ffff', '#ffab40', '#c6ff00'];
/** An average letter's width in the font, as a share of its size. */
const LETTER_WIDTH = 0.62;

function drawDetection({ label, class: id, score, box }: Detection, pictureWidth: number, fontSize: number): string {
  const [left, top, right, bottom] = box;
  const colour = COLOURS[id % COLOURS.length];
  const caption = `${label} ${score.toFixed(2)}`;
  const width = (caption.length + 0.5) * LETTER_WIDTH * fontSize;
  const height = 1.3 * fontSize;
  const x = Math.max(0, Math.min(left, pictureWidth - width));
  const y = top >= height ? top - height : top;
  return (
    `<rect x="${left}" y="${top}" width="${right - left}" height="${bottom - top}" fill="none" stroke="${colour}"/>` +
    `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${colour}"/>` +
    `<text x="${x + 0.2 * fontSize}" y="${y + fontSize}">${escapeMarkup(caption)}</text>`
  );
}

function overlay({ width, height, detections }: DetectionsBody): string {
  const fontSize = Math.max(11, Math.round(Math.max(width, height) / 60));
  // The best box is drawn last, on top.
  const shapes = detections.toReversed().map((detection) => drawDetection(detection, width, fontSize));
  return (
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="DejaVu Sans, sans-serif" ` +
    `font-size="${fontSize}" stroke-width="${fontSize / 6}">${shapes.join('')}</svg>`
  );
}

/** Writes the picture, upright and with its boxes, as a JPEG file. */
export async function writeAnnotated(
  addon: Addon,
  picture: Picture,
  body: DetectionsBody,
  file: string,
): Promise<void> {
  const elements = [
    element('rsvgoverlay', { data: overlay(body) }),
    element('videoconvert'),
    element('jpegenc', { quality: 90 }),
    element('filesink', { location: file, sync: false }),
  ];
  await addon.writePicture(picture, elements).catch((error) => {
    throw new UserError(`${file} cannot be written (${messageOf(error)}); check the folder and its free space`);
  });
}
