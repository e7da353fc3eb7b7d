import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { packagePath } from '../../common/package.js';
import { readText } from '../../common/sysfs.js';
import { printable } from '../../common/text.js';
import { editConfig } from './edit-config.js';

interface FoundCamera {
  source: string;
  name: string;
}

function entriesOf(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder).sort((a, b) => a.localeCompare(b, 'en', { numeric: true })) : [];
}

/** Finds CSI and USB cameras. A USB camera is named by its /dev/v4l/by-id link, if any, which survives a reboot. */
export async function findCameras(root: string): Promise<FoundCamera[]> {
  const [devices, links] = [join(root, 'sys/class/video4linux'), join(root, 'dev/v4l/by-id')];
  const cameras: FoundCamera[] = [];
  let sensors = 0;
  for (const device of entriesOf(devices).filter((entry) => /^video\d+$/.test(entry))) {
    // A USB camera has a second device, for metadata.
    if (Number(await readText(join(devices, device, 'index'))) !== 0) continue;
    const name = printable((await readText(join(devices, device, 'name'))) ?? device);
    const link = entriesOf(links).find((entry) => basename(readlinkSync(join(links, entry))) === device);
    const usbSource = link ? `/dev/v4l/by-id/${link}` : `/dev/${device}`;
    cameras.push({ source: name.startsWith('vi-output') ? `csi://${sensors++}` : usbSource, name });
  }
  return cameras;
}

/** The commented default file, with this camera and model. */
export function firstConfig(source: string, model: string): string {
  return editConfig(readFileSync(packagePath('config/steadyframe.yaml'), 'utf8'), [
    { key: ['model', 'path'], text: model },
    { key: ['cameras', 'test', 'source'], text: source },
    ...(source === 'test://' ? [] : [{ key: ['cameras', 'test'], part: 'key' as const, text: 'camera' }]),
  ]);
}
