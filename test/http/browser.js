import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';

export const DESKTOP = { viewport: { width: 1440, height: 900 } };
export const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true, deviceScaleFactor: 2 };

export function chromiumPath() {
  const found = process.env.PATH.split(':')
    .flatMap((folder) => ['chromium', 'chromium-browser'].map((name) => join(folder, name)))
    .find(existsSync);
  if (!found) throw new Error('there is no chromium on PATH; run ./install.sh test');
  return found;
}

/** It can resolve no name, which is what a site without internet is like. */
export async function startBrowser(t) {
  const browser = await chromium.launch({
    executablePath: chromiumPath(),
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
