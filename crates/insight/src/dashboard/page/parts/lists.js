// Rows about objects: who waits, who is spared, and who uses a quota.

import { h } from '../lib/dom.js';
import { age, clock, number, ordinal, sentence } from '../lib/words.js';
import { amounts, badge, figure, itemLink, keyOf, kindBadge, link, listing, remedy, table } from './basics.js';

const isMachine = object => object?.kind.startsWith('VirtualMachine');

/** Headed by the object, or by its VM if it is a launcher. */
export function row(object, workload, end, ...content) {
  const head = isMachine(workload) && object.name.startsWith('virt-launcher-') ? workload : object;
  return h('li', { 'data-key': keyOf(object) }, h('div.line', kindBadge(head), itemLink(head), end), content);
}

export const recomputedMark = () =>
  h('span.quiet', { title: 'Worked out here, from what you can read. The leader has not published it.' }, ' (recomputed)');

/** The short answer of `explain`, or the leader's reason until that has been worked out. */
function reason({ reason: why, recomputed, answer }) {
  return [
    h('p', answer?.reason ?? sentence(why.message), why.source === 'Recomputed' && recomputedMark()),
    recomputed && h('p', sentence(recomputed.message), recomputedMark()),
    answer?.remedies.slice(0, 1).map(remedy),
  ];
}

function waitRow(wait) {
  const { pod, workload, since, place, group, quota, also = [] } = wait;
  const rank = place && h('span.quiet', { title: "Its place in that quota's line" }, `${ordinal(place.position)} of ${number(place.of)} · `);
  const end = h('span.end.waiting.toned', rank, age(Date.parse(since) / 1000));
  const marks = [
    group && badge('plain', `Group of ${number(group.size)} · ${group.name}`),
    quota && [quota, ...also].map(one => link(one, { class: 'badge waiting' })),
  ];
  return row(pod, workload, end, (group || quota) && h('div.marks', marks), reason(wait));
}

const keptRow = ({ quota, namespace, workload, amounts: costs, until }) =>
  h('li', { 'data-key': `${keyOf(quota)}/${namespace}/${workload}` },
    h('div.line', h('b', h('span.quiet', namespace, '/'), workload), h('span.end.waiting.toned', `until ${clock(Date.parse(until) / 1000)}`)),
    h('p', 'Kept in ', link(quota), ' for a pod that replaces another.'), amounts(costs));

const GROUNDS = { Migration: 'Migration', Worker: 'Disk worker', HelperClaim: 'Helper claim' };

const waiverRow = waiver =>
  row(waiver.object, waiver.workload, h('span.end.waived.toned', GROUNDS[waiver.ground] ?? waiver.ground),
    h('p', sentence(waiver.message)), amounts(waiver.amounts));

const auditRow = ({ object, workload, refused, quota, message }) =>
  row(object, workload, h('span.end.trouble.toned', refused ? 'Refused' : 'Held'), h('p', link(quota), ': ', message));

export const queue = (page, otherwise) => listing('queue', 'Waiting', page, waitRow, otherwise);

export const kept = page => listing('kept', 'Room kept for replacements', page, keptRow);

export const waived = (page, otherwise) => listing('waived', 'Waived', page, waiverRow, otherwise);

export const audit = page => listing('audit', 'If audits were enforced', page, auditRow);

/** Resources have long names. */
const MOST_RESOURCES = 4;

/** Each row is `{key, head, uses, waived}`. There is a column for each resource that any of them has. */
export function usageTable(first, rows) {
  const resources = [...new Set(rows.flatMap(({ uses, waived: free = [] }) => [...uses, ...free]).map(cost => cost.resource))].sort();
  const cell = ({ uses, waived: free = [] }, resource) => {
    const [used, spared] = [uses, free].map(costs => costs.find(cost => cost.resource === resource)?.amount);
    return [figure(used), spared && h('small.waived.toned', ` +${spared.text} waived`)];
  };
  return table([first, ...resources], rows.map(one => ({ ...one, cells: resources.map(name => cell(one, name)) })), MOST_RESOURCES);
}

export function consumerTable(consumers) {
  const head = one => h('div.line', kindBadge(one), h('span', itemLink(one), one.workload && h('span.quiet', ' of ', link(one.workload))));
  return usageTable('Object', consumers.map(one => ({ ...one, key: keyOf(one), head: head(one) })));
}
