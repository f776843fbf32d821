// When the host replaces or deletes a path, the kernel drops every mount on it.
import { join } from 'node:path';
import { isWithin } from '../../shared/paths.ts';
import { printable } from '../../shared/text.ts';
import type { Baseline } from '../../store/schemas/baseline.ts';
import { statAt } from '../../untrusted/absolute.ts';
import type { Guards } from '../guards.ts';
import { hasIdentity, identityOf } from './baseline.ts';

export type Protection = 'read-only' | 'pinned' | 'hidden';

export interface MountOperator {
  /** For what only the host can cause. No flood of warnings may hide it. */
  alarm(text: string): void;
  /** A hidden file has become readable. Says what was done about it. */
  exposed(): string;
  /** Mounts a path again, where the engine can. */
  protectAgain(path: string, protection: Protection): boolean;
}

export class MountWatch {
  /** The paths that were writable for a time, however short. */
  readonly replaced = new Set<string>();
  /** Of those, the ones that still are. */
  private readonly unmounted = new Set<string>();
  private readonly seenMissing = new Set<string>();
  private readonly identities: Map<string, string | undefined>;
  private readonly guards: Guards;
  private readonly operator: MountOperator;

  constructor(guards: Guards, { mounted }: Baseline, operator: MountOperator) {
    const parentsFirst = Object.entries(mounted).sort(([a], [b]) => a.length - b.length);
    this.identities = new Map(parentsFirst.map(([path, { identity }]) => [path, identity]));
    this.guards = guards;
    this.operator = operator;
  }

  /** `isSpared`: it was replaced when the agent could no longer use that. */
  check(isSpared: (path: string) => boolean): void {
    for (const [path, identity] of this.identities) {
      if (this.unmounted.has(path) || this.isSealed(path)) continue;
      const now = identityOf(path);
      if (now === undefined) this.seenMissing.add(path);
      // What is only gone gives the agent nothing. Whatever comes in its place counts as a replacement.
      if (now !== undefined && !hasIdentity(path, identity) && !isSpared(path)) this.lost(path, now);
    }
  }

  /** Below a mount that still holds, the host may change what it likes. */
  isSealed(path: string): boolean {
    const { readOnly, masked, copied } = this.guards;
    const covers = (folder: string): boolean =>
      folder !== path && isWithin(folder, path) && !this.unmounted.has(folder);
    return readOnly.some((it) => covers(it.path)) || masked.some((it) => covers(it.path)) || copied.some(covers);
  }

  private lost(path: string, identity: string): void {
    const { operator } = this;
    const protection = this.protectionOf(path);
    const isMounted = statAt(path)?.kind !== 'link' && operator.protectAgain(path, protection);
    const isReplacedAgain = identityOf(path) !== identity;
    const isMended = isMounted && !isReplacedAgain;
    this.replaced.add(path);
    // The next check meets the newer file.
    if (isReplacedAgain && protection !== 'hidden') return;
    if (isMended) this.identities.set(path, identity);
    else this.unmounted.add(path);
    if (protection === 'hidden') {
      const state = isMended
        ? 'is hidden again, but the agent may have read it first'
        : 'is no longer hidden from the agent';
      operator.alarm(
        printable(`${path} was replaced on the host, and ${state}. ${operator.exposed()} Restart the sandbox.`),
      );
    } else if (isMended && this.seenMissing.delete(path) && this.isReported(path)) {
      operator.alarm(
        printable(`${path} was deleted on the host and is back, read-only. The agent could have written it.`),
      );
    } else if (!isMended) {
      const effect = 'is no longer read-only in the sandbox. Changes to it are shown at exit';
      operator.alarm(
        printable(`${path} was replaced on the host, so it ${effect}. Restart the sandbox to protect it again.`),
      );
    }
  }

  /** A git config is missing for a moment while a guard replaces it, and has a check of its own. */
  private isReported(path: string): boolean {
    return this.guards.readOnly.some((it) => it.path === path && it.role !== 'config');
  }

  private protectionOf(path: string): Protection {
    const { masked, copied, readOnly } = this.guards;
    if (masked.some((it) => it.path === path)) return 'hidden';
    if (!copied.includes(path)) return readOnly.some((it) => it.path === path) ? 'read-only' : 'pinned';
    const secrets = [join(path, '.secrets'), ...masked.map((it) => it.path).filter((it) => isWithin(path, it))];
    return secrets.some((it) => statAt(it)) ? 'hidden' : 'read-only';
  }
}
