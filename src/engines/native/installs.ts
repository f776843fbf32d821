// Each install has a folder of its own under SANDY_HOME/agents, and a link named for its inputs points at the current
// one. So a reinstall never changes the files of a live sandbox.

import { spawn } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, realpathSync, renameSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { hostNpmEnvironment } from '../../config/npm-settings.ts';
import type { Context } from '../../host/context.ts';
import { installVariables } from '../../images/layers.ts';
import type { ImagePlan } from '../../images/types.ts';
import { ifExists, SandyError } from '../../shared/errors.ts';
import { makeFolder, readText, removeTree, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { AGENTS_DIR } from '../../shared/layout.ts';
import type { BindMount } from '../../shared/mounts.ts';
import { distPath } from '../../shared/release.ts';
import { syncLargeTree } from '../../store/durable.ts';
import { IN_RUN, installLink, installsDir, installsLock, runDir } from '../../store/layout.ts';
import { lockHolder, withLock } from '../../store/lock.ts';
import { followChild } from '../child-process.ts';
import { type RunningStep, runSteps, type Step } from '../steps.ts';
import type { Garbage, InUse, PrepareOptions } from '../types.ts';

type Wanted = ImagePlan['agents'][number];

export async function installAgents(
  context: Context,
  image: ImagePlan,
  { effort, signal }: PrepareOptions,
): Promise<void> {
  const { home, log } = context;
  const needed = (agent: Wanted): boolean => effort === 'rebuild' || !isInstalled(home, agent);
  if (!image.agents.some(needed)) return;
  const waiting = (): void => log.info('Waiting for another sandy to finish installing…');
  await withLock(installsLock(home), { waiting, signal }, async () => {
    const steps = image.agents.filter(needed).map(
      (agent): Step => ({
        title: `Installing ${agent.package}@${agent.version}`,
        run: (running) => install(context, image, agent, running),
      }),
    );
    await runSteps(log, steps, signal);
  });
}

export function isInstalled(home: string, agent: Wanted): boolean {
  return existsSync(join(pointer(home, agent), 'bin', agent.command));
}

export function agentMounts(home: string, image: ImagePlan): BindMount[] {
  return image.agents.map((agent) => ({
    kind: 'bind',
    role: 'tool',
    source: realpathSync(pointer(home, agent)),
    target: `${AGENTS_DIR}/${agent.name}`,
    readOnly: true,
  }));
}

export function recordInstalls(runFolder: string, mounts: BindMount[]): void {
  replaceFile(join(runFolder, IN_RUN.installsInUse), mounts.map(({ source }) => source).join('\0'));
}

export function installsInUse(runFolder: string): string[] {
  return readText(join(runFolder, IN_RUN.installsInUse))?.split('\0') ?? [];
}

/** The installs that can be removed. It keeps those that a sandbox runs or last ran, and each agent's newest. */
export function oldInstalls(home: string, { live, images }: InUse): Garbage[] {
  const root = installsDir(home);
  // Behind a link the installs may serve other homes too.
  if (!lstatSync(root, { throwIfNoEntry: false })?.isDirectory() || lockHolder(installsLock(home))?.alive) return [];
  const paths = readdirSync(root).flatMap((name) => (/^[a-z-]+-[0-9a-f]{16}\b/.test(name) ? [join(root, name)] : []));
  const pointers = paths
    .filter((path) => !basename(path).includes('.'))
    .sort((a, b) => lstatSync(a).mtimeMs - lstatSync(b).mtimeMs);
  const newest = new Map(pointers.map((path) => [basename(path).replace(/-\w+$/, ''), path]));
  const wanted = [...newest.values(), ...images.flatMap(({ agents }) => agents.map((agent) => pointer(home, agent)))];
  const kept = [
    ...wanted.flatMap((path) => [path, ifExists(() => realpathSync(path))]),
    ...[...live].flatMap((name) => installsInUse(runDir(home, name))),
  ];
  return paths
    .filter((path) => !kept.includes(path))
    .map((path) => ({ kind: 'install', name: path, remove: async () => removeTree(path) ?? true }));
}

function pointer(home: string, agent: Wanted): string {
  return installLink(home, agent.name, sha256(JSON.stringify([process.arch, installVariables(agent)])));
}

async function install(
  context: Context,
  image: ImagePlan,
  agent: Wanted,
  { output, signal }: RunningStep,
): Promise<void> {
  const { home, env, log } = context;
  const npmEnv = hostNpmEnvironment(context, image.caCerts);
  const current = pointer(home, agent);
  const folder = `${current}.${Date.now().toString(36)}`;
  makeFolder(folder);
  const child = spawn('/bin/sh', [distPath('recipes', 'install-agent'), folder], {
    cwd: folder,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
    env: {
      ...npmEnv,
      ...installVariables(agent),
      PATH: `${dirname(process.execPath)}:${env.PATH}`,
      REGISTRY: '',
      npm_config_loglevel: log.verbosity > 0 ? 'http' : 'warn',
      // After a failure npm would point to its log file, which is removed with the folder.
      npm_config_logs_max: '0',
    },
  });
  const killGroup = (): unknown => child.pid && process.kill(-child.pid, 'SIGKILL');
  const { status } = await followChild(child, { log: { output }, signal, kill: killGroup });
  if (status !== 0) {
    removeTree(folder);
    signal.throwIfAborted();
    throw new SandyError(
      'build_failed',
      `Installing ${agent.package} failed; the cause is above.`,
      `sandy uses your npm settings. Check that \`npm view ${agent.package} version\` works, then run sandy again.`,
    );
  }
  await syncLargeTree(folder, env.PATH);
  symlinkSync(basename(folder), `${folder}.link`);
  renameSync(`${folder}.link`, current);
}
