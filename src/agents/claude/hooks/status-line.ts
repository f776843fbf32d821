import { text } from 'node:stream/consumers';
import { asObject, parseObject } from '../../../shared/json.ts';
import { printable } from '../../../shared/text.ts';

/** Claude Code's status line: the model, its effort and how full its context is. */
export async function main(): Promise<number> {
  const status = parseObject(await text(process.stdin)) ?? {};
  const { display_name, id } = asObject(status.model);
  const [model, effort] = [display_name ?? id, asObject(status.effort).level];
  const used = asObject(status.context_window).used_percentage;
  const parts = [model, typeof effort === 'string' && `effort: ${effort}`, `${Math.round(Number(used)) || 0}% ctx`];
  process.stdout.write(`${typeof model === 'string' ? printable(parts.filter(Boolean).join(' · ')) : 'sandy'}\n`);
  return 0;
}
