import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { Context } from '../../host/context.ts';
import type { ImagePlan } from '../../images/types.ts';
import type { EnginePlan, Plan, RunPlace } from '../../plan/types.ts';
import { cgroupCounts } from '../../shared/cgroup-events.ts';
import { SandyError } from '../../shared/errors.ts';
import { readText, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { findProgram, finished } from '../../shared/run.ts';
import { IN_RUN } from '../../store/layout.ts';
import { linkMount, listenForGuest } from '../link-socket.ts';
import { prepareMounts } from '../mount-sources.ts';
import { cachedProbe, cacheProbe, unavailable } from '../probing.ts';
import type {
  Engine,
  EngineCapabilities,
  EngineReport,
  Garbage,
  InUse,
  LeftOut,
  Preparation,
  PrepareOptions,
  RunningSandbox,
} from '../types.ts';
import { type Bubblewrap, innerCommand, outerCommand } from './bubblewrap.ts';
import { agentMounts, installAgents, installsInUse, isInstalled, oldInstalls, recordInstalls } from './installs.ts';
import { cgroupFolders, describeLimits, findParents, makeCgroups, removeCgroups, rlimits } from './limits.ts';
import { remount } from './remount.ts';
import { seccompFilter } from './seccomp.ts';
import { SYSTEM_FILES, SYSTEM_PATH, systemView } from './system-view.ts';
import { hostToolchains } from './toolchains.ts';

/**
 * Shell code that kills the process group once stdin closes. `--die-with-parent` alone misses a supervisor that dies
 * while bubblewrap is still setting up. It first writes to descriptor 5, and that file's mtime tells the next launch
 * when the sandbox ended.
 */
const KILL_ON_EOF = 'exec 4<&0 </dev/null; (read -r _ <&4; echo ended >&5; kill -KILL 0) 2>&- 3<&- & exec 4<&- 5>&-';
/** Enters each cgroup named before `--`, then runs what follows. */
const ENTER_CGROUPS = 'while [ "$1" != -- ]; do echo 0 >"$1" || exit; shift; done; shift; exec "$@"';

const CAPABILITIES: EngineCapabilities = {
  images: false,
  hostPrograms: true,
  gpus: false,
  realNetwork: false,
  liveRemount: true,
  outlivesSupervisor: false,
  sharedDisk: true,
};

/** bubblewrap: no daemon, no root and no image. A sandbox dies with its supervisor. */
export class NativeEngine implements Engine {
  readonly name = 'native';
  readonly capabilities = CAPABILITIES;
  private readonly context: Context;
  private known: Bubblewrap | undefined;

  constructor(context: Context) {
    this.context = context;
  }

  async probe(): Promise<SandyError | undefined> {
    const result = await (await import('./probe.ts')).probeBubblewrap(this.context);
    if (result instanceof SandyError) return result;
    this.known = result;
    return undefined;
  }

  async report(): Promise<EngineReport> {
    return {
      summary: `user namespaces work, with ${(await this.bubblewrap()).path}`,
      limits: describeLimits(findParents()),
    };
  }

  async programsLeftOut(plan: Plan): Promise<LeftOut[]> {
    return (await import('./left-out.ts')).leftOut(this.context, plan);
  }

  async workToPrepare({ agents }: ImagePlan): Promise<Preparation> {
    return agents.every((agent) => isInstalled(this.context.home, agent)) ? 'nothing' : 'install';
  }

  async startIfPrepared(plan: EnginePlan, accept: (link: Duplex) => void): Promise<RunningSandbox | undefined> {
    this.known ??= cachedProbe<Bubblewrap>(this.context, this.name, this.probeKey());
    return this.known && (await this.workToPrepare(plan.image)) === 'nothing' ? this.start(plan, accept) : undefined;
  }

  async prepare(image: ImagePlan, options: PrepareOptions): Promise<void> {
    const key = this.probeKey();
    const before = options.effort === 'trust' ? cachedProbe<Bubblewrap>(this.context, this.name, key) : undefined;
    this.known ??= before;
    if (!before) cacheProbe(this.context, this.name, key, await this.bubblewrap());
    await installAgents(this.context, image, options);
  }

  async start(plan: EnginePlan, accept: (link: Duplex) => void): Promise<RunningSandbox> {
    const bubblewrap = await this.bubblewrap();
    const asRoot = plan.user.uid === 0;
    const parents = findParents();
    const cgroup = `sandy-${sha256(plan.runDir).slice(0, 16)}`;
    const installs = agentMounts(this.context.home, plan.image);
    recordInstalls(plan.runDir, installs);
    const toolchains = hostToolchains(this.context, plan);
    const supplied = SYSTEM_FILES.filter((file) => !plan.mounts.some(({ target }) => target === file.target));
    const mounts = prepareMounts(plan, [
      ...supplied,
      ...plan.mounts,
      ...installs,
      ...toolchains.mounts,
      linkMount(plan),
    ]);
    const spec = {
      plan,
      mounts,
      system: systemView(this.context, asRoot, toolchains.path),
      rlimits: rlimits(parents, plan.limits),
    };
    // Recorded first, so that a crash leaves none that the next launch does not know of.
    replaceFile(cgroupRecord(plan), cgroupFolders(parents, cgroup).join('\0'));
    const procsFiles = makeCgroups(parents, cgroup, plan.limits);
    const args = [
      '-c',
      `${KILL_ON_EOF}; ${ENTER_CGROUPS}`,
      'sh',
      ...procsFiles,
      '--',
      ...outerCommand(bubblewrap, asRoot),
      ...innerCommand(bubblewrap, spec),
    ];

    writeFileSync(join(plan.runDir, IN_RUN.seccompFilter), seccompFilter(process.arch));
    const server = await listenForGuest(plan, accept);
    this.context.log.command(['/bin/sh', ...args]);
    let child: ChildProcess;
    try {
      child = spawnSandbox(plan, args);
    } catch (error) {
      server.close();
      throw error;
    }
    const ended = finished(child, 4000).then(({ status, stderr }) => ({ status, said: stderr.trim() }));
    return {
      ended,
      ranOutOfMemory: async () => cgroupCounts(cgroupFolders(parents, cgroup)).memory > 0,
      cgroupCounts: () => cgroupCounts(cgroupFolders(parents, cgroup)),
      remount: (target, protection, isFolder) =>
        child.exitCode === null &&
        remount(readText(join(plan.runDir, IN_RUN.sandboxInfo)), target, protection, isFolder),
      cutNetwork: async () => undefined,
      async remove() {
        server.close();
        child.kill('SIGKILL');
        await ended;
        await removeCgroups(cgroupFolders(parents, cgroup));
      },
    };
  }

  async isRunning(): Promise<boolean> {
    return false;
  }

  adopt(): Promise<RunningSandbox> {
    return Promise.reject(new Error('a native sandbox never outlives its supervisor'));
  }

  async isStale(running: Plan, wanted: Plan): Promise<boolean> {
    const inUse = installsInUse(running.runDir);
    return agentMounts(this.context.home, wanted.image).some(({ source }) => !inUse.includes(source));
  }

  async garbage(needs: InUse): Promise<Garbage[]> {
    return oldInstalls(this.context.home, needs);
  }

  endedAt({ runDir }: RunPlace): number | undefined {
    const path = join(runDir, IN_RUN.sandboxEnded);
    return readText(path) === 'ended\n' ? statSync(path).mtimeMs : undefined;
  }

  async recover(plan: RunPlace): Promise<void> {
    await removeCgroups(readText(cgroupRecord(plan))?.split('\0').filter(Boolean) ?? []);
    this.known = undefined;
    await this.bubblewrap();
  }

  private probeKey(): unknown {
    const path = findProgram('bwrap', this.context.env.PATH);
    return [path, path && statSync(path).mtimeMs];
  }

  private async bubblewrap(): Promise<Bubblewrap> {
    const failure = this.known ? undefined : await this.probe();
    if (failure) throw unavailable(this, failure);
    return this.known as Bubblewrap;
  }
}

function cgroupRecord({ runDir }: RunPlace): string {
  return join(runDir, IN_RUN.cgroups);
}

/** No descriptor and no variable of the operator's goes in, and a session of its own leaves it no terminal. */
function spawnSandbox({ runDir }: RunPlace, args: string[]): ChildProcess {
  const opened: number[] = [];
  const open = (name: string, flags: 'r' | 'w'): number => {
    const descriptor = openSync(join(runDir, name), flags, 0o600);
    opened.push(descriptor);
    return descriptor;
  };
  try {
    const [filter, ended, info] = [
      open(IN_RUN.seccompFilter, 'r'),
      open(IN_RUN.sandboxEnded, 'w'),
      open(IN_RUN.sandboxInfo, 'w'),
    ];
    return spawn('/bin/sh', args, {
      env: { PATH: SYSTEM_PATH },
      cwd: '/',
      detached: true,
      stdio: ['pipe', 'ignore', 'pipe', filter, 'ignore', ended, info],
    });
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}
