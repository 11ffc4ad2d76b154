// Making and updating elements. Every string becomes a text node or an attribute's value, never markup.

const SVG = new Set(['svg', 'path']);
// Control characters, and those that reorder the text around them.
const ACTIVE = /(?![\t\n])[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

export const visible = text => String(text).replace(ACTIVE, c => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

const isAbsent = value => value == null || value === false;

// The security policy forbids a style attribute, and allows the same through the object model.
function assign(element, name, value) {
  if (name === 'style') element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** `h('p.note', {title}, 'text', child)`. Attributes are optional, lists are flattened, and null or false is left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split('.');
  const element = SVG.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!isAbsent(value)) assign(element, name, visible(value));
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...content.flat(Infinity).filter(c => !isAbsent(c)).map(c => (c instanceof Node ? c : visible(c))));
  return element;
}

/** Gives `target` this content. Nodes that are there already stay, and with them focus, selection and scrolling. */
export function show(target, ...content) {
  const focused = document.activeElement;
  updateChildren(target, h('div', ...content));
  // Moving a node takes the focus from it.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

// Nodes are paired by tag and `data-key`, in order.
const identity = node => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function updateChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, identity);
  const wanted = [...fresh.childNodes].map(node => update(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach((node, index) => {
    if (old.childNodes[index] !== node) old.insertBefore(node, old.childNodes[index] ?? null);
  });
}

function update(old, fresh) {
  if (!old) return fresh;
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Text) return Object.assign(old, { data: fresh.data });
  for (const name of old.getAttributeNames()) {
    // Whether details are open is the reader's business.
    if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) assign(old, name, value);
  }
  updateChildren(old, fresh);
  return old;
}
