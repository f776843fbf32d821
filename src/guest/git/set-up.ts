import { appendFileSync, cpSync } from 'node:fs';
import { replaceFile } from '../../shared/files.ts';
import { gitConfigText } from '../../shared/git/config-text.ts';
import { indexEntries, runGit } from '../../shared/git/repository.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import { findProgram } from '../../shared/run.ts';
import type { Sandbox } from '../sandbox.ts';
import { forwardHostHooks, PRIVATE_CONFIG } from './hooks.ts';
import { fillInfo } from './info.ts';
import { readGuards } from './invocation.ts';
import { providePreCommit } from './pre-commit.ts';
import { readHolds, settleInside, withEntries } from './tree.ts';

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
