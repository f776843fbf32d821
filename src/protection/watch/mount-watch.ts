// When the host replaces or deletes a path, the kernel drops every mount on it.
import { join } from 'node:path';
import { foldersAbove, isWithin } from '../../shared/paths.ts';
import { printable } from '../../shared/text.ts';
import type { Baseline } from '../../store/schemas/baseline.ts';
import type { Guards } from '../../store/schemas/guards.ts';
import * as untrusted from '../../untrusted/index.ts';
import { hasIdentity, identityOf } from './baseline.ts';

export type Protection = 'read-only' | 'pinned' | 'hidden';

export interface MountListener {
  /**
   * Warns of a lost mount. Only the host can cause one, so these warnings are never dropped, however many others the
   * agent provokes.
   */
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
  /** The paths that are mounted read-only or hidden. */
  private readonly sealed: Set<string>;
  private readonly guards: Guards;
  private readonly listener: MountListener;

  constructor(guards: Guards, { mounted }: Baseline, listener: MountListener) {
    const parentsFirst = Object.entries(mounted).sort(([a], [b]) => (a < b ? -1 : 1));
    this.identities = new Map(parentsFirst.map(([path, { identity }]) => [path, identity]));
    this.sealed = new Set([...guards.copied, ...[...guards.readOnly, ...guards.masked].map(({ path }) => path)]);
    this.guards = guards;
    this.listener = listener;
  }

  /**
   * Finds the paths that the host has replaced. Those for which `isSpared` holds are skipped, as when the sandbox had
   * already ended.
   */
  check(isSpared: (path: string) => boolean): void {
    for (const [path, identity] of this.identities) {
      if (this.unmounted.has(path) || this.isBelowIntactMount(path)) continue;
      const now = identityOf(path);
      if (now === undefined) this.seenMissing.add(path);
      // A path that is merely missing gives the agent nothing. Whatever appears there later counts as a replacement.
      if (now !== undefined && now !== identity && !hasIdentity(path, identity) && !isSpared(path))
        this.lost(path, now);
    }
  }

  /**
   * Whether a directory above the path is still mounted read-only or hidden. The host may then replace the path freely.
   */
  isBelowIntactMount(path: string): boolean {
    return foldersAbove(path).some((folder) => this.sealed.has(folder) && !this.unmounted.has(folder));
  }

  private lost(path: string, identity: string): void {
    const { listener } = this;
    const protection = this.protectionOf(path);
    const isMounted = untrusted.statAt(path)?.kind !== 'link' && listener.protectAgain(path, protection);
    const isReplacedAgain = identityOf(path) !== identity;
    const isMended = isMounted && !isReplacedAgain;
    this.replaced.add(path);
    // It was replaced again meanwhile. The next check deals with the newer file.
    if (isReplacedAgain && protection !== 'hidden') return;
    if (isMended) this.identities.set(path, identity);
    else this.unmounted.add(path);
    if (protection === 'hidden') {
      const state = isMended
        ? 'is hidden again, but the agent may have read it first'
        : 'is no longer hidden from the agent';
      listener.alarm(
        printable(`${path} was replaced on the host, and ${state}. ${listener.exposed()} Restart the sandbox.`),
      );
    } else if (isMended && this.seenMissing.delete(path) && this.isReported(path)) {
      listener.alarm(
        printable(`${path} was deleted on the host and is back, read-only. The agent could have written it.`),
      );
    } else if (!isMended) {
      const effect = 'is no longer read-only in the sandbox. Changes to it are shown at exit';
      listener.alarm(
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
    return secrets.some((it) => untrusted.statAt(it)) ? 'hidden' : 'read-only';
  }
}
