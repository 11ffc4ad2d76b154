// One quota: its limits over time, who uses it, and who waits for it.

import { h } from '../lib/dom.js';
import { amended, href } from '../lib/route.js';
import { number } from '../lib/words.js';
import { amounts, pager, section } from '../parts/basics.js';
import { audit, consumerTable, queue, waived } from '../parts/lists.js';
import { grants, legend, limitCard, problems } from '../parts/usage.js';

const SORTS = { vm: 'VMs', pod: 'Pods', claim: 'Claims' };

export const elsewhere = costs => costs.length > 0 && h('div.line', h('span.quiet', 'Other namespaces use'), amounts(costs));

function breakdown({ consumers, consumerCounts, usedElsewhere }, chosen = '') {
  const tab = (of, text) => h('a', { href: amended({ of, consumers: '' }), 'aria-current': of === chosen && 'true' }, text);
  const tabs = h('nav.tabs', { 'aria-label': 'Sorts of consumer' },
    tab('', 'All'),
    consumerCounts.map(([sort, total]) => tab(sort, `${SORTS[sort]} ${number(total)}`)));
  return section('consumers', 'Who uses it', tabs,
    consumers.total ? consumerTable(consumers.items) : h('p.card.empty', 'None.'),
    pager('consumers', consumers),
    elsewhere(usedElsewhere));
}

function coverage({ quota, scopes, namespaces, namespaceCount }) {
  const names = namespaces.map((name, index) => [index > 0 && ', ', h('a', { href: href('overview', { q: name }) }, name)]);
  const more = namespaceCount - namespaces.length;
  return [
    !quota.namespace && namespaceCount > 0 && h('p.quiet', 'It covers ', names, more > 0 && ` and ${number(more)} more`, '.'),
    scopes.length > 0 && h('p.quiet', `Its scopes: ${scopes.join('; ')}.`),
  ];
}

export function quota(data, parameters) {
  const [card] = data.quotas.items;
  return {
    preface: [coverage(card), grants(card), problems(card)],
    body: [
      section('limits', 'Limits', legend(), h('div.cards.charts', card.bars.map(limit => limitCard(limit, data.opened)))),
      h('div.columns',
        breakdown(data, parameters.of),
        h('div.stack', queue(data.queue, 'Nothing waits for it.'), waived(data.waived), audit(data.audit))),
    ],
  };
}
