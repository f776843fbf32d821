import { basename, dirname, join, relative } from 'node:path';
import { errorMessage, unless } from '../../shared/errors.ts';
import { gitConfigText } from '../../shared/git/config-text.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable, shellWord } from '../../shared/text.ts';
import { statAt, textAt } from '../../untrusted/absolute.ts';
import { makeLink, moveAside, type SandboxState, unlockFolder, writeFileAtomic } from '../../untrusted/index.ts';
import { type GitSetting, parseGitConfig } from '../git/config.ts';

const MAX_KEYS_NAMED = 8;

/** Makes what the agent planted inert. Nothing is deleted, and each message says how to undo it. */
export class Disarmer {
  sandbox: SandboxState = 'running';
  private readonly fixedFolders: string[];
  private readonly tell: (text: string) => void;

  /** `fixedFolders` are mount points, which the agent cannot replace. */
  constructor(fixedFolders: string[], tell: (text: string) => void) {
    this.fixedFolders = [...fixedFolders].sort((a, b) => b.length - a.length);
    this.tell = tell;
  }

  /** `why` completes a sentence that begins with the path. `replace` puts something in its place. */
  setAside(path: string, why: string, replace?: (root: string, name: string) => void): void {
    const root = this.fixedFolders.find((folder) => isWithin(folder, dirname(path)));
    if (!root) return;
    const name = relative(root, path);
    // Unguessable, or the agent could put a folder in the way.
    const suffix = `.set-aside-${Math.random().toString(36).slice(2, 8)}`;
    const aside = join(dirname(name), basename(name).slice(0, 60) + suffix);
    try {
      unlockFolder(root, dirname(name));
      const moved = moveAside(root, name, { root, path: aside }, this.sandbox);
      replace?.(root, name);
      // Otherwise `git add -A` would commit it under its new name.
      if (
        statAt(join(root, aside))?.kind === 'folder' &&
        !statAt(join(root, aside, '.gitignore')) &&
        !/(^|\/)\.git\//.test(path)
      )
        unless(['EACCES'], () => this.ignoreAll(root, aside));
      const undo = `To restore it once the sandbox has ended: mv ${shellWord(join(root, aside))} ${shellWord(path)}`;
      if (moved || replace) this.tell(printable(`${path} ${why}.${moved ? ` It is set aside. ${undo}` : ''}`));
    } catch (error) {
      this.tell(printable(`${path} ${why}, and could not be set aside: ${errorMessage(error)}. Run no git there yet.`));
    }
  }

  private ignoreAll(root: string, folder: string): void {
    if (this.sandbox === 'stopped' || process.platform === 'linux')
      writeFileAtomic(root, join(folder, '.gitignore'), '*\n', this.sandbox);
  }

  restoreLink(path: string, text: string): void {
    this.setAside(path, 'was changed, and is a link to its protected target again', (root, name) =>
      makeLink(root, name, text, this.sandbox),
    );
  }

  /** Leaves a git config with only the settings that `keeps` accepts. */
  filterConfig(path: string, keeps: (setting: GitSetting) => boolean): void {
    if (!statAt(path)) return;
    const text = textAt(path);
    const { settings, whole } = parseGitConfig(text ?? '');
    const dropped = [...new Set(settings.filter((setting) => !keeps(setting)).map(([key]) => key))];
    if (text !== undefined && whole && dropped.length === 0) return;
    const what = dropped.length > 0 ? `sets ${dropped.slice(0, MAX_KEYS_NAMED).join(', ')}` : 'cannot be checked';
    const kept = settings.filter((setting) => keeps(setting) && !setting.join().includes('\0'));
    this.setAside(
      path,
      `${what}, so git on the host could run a program. A copy with the rest takes its place`,
      (root, name) => writeFileAtomic(root, name, gitConfigText(kept), this.sandbox),
    );
  }
}
