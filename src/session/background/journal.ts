// A background supervisor has no terminal. What it says waits in a file for the operator's next command.
import { appendFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '../../host/context.ts';
import { sandboxDir } from '../../host/home.ts';
import { unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';

const MAX_BYTES = 1 << 20;

function journalPath(home: string, name: string): string {
  return join(sandboxDir(home, name), 'unread.log');
}

/** A full disk must not end the supervisor. */
export function appendUnread(home: string, name: string, text: string): void {
  const path = journalPath(home, name);
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MAX_BYTES) return;
  unless(['ENOSPC', 'EDQUOT', 'ENOENT'], () => appendFileSync(path, text, { mode: 0o600 }));
}

export function showUnread({ home, log }: Context, name: string): void {
  const text = readText(journalPath(home, name));
  if (!text) return;
  rmSync(journalPath(home, name), { force: true });
  log.repeat(text);
}
