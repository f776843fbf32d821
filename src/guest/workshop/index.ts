// Makes the project ready to build. A failure here is only ever a warning.
import { appendFileSync, existsSync } from 'node:fs';
import { errorMessage } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { gitConfigText } from '../../shared/git-config.ts';
import { SANDBOX_HOME } from '../../shared/layout.ts';
import { findProgram } from '../../shared/run.ts';
import type { Sandbox } from '../sandbox.ts';
import { linkIntoHome } from './home-links.ts';
import { foreignModules } from './native-modules.ts';
import { fetchPython, preparePython } from './python.ts';

type Step = () => string[] | Promise<string[]>;

/** Before any command, and with no network. */
export function prepareWorkshop(sandbox: Sandbox): Promise<string[]> {
  return warningsOf([
    () => preparePython(sandbox),
    () => foreignModules(sandbox.plan.workspace),
    () => prepareLfs(sandbox),
    () => linkIntoHome(sandbox),
  ]);
}

/** Beside the agent. */
export function doChores(sandbox: Sandbox, interactive: boolean): Promise<string[]> {
  const ofAgents = sandbox.agents.map(
    ({ inside, place }): Step =>
      () =>
        inside.chores?.(place) ?? [],
  );
  return warningsOf([() => fetchPython(sandbox), ...(interactive ? ofAgents : [])]);
}

async function warningsOf(steps: Step[]): Promise<string[]> {
  const failed = (error: unknown): string[] => [`A step of the sandbox's set-up failed: ${errorMessage(error)}`];
  return (await Promise.all(steps.map((step) => Promise.resolve().then(step).catch(failed)))).flat();
}

/** What `git lfs install` would set. Its hooks are the host's to install, since they are read-only here. */
function prepareLfs({ env, plan }: Sandbox): string[] {
  const inUse = readText(`${plan.workspace}/.gitattributes`)?.includes('filter=lfs');
  if (!findProgram('git-lfs', env.PATH))
    return inUse ? ['This repository uses git LFS, which the sandbox lacks. Install git-lfs.'] : [];
  const filter = {
    clean: 'git-lfs clean -- %f',
    smudge: 'git-lfs smudge -- %f',
    process: 'git-lfs filter-process',
    required: 'true',
  };
  appendFileSync(
    `${SANDBOX_HOME}/.gitconfig`,
    gitConfigText(Object.entries(filter).map(([key, value]) => [`filter.lfs.${key}`, value])),
  );
  const hooks = `${plan.workspace}/.git/hooks`;
  return inUse && existsSync(hooks) && !existsSync(`${hooks}/pre-push`)
    ? ['A push from the sandbox would leave out LFS files. On the host, run: git lfs install']
    : [];
}
