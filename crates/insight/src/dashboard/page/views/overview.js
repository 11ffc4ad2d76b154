// The first screen, its narrower forms, and the results of a search.

import { h } from '../lib/dom.js';
import { href } from '../lib/route.js';
import { age, clock, number } from '../lib/words.js';
import { listing, pager, section } from '../parts/basics.js';
import { audit, kept, queue, row, waived } from '../parts/lists.js';
import { legend, quotaCard } from '../parts/usage.js';
import { sharing } from './sharing.js';

function tiles(totals, shown) {
  const tile = (show, tone, value, name, detail) =>
    h(`a.card.tile.${value ? tone : 'plain'}`, { href: href('overview', { show }), 'aria-current': Boolean(show) && show === shown && 'page' },
      h('b', number(value)), h('span', name), h('small', detail));
  const { quotas, full, waiting, oldest, unenforced, audits, nodes, borrowers } = totals;
  return h(nodes ? 'nav.tiles.five' : 'nav.tiles', { 'aria-label': 'Totals' },
    tile('', 'accent', quotas, quotas === 1 ? 'Quota' : 'Quotas', `${full ? number(full) : 'None'} at a limit`),
    tile('waiting', 'waiting', waiting, 'Waiting', oldest ? `Longest for ${age(Date.parse(oldest) / 1000)}` : 'Nothing at the gate'),
    nodes > 0 && tile('sharing', 'accent', nodes, 'Sharing', `${borrowers ? number(borrowers) : 'None'} borrowing`),
    tile('waived', 'waived', totals.waived, 'Waived', 'Free of charge'),
    tile('unenforced', 'trouble', unenforced, 'Not enforced', `${audits ? number(audits) : 'None'} in audit mode`));
}

function quotas({ quotas: page, opened }, otherwise) {
  if (!page.total) return otherwise && section('quotas', 'Quotas', null, h('p.card.empty', otherwise));
  return section('quotas', ['Quotas ', h('small.quiet', `with usage since ${clock(opened)}`)], legend(),
    h('div.cards', page.items.map(card => quotaCard(card, opened))),
    pager('quotas', page));
}

/** Side by side, if both have something. */
function columns(...sides) {
  const stacks = sides.filter(side => side.some(Boolean)).map(side => h('div.stack', side));
  return stacks.length > 1 ? h('div.columns', stacks) : stacks[0];
}

function body(data, { show, q, in: namespace }) {
  if (data.objects) {
    const objects = listing('objects', 'VMs, pods and claims', data.objects, object => row(object));
    const found = columns([quotas(data), objects], [queue(data.queue), kept(data.kept), waived(data.waived), audit(data.audit)]);
    if (namespace) return [h('h1', h('span.quiet', 'Namespace '), namespace), found ?? h('p.card.empty', 'Nothing is here.')];
    return found ?? h('p.card.empty', `Nothing matches “${q}”.`);
  }
  const waits = () => [queue(data.queue, 'Nothing waits.'), kept(data.kept)];
  const waivers = () => waived(data.waived, 'Nothing is waived at present.');
  switch (show) {
    case 'waiting': return waits();
    case 'sharing': return sharing(data.trees);
    case 'waived': return waivers();
    case 'unenforced': return columns([quotas(data, 'Every quota is enforced.')], [audit(data.audit)]);
    default: return columns([quotas(data, 'There are no quotas yet.')], [waits(), waivers(), audit(data.audit)]);
  }
}

export const overview = (data, parameters) => [tiles(data.totals, parameters.show), body(data, parameters)];
