// The trees of SharedQuotas: what each node is guaranteed, uses, has borrowed and has lent.

import { h } from '../lib/dom.js';
import { number } from '../lib/words.js';
import { figure, link, pager, section, table } from '../parts/basics.js';

const COLUMNS = ['Node', 'Resource', 'Guaranteed', 'Used', 'Limit', 'Borrowed', 'Lent', 'Waiting'];

/** One row for each resource. The first has the node's name, and how many of its pods wait. */
function rows({ name, depth, waiting, shares }) {
  const head = h('div', { style: `padding-left: ${1.25 * depth}em;` }, link({ kind: 'SharedQuota', name }, { 'data-item': '' }));
  return (shares.length ? shares : [{}]).map(({ resource, guaranteed, used, hard, borrowed, lent }, index) => ({
    key: `${name}/${resource}`,
    head: !index && head,
    cells: [
      resource, figure(guaranteed), figure(used), figure(hard), figure(borrowed, 'waiting'), figure(lent, 'waived'),
      !index && waiting > 0 && number(waiting),
    ],
  }));
}

export function sharing(page) {
  if (!page.total) return h('p.card.empty', 'There are no SharedQuotas yet.');
  return section('trees', 'Sharing', null, table(COLUMNS, page.items.flatMap(rows)), pager('trees', page));
}
