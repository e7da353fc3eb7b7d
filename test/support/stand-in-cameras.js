// Sets up the stand-ins of test/native/gstreamer. Each gives an `env` for the command that is to see it.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packagePath } from '../../dist/common/package.js';
import { loadAddon } from '../../dist/vision/addon.js';
import { scratchFolder } from './cli.js';
import { writeSceneImage } from './clips.js';

/** Give each test a copy: tap keeps its results in the options, and tests that run side by side would mix them. */
export const needsNoNvidia = loadAddon().hasElement('nvvidconv')
  ? { skip: "NVIDIA's real elements are installed, and have the stand-ins' names" }
  : {};

/**
 * The word in `faultFile` sets how the elements and the NVMM module fail, and can change while they run. `noted` counts
 * the lines of their journal of surfaces that match.
 */
export async function standInNvidia(t, fault = '') {
  const faultFile = join(scratchFolder(t), 'fault');
  const journal = join(scratchFolder(t), 'journal');
  writeFileSync(faultFile, fault);
  writeFileSync(journal, '');
  const env = {
    GST_PLUGIN_PATH: packagePath('build/test/nvidia'),
    // The user's own list of plug-ins stays as it is.
    GST_REGISTRY: packagePath('build/test/nvidia-registry.bin'),
    STAND_IN_NVIDIA_FAULT: faultFile,
    STAND_IN_NVIDIA_JOURNAL: journal,
  };
  await promisify(execFile)('gst-inspect-1.0', ['nvvidconv'], { env: { ...process.env, ...env } });
  const noted = (pattern) =>
    readFileSync(journal, 'utf8')
      .split('\n')
      .filter((line) => pattern.test(line)).length;
  return { env, faultFile, noted };
}

const USB_FRAMES = { YUYV: 'video/x-raw,format=YUY2,colorimetry=bt601', MJPG: 'jpegenc' };

export function standInUsb(t) {
  const root = scratchFolder(t);
  return {
    root,
    env: { LD_PRELOAD: packagePath('build/test/libusb_camera.so'), STAND_IN_USB: root },
    device: (name) => `/dev/v4l/by-id/stand-in-${name}`,

    /** `traits` are formats (YUYV, MJPG), which show the scene after one second, and faults. */
    async plugIn(name, ...traits) {
      mkdirSync(join(root, name));
      for (const trait of traits) {
        const file = join(root, name, trait);
        if (trait in USB_FRAMES) await writeSceneImage(t, file, undefined, USB_FRAMES[trait]);
        else writeFileSync(file, '');
      }
    },
  };
}
