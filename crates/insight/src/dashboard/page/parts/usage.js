// A quota's limits as bars, and their use over time.

import { h } from '../lib/dom.js';
import { clock, count, now, number, sentence } from '../lib/words.js';
import { badge, itemLink, keyOf, link, note } from './basics.js';

const SORTS = [['vm', 'VMs'], ['pod', 'Pods'], ['claim', 'Claims']];

export const legend = () =>
  h('ul.legend', [...SORTS, ['waiting', 'Waiting']].map(([tone, name]) => h(`li.${tone}`, name)));

const usedOf = limit => limit.used?.value ?? 0;

/** Rounded down, so that 100% means full. */
const percent = (value, hard) => `${Math.floor((100 * value) / hard + 1e-9)}%`;

/** What is used, by sort, then as much of what waits as there is room for. */
function bar(limit) {
  const { resource, hard, parts, wanted } = limit;
  const used = usedOf(limit);
  const whole = Math.max(hard.value, used) || 1;
  // The total is the leader's, and the parts are those in sight. The rest is grey.
  const seen = parts.reduce((sum, [, value]) => sum + value, 0);
  const pieces = [
    ...parts.map(([sort, value]) => [sort, seen > used ? (value * used) / seen : value]),
    ['plain', used - seen],
    ['waiting', Math.min(wanted, whole - used)],
  ];
  const meter = {
    role: 'meter',
    'aria-label': resource,
    'aria-valuemax': whole,
    'aria-valuenow': used,
    'aria-valuetext': `${limit.used?.text ?? 'unknown'} of ${hard.text}`,
  };
  return h('div.bar', meter, pieces.filter(([, value]) => value > whole / 1000).map(([tone, value]) =>
    h(`span.${tone}`, { 'data-key': tone, style: `width: ${((100 * value) / whole).toFixed(2)}%;` })));
}

const peakOf = limit => Math.max(0, ...limit.history.map(([, value]) => value));

/** A step chart from `opened` to now, under a dashed line at the limit. */
function trace(limit, opened) {
  const { history, hard, parts } = limit;
  const [span, top] = [Math.max(1, now() - opened), Math.max(hard.value, peakOf(limit)) || 1];
  const x = time => Math.min(100, (100 * (time - opened)) / span).toFixed(1);
  const y = value => (100 - (100 * value) / top).toFixed(1);
  const line = history.map(([time, value], index) => (index ? `H${x(time)}V${y(value)}` : `M${x(time)} ${y(value)}`)).join('');
  const [tone] = parts.reduce((most, part) => (part[1] > most[1] ? part : most), ['plain', 0]);
  return h(`svg.trace.${tone}`, { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
    h('path.ceiling', { d: `M0 ${y(hard.value)}H100` }),
    line && [h('path.area', { d: `${line}H100V100H${x(history[0][0])}Z` }), h('path.level', { d: `${line}H100` })]);
}

function gauge(limit, ...more) {
  const { resource, used, hard, waived, kept } = limit;
  const tone = usedOf(limit) > hard.value ? 'trouble' : used?.value === hard.value ? 'waiting' : null;
  const title = `${used?.exact ?? 'Not counted yet'} of ${hard.exact}, ${limit.source.toLowerCase()}`;
  return h('div.limit', { 'data-key': resource },
    h('span', resource, waived && h('small.waived.toned', ` +${waived.text} waived`),
      kept && h('small.waiting.toned', { title: 'Kept for pods that replace others' }, ` +${kept.text} kept`)),
    h('span.figures', { title }, h(tone ? `b.toned.${tone}` : 'b', used?.text ?? '?'), h('span.quiet', ` / ${hard.text}`)),
    bar(limit),
    more);
}

export function quotaBadges(card) {
  const { quota, namespaceCount, partial, strict, audit, enforced, waiting, wouldHold } = card;
  const isShared = quota.kind === 'SharedQuota';
  return [
    !quota.namespace && badge('accent', `${isShared ? 'Shared' : 'Cluster'} · ${partial ? 'this namespace and others' : count(namespaceCount, 'namespace')}`),
    isShared && quota.namespace && badge('plain', 'Default'),
    strict && badge('plain', 'Strict'),
    audit ? badge('trouble', wouldHold ? `Audit · would keep out ${number(wouldHold)}` : 'Audit') : enforced === false && badge('trouble', 'Not enforced'),
    waiting > 0 && badge('waiting', `${number(waiting)} waiting`),
  ];
}

export const problems = card =>
  card.problems.filter(({ reason }) => reason !== 'Audit').map(({ message }) => note('trouble', sentence(message)));

export const grants = card => card.grants.map(({ name, extra, from, until }) => {
  const added = extra.map(({ resource, amount }) => `${amount.text} ${resource}`).join(', ');
  const at = time => new Date(time).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' });
  return note('accent', `Grant ${name} adds ${added}${from ? ` from ${at(from)}` : ''} until ${at(until)}.`);
});

export function quotaCard(card, opened) {
  const { quota, bars, limitCount } = card;
  return h('article.card.padded', { 'data-key': keyOf(quota) },
    h('header', h('h3', itemLink(quota)), quotaBadges(card)),
    bars.map(limit => h('div.traced', { 'data-key': limit.resource }, gauge(limit), trace(limit, opened))),
    limitCount === 0 && h('p.quiet', 'It has no limits.'),
    limitCount > bars.length && h('p', link(quota, {}, `All ${limitCount} limits`)),
    grants(card),
    problems(card));
}

/** One limit, with room for its chart. */
export function limitCard(limit, opened) {
  const { hard, history, recomputed, source } = limit;
  const peak = history.length > 0 && hard.value > 0 && `Peak ${percent(peakOf(limit), hard.value)}`;
  const aside = recomputed ? `The pods in sight add up to ${recomputed.text}` : source === 'Recomputed' && limit.used && 'Recomputed';
  return h('article.card.padded', { 'data-key': limit.resource },
    gauge(limit, h('figure.chart', trace(limit, opened),
      h('figcaption', h('span', clock(opened)), h('span', [peak, aside].filter(Boolean).join(' · ')), h('span', 'Now')))));
}
