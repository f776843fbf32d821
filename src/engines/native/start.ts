import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { Context } from '../../host/context.ts';
import type { EnginePlan, RunPlace } from '../../plan/types.ts';
import { cgroupCounts } from '../../shared/cgroup-events.ts';
import { errorMessage } from '../../shared/errors.ts';
import { readText, removeTree, replaceFile } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { LINK_DIR } from '../../shared/layout.ts';
import { parseMountinfo } from '../../shared/mountinfo.ts';
import { findProgram, finished } from '../../shared/run.ts';
import { IN_MOUNTS, IN_RUN } from '../../store/layout.ts';
import { linkMount, listenForGuest } from '../link-socket.ts';
import { prepareMounts } from '../mount-sources.ts';
import type { RunningSandbox } from '../types.ts';
import { type Bubblewrap, innerCommand, outerCommand, type SandboxSpec } from './bubblewrap.ts';
import { agentMounts, recordInstalls } from './installs.ts';
import { lateMounts } from './late-mounts.ts';
import { cgroupFolders, findParents, makeCgroups, removeCgroups, rlimits } from './limits.ts';
import { mountAll, remount } from './remount.ts';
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

export async function startSandbox(
  context: Context,
  plan: EnginePlan,
  accept: (link: Duplex) => void,
  { bubblewrap, mountsLate }: { bubblewrap: Bubblewrap; mountsLate: boolean },
): Promise<RunningSandbox> {
  const parents = findParents();
  const cgroup = `sandy-${sha256(plan.runDir).slice(0, 16)}`;
  const cgroups = cgroupFolders(parents, cgroup);
  const { fstab, ...files } = prepareFiles(context, plan, mountsLate);
  // Recorded first, so that a crash leaves none that the next launch does not know of.
  replaceFile(cgroupRecord(plan), cgroups.join('\0'));
  const args = [
    ...['-c', `${KILL_ON_EOF}; ${ENTER_CGROUPS}`, 'sh', ...makeCgroups(parents, cgroup, plan.limits), '--'],
    ...outerCommand(bubblewrap, plan.user.uid === 0),
    ...innerCommand(bubblewrap, { plan, ...files, rlimits: rlimits(parents, plan.limits) }),
  ];
  writeFileSync(join(plan.runDir, IN_RUN.seccompFilter), seccompFilter(process.arch));

  const info = (): string | undefined => readText(join(plan.runDir, IN_RUN.sandboxInfo));
  let mounting: Promise<string | undefined> | undefined;
  // The guest's first connection shows that bubblewrap is done. The supervisor gets none until every guard is in place.
  const acceptOnceMounted = async (link: Duplex, lines: string): Promise<void> => {
    link.on('error', () => link.destroy());
    mounting ??= mountInside(plan, info(), lines).catch(errorMessage);
    if ((await mounting) === undefined) return accept(link);
    child.kill('SIGKILL');
    link.destroy();
  };
  const server = await listenForGuest(plan, fstab ? (link) => void acceptOnceMounted(link, fstab) : accept);
  context.log.command(['/bin/sh', ...args]);
  let child: ChildProcess;
  try {
    child = spawnSandbox(plan, args);
  } catch (error) {
    server.close();
    throw error;
  }
  const ended = finished(child, 4000).then(async ({ status, stderr }) => ({
    status,
    said: (await mounting) ?? stderr.trim(),
  }));
  return {
    ended,
    ranOutOfMemory: async () => cgroupCounts(cgroups).memory > 0,
    cgroupCounts: () => cgroupCounts(cgroups),
    remount: (target, protection, isFolder) => child.exitCode !== null || remount(info(), target, protection, isFolder),
    cutNetwork: async () => undefined,
    async remove() {
      server.close();
      child.kill('SIGKILL');
      await ended;
      await removeCgroups(cgroups);
    },
  };
}

/** Decides what the sandbox sees, and makes the sources of its mounts. `fstab` has the mounts that bubblewrap leaves out. */
function prepareFiles(
  context: Context,
  plan: EnginePlan,
  mountsLate: boolean,
): Pick<SandboxSpec, 'mounts' | 'folders' | 'system'> & { fstab?: string } {
  const installs = agentMounts(context.home, plan.image);
  recordInstalls(plan.runDir, installs);
  const toolchains = hostToolchains(context, plan);
  const supplied = SYSTEM_FILES.filter((file) => !plan.mounts.some(({ target }) => target === file.target));
  const wanted = [...supplied, ...plan.mounts, ...installs, ...toolchains.mounts, linkMount(plan)];
  const late =
    mountsLate && ['nsenter', 'mount'].every((name) => findProgram(name, SYSTEM_PATH))
      ? lateMounts(wanted, join(plan.mountsDir ?? plan.runDir, IN_MOUNTS.empty), () =>
          parseMountinfo(readFileSync('/proc/self/mountinfo', 'utf8')),
        )
      : undefined;
  return {
    mounts: prepareMounts(plan, wanted, late?.mounts),
    folders: late?.folders ?? [],
    system: systemView(context, plan.user.uid === 0, toolchains.path),
    fstab: late?.fstab,
  };
}

/** The list goes by way of the link's directory, which the host can write and the sandbox can read. */
async function mountInside(plan: EnginePlan, info: string | undefined, fstab: string): Promise<string | undefined> {
  const path = join(linkMount(plan).source, 'fstab');
  writeFileSync(path, fstab);
  return mountAll(info, `${LINK_DIR}/fstab`).finally(() => removeTree(path));
}

export function cgroupRecord({ runDir }: RunPlace): string {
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
