import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';

export const DESKTOP = { viewport: { width: 1440, height: 900 } };
export const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true, deviceScaleFactor: 2 };

export const NO_BROWSER = 'there is no working Chromium or Chrome on PATH';

/** Each is started, because Ubuntu's chromium-browser can be a script that only asks for the snap. */
export const browserPath = process.env.PATH.split(':')
  .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)))
  .find((path) => existsSync(path) && spawnSync(path, ['--version']).status === 0);

/** It can resolve no name, which is what a site without internet access is like. */
export async function startBrowser(t) {
  if (!browserPath) throw new Error(NO_BROWSER);
  const browser = await chromium.launch({
    executablePath: browserPath,
    args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  t.teardown(() => browser.close());
  return browser;
}

/** `faults` gathers uncaught errors, breaches of the page's policy and requests to anywhere else. */
export async function openPage(browser, url, device = DESKTOP) {
  const page = await browser.newPage(device);
  const faults = [];
  page.setDefaultTimeout(90_000);
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith(url) || faults.push(request.url()));
  await page.goto(url);
  return { page, faults };
}
