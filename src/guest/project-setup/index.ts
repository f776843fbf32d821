// Makes the project ready to build. A failure here is only ever a warning.
import { errorMessage } from '../../shared/errors.ts';
import { prepareGit } from '../git/set-up.ts';
import type { Sandbox } from '../sandbox.ts';
import { linkIntoHome } from './home-links.ts';
import { prepareLfs } from './lfs.ts';
import { foreignModules } from './native-modules.ts';
import { fetchPython, preparePython } from './python.ts';
import { prepareRustup } from './rustup.ts';

type Step = () => string[] | Promise<string[]>;

/** The set-up that runs before any command, and needs no network. */
export function setUpProject(sandbox: Sandbox): Promise<string[]> {
  return warningsOf([
    () => preparePython(sandbox),
    () => foreignModules(sandbox.plan.workspace),
    () => prepareGit(sandbox),
    () => prepareLfs(sandbox),
    () => prepareRustup(sandbox),
    () => linkIntoHome(sandbox),
  ]);
}

/** The set-up that needs the network. It runs while the agent is already working. */
export function runBackgroundSetup(sandbox: Sandbox, interactive: boolean): Promise<string[]> {
  const ofAgents = sandbox.agents.map(
    ({ inside, place }): Step =>
      () =>
        inside.backgroundSetup?.(place) ?? [],
  );
  return warningsOf([() => fetchPython(sandbox), ...(interactive ? ofAgents : [])]);
}

async function warningsOf(steps: Step[]): Promise<string[]> {
  const failed = (error: unknown): string[] => [`A step of the sandbox's set-up failed: ${errorMessage(error)}`];
  return (await Promise.all(steps.map((step) => Promise.resolve().then(step).catch(failed)))).flat();
}
