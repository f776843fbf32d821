// A conflict makes git write a protected file after all. No option foresees that for every command, so the failed
// write is noticed, and the command is taken back.
import { existsSync, lstatSync, rmdirSync, statSync, unlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { isCovered } from '../../shared/git/holds.ts';
import { askGit, type IndexEntry, indexEntries, listGit, runGit } from '../../shared/git/repository.ts';
import { parseObject } from '../../shared/json.ts';
import { hasOption } from './command-line.ts';
import { autostashes } from './edits.ts';
import { type Invocation, named, ON_THE_HOST, refusal } from './invocation.ts';
import { pathsFrom } from './tree.ts';

/** The file in the git directory that marks each operation, and the command that aborts it. */
const OPERATIONS = [
  ['rebase-apply/applying', 'am'],
  ['rebase-apply', 'rebase'],
  ['rebase-merge', 'rebase'],
  ['MERGE_HEAD', 'merge'],
  ['REVERT_HEAD', 'revert'],
  ['CHERRY_PICK_HEAD', 'cherry-pick'],
  ['sequencer', 'cherry-pick'],
] as const;
/** An abort clears these, also where an earlier command had left them. */
const MARKERS = ['CHERRY_PICK_HEAD', 'REVERT_HEAD', 'ORIG_HEAD', 'MERGE_MSG'];
const MERGING = ['merge', 'pull', 'rebase', 'cherry-pick', 'revert', 'am'];
const FAILED_WRITE = /(?:unable to (?:unlink old|create file|create symlink|write file)|directory at) '?(.+?)(?:'|: )/;

/** Create it before the command runs: it records the state to return to. */
export class Rollback {
  /** For the command: git then records its errors, which the user sees as usual. */
  readonly env: NodeJS.ProcessEnv;
  private readonly invocation: Invocation;
  private readonly readOnly: string[];
  private readonly trace: string;
  private readonly startedMs: number;
  private readonly underwayBefore: string[];
  private readonly markers: { path: string; text: string | undefined }[];
  private readonly head: string | undefined;
  private readonly dirtyBefore: Set<string>;

  constructor(invocation: Invocation, readOnly: string[], scratch: string) {
    const merges = MERGING.includes(invocation.line.verb) && readOnly.length > 0;
    this.invocation = invocation;
    this.readOnly = merges ? readOnly : [];
    this.trace = join(scratch, 'trace');
    this.env = merges ? { GIT_TRACE2_EVENT: this.trace, GIT_TRACE2_EVENT_BRIEF: '1' } : {};
    writeFileSync(this.trace, '');
    // A file's timestamp, since the kernel stamps files by a coarser clock than `Date.now`.
    this.startedMs = statSync(this.trace).ctimeMs;
    this.underwayBefore = this.underway();
    this.markers = MARKERS.map((name) => join(invocation.gitDir, name)).map((path) => ({ path, text: readText(path) }));
    this.head = merges ? askGit(invocation.repository, 'rev-parse', '--verify', '--quiet', 'HEAD') : undefined;
    this.dirtyBefore = new Set(merges ? listGit(invocation.repository, ['ls-files', '-z', '--modified']) : []);
  }

  /** After a failure. If a protected file was its cause, undoes the command and throws. */
  refuseIfBlocked(): void {
    const { repository, line } = this.invocation;
    const errors = (readText(this.trace) ?? '').split('\n').filter((event) => event.includes('"event":"error"'));
    const unwritten = errors.flatMap((event) => FAILED_WRITE.exec(String(parseObject(event)?.msg))?.[1] ?? []);
    const unmerged = pathsFrom(repository, ['diff-files', '--name-only', '--diff-filter=U'], this.readOnly);
    const blocked = [...new Set([...unwritten.filter((path) => isCovered(this.readOnly, path)), ...unmerged])];
    if (blocked.length === 0) return;

    const cause = `git ${line.verb} has to write ${named(blocked)}${line.verb === 'am' ? '' : ' for a conflict'}, and that is protected.`;
    this.undoWrites();
    const reached = askGit(repository, 'rev-parse', '--short', 'HEAD');
    // Left as it is, an operation that was being continued would skip the blocked commit at its next step.
    const continued = this.underwayBefore.includes(line.verb) && hasOption(line, '--continue', '--skip');
    const operation = continued ? line.verb : this.begun();
    const aborted = operation ? runGit(repository, [operation, '--abort']) : undefined;
    if (aborted?.ok === false) throw refusal(`${cause} It could not be undone: ${aborted.stderr}`, ON_THE_HOST);
    if (!operation && unmerged.length > 0) runGit(repository, ['reset', '--merge']);
    for (const { path, text } of continued ? [] : this.markers) if (text) writeFileSync(path, text);
    const outcome = continued
      ? `The ${operation} is aborted. Its commits so far end at ${reached}.`
      : 'All is as it was before the command.';
    const threeWay = line.verb === 'am' && !hasOption(line, '-3', '--3way');
    throw refusal(`${cause} ${outcome}`, threeWay ? 'Use git am -3, which can leave that file alone.' : ON_THE_HOST);
  }

  /**
   * These paths have uncommitted content that was hidden from git. If git has changed one's entry, undoes that and
   * throws.
   */
  refuseIfOverwritten(paths: string[], before: ReadonlyMap<string, IndexEntry>): void {
    const { repository, line } = this.invocation;
    const passed = (): string[] => {
      const now = indexEntries(repository, paths);
      return paths.filter((path) => now.get(path)?.version !== before.get(path)?.version);
    };
    const changed = passed();
    const switches = ['switch', 'checkout'].includes(line.verb);
    if (changed.length === 0 || !(this.head || switches)) return;
    const { ok, stderr } = runGit(repository, this.wayBack());
    throw refusal(
      `git ${line.verb} would overwrite the uncommitted content of ${named(changed)}. ${ok && passed().length === 0 ? 'It has been undone.' : `It could not be undone: ${stderr}`}`,
      'Commit it first, or ask the operator to move it away.',
    );
  }

  private wayBack(): string[] {
    const operation = this.begun();
    if (operation) return [operation, '--abort'];
    if (!this.head) return ['checkout', '-'];
    if (!autostashes(this.invocation)) return ['reset', '--merge', this.head];
    // A rebase with nothing to pick moves the branch back, and carries along the edits that an autostash has restored.
    return [
      'rebase',
      '--autostash',
      '--onto',
      this.head,
      askGit(this.invocation.repository, 'rev-parse', 'HEAD') ?? 'HEAD',
    ];
  }

  /** git had written the other files, and not yet the index. Only content that git has stored is overwritten. */
  private undoWrites(): void {
    const { repository } = this.invocation;
    const list = (...flags: string[]): string[] => listGit(repository, ['ls-files', '-z', ...flags]);
    const unmerged = new Set(list('--unmerged').map((record) => record.replace(/^.*?\t/, '')));
    const isGitsWork = (path: string): boolean => {
      if (this.dirtyBefore.has(path)) return false;
      const stats = unless(['ENOENT', 'ENOTDIR'], () => lstatSync(join(repository.workTree, path)));
      if (!stats) return true;
      if (stats.ctimeMs < this.startedMs || stats.isDirectory()) return false;
      const id = stats.isSymbolicLink() ? undefined : askGit(repository, 'hash-object', '--', path);
      return stats.isSymbolicLink() || (id !== undefined && runGit(repository, ['cat-file', '-e', id]).ok);
    };
    for (const path of list('--others', '--exclude-standard').filter(isGitsWork)) {
      unlinkSync(join(repository.workTree, path));
      const isRemoved = (folder: string): unknown =>
        unless(['ENOTEMPTY', 'EBUSY'], () => rmdirSync(join(repository.workTree, folder)) ?? true);
      for (let folder = dirname(path); folder !== '.' && isRemoved(folder); ) folder = dirname(folder);
    }
    const changed = list('--modified').filter((path) => !unmerged.has(path) && isGitsWork(path));
    runGit(repository, ['checkout-index', '--force', '-u', '-z', '--stdin'], changed.map((it) => `${it}\0`).join(''));
  }

  /** The operation that this command has started and not finished. */
  private begun(): string | undefined {
    return this.underway().find((operation) => !this.underwayBefore.includes(operation));
  }

  private underway(): string[] {
    return OPERATIONS.filter(([marker]) => existsSync(join(this.invocation.gitDir, marker))).map(([, name]) => name);
  }
}
