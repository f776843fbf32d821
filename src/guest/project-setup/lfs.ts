import { appendFileSync, existsSync, readdirSync } from 'node:fs';
import { unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { gitConfigText } from '../../shared/git/config-text.ts';
import { findProgram } from '../../shared/run.ts';
import type { Sandbox } from '../sandbox.ts';

/** A launch waits for the search, so it goes breadth first and gives up after this long. */
const BUDGET_MS = 50;
const LEVELS = 3;
const NOT_THE_PROJECT = /^(\.git|node_modules|\.venv.*)$/;
const FILTER = {
  clean: 'git-lfs clean -- %f',
  smudge: 'git-lfs smudge -- %f',
  process: 'git-lfs filter-process',
  required: 'true',
};

/** What `git lfs install` would set. Its hooks are the host's to install, since they are read-only here. */
export function prepareLfs({ env, plan: { workspace, home } }: Sandbox): string[] {
  if (!findProgram('git-lfs', env.PATH)) {
    return existsSync(`${workspace}/.git`) && usesLfs(workspace)
      ? ['This repository uses git LFS, which the sandbox lacks. Install git-lfs.']
      : [];
  }
  appendFileSync(
    `${home}/.gitconfig`,
    gitConfigText(Object.entries(FILTER).map(([key, value]) => [`filter.lfs.${key}`, value])),
  );
  const hooks = `${workspace}/.git/hooks`;
  return existsSync(hooks) && !existsSync(`${hooks}/pre-push`) && usesLfs(workspace)
    ? ['A push from the sandbox would leave out LFS files. On the host, run: git lfs install']
    : [];
}

export function usesLfs(workspace: string): boolean {
  const deadline = performance.now() + BUDGET_MS;
  const queue = [{ folder: workspace, level: 1 }];
  for (const { folder, level } of queue) {
    const attributes = `${folder}/.gitattributes`;
    if (existsSync(attributes) && /^[^#\n]*\sfilter=lfs\b/m.test(readText(attributes) ?? '')) return true;
    if (performance.now() > deadline) break;
    if (level === LEVELS) continue;
    for (const entry of unless(['ENOENT', 'EACCES'], () => readdirSync(folder, { withFileTypes: true })) ?? []) {
      if (entry.isDirectory() && !NOT_THE_PROJECT.test(entry.name))
        queue.push({ folder: `${folder}/${entry.name}`, level: level + 1 });
    }
  }
  return false;
}
