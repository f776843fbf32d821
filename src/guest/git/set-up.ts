import { appendFileSync, chmodSync, cpSync, existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { readText, replaceFile } from '../../shared/files.ts';
import { gitConfigText } from '../../shared/git/config-text.ts';
import type { GuardedTree } from '../../shared/git/guards.ts';
import { indexEntries, runGit } from '../../shared/git/repository.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import { findProgram } from '../../shared/run.ts';
import type { Sandbox } from '../sandbox.ts';
import { forwardHostHooks, PRIVATE_CONFIG } from './hooks.ts';
import { readGuards } from './invocation.ts';
import { providePreCommit } from './pre-commit.ts';
import { readHolds, settleInside, withEntries } from './tree.ts';

/** The entries of `.git/info` that are symlinks to the host's, and those that are copied because tools rewrite them. */
const LINKED = ['exclude', 'attributes', 'grafts', 'refs'];
const COPIED = ['sparse-checkout', 'lefthook.checksum'];
const NEWER_GIT = "Install a newer one in .sandy/Dockerfile, or use an engine that runs the host's.";

/** Fills the private directories that the `git` wrapper relies on. Returns warnings. */
export async function prepareGit({ env, plan }: Sandbox): Promise<string[]> {
  const guards = readGuards();
  if (!guards) return [];
  for (const [path, content] of Object.entries(guards.files)) replaceFile(path, content);
  for (const { original, path } of guards.copies) cpSync(original, path, { recursive: true, verbatimSymlinks: true });
  for (const tree of guards.trees) if (tree.hasPrivateInfo) fillInfo(tree);
  guards.gitDirs.forEach(forwardHostHooks);
  appendFileSync(`${plan.home}/.gitconfig`, gitConfigText([['include.path', PRIVATE_CONFIG]]));

  const git = findProgram('git', env.PATH?.replace(`${GUEST_DIR}/bin:`, ''));
  if (!git) return [];
  for (const tree of guards.trees.filter(({ hidden }) => hidden.length > 0)) {
    // A hidden file looks empty. Its skip-worktree bit keeps that from counting as an edit, also for libgit2 and its
    // kin.
    const repository = { workTree: tree.workTree, git: [git], env };
    await settleInside(repository, tree, withEntries(readHolds(tree.gitDir), indexEntries(repository, tree.hidden)));
  }
  const opened = guards.checksFormat ? runGit({ workTree: plan.workspace, git: [git], env }, ['rev-parse']) : undefined;
  if (opened?.ok !== false) return providePreCommit(guards.gitDirs, env.PATH);
  return [`The sandbox's git is too old for this repository: ${opened.stderr.replace(/\s+/g, ' ')}. ${NEWER_GIT}`];
}

function fillInfo({ gitDir, originalInfo }: GuardedTree): void {
  const info = join(gitDir, 'info');
  for (const name of LINKED) {
    // A dangling symlink stops tools that walk the tree, such as `node --test`. The host may yet write an `exclude`.
    if (originalInfo && (name === 'exclude' || existsSync(join(originalInfo, name))))
      symlinkSync(join(originalInfo, name), join(info, name));
  }
  for (const name of COPIED)
    writeFileSync(join(info, name), (originalInfo && readText(join(originalInfo, name))) ?? '');
  // A new file here would be lost at exit. Where the engine owns the directory, this cannot be helped.
  unless(['EPERM'], () => chmodSync(info, 0o555));
}
