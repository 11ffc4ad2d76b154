// What `tollgate explain` says of an object.

import { h } from '../lib/dom.js';
import { sentence } from '../lib/words.js';
import { amounts, badge, figure, fullName, isQuota, keyOf, kindBadge, link, listing, note, pager, remedy, section, table } from '../parts/basics.js';
import { audit, consumerTable, kept, queue, recomputedMark, row, waived } from '../parts/lists.js';
import { quotaBadges, quotaCard } from '../parts/usage.js';
import { elsewhere, quota } from './quota.js';

const TONES = { Admitted: 'waived', Waiting: 'waiting', Terminating: 'trouble' };

const stateBadge = state => badge(TONES[state] ?? 'plain', state);

const steps = sentences => sentences.length > 0 && h('ul.steps', sentences.map(text => h('li', text)));

function shortfall({ bindingQuota, shortfall: lacks }) {
  if (!lacks.length) return null;
  const line = ({ resource, requested, used, hard, shortBy }) =>
    ({ key: resource, head: resource, cells: [figure(requested), figure(used), figure(hard), figure(shortBy, 'waiting')] });
  return section('shortfall', ['What is short', bindingQuota && [' in ', link(bindingQuota)]], recomputedMark(),
    table(['Resource', 'Asked for', 'Used', 'Limit', 'Short by'], lacks.map(line)));
}

function price({ price: costs, pricing }) {
  return section('price', 'Price', costs.some(cost => cost.source === 'Recomputed') && recomputedMark(),
    h('div.card.padded', amounts(costs) || h('p', 'Nothing.'), steps(pricing.items)),
    pager('pricing', pricing));
}

function claim({ phase, size, storageClass, accessModes, volumeMode, rendering, holders, protected: isProtected }) {
  const facts = {
    Phase: phase,
    Size: size.text,
    Class: storageClass ?? 'None',
    Modes: [...accessModes, volumeMode].filter(Boolean).join(', '),
    Rendering: rendering?.steps.join(' ') ?? 'Tollgate did not render it.',
    'Held by': holders.join(', ') || 'Nothing',
    Deletion: isProtected && 'Waits for its holders',
  };
  return section('claim', 'Claim', null, h('div.card.padded', h('dl.facts',
    Object.entries(facts).filter(([, value]) => value).map(([name, value]) => [h('dt', name), h('dd', value)]))));
}

function members({ object, members: page }) {
  if (page.total === 1 && keyOf(page.items[0]) === keyOf(object)) return null;
  return listing('members', 'Its pods and claims', page, one => row(one, null, h('span.end', stateBadge(one.state)), amounts(one.price)));
}

function workload(data) {
  const { answer: { remedies }, consumers, quotas, remarks, opened } = data;
  const remark = one => h('li', h('b', one.reason, h('span.quiet', ` on ${one.object.name}`)), h('p', sentence(one.message)));
  return {
    body: h('div.columns',
      h('div.stack',
        shortfall(data),
        remedies.length > 0 && section('remedies', 'What would let it start', null, h('ul.card.rows', remedies.map(one => h('li', remedy(one))))),
        price(data),
        data.claim && claim(data.claim),
        consumers.total > 0 && section('consumers', 'The largest consumers', null, consumerTable(consumers.items), elsewhere(data.usedElsewhere)),
        members(data),
        listing('remarks', 'Events', remarks, remark)),
      h('div.stack',
        queue(data.queue),
        kept(data.kept),
        waived(data.waived),
        audit(data.audit),
        section('quotas', 'Quotas that count it', null,
          quotas.total ? quotas.items.map(card => quotaCard(card, opened)) : h('p.card.empty', 'None.'),
          pager('quotas', quotas)))),
  };
}

export function explain(data, parameters) {
  const { object, state, answer } = data;
  const { preface, body } = isQuota(object) ? quota(data, parameters) : workload(data);
  const title = h('header.title',
    h('nav', h('a', { href: '#/' }, 'Overview'), ' › ', object.kind),
    h('div', h('h1', fullName(object)), isQuota(object) ? quotaBadges(data.quotas.items[0]) : [kindBadge(object), stateBadge(state)]),
    h('p', answer.reason),
    answer.doubts.map(doubt => note('plain', doubt)),
    preface);
  return [title, body];
}
