import type { Operation } from '../scene.ts';
import { checkpoint, undo } from './checkpoints.ts';
import { approve, handoff, message, reject } from './mail.ts';
import { accept, allow, consent, pair, unpair } from './policy.ts';
import { renewalOf } from './renewal.ts';
import { headless, launchOf, prompt, startOf, stop } from './sandboxes.ts';
import { apply, branch, discard, refresh, task } from './tasks.ts';

/** An operation's place here is part of its seed. */
export const OPERATIONS: Record<string, Operation> = {
  'first launch': launchOf('first'),
  launch: launchOf('later'),
  start: startOf(false),
  'start after a crash': startOf(true),
  stop,
  prompt,
  checkpoint,
  undo,
  task,
  apply,
  handoff,
  approve,
  unpair,
  allow,
  accept,
  'renewal of claude': renewalOf('claude'),
  'renewal of codex': renewalOf('codex'),
  headless,
  refresh,
  branch,
  discard,
  reject,
  message,
  pairing: pair,
  consent,
};

/** Those whose names contain one of the words, or all. */
export function operationsNamed(words: string[]): string[] {
  const all = Object.keys(OPERATIONS);
  const unknown = words.find((word) => !all.some((name) => name.includes(word)));
  if (unknown) throw new Error(`There is no operation "${unknown}". Choose from: ${all.join(', ')}.`);
  return all.filter((name) => words.length === 0 || words.some((word) => name.includes(word)));
}
