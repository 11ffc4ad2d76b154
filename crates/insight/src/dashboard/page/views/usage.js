// One month's resource-hours, as a chart of days for each namespace, quota or value of a label.

import { h } from '../lib/dom.js';
import { request } from '../lib/feed.js';
import { amended, current } from '../lib/route.js';
import { count, sentence } from '../lib/words.js';
import { note, pager, section, tabs } from '../parts/basics.js';

const hours = value => value.toLocaleString('en', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

/** So many months after a date, as `2027-01`. */
function month(date, after = 0) {
  const first = new Date(date);
  first.setUTCMonth(first.getUTCMonth() + after);
  return first.toISOString().slice(0, 7);
}

/** A column for each day, in front of one for its limit. */
function chart({ group, unit, hours: used, peak, reclaimableHours, limitHours, days }) {
  const top = Math.max(...days.flat()) || 1;
  const columns = part =>
    days.map((day, index) => (day[part] > 0 ? `M${index + 0.12} 100v${(-Math.max(1.5, (100 * day[part]) / top)).toFixed(1)}h0.76V100z` : '')).join('');
  const facts = [
    peak != null && `Peak ${hours(peak)}`,
    limitHours && `${Math.max(0, Math.round(100 * (1 - used / limitHours)))}% idle`,
    reclaimableHours > 0 && `${hours(reclaimableHours)} reclaimable`,
  ];
  return h('article.card.padded', { 'data-key': group },
    h('header', h('h3', group), h('span', h('b', hours(used)), h('span.quiet', unit === 'count' ? ' hours' : ` ${unit} × hours`))),
    h('figure.chart',
      h('svg.trace.accent', { viewBox: `0 0 ${days.length} 100`, preserveAspectRatio: 'none', role: 'img', 'aria-label': `Hours of ${group} by day` },
        h('path.room', { d: columns(1) }), h('path.days', { d: columns(0) })),
      h('figcaption', h('span', '1'), h('span', facts.filter(Boolean).join(' · ')), h('span', days.length))));
}

async function download(button) {
  const answer = await request(`/api/csv?${new URLSearchParams(current().parameters)}`).catch(() => null);
  if (!answer?.ok) return;
  const href = URL.createObjectURL(new Blob([await answer.json()], { type: 'text/csv' }));
  h('a', { href, download: `tollgate-usage-${button.dataset.month}.csv` }).click();
  URL.revokeObjectURL(href);
}

document.addEventListener('click', ({ target }) => target.id === 'csv' && download(target));
document.addEventListener('change', ({ target }) => {
  if (target.id === 'label') location.hash = amended({ by: target.value && `label:${target.value.trim()}`, charts: '' });
});

export function usage({ from, resources, resource, charts, gaps, unobservedHours, warnings }, { by = 'namespace' }) {
  const to = (after, text) =>
    h('a.button', { href: amended({ month: month(from, after), charts: '' }), 'aria-disabled': month(from, after) > month(Date.now()) && 'true' }, text);
  const label = { id: 'label', placeholder: 'Or by label', 'aria-label': 'By label', value: by.startsWith('label:') && by.slice(6) };
  const name = new Date(from).toLocaleDateString('en', { month: 'long', year: 'numeric', timeZone: 'UTC' });
  return [
    h('header.title',
      h('nav', h('a', { href: '#/' }, 'Overview'), ' › Usage'),
      h('div', h('h1', name), to(-1, 'Earlier'), to(1, 'Later'),
        tabs('Groups', [['By namespace', 'namespace'], ['By quota', 'quota']].map(([text, group]) => [text, { by: group, charts: '' }, group === by])),
        h('input.button', label),
        h('button.button', { id: 'csv', type: 'button', 'data-month': month(from) }, 'Download CSV')),
      gaps.length > 0 && note('plain', `Nothing is counted for ${hours(unobservedHours)} hours that nobody observed, in ${count(gaps.length, 'gap')}.`),
      warnings.map(text => note('waiting', sentence(text)))),
    section('charts', 'By day, in UTC', resources.length > 0 && tabs('Resources', resources.map(one => [one, { resource: one, charts: '' }, one === resource])),
      charts.total ? h('div.cards', charts.items.map(chart)) : h('p.card.empty', 'No usage is on record.'),
      pager('charts', charts)),
  ];
}
