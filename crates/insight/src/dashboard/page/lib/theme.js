// The system's theme, unless the reader has chosen the other.

import { recall, remember } from './store.js';

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const button = document.getElementById('theme');
const system = () => (systemIsDark.matches ? 'dark' : 'light');

let chosen = recall('theme');

function apply() {
  const theme = chosen ?? system();
  document.documentElement.dataset.theme = theme;
  button.setAttribute('aria-pressed', theme === 'dark');
}

export function toggleTheme() {
  const other = (chosen ?? system()) === 'dark' ? 'light' : 'dark';
  chosen = other === system() ? null : other;
  remember('theme', chosen);
  apply();
}

export function startTheme() {
  systemIsDark.addEventListener('change', apply);
  button.addEventListener('click', toggleTheme);
  apply();
}
