// The trees of SharedQuotas: what each node is guaranteed, uses, has borrowed and has lent.

import { h } from '../lib/dom.js';
import { number } from '../lib/words.js';
import { link, pager, section } from '../parts/basics.js';

const COLUMNS = ['Guaranteed', 'Used', 'Limit', 'Borrowed', 'Lent', 'Waiting'];

const figure = (value, tone) => h(value && tone ? `td.figure.toned.${tone}` : 'td.figure', { title: value?.exact }, value?.text);

/** One row for each resource. The first has the node's name, and how many of its pods wait. */
function rows({ name, depth, waiting, shares }) {
  const head = h('td', { style: `padding-left: ${1 + 1.25 * depth}em;` }, link({ kind: 'SharedQuota', name }, { 'data-item': '' }));
  return (shares.length ? shares : [{}]).map((share, index) =>
    h('tr', { 'data-key': `${name}/${share.resource}` },
      index ? h('td') : head,
      h('td', share.resource),
      figure(share.guaranteed), figure(share.used), figure(share.hard), figure(share.borrowed, 'waiting'), figure(share.lent, 'waived'),
      h('td.figure', !index && waiting > 0 && number(waiting))));
}

export function sharing(page) {
  if (!page.total) return h('p.card.empty', 'There are no SharedQuotas yet.');
  return section('trees', 'Sharing', null,
    h('div.card.trees', h('table',
      h('thead', h('tr', h('th', 'Node'), h('th', 'Resource'), COLUMNS.map(name => h('th.figure', name)))),
      h('tbody', page.items.flatMap(rows)))),
    pager('trees', page));
}
