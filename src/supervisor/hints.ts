import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import type { Plan } from '../plan/types.ts';
import { unless } from '../shared/errors.ts';
import { readRecord, replaceFile } from '../shared/files.ts';
import { sha256 } from '../shared/hash.ts';
import { IN_SANDBOX } from '../store/layout.ts';

const MAX_REMEMBERED = 100;

/** Tells the operator each of these that no earlier launch of this sandbox has told them. */
export function sayOnce({ log }: Context, { sandboxDir }: Plan, hints: readonly string[] = []): void {
  if (hints.length === 0) return;
  const record = join(sandboxDir, IN_SANDBOX.hints);
  const said = readRecord(record)?.split('\n') ?? [];
  const fresh = hints.filter((hint) => !said.includes(sha256(hint)));
  if (fresh.length === 0) return;
  for (const hint of fresh) log.info(hint);
  const all = [...said, ...fresh.map((hint) => sha256(hint))].slice(-MAX_REMEMBERED);
  // On a full disk the hint is only repeated.
  unless(['ENOSPC', 'EDQUOT'], () => replaceFile(record, all.join('\n')));
}
