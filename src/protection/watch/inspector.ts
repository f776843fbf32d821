import { dirname, join, relative } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { sha256 } from '../../shared/hash.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable } from '../../shared/text.ts';
import type { Baseline } from '../../store/schemas/baseline.ts';
import type { GuardRole, Guards } from '../../store/schemas/guards.ts';
import type { Content } from '../../untrusted/index.ts';
import * as untrusted from '../../untrusted/index.ts';
import { isHarmless, mayRunProgram } from '../git/harmless.ts';
import { isPackageFolder } from '../scan.ts';
import { ToolFileFinder } from '../tool-files.ts';
import { type MountListener, MountWatch } from './mount-watch.ts';
import { type Findings, NewRepositories } from './new-repositories.ts';
import { Originals } from './originals.ts';
import { Quarantine } from './quarantine.ts';
import { closingReport, hasContent } from './report.ts';
import type { GuardState } from './roots.ts';
import { changedTools, isUrgent, type ToolChange, toolReport, toolWarning } from './tool-changes.ts';
import { surveyTools } from './tool-survey.ts';

export interface InspectorListener extends MountListener {
  warn(text: string): void;
}

export interface Run {
  /** The workspace at launch, which names the sandbox. */
  workspace: string;
  sandboxDir: string;
  runDir: string;
  /** After a crash, if it is known: when the sandbox ended. What was made later is the operator's. */
  endedMs?: number;
}

const MAX_TOLD = 1000;
/** How long the last process of a killed sandbox may still be writing. */
const DYING_MS = 100;

/** Compares the workspace with how it stood at launch, for all that mounts cannot prevent. */
export class Inspector {
  hasSetAside = false;
  private readonly guards: Guards;
  private readonly baseline: Baseline;
  private readonly workspace: string;
  private readonly listener: InspectorListener;
  private readonly endedMs: number;
  private readonly quarantine: Quarantine;
  private readonly mounts: MountWatch;
  private readonly repositories: NewRepositories;
  private readonly told = new Set<string>();
  private readonly originals: () => Originals;
  private tools: { changes: ToolChange[]; surveyed: number } = { changes: [], surveyed: 0 };

  constructor({ guards, baseline, workspace }: GuardState, run: Run, listener: InspectorListener) {
    const tell = (text: string): void => this.tell(text);
    baseline.accepted ??= {};
    this.guards = guards;
    this.baseline = baseline;
    this.workspace = workspace ?? run.workspace;
    this.listener = listener;
    this.endedMs = run.endedMs ?? Number.POSITIVE_INFINITY;
    this.originals = () => new Originals(run.runDir, baseline.exposed ?? []);
    this.mounts = new MountWatch(guards, baseline, listener);
    this.quarantine = new Quarantine({
      fixedFolders: [...guards.roots, ...guards.pinned],
      sandboxDir: run.sandboxDir,
      workspace: this.workspace,
      accepted: baseline.accepted,
      announce: (text) => {
        this.hasSetAside = true;
        listener.warn(text);
      },
      complain: tell,
    });
    const isAfterSandboxEnded = (path: string): boolean => this.isAfterSandboxEnded(path);
    this.repositories = new NewRepositories({
      guards,
      baseline,
      quarantine: this.quarantine,
      isAfterSandboxEnded,
      tell,
    });
  }

  /** The paths whose coming, going or change calls for a `check`. */
  get watched(): string[] {
    const { absent, links, workTrees } = this.guards;
    const layouts = workTrees.flatMap((tree) =>
      ['HEAD', 'objects', 'refs', 'commondir'].map((name) => join(tree, name)),
    );
    return [...Object.keys(this.baseline.mounted), ...[...absent, ...links].map(({ path }) => path), ...layouts];
  }

  /** The quick check: it looks only at paths known in advance. */
  check(): void {
    const { absent, links, readOnly, workTrees } = this.guards;
    for (const { path, role } of absent) this.checkAbsent(path, role);
    for (const { path, text } of links) this.checkLink(path, text);
    this.checkMounts();
    const configs = readOnly.filter(({ role }) => role === 'config').map(({ path }) => path);
    this.originals().enforce(
      this.quarantine,
      (path) => configs.includes(path) || this.isAfterSandboxEnded(path, 'ctimeMs'),
    );
    for (const { path, role } of readOnly) {
      const isReplaced = this.mounts.replaced.has(path);
      if (role === 'runs' && isReplaced) this.checkReplacedHooks(path);
      if (role !== 'config' || !(isReplaced || this.baseline.exposed?.includes(path)) || this.isAfterSandboxEnded(path))
        continue;
      const before = this.baseline.mounted[path]?.lines ?? [];
      this.quarantine.filterConfig(
        path,
        (setting) => !mayRunProgram(setting) || before.includes(sha256(setting.join('='))),
      );
    }
    // The checks above may have replaced files, and each replacement needs its mount too.
    if (this.mounts.replaced.size > 0) this.checkMounts();
    for (const tree of workTrees) this.repositories.checkRoot(tree);
  }

  /** The slow check: it walks all that the sandbox can write. */
  async sweep(): Promise<void> {
    this.check();
    const finder = ToolFileFinder.forDisk(this.guards.ignoresCase === true);
    const findings = await this.repositories.sweep((name) => finder.begins(name));
    for (const folder of findings.gitFolders) this.checkRebase(folder);
    this.checkTools(finder, findings);
  }

  /** Writes a file that the operator has accepted. No check objects to it afterwards. */
  accept(path: string, content: Content | undefined): void {
    this.quarantine.accept(path, content);
    this.originals().keep(path, content);
  }

  /**
   * The last check, once the sandbox has stopped. Returns the report for the operator, which repeats each problem that
   * remains.
   */
  async finish(): Promise<string[]> {
    this.quarantine.sandbox = 'stopped';
    const { gitFolders } = this.guards;
    // The agent may have taken the permissions off a git directory, to hide its content from this check.
    for (const folder of gitFolders.filter((it) => untrusted.statAt(it)?.kind === 'folder')) {
      unless(['EPERM'], () => untrusted.unlockFolder('/', folder.slice(1)));
    }
    await this.sweep();
    const exposed = this.guards.readOnly.filter(
      ({ path, role }) => role === 'config' && this.baseline.exposed?.includes(path),
    );
    const replaced = [...this.mounts.replaced, ...exposed.map(({ path }) => path)].filter(
      (path) => !this.isAfterSandboxEnded(path),
    );
    const absent = this.guards.absent.filter(({ path }) => !this.isAfterSandboxEnded(path));
    return [
      ...closingReport({ ...this.guards, absent }, this.baseline, new Set(replaced)),
      ...toolReport(this.tools.changes, this.tools.surveyed, this.workspace),
    ];
  }

  private checkMounts(): void {
    const { exposed = [] } = this.baseline;
    // Only the host can replace a path under a mount, so unlike `isAfterSandboxEnded` this allows no time for the
    // sandbox's last writes.
    this.mounts.check((path) => exposed.includes(path) || (untrusted.statAt(path)?.birthtimeMs ?? 0) >= this.endedMs);
  }

  private checkAbsent(path: string, role: GuardRole): void {
    if (role === 'report' && !untrusted.stampAt(path)) return;
    const { links, kind } = untrusted.follow('/', path);
    // A new link on the way would lead the host to a file that no check here sees.
    const detour = role === 'report' ? undefined : links[0]?.path;
    if ((!detour && !kind) || this.isAfterSandboxEnded(detour ?? path)) return;
    if (detour) this.quarantine.setAside(detour, 'is a new link that redirects git on the host');
    else if (role === 'config') this.quarantine.filterConfig(path, isHarmless);
    else if (role === 'runs') this.quarantine.setAside(path, 'is new, and would decide what git on the host runs');
    else if (hasContent(path))
      this.tell(printable(`The protected path ${path} has appeared, and the agent can write it.`));
  }

  private checkLink(path: string, text: string): void {
    if (untrusted.linkAt(path) === text || this.mounts.isBelowIntactMount(path) || this.isAfterSandboxEnded(path))
      return;
    // Nothing runs from a missing link, and the host may be deleting the whole workspace.
    if (untrusted.statAt(path) || this.quarantine.sandbox === 'stopped') this.quarantine.restoreLink(path, text);
  }

  /** A hooks directory that was made anew was writable, if only for a moment. */
  private checkReplacedHooks(path: string): void {
    const found = untrusted.statAt(path);
    if (!found || found.ctimeMs < this.baseline.startedMs || this.guards.gitFolders.includes(path)) return;
    if (found.kind === 'link' || (found.kind === 'folder' && this.repositories.hasHooks(path)))
      this.quarantine.setAside(path, 'was made anew, so the agent may have written these hooks');
  }

  private checkTools(finder: ToolFileFinder, findings: Findings): void {
    const { guards, workspace } = this;
    const { tools, startedMs } = this.baseline;
    if (!tools) return;
    const isOwn = (path: string): boolean =>
      guards.roots.some((root) => isWithin(root, path) && !relative(root, path).split('/').some(isPackageFolder));
    const workTrees = findings.workTrees.filter(isOwn);
    const made = workTrees.filter((tree) => !guards.workTrees.includes(tree));
    const twinOf = (path: string): string | undefined => {
      const tree = made.findLast((it) => isWithin(it, path));
      return tree && tree !== workspace ? workspace + path.slice(tree.length) : undefined;
    };
    // Installed packages bring their authors' settings. Those count only where a new link leads the user to them.
    const isFresh = (path: string): boolean => (untrusted.statAt(path)?.ctimeMs ?? 0) >= startedMs;
    const linked = findings.links.filter((it) => isOwn(it) && isFresh(it)).map((it) => untrusted.follow('/', it).path);
    const counts = (entry: string): boolean =>
      isOwn(entry) ||
      linked.some((it) => !isOwn(it) && isWithin(it, entry)) ||
      (!/\/(node_modules|site-packages)\//.test(entry) && isFresh(entry));
    const files = surveyTools(guards, finder, findings.entries.filter(counts), workTrees);
    const changes = changedTools(files, { tools, startedMs }, twinOf).filter(
      ({ path }) => !this.isAfterSandboxEnded(path),
    );
    this.tools = { changes, surveyed: files.size };
    if (this.quarantine.sandbox === 'running')
      for (const change of changes.filter(isUrgent)) this.tell(toolWarning(change));
  }

  /**
   * Whether the path was made or changed after the sandbox ended, and so by the user. A process cannot set either time
   * into the future.
   */
  private isAfterSandboxEnded(path: string, time: 'birthtimeMs' | 'ctimeMs' = 'birthtimeMs'): boolean {
    return Number.isFinite(this.endedMs) && (untrusted.statAt(path)?.[time] ?? 0) > this.endedMs + DYING_MS;
  }

  private checkRebase(gitFolder: string): void {
    const { path, kind } = untrusted.follow(gitFolder, 'rebase-merge/git-rebase-todo');
    const changedMs = Math.max(untrusted.statAt(path)?.ctimeMs ?? 0, untrusted.statAt(dirname(path))?.ctimeMs ?? 0);
    if (kind !== 'file' || changedMs < this.baseline.startedMs) return;
    const commands =
      untrusted.textAt(path)?.match(/^[ \t]*(exec|x)[ \t].*/gm) ??
      (untrusted.textAt(path) === undefined ? ['(unreadable)'] : []);
    if (commands.length === 0) return;
    const shown = commands.slice(0, 10).map((line) => `\n  ${printable(line.slice(0, 150))}`);
    this.tell(`\`git rebase --continue\` on the host would run these lines of ${printable(path)}:${shown.join('')}`);
  }

  private tell(text: string): void {
    if (this.told.has(text)) return;
    if (this.told.size < MAX_TOLD) this.told.add(text);
    this.listener.warn(text);
  }
}
