// Keeps one view's data current, by asking every second while the tab is in sight.

import { recall, remember } from './store.js';

const PERIOD = 1000;
const TIMEOUT = 20000;

let key = recall('key');
let stop = () => {};

/** Takes the key out of the printed link, so that it is not left in the address bar to be copied. */
export function takeKey() {
  const found = /^#key=(\w+)$/.exec(location.hash);
  if (!found) return;
  key = found[1];
  remember('key', key);
  history.replaceState(null, '', '#/');
}

/** Calls `listener` after each answer with `{data, failure}`. A failure leaves the last data. Ends the previous feed. */
export function follow(path, listener) {
  stop();
  const ended = new AbortController();
  let timer, tag, data;
  stop = () => {
    ended.abort();
    clearTimeout(timer);
  };

  async function refresh() {
    const headers = { authorization: `Bearer ${key}`, ...(tag && { 'if-none-match': tag }) };
    const answer = await fetch(path, { headers, signal: AbortSignal.any([ended.signal, AbortSignal.timeout(TIMEOUT)]) });
    if (answer.status === 304) return null;
    if (answer.ok) {
      [data, tag] = [await answer.json(), answer.headers.get('etag')];
      return null;
    }
    // Another tab may have opened a newer link.
    if (answer.status === 401) key = recall('key') ?? key;
    return { status: answer.status, message: (await answer.text()).trim() };
  }

  async function ask() {
    const failure = await refresh().catch(() => ({ status: 0 }));
    if (ended.signal.aborted) return;
    timer = setTimeout(askInSight, PERIOD);
    listener({ data, failure });
  }

  function askInSight() {
    if (document.hidden) document.addEventListener('visibilitychange', ask, { once: true, signal: ended.signal });
    else ask();
  }

  ask();
}
