// Rows about objects: who waits, who is spared, and who uses a quota.

import { h } from '../lib/dom.js';
import { age, number, ordinal, sentence } from '../lib/words.js';
import { amounts, itemLink, keyOf, kindBadge, link, listing } from './basics.js';

const isMachine = object => object?.kind.startsWith('VirtualMachine');

/** Headed by the object, or by its VM if it is a launcher. */
export function row(object, workload, end, ...content) {
  const head = isMachine(workload) && object.name.startsWith('virt-launcher-') ? workload : object;
  return h('li', { 'data-key': keyOf(object) }, h('div.line', kindBadge(head), itemLink(head), end), content);
}

export const recomputedMark = () =>
  h('span.quiet', { title: 'Worked out here, from what you can read. The leader has not published it.' }, ' (recomputed)');

/** The leader's reason, put briefly where this view agrees with it. */
function reason({ reason: why, recomputed, quota, shortfall }) {
  const mark = why.source === 'Recomputed' && recomputedMark();
  if (recomputed || why.code !== 'QuotaExceeded' || !quota) {
    return [h('p', sentence(why.message), mark), recomputed && h('p', sentence(recomputed.message), recomputedMark())];
  }
  return shortfall.map(({ resource, requested, hard, shortBy }) =>
    h('p', { title: why.message }, 'Needs ', h('b', requested.text), ` ${resource}; `, link(quota),
      requested.value > hard.value ? [' allows only ', h('b', hard.text)] : [' is ', h('b', shortBy.text), ' short'], mark));
}

function waitRow(wait) {
  const { pod, workload, since, place } = wait;
  const rank = place && h('span.quiet', { title: "Its place in that quota's line" }, `${ordinal(place.position)} of ${number(place.of)} · `);
  const end = h('span.end.waiting.toned', rank, age(Date.parse(since) / 1000));
  return row(pod, workload, end, reason(wait));
}

const GROUNDS = { Migration: 'Migration', Worker: 'Disk worker', HelperClaim: 'Helper claim' };

const waiverRow = waiver =>
  row(waiver.object, waiver.workload, h('span.end.waived.toned', GROUNDS[waiver.ground] ?? waiver.ground),
    h('p', sentence(waiver.message)), amounts(waiver.amounts));

const auditRow = ({ object, workload, refused, quota, message }) =>
  row(object, workload, h('span.end.trouble.toned', refused ? 'Refused' : 'Held'), h('p', link(quota), ': ', message));

export const queue = (page, otherwise) => listing('queue', 'Waiting', page, waitRow, otherwise);

export const waived = (page, otherwise) => listing('waived', 'Waived', page, waiverRow, otherwise);

export const audit = page => listing('audit', 'If audits were enforced', page, auditRow);

/** A column for each resource that any of these consumers has. */
export function consumerTable(consumers) {
  const resources = [...new Set(consumers.flatMap(one => [...one.uses, ...one.waived]).map(cost => cost.resource))].sort();
  const cell = (one, resource) => {
    const [used, spared] = [one.uses, one.waived].map(costs => costs.find(cost => cost.resource === resource)?.amount);
    return h('td', { title: used?.exact },
      used?.text ?? (!spared && h('span.quiet', '–')),
      spared && h('small.waived.toned', ` +${spared.text} waived`));
  };
  const head = one =>
    h('div.line', kindBadge(one), itemLink(one), one.workload && h('span.quiet', 'of ', link(one.workload)));
  return h('div.card.scroll', h('table',
    h('thead', h('tr', ['Object', ...resources].map(name => h('th', { scope: 'col' }, name)))),
    h('tbody', consumers.map(one => h('tr', { 'data-key': keyOf(one) }, h('td', head(one)), resources.map(name => cell(one, name)))))));
}
