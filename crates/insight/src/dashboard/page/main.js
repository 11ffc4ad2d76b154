// Ties the address to a feed, and the feed to a view.

import { h, show, visible } from './lib/dom.js';
import { follow, takeKey } from './lib/feed.js';
import { startKeys } from './lib/keys.js';
import { keepFocus, place, returnTo } from './lib/place.js';
import { current, href } from './lib/route.js';
import { startTheme } from './lib/theme.js';
import { sentence } from './lib/words.js';
import { note, unseen } from './parts/basics.js';
import { explain } from './views/explain.js';
import { overview } from './views/overview.js';
import { usage } from './views/usage.js';

const VIEWS = { overview, explain, usage };
const [main, notices, search, source, state] =
  ['view', 'notices', 'search', 'source', 'state'].map(id => document.getElementById(id));

/** The object whose page is shown. Paging and searching do not change it. */
let shown;
/** The step of the browser's history that is shown, and where the reader was when each was left. */
let step;
const places = new Map();
/** Settles once the present address has had its first answer. */
let arrival;

function showState(failure, data) {
  const [word, tone, why] =
    failure?.status === 0 ? ['Offline', 'trouble', 'The dashboard command does not answer. Is it still running?']
    : failure?.status === 401 ? ['Locked', 'trouble', failure.message]
    : failure?.status >= 500 ? ['Stale', 'waiting', failure.message]
    : data?.stale ? ['Stale', 'waiting', 'The cluster does not answer, so this may be out of date']
    : ['Live', 'waived', null];
  state.className = tone;
  show(state, word);
  show(notices, why && note(tone, sentence(why)), data?.notes.map(text => note('waiting', sentence(text))));
  main.classList.toggle('old', word !== 'Live');
  if (data) show(source, data.source);
}

function arrive(subject, title) {
  if (!history.state) history.replaceState(Math.random(), '');
  const earlier = history.state !== step && places.get(history.state);
  document.title = visible(title ? `${title} · Tollgate` : 'Tollgate');
  if (shown && document.activeElement !== search && (earlier || subject !== shown)) returnTo(earlier || { top: 0 });
  [shown, step] = [subject, history.state];
}

function content(view, parameters, { data, failure }) {
  const instead = text => h('p.card.empty', sentence(text), '. ', h('a', { href: '#/' }, 'Go to the overview'));
  if ([400, 404].includes(failure?.status)) return instead(failure.message);
  if (data) return [VIEWS[view](data, parameters), unseen(data.unseen)];
  return failure?.status !== 401 && instead('this view could not be loaded');
}

function navigate() {
  takeKey();
  places.set(step, place());
  const { view, parameters } = current();
  const { kind, namespace, name, q = '' } = parameters;
  if (search.value !== q) search.value = q;
  const { promise, resolve } = Promise.withResolvers();
  arrival = promise;
  follow(`/api/${view}?${new URLSearchParams(parameters)}`, answer => {
    showState(answer.failure, answer.data);
    show(main, content(view, parameters, answer));
    arrive([view, kind, namespace, name, parameters.in].join('/'), name);
    keepFocus();
    resolve();
  });
}

search.addEventListener('input', () => {
  // A whole search is one step for Back.
  history[current().parameters.q ? 'replaceState' : 'pushState'](null, '', href('overview', { q: search.value }));
  navigate();
});
addEventListener('hashchange', navigate);
startTheme();
history.scrollRestoration = 'manual';
startKeys(() => arrival);
navigate();
