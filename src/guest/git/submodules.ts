// `git submodule update` rewrites each submodule's config, even to the same value, and `init` the superproject's.
// Both are read-only, so their work is done here with commands that leave the config alone.
import { existsSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { makeFolder, replaceFile } from '../../shared/files.ts';
import { askGit, listGit, type Repository } from '../../shared/git/repository.ts';
import { type CommandLine, hasOption, operands } from './command-line.ts';
import { hasReadOnlyConfig, setPrivately } from './hooks.ts';
import { askHere, type Invocation, programOf, runRealGit, WRAPPER } from './invocation.ts';

interface Submodule {
  name: string;
  path: string;
  commit: string;
}

const VALUED = ['--depth', '--jobs', '-j', '--reference', '--filter'];

export async function updateSubmodules(invocation: Invocation): Promise<number> {
  const { line, repository } = invocation;
  const isOperand = (arg: string, index: number): boolean =>
    !arg.startsWith('-') && !VALUED.includes(line.args[index - 1] ?? '');
  const [action, ...pathspecs] = operands({ ...line, args: line.args.filter(isOperand) });
  if (!['update', 'init'].includes(action ?? '') || !hasReadOnlyConfig(invocation))
    return runRealGit(programOf(invocation), line);
  const query = ['ls-files', '-z', '--stage', '--full-name', '--error-unmatch', '--', ...pathspecs];
  const listed = askHere(programOf(invocation), line, ...query, ...(pathspecs.length > 0 ? [] : [':/']));
  // A path matches nothing. The real git reports that.
  if (listed === undefined) return runRealGit(programOf(invocation), line);

  const flags = line.args.filter((arg, index) => !isOperand(arg, index) && arg !== '--');
  for (const submodule of submodulesIn(repository, listed)) {
    if (action === 'init' || hasOption(line, '--init')) register(invocation, submodule);
    const status = action === 'update' ? await update(invocation, submodule, flags) : 0;
    if (status !== 0) return status;
  }
  return 0;
}

function submodulesIn(repository: Repository, listing: string): Submodule[] {
  const links = listing.split('\0').flatMap((record) => {
    const [, commit, path] = /^160000 (\w+) 0\t(.*)$/s.exec(record) ?? [];
    return commit && path ? [{ commit, path }] : [];
  });
  const paths = links.length > 0 ? listGit(repository, ['config', '-z', '--blob', ':.gitmodules', '--list']) : [];
  return links.flatMap((link) => {
    const name = paths.map((it) => /^submodule\.(.+)\.path\n(.*)$/s.exec(it)).find((it) => it?.[2] === link.path)?.[1];
    return name ? [{ ...link, name }] : [];
  });
}

function register(invocation: Invocation, { name }: Submodule): void {
  const { repository } = invocation;
  const url = declared(repository, name, 'url');
  if (!url || askGit(repository, 'config', `submodule.${name}.url`)) return;
  const origin = askGit(repository, 'config', 'remote.origin.url') ?? repository.workTree;
  setPrivately(invocation, `submodule.${name}.url`, resolveUrl(origin, url));
  setPrivately(invocation, `submodule.${name}.active`, 'true');
}

/** A submodule's `../name` starts from the superproject's remote, which may be in scp's form. */
export function resolveUrl(origin: string, url: string): string {
  if (!/^\.\.?\//.test(url)) return url;
  let [base, rest] = [`${origin.replace(/\/$/, '')}/`, url];
  for (let step = /^\.\.?\//.exec(rest); step; step = /^\.\.?\//.exec(rest)) {
    if (step[0] === '../') base = base.replace(/[^/:]+\/$/, '');
    rest = rest.slice(step[0].length);
  }
  return base + rest;
}

async function update(invocation: Invocation, { name, path, commit }: Submodule, flags: string[]): Promise<number> {
  const { line, repository, guards } = invocation;
  const workTree = join(repository.workTree, path);
  const inner = { ...repository, workTree, git: repository.git.slice(0, 1) };
  const run = (program: string, place: string, verb: string, ...args: string[]): Promise<number> =>
    runRealGit(program, { options: [...line.options, '-C', place], verb, args });
  const isNew = !existsSync(join(workTree, '.git'));
  // git reads the `.gitmodules` on disk, which is held at an older version.
  const isUnknownToGit = askGit(repository, 'config', '--file', '.gitmodules', `submodule.${name}.path`) !== path;
  const url = askGit(repository, 'config', `submodule.${name}.url`);
  if (isNew && isUnknownToGit) {
    const failure = url ? await clone(invocation, { name, path, commit }, url) : 0;
    if (failure || !url) return failure;
  }
  const gitDir = existsSync(join(workTree, '.git')) && askGit(inner, 'rev-parse', '--absolute-git-dir');
  if (!isUnknownToGit && !(gitDir && guards.gitDirs.includes(gitDir))) {
    const rest = flags.filter((flag) => flag !== '--init');
    return run(programOf(invocation), repository.workTree, 'submodule', 'update', ...rest, '--', `:(literal)${path}`);
  }

  const way = wayOf(line) ?? askGit(repository, 'config', `submodule.${name}.update`);
  if (way === 'none') return 0;
  const isQuiet = hasOption(line, '-q', '--quiet');
  const lacks = (): boolean => askGit(inner, 'cat-file', '-e', `${commit}^{commit}`) === undefined;
  const fetch = async (...what: string[]): Promise<number> =>
    hasOption(line, '-N', '--no-fetch') ? 0 : run(WRAPPER, workTree, 'fetch', ...(isQuiet ? ['-q'] : []), ...what);
  let target = commit;
  if (hasOption(line, '--remote')) {
    const failure = await fetch();
    if (failure) return failure;
    const branch = askGit(repository, 'config', `submodule.${name}.branch`) ?? declared(repository, name, 'branch');
    const tip = `origin/${branch === '.' ? askGit(repository, 'branch', '--show-current') : (branch ?? 'HEAD')}`;
    target = askGit(inner, 'rev-parse', '--verify', '--quiet', tip) ?? tip;
  } else for (const what of [[], ['origin', commit]]) if (lacks()) await fetch(...what);

  const forces = isNew || hasOption(line, '-f', '--force');
  if (forces || askGit(inner, 'rev-parse', 'HEAD') !== target) {
    const moves = !isNew && (way === 'merge' || way === 'rebase');
    const args = [...(forces && !moves ? ['-f'] : []), ...(isQuiet || !moves ? ['-q'] : []), target];
    const status = await run(WRAPPER, workTree, moves ? way : 'checkout', ...args);
    if (status !== 0) return status;
    const done = moves ? { merge: 'merged in', rebase: 'rebased into' }[way] : 'checked out';
    if (!isQuiet) process.stdout.write(`Submodule path '${path}': ${done} '${target}'\n`);
  }
  return hasOption(line, '--recursive') ? run(WRAPPER, workTree, 'submodule', 'update', ...flags) : 0;
}

async function clone(invocation: Invocation, { name, path }: Submodule, url: string): Promise<number> {
  const { line, repository } = invocation;
  const [gitDir, workTree] = [join(invocation.gitDir, 'modules', name), join(repository.workTree, path)];
  makeFolder(dirname(gitDir));
  const args = ['--quiet', '--no-checkout', '--separate-git-dir', gitDir, '--', url, workTree];
  const status = existsSync(gitDir)
    ? 0
    : await runRealGit(programOf(invocation), { ...line, verb: 'clone', args }, { GIT_PROTOCOL_FROM_USER: '0' });
  if (status !== 0) return status;
  replaceFile(join(workTree, '.git'), `gitdir: ${relative(workTree, gitDir)}\n`, 0o644);
  askGit(repository, 'config', '--file', join(gitDir, 'config'), 'core.worktree', relative(gitDir, workTree));
  return 0;
}

function wayOf(line: CommandLine): string | undefined {
  if (hasOption(line, '-m', '--merge')) return 'merge';
  if (hasOption(line, '-r', '--rebase')) return 'rebase';
  return hasOption(line, '--checkout') ? 'checkout' : undefined;
}

/** From the index, since the file itself is protected and may be older. */
function declared(repository: Repository, name: string, key: string): string | undefined {
  return askGit(repository, 'config', '--blob', ':.gitmodules', `submodule.${name}.${key}`);
}
