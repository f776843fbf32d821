import { basename, dirname, join, relative } from 'node:path';
import { errorMessage, unless } from '../../shared/errors.ts';
import { gitConfigText } from '../../shared/git/config-text.ts';
import { RESTORED_LINK } from '../../shared/git/guards.ts';
import { sha256 } from '../../shared/hash.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable, shellWord } from '../../shared/text.ts';
import { STATE_DIRS } from '../../store/layout.ts';
import type { SetAside } from '../../store/schemas/pending.ts';
import type { Content, SandboxState } from '../../untrusted/index.ts';
import * as untrusted from '../../untrusted/index.ts';
import { type GitSetting, parseGitConfig, withoutSettings } from '../../workspace/git/config.ts';
import { storeAside } from '../set-aside.ts';

const MAX_KEYS_NAMED = 8;
const LOCK_TRIES = 50;
export const ASIDE_SUFFIX = /\.set-aside-\w{1,6}$/;

export interface QuarantineOptions {
  /** Mount points, which the agent cannot replace. */
  fixedFolders: string[];
  sandboxDir: string;
  /** Where `sandy --accept` finds this sandbox. */
  workspace: string;
  /** `Baseline.accepted`, which `accept` updates in place. */
  accepted: Record<string, string[]>;
  /** Called with a description of each change that was made. */
  announce(text: string): void;
  /** Called for each failure, again each time that it recurs. */
  complain(text: string): void;
}

interface Extras {
  /** Writes a replacement at the path, once the original has been moved away. */
  replace?(root: string, name: string): void;
  settings?: SetAside['settings'];
}

/**
 * Takes what the agent may have planted out of git's reach. Nothing is lost, and each message says how to restore it.
 */
export class Quarantine {
  sandbox: SandboxState = 'running';
  private readonly options: QuarantineOptions;

  constructor(options: QuarantineOptions) {
    this.options = { ...options, fixedFolders: options.fixedFolders.toSorted((a, b) => b.length - a.length) };
  }

  /** `why` completes a sentence that begins with the path. */
  setAside(path: string, why: string, { replace, settings }: Extras = {}): void {
    const { announce, complain } = this.options;
    const root = this.rootOf(path);
    if (!root || (!settings && this.isAccepted(path))) return;
    const name = relative(root, path);
    // Unguessable, or the agent could put a folder in the way.
    const suffix = `.set-aside-${Math.random().toString(36).slice(2, 8)}`;
    const aside = join(dirname(name), basename(name).slice(0, 60) + suffix);
    try {
      untrusted.unlockFolder(root, dirname(name));
      // A rename comes first, since it is quick and works on a full disk.
      const moved = untrusted.moveAside(root, name, { root, path: aside }, this.sandbox);
      try {
        replace?.(root, name);
      } finally {
        const done = moved ? ` ${replace ? 'What was there' : 'It'} is set aside.` : '';
        if (moved || replace)
          announce(printable(`${path} ${why}.${done}${this.store({ path, why, settings }, root, aside)}`));
      }
    } catch (error) {
      complain(printable(`${path} ${why}, and could not be made safe: ${errorMessage(error)}. Run no git there yet.`));
    }
  }

  restoreLink(path: string, text: string): void {
    const [target, state] = [untrusted.linkAt(path), join(this.options.sandboxDir, STATE_DIRS.git)];
    this.setAside(path, 'was changed, and is a link to its protected target again', {
      replace: (root, name) => {
        untrusted.makeLink(root, name, text, this.sandbox);
        // If git on the host made the change, the sandbox's git must not commit its reversal.
        if (target && untrusted.statAt(state))
          untrusted.writeFileAtomic(state, RESTORED_LINK + sha256(target), '', this.sandbox);
      },
    });
  }

  /** With no content, the path is only set aside. */
  restoreContent(path: string, why: string, content: Content | undefined): void {
    this.setAside(path, why, {
      replace: content && ((root, name) => untrusted.putUserContent(root, name, content, this.sandbox)),
    });
  }

  /** Leaves a git config with only the settings that `keeps` or the operator accepts. */
  filterConfig(path: string, keeps: (setting: GitSetting) => boolean): void {
    const accepted = this.options.accepted[path] ?? [];
    const stays = (setting: GitSetting): boolean => keeps(setting) || accepted.includes(sha256(setting.join('=')));
    if (!filtered(path, stays)) return;
    // Read again under the lock, or a `git config` of the user's could land in between and be lost.
    const unlock = this.lockAsGitDoes(path);
    const { text, kept = [], dropped = [] } = filtered(path, stays) ?? {};
    const keys = [...new Set(dropped.map(([key]) => key))];
    const what = keys.length > 0 ? `sets ${keys.slice(0, MAX_KEYS_NAMED).join(', ')}` : 'cannot be checked';
    if (text !== undefined) {
      this.setAside(path, `${what}, so git on the host could run a program. A copy with the rest takes its place`, {
        replace: (root, name) => {
          untrusted.writeFileAtomic(root, name, text, this.sandbox);
          unlock();
        },
        settings: { kept, dropped },
      });
    }
    unlock();
  }

  /** Writes what the operator has accepted, and from then on leaves it alone. */
  accept(path: string, content: Content | undefined): void {
    const { accepted } = this.options;
    const root = this.rootOf(path) ?? '/';
    const settings = parseGitConfig(String(content?.bytes ?? '')).settings.map((setting) => sha256(setting.join('=')));
    untrusted.putUserContent(root, relative(root, path), content, this.sandbox);
    accepted[path] = [...new Set([...(accepted[path] ?? []), untrusted.fingerprint(content) ?? 'none', ...settings])];
  }

  /**
   * Takes git's `FILE.lock`, and returns the function that releases it. The agent can hold that lock too, so after 100
   * ms this goes ahead without it.
   */
  private lockAsGitDoes(path: string): () => void {
    const root = this.rootOf(path) ?? '/';
    const name = `${relative(root, path)}.lock`;
    let isHeld = false;
    try {
      for (let tries = 0; tries < LOCK_TRIES && !isHeld; tries++) {
        isHeld = unless(['EEXIST'], () => untrusted.makeLink(root, name, 'sandy', this.sandbox) ?? true) === true;
        if (!isHeld) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
      }
    } catch {
      // Whatever keeps the lock from being made is reported if it also stops the change.
    }
    return () => {
      if (isHeld) untrusted.removeEntry(root, name, this.sandbox);
      isHeld = false;
    };
  }

  private isAccepted(top: string): boolean {
    const { accepted } = this.options;
    const isSame = (path: string): boolean =>
      accepted[path]?.includes(untrusted.fingerprint(untrusted.contentAt(path)) ?? 'none') === true;
    if (untrusted.statAt(top)?.kind !== 'folder') return isSame(top);
    if (!Object.keys(accepted).some((path) => isWithin(top, path))) return false;
    for (const { folder, entries } of untrusted.walk(top))
      if (!entries?.every((entry) => entry.isDirectory() || isSame(join(folder, entry.name)))) return false;
    return true;
  }

  /**
   * Moves the renamed entry out of the workspace, where `git add -A` would commit it and the agent could change it.
   * Returns the sentence that says how to restore it.
   */
  private store(item: Pick<SetAside, 'path' | 'why' | 'settings'>, root: string, aside: string): string {
    const { sandboxDir, workspace } = this.options;
    const byHand = ` To restore it once the sandbox has ended: mv ${shellWord(join(root, aside))} ${shellWord(item.path)}`;
    try {
      if (!storeAside(sandboxDir, item, join(root, aside))) return byHand;
      untrusted.removeTree(root, aside, this.sandbox);
      return ` To review and restore it, run in ${shellWord(workspace)}: sandy --accept`;
    } catch {
      // It is too large, or the disk is full.
      return byHand;
    }
  }

  private rootOf(path: string): string | undefined {
    return this.options.fixedFolders.find(
      (folder) => isWithin(folder, dirname(path)) && untrusted.statAt(folder)?.kind === 'folder',
    );
  }
}

/** What is left of a config with only the settings that `stays` accepts. `undefined` if that is all of it. */
function filtered(
  path: string,
  stays: (setting: GitSetting) => boolean,
): { text: string; kept: GitSetting[]; dropped: GitSetting[] } | undefined {
  if (!untrusted.statAt(path)) return undefined;
  const source = untrusted.textAt(path);
  const { settings, whole } = parseGitConfig(source ?? '');
  const dropped = settings.filter((setting) => !stays(setting));
  if (source !== undefined && whole && dropped.length === 0) return undefined;
  const kept = settings.filter((setting) => stays(setting) && !setting.join().includes('\0'));
  const edited = withoutSettings(source ?? '', stays);
  const check = parseGitConfig(edited);
  const isExact = check.whole && JSON.stringify(check.settings) === JSON.stringify(kept);
  return { text: isExact ? edited : gitConfigText(kept), kept, dropped };
}
