// Shortcuts. Everything is also a link or a button, which Tab reaches.

import { toggleTheme } from './theme.js';

const search = document.getElementById('search');
const help = document.getElementById('keys');

const allItems = () => [...document.querySelectorAll('[data-item]')];

/** To the next or the previous item from wherever the focus is. */
function step(forwards) {
  const { activeElement: from } = document;
  const side = forwards ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  allItems().filter(item => from.compareDocumentPosition(item) & side).at(forwards ? 0 : -1)?.focus();
}

/** Gives the promise that the results of what has been typed are on the page. */
let results;

async function firstResult() {
  await results();
  if (document.activeElement === search) allItems()[0]?.focus();
}

function leave() {
  search.blur();
  location.hash = '#/';
}

function beginSearch() {
  search.focus();
  search.select();
}

const IN_SEARCH = { Escape: leave, Enter: firstResult, ArrowDown: firstResult };
const ELSEWHERE = {
  Escape: leave,
  '/': beginSearch,
  j: () => step(true),
  k: () => step(false),
  t: toggleTheme,
  '?': () => help.showModal(),
};

export function startKeys(arrival) {
  results = arrival;
  document.getElementById('show-keys').addEventListener('click', () => help.showModal());
  document.getElementById('hide-keys').addEventListener('click', () => help.close());
  document.addEventListener('keydown', event => {
    if (help.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const action = event.target === search ? IN_SEARCH[event.key] : !event.target.matches('input') && ELSEWHERE[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
