import { GuestEnd, type OrderHandlers } from '../link/guest-end.ts';
import type { Request } from '../link/protocol.ts';
import { LINK_SOCKET } from '../shared/layout.ts';
import { within } from '../shared/waiting.ts';
import type { ActivityMonitor } from './activity/monitor.ts';
import { linkCaches } from './caches.ts';
import { runCommand, runPrompt } from './command.ts';
import { lendLogin } from './lent-login.ts';
import { LimitWatch } from './limits.ts';
import { measure } from './measure.ts';
import { missingMounts } from './mount-check.ts';
import { aptSources } from './network/files.ts';
import { Network } from './network/index.ts';
import { failedConnection } from './network/likely-ports.ts';
import { lastOutput } from './process.ts';
import { runBackgroundSetup } from './project-setup/index.ts';
import { judgeRuntime, runtimeHints } from './runtime-check.ts';
import type { Sandbox } from './sandbox.ts';
import { setUp } from './set-up.ts';
import { meetsSameMount } from './spellings.ts';
import { adaptToImage } from './user-settings.ts';

const MAX_MOUNTS_NAMED = 10;
const LAST_REPORTS_MS = 1000;

/** The guest's main process. It carries out the supervisor's orders until told to stop. */
export async function main(): Promise<number> {
  // An agent that ends its dev server with `pkill node` should not end its own network.
  process.title = 'sandy-guest';
  const link = new GuestEnd();
  const network = new Network(link);
  let ready: Promise<{ sandbox: Sandbox; warnings: string[]; hints: string[] }> | undefined;
  let limits: LimitWatch | undefined;
  const sandbox = async (): Promise<Sandbox> => {
    if (!ready) throw new Error('the sandbox is not set up yet');
    return (await ready).sandbox;
  };
  const panes = () => import('./panes.ts');
  const notices = () => import('./notices.ts');
  // A sandbox that runs no agent never loads it.
  let monitoring: Promise<ActivityMonitor> | undefined;
  const monitor = (): Promise<ActivityMonitor> => {
    monitoring ??= import('./activity/monitor.ts').then(async (it) => new it.ActivityMonitor(await sandbox(), link));
    return monitoring;
  };

  const start = async ({ plan, secrets, timeZone }: Request<'setUp'>): NonNullable<typeof ready> => {
    linkCaches(plan.home);
    limits = new LimitWatch(plan.home);
    const { env, hints } = await adaptToImage(plan.env, timeZone);
    const done = await setUp({ ...plan, env }, secrets, network);
    return { ...done, hints: [...runtimeHints(), ...hints, ...done.hints] };
  };

  const handlers: OrderHandlers = {
    async setUp(request) {
      const runtimeVerdict = request.runtime && judgeRuntime(request.runtime);
      if (runtimeVerdict && runtimeVerdict !== 'fits') return { warnings: [], hints: [], runtimeVerdict };
      const missing = request.mounts ? missingMounts(request.mounts) : [];
      if (missing.length > 0) return { warnings: [], hints: [], missingMounts: missing.slice(0, MAX_MOUNTS_NAMED) };
      ready ??= start(request);
      const { warnings, hints } = await ready;
      // Only a guest's later connections, and a guest that follows a crashed one, can find agents running.
      if (!request.mounts) void monitor().then((it) => it.reportAnew());
      return { warnings: warnings.splice(0), hints, runtimeVerdict };
    },
    async run(command) {
      limits?.wake();
      await runCommand(await sandbox(), command, await link.dialBackIfWanted(command.stream), monitor);
      return {};
    },
    async prompt(request) {
      limits?.wake();
      await runPrompt(await sandbox(), request, () => link.dialBackIfWanted(request.stream), monitor);
      return {};
    },
    async openPanes(size) {
      const [running, watching] = [await sandbox(), await monitor()];
      for (const agent of running.agents) watching.watch(agent).beginInteractive();
      await (await panes()).openPanes(running, size);
      watching.lookSoon();
      return {};
    },
    async describe({ withoutPanes }) {
      if (!withoutPanes) (await monitoring)?.reportAnew();
      return (await panes()).describe(await sandbox(), withoutPanes);
    },
    showStatus: async ({ text }) => (await panes()).showStatus(await sandbox(), text),
    canNotify: async ({ agent }) => (await notices()).canNotify(await sandbox(), agent),
    notify: async ({ agent, text }) => (await notices()).notify(await sandbox(), agent, text),
    async send({ agent, text }) {
      const result = await (await notices()).send(await sandbox(), agent, text);
      (await monitor()).lookSoon();
      return result;
    },
    measure,
    openPorts: (ports) => network.openPorts(ports).then(() => ({})),
    dialPort: ({ port, stream }) => network.dialPort(port, stream).then(() => ({})),
    compareSpellings: ({ pairs }) => ({ same: pairs.map((pair) => meetsSameMount(...pair)) }),
    aptSources: () => ({ urls: aptSources() }),
    doChores: async ({ interactive }) => ({ warnings: await runBackgroundSetup(await sandbox(), interactive) }),
    async diagnose({ failed }) {
      if (!limits) throw new Error('the sandbox is not set up yet');
      await network.flush();
      const output = failed ? lastOutput() : '';
      return { limits: limits.report(output), failedConnection: failedConnection(output) };
    },
    lendLogin: async (request) => lendLogin((await sandbox()).plan.home, request),
    async stop() {
      await network.flush();
      await sandbox()
        .then(async (running) => {
          await (await panes()).closePanes(running);
          for (const { inside, place } of running.agents) inside.finish?.(place);
          if (monitoring) await within(LAST_REPORTS_MS, (await monitoring).finish());
        })
        .finally(() => process.exit(0));
      return {};
    },
  };
  await link.serve(LINK_SOCKET, handlers);
  return 0;
}
