// Changes in words. The texts quote the sandbox, so whoever prints them makes them printable.
import type { Changes, RefChange } from './change-types.ts';
import type { Skipped } from './snapshot.ts';
import { covers } from './trees.ts';

/** A list of one repository's commits stops here. */
export const MAX_COMMITS = 1000;
const MAX_NAMED = 8;
const REASONS: Record<Skipped['reason'], string> = {
  dependencies: 'dependencies or a cache',
  ignored: 'ignored, and built or large',
  large: 'too large',
  hidden: 'hidden',
  unreadable: 'not readable',
  special: 'a socket, a FIFO or a device',
  'too many': 'too deep, or too many files',
};

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function named(names: string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.slice(0, MAX_NAMED).join(', ') + more;
}

export function skipReason(reason: Skipped['reason']): string {
  return REASONS[reason];
}

export function describeRef({ repository, ref, from, to }: RefChange): string {
  const short = (value = ''): string => value.replace(/^([0-9a-f]{10})[0-9a-f]{30,}$/, '$1');
  const name = ref.replace(/^refs\/heads\//, 'branch ').replace(/^refs\/tags\//, 'tag ');
  const change = !from
    ? `created at ${short(to)}`
    : !to
      ? `deleted, was ${short(from)}`
      : `${short(from)} -> ${short(to)}`;
  return `${ref === 'refs/stash' ? `the stash ${to ? 'changed' : 'deleted'}` : `${name} ${change}`}${repository && ` in ${repository}`}`;
}

export function describeGitPart(path: string): string {
  if (path.endsWith('/objects')) return `the objects of its history (${path})`;
  return path.endsWith('/index') ? `what is staged (${path})` : path;
}

/** Whether the list may lack older commits. */
export function isCutShort(commits: Changes['commits']): boolean {
  const repositories = new Set(commits.map(({ repository }) => repository));
  return [...repositories].some((it) => commits.filter(({ repository }) => repository === it).length >= MAX_COMMITS);
}

function countOf(commits: Changes['commits']): string {
  return `${isCutShort(commits) ? 'at least ' : ''}${commits.length}`;
}

/** One line for each kind of change that there is. */
export function summarise({ files, refs, commits, droppedCommits, git, onlyInGit, uncovered }: Changes): string[] {
  const ofStatus = (['added', 'modified', 'deleted'] as const).flatMap((status) => {
    const count = files.filter((file) => file.status === status).length;
    return count > 0 ? `${count} ${status}` : [];
  });
  const dropped = droppedCommits.length > 0 ? [`${countOf(droppedCommits)} no longer on any branch`] : [];
  // Each commit changes the index too.
  const isNews = (path: string): boolean => commits.length === 0 || !path.endsWith('/index');
  // A nested repository that came or went is named once, without its branches.
  const whole = refs.filter(({ repository, ref, from, to }) => repository && ref === 'HEAD' && !(from && to));
  const isInWhole = (path: string): boolean => whole.some(({ repository }) => covers(repository, path));
  const lines: [string, string[]][] = [
    ['Files', ofStatus],
    ['Commits', [...(commits.length > 0 ? [`${countOf(commits)} new`] : []), ...dropped]],
    ['Branches', refs.filter(({ repository }) => !isInWhole(repository)).map(describeRef)],
    ['Repositories', whole.map(({ repository, to }) => `${repository} ${to ? 'added' : 'deleted'}`)],
    ['In git', git.filter((path) => isNews(path) && !isInWhole(path)).map(describeGitPart)],
    ['Committed or staged, with no edit', onlyInGit],
    ['Run by host tools', files.flatMap(({ path, hostTool }) => (hostTool ? `${path} (${hostTool})` : []))],
    ['Not in any checkpoint', uncovered],
  ];
  return lines.flatMap(([label, items]) => (items.length > 0 ? `${label}: ${named(items)}` : []));
}

export function localTime(at: string | Date): string {
  const date = new Date(at);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace('T', ' ');
}
