// Numbers and times as people read them. Quantities come from the server as text.

export const number = value => value.toLocaleString('en');

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;

const ORDINALS = new Intl.PluralRules('en', { type: 'ordinal' });

export const ordinal = value => number(value) + ({ one: 'st', two: 'nd', few: 'rd' }[ORDINALS.select(value)] ?? 'th');

export const now = () => Date.now() / 1000;

/** How long ago a Unix time was, in its two largest units. */
export function age(since) {
  const seconds = Math.max(0, Math.floor(now() - since));
  const [minutes, hours, days] = [60, 3600, 86400].map(unit => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

export const clock = time => new Date(time * 1000).toLocaleTimeString([], { timeStyle: 'short' });

export const sentence = text => text.charAt(0).toUpperCase() + text.slice(1);
