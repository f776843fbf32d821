// An engine for tests. It runs the real guest as an ordinary process, with its fixed paths moved into a temporary
// directory. It isolates nothing and mounts nothing, so it needs no root, and no agent may be run on it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import type { Duplex } from 'node:stream';
import { build, type Plugin } from 'esbuild';
import { linkSocketPath, listenForGuest } from '../../src/engines/link-socket.ts';
import type { Engine, RunningSandbox } from '../../src/engines/types.ts';
import type { Plan } from '../../src/plan/types.ts';
import { unless } from '../../src/shared/errors.ts';
import { GUEST_DIR, LINK_DIR, SCRATCH_DIR } from '../../src/shared/layout.ts';
import { finished } from '../../src/shared/run.ts';
import { PROXY_PORT } from '../../src/shared/web-fetch.ts';

const GUEST_SOURCE = join(import.meta.dirname, '../../src/guest');

/** The one part of the guest that is replaced: it would refuse to start without the plan's mounts. */
const WITHOUT_MOUNT_CHECK: Plugin = {
  name: 'without-mount-check',
  setup: (bundler) =>
    bundler.onLoad({ filter: /guest\/mount-check\.ts$/ }, () => ({
      contents: 'export const missingMounts = () => [];',
    })),
};

let bundle: Promise<string> | undefined;

export class TempDirEngine implements Engine {
  readonly name = 'tempdir';
  readonly capabilities = {
    images: false,
    hostPrograms: true,
    gpus: false,
    realNetwork: false,
    liveRemount: false,
    outlivesSupervisor: false,
    sharedDisk: true,
  };
  /** Where the guest takes the connections that it would take on port 3128. */
  readonly proxyPort: number;
  private readonly root: string;

  private constructor(root: string, proxyPort: number) {
    this.root = root;
    this.proxyPort = proxyPort;
  }

  /** One for each sandbox. `root` is a directory that it may fill. */
  static async create(root: string): Promise<TempDirEngine> {
    return new TempDirEngine(root, await freePort());
  }

  /** Gives the guest a home in the temporary directory, and keeps it from the machine's `/home`, DNS port and web ports. */
  fit(plan: Plan): Plan {
    const moved = this.relocate(JSON.stringify(plan.guest), plan).replaceAll(plan.guest.home, join(this.root, 'home'));
    const guest: Plan['guest'] = JSON.parse(moved);
    return { ...plan, guest: { ...guest, homeAliases: [], network: { ...guest.network, isolated: false } } };
  }

  async start(plan: Plan, accept: (link: Duplex) => void): Promise<RunningSandbox> {
    const [bin, tmp] = [join(this.root, 'bin'), join(this.root, 'tmp')];
    for (const folder of [bin, tmp, plan.guest.home]) mkdirSync(folder, { recursive: true });
    // Node's own directory may hold the machine's agents too.
    symlinkSync(process.execPath, join(bin, 'node'));
    await this.installGuest(plan);
    const server = await listenForGuest(plan, accept);
    const keeper = spawn(join(this.root, 'guest/keeper'), [], {
      cwd: plan.guest.workspace,
      env: { PATH: `${bin}:/usr/bin:/bin`, HOME: plan.guest.home, TMPDIR: tmp, TMUX_TMPDIR: tmp },
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const ended = finished(keeper).then(({ status, stderr }) => ({ status, said: stderr.trim() }));
    return {
      ended,
      ranOutOfMemory: async () => false,
      cgroupCounts: () => undefined,
      remount: () => false,
      cutNetwork: async () => undefined,
      async remove() {
        server.close();
        const { pid, exitCode, signalCode } = keeper;
        if (pid && exitCode === null && signalCode === null) unless(['ESRCH'], () => process.kill(-pid, 'SIGKILL'));
        await ended;
      },
    };
  }

  probe = async () => undefined;
  report = async () => ({ summary: 'no isolation', limits: { cpus: 'none', memory: 'none', processes: 'none' } });
  programsLeftOut = async () => [];
  workToPrepare = async () => 'nothing' as const;
  prepare = async () => undefined;
  isRunning = async () => false;
  adopt = () => Promise.reject(new Error('this sandbox never outlives its supervisor'));
  isStale = async () => false;
  garbage = async () => [];
  recover = async () => undefined;
  endedAt = () => undefined;

  private async installGuest(plan: Plan): Promise<void> {
    const runtime = join(GUEST_SOURCE, 'runtime');
    const scripts = readdirSync(runtime, { recursive: true, encoding: 'utf8' })
      .filter((name) => statSync(join(runtime, name)).isFile())
      .map((name) => [name, readFileSync(join(runtime, name), 'utf8')]);
    bundle ??= bundleGuest();
    const code = replaceOnce(await bundle, `PROXY_PORT = ${PROXY_PORT};`, `PROXY_PORT = ${this.proxyPort};`);
    for (const [name, text] of [...scripts, ['guest.cjs', code]]) {
      const path = join(this.root, 'guest', name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, this.relocate(text, plan), { mode: 0o755 });
    }
  }

  private relocate(text: string, plan: Plan): string {
    return text
      .replaceAll(SCRATCH_DIR, join(this.root, 'scratch'))
      .replaceAll(GUEST_DIR, join(this.root, 'guest'))
      .replaceAll(`"${LINK_DIR}"`, JSON.stringify(dirname(linkSocketPath(plan))))
      .replaceAll(`127.0.0.1:${PROXY_PORT}`, `127.0.0.1:${this.proxyPort}`);
  }
}

async function bundleGuest(): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [join(GUEST_SOURCE, 'main.ts')],
    ...{ bundle: true, write: false, platform: 'node', format: 'cjs', mainFields: ['module', 'main'] },
    define: { 'import.meta.dirname': '__dirname' },
    plugins: [WITHOUT_MOUNT_CHECK],
  });
  return outputFiles[0].text;
}

function replaceOnce(text: string, from: string, to: string): string {
  if (text.split(from).length !== 2) throw new Error(`the guest's bundle does not hold "${from}" exactly once`);
  return text.replace(from, to);
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
