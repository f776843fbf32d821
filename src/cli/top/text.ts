// The small pieces that the dashboard's screens are made of.
import { printable } from '../../shared/text.ts';
import type { Paint } from '../terminal/styles.ts';
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from './toolkit.ts';

/** Whatever comes from a sandbox stands to the right of this, and none of sandy's words do. */
export const GUTTER = '│ ';
const BARS = '▁▂▃▄▅▆▇█';
/** Characters with no width can hide text, and a pile of marks can spill into the lines around it. */
const INVISIBLE = /(?!\u200d)\p{Cf}/gu;
const PILED = /(?<=[\p{M}\u200d]{3})[\p{M}\u200d]+/gu;

/** One line of untrusted text that can only show characters. */
export function inert(text: string): string {
  const line = printable(text.replaceAll('\t', '    '));
  return /^[ -~]*$/.test(line) ? line : line.replace(INVISIBLE, '').replace(PILED, '');
}

/** Exactly this many columns. */
export function padded(text: string, width: number): string {
  const cut = visibleWidth(text) > width ? truncateToWidth(text, width, '…').replaceAll('\x1b[0m', '') : text;
  return cut + ' '.repeat(Math.max(0, width - visibleWidth(cut)));
}

/** Untrusted text, wrapped, with the gutter before each line. */
export function quoted(text: string, width: number): string[] {
  const room = Math.max(1, width - GUTTER.length);
  return text
    .split(/\r?\n/)
    .flatMap((line) => wrapTextWithAnsi(inert(line), room))
    .map((line) => GUTTER + line);
}

/** The last values as bars. A full bar is the highest value, or `floor` if that is more, so that noise stays flat. */
export function graph(values: number[], width: number, floor: number): string {
  const shown = values.slice(-width);
  const top = Math.max(floor, ...shown);
  return shown
    .map((value) => BARS[Math.round((value / top) * (BARS.length - 1))])
    .join('')
    .padStart(width);
}

/** At most four characters, such as `999`, `1.2k` or `34M`. */
export function brief(amount: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(amount * 1.0005, 1)) / 3), 5);
  const scaled = amount / 1000 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 9.95 ? 1 : 0)}${' kMGTP'[power]?.trim()}`;
}

/** `[key, what it does]` pairs, on as many lines as they need. */
export function keyLines(keys: [string, string][], width: number, paint: Paint): string[] {
  const lines: string[] = [];
  for (const [key, does] of keys) {
    const item = `${paint('cyan', key)} ${does}`;
    const joined = `${lines.at(-1)} · ${item}`;
    if (lines.length > 0 && visibleWidth(joined) <= width) lines[lines.length - 1] = joined;
    else lines.push(item);
  }
  return lines;
}
