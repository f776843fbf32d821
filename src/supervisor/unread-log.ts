// A background supervisor has no terminal. What it says waits in a file for the operator's next command.

import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { unless } from '../shared/errors.ts';
import { readText, removeTree } from '../shared/files.ts';
import { IN_SANDBOX, sandboxDir } from '../store/layout.ts';
import { DISK_FULL, spendReserve } from '../store/reserve.ts';

const MAX_BYTES = 1 << 20;
const MAX_PEEKED_LINES = 10;
/** How many pieces of the disk reserve stay unspent, for the report at exit and for the commands that clean up. */
const KEPT_FOR_THE_END = 2;

function unreadLogPath(home: string, name: string): string {
  return join(sandboxDir(home, name), IN_SANDBOX.unreadLog);
}

/** On a full disk it spends the reserve, and holds in memory what still does not fit. */
export class UnreadLog {
  private readonly home: string;
  private readonly path: string;
  private backlog = '';

  constructor(home: string, name: string) {
    this.home = home;
    this.path = unreadLogPath(home, name);
  }

  append(text: string): void {
    if (this.backlog.length < MAX_BYTES) this.backlog += text;
    this.flush(KEPT_FOR_THE_END);
  }

  /** Writes what is held in memory. By default it may spend the whole reserve, which is safe once the sandbox has stopped. */
  flush(keep = 0): void {
    const append = (): boolean => {
      const size = statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
      if (size <= MAX_BYTES) unless(['ENOENT'], () => appendFileSync(this.path, this.backlog, { mode: 0o600 }));
      return true;
    };
    while (this.backlog !== '' && !unless(DISK_FULL, append)) if (!spendReserve(this.home, keep)) return;
    this.backlog = '';
  }
}

export function showUnread({ home, log }: Context, name: string): void {
  const text = readText(unreadLogPath(home, name));
  if (!text) return;
  removeTree(unreadLogPath(home, name));
  log.replay(text);
  if (Buffer.byteLength(text) > MAX_BYTES)
    log.warn('Those messages filled the 1 MiB that sandy keeps, so any later ones were dropped.');
}

/** Shows the end of it, and leaves it for the command that attaches or stops. */
export function peekAtUnread({ home, log }: Context, name: string): void {
  const lines = readText(unreadLogPath(home, name))?.match(/.*\n/g) ?? [];
  log.replay(lines.slice(-MAX_PEEKED_LINES).join(''));
}
