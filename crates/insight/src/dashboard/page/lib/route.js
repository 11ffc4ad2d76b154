// What is shown lives in the address's fragment, as `#/view?parameters`, so links, reloading and Back all work.

export function current() {
  const [, view, query] = /^(?:#\/(\w*))?\??(.*)$/s.exec(location.hash);
  return { view: view || 'overview', parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(view, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return `#/${view === 'overview' ? '' : view}${query && '?'}${query}`;
}

/** The present view, with some parameters changed. */
export function amended(changes) {
  const { view, parameters } = current();
  return href(view, { ...parameters, ...changes });
}
