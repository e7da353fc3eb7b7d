import { html, setChildren } from './dom.js';
import { causeTitle, clockTime, quantity } from './words.js';

const object = ({ label, track }) => `${label} #${track}`;

/** Each gives a word for the kind, a sentence and a tone. */
const EVENTS = {
  zone_enter: (event) => ['enter', `${object(event)} entered ${event.zone}`],
  zone_dwell: (event) => ['dwell', `${object(event)} has been in ${event.zone} for ${quantity(event.dwell_s, 's')}`],
  zone_exit: (event) => [
    'exit',
    `${object(event)} ${event.reason === 'lost' ? 'was lost in' : 'left'} ${event.zone} after ${quantity(event.dwell_s, 's')}`,
  ],
  line_cross: (event) => [event.direction, `${object(event)} crossed ${event.line}`],
  camera_lost: ({ error }) => ['lost', error, 'bad'],
  camera_restored: ({ lost_s }) => ['back', `Streaming again after ${quantity(lost_s, 's')}`, 'good'],
  finding_raised: ({ finding }) => ['finding', causeTitle(finding.cause), 'warn'],
  finding_cleared: ({ finding }) => ['cleared', causeTitle(finding.cause), 'good'],
};

export function showEvents(list, past) {
  const rows = past.events.toReversed().map(({ atMs, event }) => {
    const [kind, sentence, tone] = EVENTS[event.type]?.(event) ?? ['event', event.type];
    return html(
      'li',
      { 'data-tone': tone },
      html('time', { class: 'quiet' }, clockTime(past.epochMs(atMs))),
      html('span', { class: 'pill' }, kind),
      html('span', {}, sentence),
      html('span', { class: 'quiet' }, event.camera ?? event.finding?.camera),
    );
  });
  setChildren(list, rows);
}

/** Remedies set their commands in backticks. */
function withCode(sentence) {
  return sentence.split('`').map((part, index) => (index % 2 ? html('code', {}, part) : part));
}

function findingRow({ finding, fromMs, untilMs, number }, past, standing) {
  const stands = untilMs === null;
  const latest = standing.find(({ cause, camera }) => cause === finding.cause && camera === finding.camera);
  const { cause, camera, evidence, remedy } = (stands && latest) || finding;
  const [from, until] = [fromMs, untilMs].map((atMs) => clockTime(past.epochMs(atMs)));
  return html(
    'li',
    { 'data-tone': stands ? 'warn' : undefined },
    html(
      'div',
      { class: 'title' },
      html('span', { class: 'number' }, String(number)),
      html('h3', {}, causeTitle(cause) + (camera === null ? '' : `: ${camera}`)),
      html('span', { class: 'pill' }, stands ? 'now' : 'cleared'),
      html('time', { class: 'quiet' }, stands ? `since ${from}` : `${from} to ${until}`),
    ),
    html('p', {}, ...withCode(evidence)),
    html('p', { class: 'quiet' }, ...withCode(remedy)),
  );
}

/** Those that stand come first. Each has the number of its band on the timeline. */
export function showFindings(list, past, standing) {
  const episodes = past.episodes.toReversed().sort((a, b) => (b.untilMs === null) - (a.untilMs === null));
  setChildren(
    list,
    episodes.map((episode) => findingRow(episode, past, standing)),
  );
}
