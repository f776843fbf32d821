import { basename, join } from 'node:path';
import type { Duplex } from 'node:stream';
import { identify, isAlive, type ProcessIdentity } from '../../host/process-identity.ts';
import type { EnginePlan, RunPlace } from '../../plan/types.ts';
import { SandyError, unless } from '../../shared/errors.ts';
import { readRecord, removeTree, replaceFile } from '../../shared/files.ts';
import { runtimeKind } from '../../shared/oci-runtime.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { finished } from '../../shared/run.ts';
import { poll, within } from '../../shared/waiting.ts';
import { IN_SANDBOX } from '../../store/layout.ts';
import { listenForGuest } from '../link-socket.ts';
import type { RunningSandbox } from '../types.ts';
import type { Client } from './client.ts';
import { explainRunscFailure } from './gvisor.ts';
import { findInit } from './init-process.ts';
import { type ContainerFacts, inspectContainers, ranOutOfMemory } from './inspect.ts';
import { closeNetwork, leaveNetwork } from './open-network.ts';
import { containerName, HOME_LABEL, homeLabel } from './run-arguments.ts';
import type { ContainerRuntime } from './runtime.ts';
import { keepBridgeRunning } from './stdio-link.ts';

const REMOVAL_MS = 15_000;

interface Supervision {
  accept(link: Duplex): void;
  /** A client command that lasts as long as the container. */
  watcher: string[];
  overStdio: boolean;
}

export async function superviseContainer(
  engine: ContainerRuntime,
  client: Client,
  plan: EnginePlan,
  { accept, watcher, overStdio }: Supervision,
): Promise<RunningSandbox> {
  const hasNetwork = plan.network.mode === 'off';
  // Scripts expect a background sandbox's container to be gone after `--stop`, and a network outlasts its containers.
  const mayLeaveEarly = watcher[0] === 'run' && !plan.daemon && !hasNetwork;
  let seeksInit = mayLeaveEarly && PLATFORM.hasProcfs && !overStdio && plan.runtime === undefined;
  let init: ProcessIdentity | undefined;
  const server = await listenForGuest(plan, (link) => {
    if (seeksInit && plan.mountsDir) init = findInit(basename(plan.mountsDir));
    seeksInit = false;
    accept(link);
  });
  const child = unless(['E2BIG'], () => client.spawn(watcher, ['ignore', 'ignore', 'pipe']));
  if (!child) {
    server.close();
    throw new SandyError(
      'limit_exceeded',
      `The sandbox needs ${plan.mounts.length} mounts, which is more than a command line for ${engine.title} can hold.`,
      'Each hidden file takes one. In SANDY_HIDE, name their directories instead.',
    );
  }
  const endBridge = overStdio ? keepBridgeRunning(client, plan) : undefined;
  const ended = finished(child, 4000).then(({ status, stderr }) => explain(engine, plan, status, stderr.trim()));
  const isEmpty = (): boolean => init !== undefined && !isAlive(init);
  return {
    ended,
    emptied: (timeoutMs) => (init ? poll({ timeoutMs, everyMs: 1 }, isEmpty) : within(timeoutMs, ended)),
    ranOutOfMemory: () => ranOutOfMemory(client, containerName(plan.sandbox.id), plan.launchedAt),
    cgroupCounts: () => undefined,
    remount: () => false,
    async cutNetwork() {
      if (hasNetwork && !(await leaveNetwork(client, plan))) await removeContainer(engine, client, plan);
    },
    async remove() {
      endBridge?.();
      server.close();
      const remover = isEmpty() && child.exitCode === null && identify(child.pid ?? 0);
      // `run --rm` goes on by itself, and has removed the container by the time that it returns.
      if (remover) return replaceFile(removerRecord(plan), remover);
      if (watcher[0] !== 'run' || child.exitCode !== 0) {
        // A client that is still creating the container would outrun one removal.
        await poll({ timeoutMs: REMOVAL_MS, everyMs: 0 }, async () => {
          if ((await inspectOwn(client, plan))?.labels[HOME_LABEL] === homeLabel(plan.home))
            await removeContainer(engine, client, plan);
          return within(200, ended);
        });
        child.kill('SIGKILL');
      }
      if (hasNetwork) await closeNetwork(client, plan);
    },
  };
}

/** The last run's container has the same name as the next one, and the engine may still be removing it. */
export async function awaitLastRemoval(plan: RunPlace): Promise<void> {
  const remover = readRecord(removerRecord(plan));
  if (remover === undefined) return;
  await poll({ timeoutMs: REMOVAL_MS, everyMs: 2 }, () => !isAlive(remover));
  removeTree(removerRecord(plan));
}

function removerRecord({ sandboxDir }: RunPlace): string {
  return join(sandboxDir, IN_SANDBOX.containerRemover);
}

export async function inspectOwn(client: Client, plan: RunPlace): Promise<ContainerFacts | undefined> {
  return (await inspectContainers(client, [containerName(plan.sandbox.id)]))[0];
}

export async function removeContainer(engine: ContainerRuntime, client: Client, plan: RunPlace): Promise<void> {
  await client.run([...engine.forceRemove, containerName(plan.sandbox.id)]);
  // The engine may be removing it already, and then refuses a second removal.
  await poll({ timeoutMs: 10_000, everyMs: 50 }, async () => !(await inspectOwn(client, plan)));
}

function explain(
  engine: ContainerRuntime,
  { runtime }: EnginePlan,
  status: number,
  said: string,
): Awaited<RunningSandbox['ended']> {
  const cause = runtime && runtimeKind(runtime) === 'gvisor' && explainRunscFailure(runtime, said);
  if (cause) return { status, said: cause, fix: engine.gvisorSetUp(runtime) };
  // sandy has just made or checked every mount source, so an engine that cannot find one does not share this disk.
  const unseen =
    /(?:bind source path does not exist: |statfs |[Mm]ounts denied:\s+The path )(.+?)(?:\.?$|: no such| is not shared)/m.exec(
      said,
    );
  if (!unseen) return { status, said };
  return {
    status,
    said: `${engine.title} cannot see ${unseen[1]}, so it runs on another machine or shares too few folders.`,
    fix: 'Use an engine on this machine (see DOCKER_HOST and your context), or share the workspace and SANDY_HOME with its virtual machine.',
  };
}
