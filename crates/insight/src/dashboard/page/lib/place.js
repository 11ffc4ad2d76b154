// The reader's place: how far the page is scrolled, and what has the focus. It outlasts the elements that it names.

const main = document.getElementById('view');

const rowOf = element => element.closest('li, tr, article')?.dataset.key;
const itemsIn = section => [...section.querySelectorAll('[data-item]')];

/** The last link in the view that had the focus. A browser drops the focus when the address changes. */
let focus = null;

document.addEventListener('focusin', ({ target }) => {
  const section = target !== main && main.contains(target) && (target.closest('section') ?? main);
  focus = section && { section: section.id, row: rowOf(target), text: target.textContent, index: itemsIn(section).indexOf(target) };
});
document.addEventListener('pointerdown', ({ target }) => {
  if (!target.closest('a, button')) focus = null;
});

export const place = () => ({ top: scrollY, focus });

/** The same link or, if its row has gone, the item that has taken its place. */
function find({ section: id, row, text, index }) {
  const section = document.getElementById(id) ?? main;
  const same = [...section.querySelectorAll('a, button')].find(one => rowOf(one) === row && one.textContent === text);
  const items = itemsIn(section);
  return same ?? items[Math.max(0, Math.min(index, items.length - 1))];
}

/** Gives back a focus that was lost. */
export function keepFocus() {
  if (focus && document.activeElement === document.body) find(focus)?.focus({ preventScroll: true });
}

export function returnTo({ top, focus: earlier }) {
  scrollTo(0, top);
  ((earlier && find(earlier)) || main).focus({ preventScroll: true });
}
