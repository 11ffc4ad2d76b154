// Keeps one view's data current, by asking every second while the tab is in sight.

import { recall, remember } from './store.js';

const PERIOD = 1000;
const TIMEOUT = 20000;
const MOST_KNOWN = 50;
const OUTDATED = 'this link is from an earlier run. Open the link that the running dashboard command printed';

let key = recall('key');
/** This tab's key came with its link, and has not worked yet. Until it has, other tabs know nothing of it. */
let untried = false;
let stop = () => {};
/** The last data of each view, the latest last. */
const known = new Map();

/** Takes the key out of the printed link, so that it is not left in the address bar to be copied. */
export function takeKey() {
  const found = /^#key=(\w+)$/.exec(location.hash);
  if (!found) return;
  [key, untried] = [found[1], true];
  history.replaceState(null, '', '#/');
}

export async function request(path, { signal, tag } = {}) {
  const answer = await fetch(path, { headers: { authorization: `Bearer ${key}`, ...(tag && { 'if-none-match': tag }) }, signal });
  if (answer.status !== 401 && untried) {
    untried = false;
    remember('key', key);
  }
  // Another tab may have opened a newer link.
  if (answer.status === 401 && !untried) key = recall('key') ?? key;
  return answer;
}

function keep(path, data) {
  known.delete(path);
  known.set(path, data);
  if (known.size > MOST_KNOWN) known.delete(known.keys().next().value);
}

/** Calls `listener` after each answer with `{data, failure}`. A failure leaves the last data. Ends the previous feed. */
export function follow(path, listener) {
  stop();
  const ended = new AbortController();
  let timer, tag;
  stop = () => {
    ended.abort();
    clearTimeout(timer);
  };

  async function refresh() {
    const answer = await request(path, { tag, signal: AbortSignal.any([ended.signal, AbortSignal.timeout(TIMEOUT)]) });
    if (answer.status === 304) return null;
    if (answer.ok) {
      keep(path, await answer.json());
      tag = answer.headers.get('etag');
      return null;
    }
    return { status: answer.status, message: answer.status === 401 && untried ? OUTDATED : (await answer.text()).trim() };
  }

  async function ask() {
    const failure = await refresh().catch(() => ({ status: 0 }));
    if (ended.signal.aborted) return;
    timer = setTimeout(askInSight, PERIOD);
    listener({ data: known.get(path), failure });
  }

  function askInSight() {
    if (document.hidden) document.addEventListener('visibilitychange', ask, { once: true, signal: ended.signal });
    else ask();
  }

  ask();
}
