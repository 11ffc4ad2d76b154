// Shortcuts. Everything is also a link or a button, which Tab reaches.

import { toggleTheme } from './theme.js';

const search = document.getElementById('search');
const help = document.getElementById('keys');

function step(by) {
  const items = [...document.querySelectorAll('[data-item]')];
  const at = items.indexOf(document.activeElement);
  items[Math.max(0, Math.min(items.length - 1, at + by))]?.focus();
}

function leave() {
  search.blur();
  location.hash = '#/';
}

function beginSearch() {
  search.focus();
  search.select();
}

const IN_SEARCH = { Escape: leave, Enter: () => step(1), ArrowDown: () => step(1) };
const ELSEWHERE = {
  Escape: leave,
  '/': beginSearch,
  j: () => step(1),
  k: () => step(-1),
  t: toggleTheme,
  '?': () => help.showModal(),
};

export function startKeys() {
  document.getElementById('show-keys').addEventListener('click', () => help.showModal());
  document.getElementById('hide-keys').addEventListener('click', () => help.close());
  document.addEventListener('keydown', event => {
    if (help.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const action = (event.target === search ? IN_SEARCH : ELSEWHERE)[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
