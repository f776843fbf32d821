// `sandy --doctor --self-test`: two real launches in a throwaway project, on the user's own engine.

import { setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkRuntime, engineNamed, firstThatAnswers, wantedEngine } from '../../engines/index.ts';
import type { Engine } from '../../engines/types.ts';
import { knownVersions } from '../../facts/image.ts';
import type { Context } from '../../host/context.ts';
import { formatEntry, Log } from '../../host/log.ts';
import { recordVersions } from '../../images/versions.ts';
import { errorMessage, Interrupted, SandyError } from '../../shared/errors.ts';
import { interruption, within } from '../../shared/waiting.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { sandboxDir } from '../../store/layout.ts';
import { lockSandbox } from '../../supervisor/lock.ts';
import { Supervisor } from '../../supervisor/supervisor.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import type { Check } from '../doctor.ts';
import { planLaunch } from '../planning/index.ts';
import { collect, processOn } from '../process.ts';
import { borrowedSettings, makeProject, withThrowawayHome } from '../throwaway.ts';
import { tryHiding, tryKeys, tryLan, tryMounts, tryOtherSpellings, trySecondLaunch } from './guarantees.ts';
import { listen } from './listener.ts';
import { makeKey, PRIVATE_TEXT, PROJECT_FILES, type Scene, sceneSettings } from './scene.ts';

const COMMAND_TIMEOUT_MS = 120_000;

/** Starts a sandbox, gives it to `use`, and ends it. */
type Launcher = <T>(use: (scene: Scene) => Promise<T>) => Promise<T>;

/** The engine is the one that a launch of `sandbox` would take. So is the agent's version. */
export async function selfTest(real: Context, sandbox: SandboxIdentity, signal: AbortSignal): Promise<Check[]> {
  // Each of its many commands listens for an interruption, which Node would take for a leak.
  setMaxListeners(0, signal);
  const checks: Check[] = [];
  let stage = 'launch';
  try {
    const engine = await usersEngine(real, sandbox);
    await withLauncher(real, { engine, versions: knownVersions(real, { sandbox }) }, signal, async (launch) => {
      const { judgeSpellings, judgeSecond } = await launch(async (scene) => {
        checks.push({ name: 'launch', status: 'ok', detail: `a throwaway project runs on ${engine.name}` });
        for (const [name, attempt] of Object.entries({
          mounts: tryMounts,
          hiding: tryHiding,
          lan: tryLan,
          keys: tryKeys,
        })) {
          stage = name;
          checks.push({ name, ...(await attempt(scene)) });
        }
        // Last, because sandy may answer such a write by cutting the sandbox off.
        stage = 'spelling';
        return { judgeSecond: await trySecondLaunch(scene), judgeSpellings: await tryOtherSpellings(scene) };
      });
      checks.push({ name: stage, ...judgeSpellings() });
      stage = 'second-launch';
      checks.push({ name: stage, ...(await launch(judgeSecond)) });
    });
  } catch (error) {
    if (error instanceof Interrupted) throw error;
    const fix = error instanceof SandyError ? error.fix : 'Run sandy --doctor.';
    checks.push({ name: stage, status: 'fail', detail: errorMessage(error), fix });
  }
  return checks;
}

async function usersEngine(real: Context, sandbox: SandboxIdentity): Promise<Engine> {
  const setting = borrowedSettings(real).findLast(({ name }) => name === 'SANDY_ENGINE');
  const engine = setting?.text.toLowerCase() ?? 'auto';
  const name = wantedEngine({ engine, sandboxDir: sandboxDir(real.home, sandbox.id) });
  const found = name ? engineNamed(real, name) : await firstThatAnswers(real);
  if (found.capabilities.sharedDisk) return found;
  throw new SandyError(
    'unsupported',
    `The self-test tries the guards on a mounted workspace, and the ${name} engine mounts none.`,
    'sandy --doctor checks the cluster, and each launch there proves its fence. For this machine: SANDY_ENGINE=auto',
  );
}

function withLauncher(
  real: Context,
  { engine, versions }: { engine: Engine; versions: Record<string, string> },
  signal: AbortSignal,
  run: (launch: Launcher) => Promise<void>,
): Promise<void> {
  return withThrowawayHome(real, 'self-test', async (throwaway) => {
    // What sandy says of the attempts is evidence for a verdict, and no news for the user.
    let said = '';
    const context = { ...throwaway, log: new Log((entry) => (said += formatEntry(entry))) };
    // With the agent's version that the user runs, the image is there already.
    recordVersions(context.home, { versions });
    const project = await makeProject(context, 'project', PROJECT_FILES);
    const privateFile = join(context.userHome, 'private.txt');
    writeFileSync(privateFile, PRIVATE_TEXT);
    const [allowed, forbidden] = [await listen('127.0.0.1'), await listen('0.0.0.0')];
    const scene = { project, privateFile, key: makeKey(), allowed, forbidden, said: () => said };
    const own = Object.entries(sceneSettings(scene)).map(([name, text]) => ({ name, text, origin: 'the self-test' }));

    const launch: Launcher = async (use) => {
      const located = locateSandbox(context, project);
      const planned = await planLaunch(context, {
        ...located,
        request: { command: { kind: 'exec', argv: [] }, agentArgs: [], newSession: true, daemon: false },
        settings: [...borrowedSettings(real), ...own],
        rebuild: false,
      });
      await checkRuntime(engine, planned.plan);
      await engine.prepare(planned.plan.image, { effort: 'trust', signal });
      const supervisor = new Supervisor(context, planned, engine, await lockSandbox(context, located.sandbox));
      try {
        await supervisor.start(signal);
        return await use({ ...scene, inside: (...argv) => outputOf(supervisor, argv, signal) });
      } finally {
        await supervisor.stop();
      }
    };
    try {
      await run(launch);
    } finally {
      for (const listener of [allowed, forbidden]) listener.close();
    }
  });
}

/** Throws unless the command runs to its end, so that silence is never taken for a refusal. */
async function outputOf(supervisor: Supervisor, argv: string[], signal: AbortSignal): Promise<string> {
  const child = processOn(await supervisor.run({ run: { argv } }));
  const result = await within(COMMAND_TIMEOUT_MS, Promise.race([collect(child), interruption(signal)])).finally(
    child.abandon,
  );
  signal.throwIfAborted();
  if (!result || !('status' in result) || result.status === undefined)
    throw new Error(`${argv[0]} did not run to its end in the sandbox`);
  return result.stdout;
}
