// Small parts that every view uses.

import { h } from '../lib/dom.js';
import { amended, href } from '../lib/route.js';
import { count, number } from '../lib/words.js';

// Each kind's short name and colour.
const KINDS = {
  Pod: ['Pod', 'pod'],
  VirtualMachine: ['VM', 'vm'],
  VirtualMachineInstance: ['VM', 'vm'],
  PersistentVolumeClaim: ['Claim', 'claim'],
  DataVolume: ['DataVolume', 'claim'],
  ApplicationAwareResourceQuota: ['Quota', 'plain'],
  ApplicationAwareClusterResourceQuota: ['Cluster quota', 'accent'],
  SharedQuota: ['Shared quota', 'accent'],
};

export const keyOf = ({ kind, namespace, name }) => [kind, namespace, name].join('/');

export const isQuota = object => object.kind.endsWith('Quota');

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export const note = (tone, ...content) => h(`p.note.${tone}`, ...content);

export function kindBadge({ kind }) {
  const [name, tone] = KINDS[kind] ?? [kind, 'pod'];
  return h(`span.badge.kind.${tone}`, name);
}

/** A link to an object's explanation. */
export const link = ({ kind, namespace, name }, attributes = {}, text = name) =>
  h('a', { href: href('explain', { kind, namespace, name }), ...attributes }, text);

export const fullName = ({ namespace, name }) => [namespace && h('span.quiet', namespace, '/'), name];

/** The link that heads a row or a card, at which `j` and `k` stop. */
export const itemLink = object => link(object, { 'data-item': '' }, fullName(object));

export const amounts = costs =>
  costs.length > 0 &&
  h('ul.amounts', costs.map(({ resource, amount, source }) =>
    h('li', { title: `${amount.exact}, ${source.toLowerCase()}` }, h('b', amount.text), ' ', resource)));

export function section(id, title, extra, ...content) {
  return h('section', { id, 'data-key': id, 'aria-labelledby': `${id}-title` },
    h('header', h('h2', { id: `${id}-title` }, title), extra),
    content);
}

/** With more figures than this, a table has no room for columns. */
const MOST_COLUMNS = 7;

/** Each row is `{key, head, cells}`. Where the columns do not fit, the figures stand under their row's name. */
export function table([first, ...names], rows, most = MOST_COLUMNS) {
  const line = ({ key, head, cells }) =>
    h('tr', { 'data-key': key }, h('td', head), cells.map((cell, index) => h('td', { 'data-name': names[index] }, cell)));
  return h('div.card.sheet', h(names.length > most ? 'table.stacked' : 'table',
    h('thead', h('tr', [first, ...names].map(name => h('th', { scope: 'col' }, name)))),
    h('tbody', rows.map(line))));
}

export const figure = (value, tone) => value && h(tone ? `b.toned.${tone}` : 'span', { title: value.exact }, value.text);

export const tabs = (label, choices) =>
  h('nav.tabs', { 'aria-label': label },
    choices.map(([text, changes, chosen]) => h('a', { href: amended(changes), 'aria-current': chosen && 'true' }, text)));

/** What to do, with the command that does it. */
export const remedy = ({ words, command }) => [h('p', words), command && h('code', command)];

/** `list` names the parameter that holds the page's number. */
export function pager(list, { total, page, size }) {
  if (total <= size) return null;
  const to = (target, text, possible) =>
    h('a.button', { href: amended({ [list]: possible ? target : page }), 'aria-disabled': !possible && 'true' }, text);
  return h('nav.pager', { 'aria-label': `Pages of ${list}` },
    h('span', `${number((page - 1) * size + 1)}–${number(Math.min(total, page * size))} of ${number(total)}`),
    to(page - 1, 'Previous', page > 1),
    to(page + 1, 'Next', page * size < total));
}

/** A section with one page of rows. Without rows it says `otherwise`, or is left out. */
export function listing(id, title, page, row, otherwise) {
  if (!page.total) return otherwise && section(id, title, null, h('p.card.empty', otherwise));
  return section(id, title, null, h('ul.card.rows', page.items.map(row)), pager(id, page));
}

export const unseen = gaps =>
  gaps.length > 0 &&
  h('details', { id: 'unseen' },
    h('summary.quiet', `${count(gaps.length, 'kind')} of object could not be read, so recomputed figures may differ`),
    h('ul.steps.quiet', gaps.map(({ resource, cause, message, effect }) => h('li', h('b', resource), ` (${message ?? cause}): ${effect}.`))));
