import { dirname, join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable } from '../../shared/text.ts';
import { linkAt, statAt, textAt } from '../../untrusted/absolute.ts';
import { follow, unlockFolder } from '../../untrusted/index.ts';
import { isHarmless, isPotent } from '../git/harmless.ts';
import type { Guards, Role } from '../guards.ts';
import { type Baseline, identityOf } from './baseline.ts';
import { Disarmer } from './disarm.ts';
import { NewRepositories } from './new-repositories.ts';
import { closingReport, hasContent } from './report.ts';

export interface Operator {
  warn(text: string): void;
  /** For what only the host can cause. No flood of warnings may hide it. */
  alarm(text: string): void;
  /** A hidden file has become readable. Says what was done about it. */
  exposed(): string;
}

const MAX_TOLD = 1000;

/** Compares the workspace with how it stood at launch, for all that mounts cannot prevent. */
export class Inspector {
  private readonly guards: Guards;
  private readonly baseline: Baseline;
  private readonly operator: Operator;
  private readonly disarmer: Disarmer;
  private readonly repositories: NewRepositories;
  private readonly told = new Set<string>();
  /** Paths whose mount the kernel has dropped. */
  private readonly unmounted = new Set<string>();

  constructor(guards: Guards, baseline: Baseline, operator: Operator) {
    const tell = (text: string): void => this.tell(text);
    this.guards = guards;
    this.baseline = baseline;
    this.operator = operator;
    this.disarmer = new Disarmer([...guards.roots, ...guards.pinned], tell);
    this.repositories = new NewRepositories({ guards, startedMs: baseline.startedMs, disarmer: this.disarmer, tell });
  }

  /** The paths whose coming, going or change calls for a `check`. */
  get watched(): string[] {
    const { absent, links, workTrees } = this.guards;
    const layouts = workTrees.flatMap((tree) =>
      ['HEAD', 'objects', 'refs', 'commondir'].map((name) => join(tree, name)),
    );
    return [...Object.keys(this.baseline.mounted), ...[...absent, ...links].map(({ path }) => path), ...layouts];
  }

  /** Quick: it looks only at paths known in advance. */
  check(): void {
    const { absent, links, readOnly, workTrees } = this.guards;
    for (const { path, role } of absent) this.checkAbsent(path, role);
    for (const { path, text } of links) {
      if (!this.isSealed(path) && linkAt(path) !== text) this.disarmer.restoreLink(path, text);
    }
    for (const [path, { identity }] of Object.entries(this.baseline.mounted)) {
      if (!this.unmounted.has(path) && !this.isSealed(path) && identityOf(path) !== identity) this.lostMount(path);
    }
    for (const { path } of readOnly.filter((it) => it.role === 'config' && this.unmounted.has(it.path))) {
      const before = this.baseline.mounted[path]?.lines ?? [];
      this.disarmer.filterConfig(path, (setting) => !isPotent(setting) || before.includes(sha256(setting.join('='))));
    }
    for (const tree of workTrees) this.repositories.checkRoot(tree);
  }

  /** Walks all that the sandbox can write. */
  async sweep(): Promise<void> {
    this.check();
    for (const folder of await this.repositories.sweep()) this.checkRebase(folder);
  }

  /** For when the sandbox has stopped. Gives the closing report, which repeats what still stands. */
  async finish(): Promise<string[]> {
    this.disarmer.sandbox = 'stopped';
    const { gitFolders } = this.guards;
    // A closed folder would hide what lies in it only until the operator opens it.
    for (const folder of gitFolders.filter((it) => statAt(it)?.kind === 'folder')) {
      unless(['EPERM'], () => unlockFolder('/', folder.slice(1)));
    }
    await this.sweep();
    return closingReport(this.guards, this.baseline, this.unmounted);
  }

  private checkAbsent(path: string, role: Role): void {
    const { links, kind } = follow('/', path);
    // A new link on the way would lead the host to a file that no check here sees.
    const detour = links[0]?.path;
    if (detour && role !== 'report') this.disarmer.setAside(detour, 'is a new link that redirects git on the host');
    else if (!kind) return;
    else if (role === 'config') this.disarmer.filterConfig(path, isHarmless);
    else if (role === 'runs') this.disarmer.setAside(path, 'is new, and would decide what git on the host runs');
    else if (hasContent(path))
      this.tell(printable(`The protected path ${path} has appeared, and the agent can write it.`));
  }

  /** When the host replaces a file, the kernel drops every mount on it. No engine can add one to a live sandbox. */
  private lostMount(path: string): void {
    this.unmounted.add(path);
    const { masked, copied } = this.guards;
    const wasHidden = copied.includes(path) || masked.some((it) => it.path === path);
    const effect = wasHidden
      ? `is no longer hidden from the agent. ${this.operator.exposed()} Restart the sandbox.`
      : 'is no longer read-only in the sandbox. Changes to it are shown at exit. Restart the sandbox to protect it again.';
    this.operator.alarm(printable(`${path} was replaced on the host, so it ${effect}`));
  }

  /** Below a mount that still holds, the host may change what it likes. */
  private isSealed(path: string): boolean {
    const { readOnly, masked, copied } = this.guards;
    const covers = (folder: string): boolean =>
      folder !== path && isWithin(folder, path) && !this.unmounted.has(folder);
    return readOnly.some((it) => covers(it.path)) || masked.some((it) => covers(it.path)) || copied.some(covers);
  }

  private checkRebase(gitFolder: string): void {
    const { path, kind } = follow(gitFolder, 'rebase-merge/git-rebase-todo');
    const changedMs = Math.max(statAt(path)?.ctimeMs ?? 0, statAt(dirname(path))?.ctimeMs ?? 0);
    if (kind !== 'file' || changedMs < this.baseline.startedMs) return;
    const commands =
      textAt(path)?.match(/^[ \t]*(exec|x)[ \t].*/gm) ?? (textAt(path) === undefined ? ['(unreadable)'] : []);
    if (commands.length === 0) return;
    const shown = commands.slice(0, 10).map((line) => `\n  ${printable(line.slice(0, 150))}`);
    this.tell(`\`git rebase --continue\` on the host would run these lines of ${printable(path)}:${shown.join('')}`);
  }

  private tell(text: string): void {
    if (this.told.has(text)) return;
    if (this.told.size < MAX_TOLD) this.told.add(text);
    this.operator.warn(text);
  }
}
