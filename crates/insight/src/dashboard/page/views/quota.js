// One quota: its limits over time, who uses it, and who waits for it.

import { h } from '../lib/dom.js';
import { href } from '../lib/route.js';
import { number } from '../lib/words.js';
import { amounts, pager, section, tabs } from '../parts/basics.js';
import { audit, consumerTable, kept, queue, usageTable, waived } from '../parts/lists.js';
import { grants, legend, limitCard, problems } from '../parts/usage.js';

const SORTS = { vm: 'VMs', pod: 'Pods', claim: 'Claims' };

export const elsewhere = costs => costs.length > 0 && h('div.line', h('span.quiet', 'Other namespaces use'), amounts(costs));

function breakdown({ consumers, consumerCounts, usedElsewhere }, chosen = '') {
  const sorts = [['', 'All'], ...consumerCounts.map(([sort, total]) => [sort, `${SORTS[sort]} ${number(total)}`])];
  return section('consumers', 'Who uses it', tabs('Sorts of consumer', sorts.map(([of, text]) => [text, { of, consumers: '' }, of === chosen])),
    consumers.total ? consumerTable(consumers.items) : h('p.card.empty', 'None.'),
    pager('consumers', consumers),
    elsewhere(usedElsewhere));
}

function namespaces({ parts }) {
  const row = ({ namespace, uses }) =>
    ({ key: namespace, head: h('a', { href: href('overview', { in: namespace }), 'data-item': '' }, h('b', namespace)), uses });
  return parts.total > 0 && section('parts', 'Its namespaces', null, usageTable('Namespace', parts.items.map(row)), pager('parts', parts));
}

export function quota(data, parameters) {
  const [card] = data.quotas.items;
  return {
    preface: [card.scopes.length > 0 && h('p.quiet', `Its scopes: ${card.scopes.join('; ')}.`), grants(card), problems(card)],
    body: [
      section('limits', 'Limits', legend(), h('div.cards.charts', card.bars.map(limit => limitCard(limit, data.opened)))),
      h('div.columns',
        h('div.stack', namespaces(data), breakdown(data, parameters.of)),
        h('div.stack', queue(data.queue, 'Nothing waits for it.'), kept(data.kept), waived(data.waived), audit(data.audit))),
    ],
  };
}
