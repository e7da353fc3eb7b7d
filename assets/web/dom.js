// Everything reaches the page through these, as nodes and text. The page's policy forbids parsing HTML at all.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

export function fromTemplate(id) {
  return document.importNode(document.getElementById(id).content.firstElementChild, true);
}

/** These two leave alone what is the same already, so that text can be selected while the page is live. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setChildren(parent, nodes) {
  for (const [index, node] of nodes.entries()) {
    const old = parent.children[index];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  }
  while (parent.children.length > nodes.length) parent.lastElementChild.remove();
}

/** Makes a row of buttons of which one is pressed. Gives a function that presses one by its value. */
export function choices(row, onChoice) {
  const choose = (value) => {
    for (const button of row.children) button.setAttribute('aria-pressed', button.value === value);
    onChoice(value);
  };
  for (const button of row.children) button.addEventListener('click', () => choose(button.value));
  return choose;
}

const TONES = { ok: 'good', streaming: 'good', degraded: 'warn', paused: 'warn', failing: 'bad', lost: 'bad' };

export function showState(pill, state) {
  setText(pill, state);
  pill.dataset.tone = TONES[state] ?? '';
}

/** A titled figure with a note, in a description list. */
export function figure(attributes, title, value, note) {
  const parts = [html('dd', { class: 'value' }, value), html('dd', { class: 'quiet' }, note || '\u00a0')];
  return html('div', attributes, html('dt', {}, title), ...parts);
}
