// Ties the address to a feed, and the feed to a view.

import { h, show, visible } from './lib/dom.js';
import { follow, takeKey } from './lib/feed.js';
import { startKeys } from './lib/keys.js';
import { current, href } from './lib/route.js';
import { startTheme } from './lib/theme.js';
import { sentence } from './lib/words.js';
import { note, unseen } from './parts/basics.js';
import { explain } from './views/explain.js';
import { overview } from './views/overview.js';

const VIEWS = { overview, explain };
const [main, notices, search, source, state] =
  ['view', 'notices', 'search', 'source', 'state'].map(id => document.getElementById(id));

/** The object whose page is shown. Paging and searching do not change it. */
let shown;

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
  if (subject === shown) return;
  document.title = visible(title ? `${title} · Tollgate` : 'Tollgate');
  scrollTo(0, 0);
  if (shown && document.activeElement !== search) main.focus({ preventScroll: true });
  shown = subject;
}

function navigate() {
  takeKey();
  const { view, parameters } = current();
  const { kind, namespace, name, q = '' } = parameters;
  if (search.value !== q) search.value = q;
  follow(`/api/${view}?${new URLSearchParams(parameters)}`, ({ data, failure }) => {
    showState(failure, data);
    if ([400, 404].includes(failure?.status)) {
      show(main, h('p.card.empty', sentence(failure.message), '. ', h('a', { href: '#/' }, 'Go to the overview')));
    } else {
      show(main, data && [VIEWS[view](data, parameters), unseen(data.unseen)]);
    }
    arrive([view, kind, namespace, name].join('/'), name);
  });
}

search.addEventListener('input', () => {
  // A whole search is one step for Back.
  history[current().parameters.q ? 'replaceState' : 'pushState'](null, '', href('overview', { q: search.value }));
  navigate();
});
addEventListener('hashchange', navigate);
startTheme();
startKeys();
navigate();
