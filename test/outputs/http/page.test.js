import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { SCENE } from '../../daemon/reload-rig.js';
import { runCli, scratchFolder, startCli } from '../../support/cli.js';
import { simulatedBoard } from '../../support/simulated-board/board.js';
import { until } from '../../support/wait.js';
import { browserPath, NO_BROWSER, openPage, PHONE, startBrowser } from './browser.js';
import { startServing, TOKEN } from './rig.js';

if (!browserPath) {
  t.plan(0, NO_BROWSER);
  process.exit();
}

const LABEL = '<img src=x onerror=alert(1)>';
const CAMERA = '<b>gate';
const ZONE = '<i>yard';
const points = (text) => text.split(' ').map((pair) => pair.split(',').map(Number));

const folder = scratchFolder(t);
const board = simulatedBoard(t);
board.lock();
board.heat(61.5);
const token_file = join(folder, 'token');
writeFileSync(token_file, TOKEN);
const gate = {
  ...SCENE,
  zones: { [ZONE]: { points: points('0,0.1 1,0.1 1,0.4 0,0.4'), dwell_s: 600 } },
  lines: { door: { points: points('0.5,0.05 0.5,0.95') } },
};
const [browser, rig] = await Promise.all([
  startBrowser(t),
  startServing(
    t,
    {
      device_id: '<u>rig',
      model: { path: 'test-scene', threads: 1, labels: [LABEL, 'circle', 'diamond'] },
      cameras: { [CAMERA]: gate },
      http: { token_file },
    },
    { PATH: board.env.PATH, STEADYFRAME_PLATFORM__ROOT: board.root },
  ),
]);
const { page, faults } = await openPage(browser, rig.url);

async function signIn(on, token) {
  await on.getByLabel('Token').fill(token);
  await on.getByRole('button', { name: 'Sign in' }).click();
}

const button = (on, name) => on.getByRole('button', { name, exact: true });
const isLive = (on) => on.locator('.camera:not(.is-stale) .objects .box').first().waitFor();

/** Converts fractions of the frame to screen positions. */
async function placesOf(on, text) {
  await on.locator('.frame').scrollIntoViewIfNeeded();
  const { x, y, width, height } = await on.locator('.frame').boundingBox();
  return points(text).map(([across, down]) => [x + across * width, y + down * height]);
}

async function yamlOn(on) {
  await on.locator('.editor[aria-busy=false] .yaml').waitFor();
  return on.locator('.yaml code').textContent();
}

/** To within a few pixels, as a percentage. */
const roughly = (list) => list.map((point) => point.map((side) => Math.round(side * 50) / 50));

t.test('the page asks for the token, and keeps only a cookie that scripts cannot read', async (t) => {
  await signIn(page, 'not-the-token-at-all');
  await page.getByText('That is not the token.').waitFor();
  await signIn(page, ` ${TOKEN} `);
  await isLive(page);
  const [cookie] = await page.context().cookies();
  t.match(cookie, { httpOnly: true, sameSite: 'Lax' });
  t.notMatch([cookie.value, page.url(), await page.content()].join(), TOKEN);
});

t.test('the image is live, and each box lies on its shape', async (t) => {
  const look = () =>
    page.evaluate(() => {
      const canvas = document.querySelector('.camera canvas');
      const { width, height } = canvas.getBoundingClientRect();
      const copy = new OffscreenCanvas(width, height).getContext('2d');
      copy.drawImage(canvas, 0, 0, width, height);
      return [...document.querySelectorAll('.objects > g')].map((object) => {
        const box = object.querySelector('.box').getBBox();
        const colour = [...copy.getImageData(box.x + box.width / 2, box.y + box.height / 2, 1, 1).data].slice(0, 3);
        return { caption: object.textContent, x: box.x, channel: colour.indexOf(Math.max(...colour)) };
      });
    });
  const byChannel = (objects) => objects.toSorted((a, b) => a.channel - b.channel);
  const first = await until('three tracks', async () => {
    const objects = await look();
    return objects.filter(({ caption }) => / #\d/.test(caption)).length === 3 && byChannel(objects);
  });
  const later = await until('the red square to move far', async () => {
    const objects = byChannel(await look());
    return objects.length === 3 && Math.abs(objects[0].x - first[0].x) > 100 && objects;
  });
  const expected = [LABEL, 'circle', 'diamond'].map((caption, channel) => ({ caption, channel }));
  t.match(first, expected);
  t.match(later, expected);
});

t.test('counts, events and the direction of a line are shown, and names that hold HTML stay text', async (t) => {
  await page
    .locator('#events li', { hasText: `${LABEL} #` })
    .filter({ hasText: 'crossed door' })
    .first()
    .waitFor();
  await page.locator('.counts .zones', { hasText: `1 ${LABEL}` }).waitFor();
  await page.locator('.counts .lines', { hasText: /[1-9]\d* (in|out)/ }).waitFor();
  t.strictSame(await page.locator('h1, .camera h2, .counts .zones dt').allTextContents(), ['<u>rig', CAMERA, ZONE]);
  t.equal(await page.locator('main img, b, i, u').count(), 0);
  const [line, tag] = await page.evaluate(() =>
    ['polyline', '.tag'].map((part) => document.querySelector(`.shapes .lines ${part}`).getBoundingClientRect().right),
  );
  t.ok(tag < line, 'along a line that points down, in is to the left');
  const parsed = await page.evaluate(() => {
    try {
      document.createElement('p').innerHTML = '<b>';
      return 'allowed';
    } catch {
      return 'forbidden';
    }
  });
  t.equal(parsed, 'forbidden', 'the policy would stop a slip');
  await until('the report of it', () => faults.length > 0);
  t.strictSame(
    faults.splice(0).filter((fault) => !/TrustedHTML/.test(fault)),
    [],
  );
});

t.test('a drawn zone gives YAML that passes config check; one whose edges cross is refused', async (t) => {
  await button(page, 'Draw').click();
  for (const place of await placesOf(page, '0.1,0.5 0.4,0.5 0.1,0.9 0.4,0.8 0.1,0.5')) await page.mouse.click(...place);
  await page.locator('.shape-list .problem', { hasText: 'crosses the edge' }).waitFor();
  t.notOk(await page.locator('.yaml').isVisible());

  const [from, to] = await placesOf(page, '0.1,0.9 0.8,0.7');
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 3 });
  await page.mouse.up();
  const name = page.getByLabel('Name of the zone').last();
  await name.fill('a/b');
  await page.locator('.shape-list .problem', { hasText: 'would break an MQTT topic' }).waitFor();
  await name.fill('porch: left');
  const yaml = await yamlOn(page);
  const { zones, lines } = parse(yaml);
  t.strictSame(roughly(zones['porch: left'].points), points('0.1,0.5 0.4,0.5 0.8,0.7 0.4,0.8'));
  t.strictSame([zones[ZONE], lines], [gate.zones[ZONE], gate.lines], 'what was there is kept');

  await page.context().grantPermissions(['clipboard-read']);
  await button(page, 'Copy').click();
  const file = join(folder, 'pasted.yaml');
  const pasted = await page.evaluate(() => navigator.clipboard.readText());
  writeFileSync(file, `cameras:\n  gate:\n    source: test://\n${pasted}`);
  t.equal(pasted, yaml);
  t.match(await runCli(t, ['config', 'check', '--config', file]), { status: 0, stdout: 'is valid' });
  await button(page, 'Draw').click();
});

t.test('the editor follows reloads, so its YAML loses nothing that was added by hand', async (t) => {
  const yamlWith = (what, isWanted) =>
    until(what, async () => {
      const sections = parse(await yamlOn(page));
      return isWanted(sections) && sections;
    });
  const reloadWith = async (sections) => {
    rig.config.cameras[CAMERA] = { ...SCENE, ...sections };
    t.match(await rig.reload(), { status: 0 });
  };
  await reloadWith({ zones: gate.zones });
  await page.locator('.shapes .lines').waitFor({ state: 'detached' });
  await button(page, 'Draw').click();
  await button(page, 'Start over').click();
  for (const place of await placesOf(page, '0.1,0.5 0.4,0.5 0.4,0.8 0.1,0.5')) await page.mouse.click(...place);
  const { zones } = await yamlWith('the new zone', (sections) => sections.zones.zone1);

  const added = { classes: ['circle'], dwell_s: 30 };
  const lines = { door: { ...gate.lines.door, classes: ['diamond'] } };
  await reloadWith({ zones: { ...zones, zone1: { ...zones.zone1, ...added } }, lines });
  await yamlWith('the editor to follow the reload', (sections) => sections.lines?.door);
  const [from, to] = await placesOf(page, '0.4,0.8 0.3,0.9');
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 3 });
  await page.mouse.up();
  const dragged = await yamlWith('the drag', (sections) => sections.zones.zone1.points[2][1] > 0.85);
  t.has(dragged.zones.zone1, added, 'keys that were added to a drawn zone stay');
  t.strictSame(dragged.lines, lines, 'a line that was added by hand stays');

  await reloadWith({ zones: { ...zones, zone1: { ...zones.zone1, dwell_s: 5 } }, lines });
  const followed = await yamlWith('the new key', (sections) => sections.zones.zone1.dwell_s === 5);
  t.strictSame(followed.zones.zone1, { points: dragged.zones.zone1.points, dwell_s: 5 }, 'and so does the drag');
  await reloadWith(gate);
  await button(page, 'Draw').click();
});

t.test('on a phone it fits, has the history from before it was opened, and a finger draws', async (t) => {
  const phone = await openPage(browser, rig.url, PHONE);
  const state = phone.page.waitForResponse(/page\/state/);
  await signIn(phone.page, TOKEN);
  const { samples } = await (await state).json();
  t.ok(samples.filter(([, p50, , mhz, tempC]) => p50 && mhz && tempC === 61.5).length > 1);
  await isLive(phone.page);
  await button(phone.page, 'Draw').tap();
  const tapAll = async (kind, text) => {
    await button(phone.page, kind).tap();
    for (const place of await placesOf(phone.page, text)) await phone.page.touchscreen.tap(...place);
  };
  await tapAll('Line', '0.2,0.6 0.8,0.6');
  await button(phone.page, 'Reverse').last().tap();
  await tapAll('Mask', '0.7,0.99 0.99,0.7 0.99,0.99');
  await button(phone.page, 'Finish shape').tap();
  await phone.page.getByLabel('Name of the mask').waitFor();
  const { lines, masks } = parse(await yamlOn(phone.page));
  t.strictSame(roughly(lines.line1.points), points('0.8,0.6 0.2,0.6'));
  t.strictSame(masks.mask1.points[2], [1, 1], 'a point near the edge goes onto it');
  t.equal(await phone.page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
  await button(phone.page, 'Sign out').tap();
  await phone.page.getByLabel('Token').waitFor();
  t.strictSame(phone.faults, []);
  await phone.page.close();
});

t.test('a lost camera is shown with its cause, as unknown, and as a band on the timeline; it comes back', async (t) => {
  const [absent, present] = ['camera.jpg', 'new.jpg'].map((name) => join(folder, name));
  const { bytes } = await rig.call(`/cameras/${encodeURIComponent(CAMERA)}/snapshot.jpg`, {
    headers: { authorization: `Bearer ${TOKEN}` },
  });
  rig.config.cameras[CAMERA] = { ...gate, source: absent };
  await rig.reload();
  await page.locator('.notice', { hasText: /Camera lost.*there is no such file/ }).waitFor();
  t.strictSame(await page.locator('.counts .zones dd').allTextContents(), ['–', 'unknown']);
  t.equal(await page.locator('.objects .box').count(), 0);
  await page.locator('#findings li[data-tone=warn]', { hasText: `Camera lost: ${CAMERA}` }).waitFor();
  await page.waitForFunction(() => {
    const chart = document.querySelector('#timeline canvas');
    const [red, , blue] = chart.getContext('2d').getImageData(chart.width - 14, 8, 1, 1).data;
    return red > blue + 100;
  });
  for (const hasText of [/^GPU clock \d+ MHz/, /^Temperature 61.5 °C/])
    await page.locator('.legend', { hasText }).waitFor();

  writeFileSync(present, bytes);
  renameSync(present, absent);
  await isLive(page);
  rig.config.cameras[CAMERA] = gate;
  rig.save();
});

t.test('a daemon that freezes or dies is shown as lost, and the page recovers by itself', async (t) => {
  const lost = page.locator('#lost');
  rig.daemon.child.kill('SIGSTOP');
  await lost.waitFor();
  t.match(await page.title(), /^lost/);
  t.equal(await page.locator('.objects .box').count(), 0);
  rig.daemon.child.kill('SIGKILL');
  await rig.daemon.ended;
  t.ok(await lost.isVisible());

  startCli(t, ['run', '--config', rig.file], rig.env);
  await lost.waitFor({ state: 'hidden' });
  await isLive(page);
  t.equal(await page.locator('#events li', { hasText: 'no such file' }).count(), 0, "the old run's events are gone");
  t.strictSame(faults, []);
});
