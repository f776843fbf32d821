import { GuestEnd, type OrderHandlers } from '../link/guest-end.ts';
import { LINK_SOCKET } from '../shared/layout.ts';
import { runCommand } from './command.ts';
import { aptSources } from './network/files.ts';
import { Network } from './network/index.ts';
import type { Sandbox } from './sandbox.ts';
import { setUp } from './set-up.ts';
import { doChores } from './workshop/index.ts';

/** The resident guest: it carries out the supervisor's orders until told to stop. */
export async function main(): Promise<number> {
  // An agent that ends its dev server with `pkill node` should not end its own network.
  process.title = 'sandy-guest';
  const link = new GuestEnd();
  const network = new Network(link);
  let ready: Promise<{ sandbox: Sandbox; warnings: string[] }> | undefined;
  const sandbox = async (): Promise<Sandbox> => {
    if (!ready) throw new Error('the sandbox is not set up yet');
    return (await ready).sandbox;
  };
  const panes = () => import('./panes.ts');
  const notices = () => import('./notices.ts');

  const handlers: OrderHandlers = {
    async setUp({ plan, secrets }) {
      ready ??= setUp(plan, secrets, network);
      return { warnings: (await ready).warnings.splice(0) };
    },
    async run(command) {
      await runCommand(await sandbox(), command, link.dialBack(command.stream));
      return {};
    },
    openPanes: async (size) => (await panes()).openPanes(await sandbox(), size),
    describe: async ({ withoutPanes }) => (await panes()).describe(await sandbox(), withoutPanes),
    showStatus: async ({ text }) => (await panes()).showStatus(await sandbox(), text),
    canNotify: async ({ agent }) => (await notices()).canNotify(await sandbox(), agent),
    notify: async ({ agent, text }) => (await notices()).notify(await sandbox(), agent, text),
    openPorts: (ports) => network.openPorts(ports).then(() => ({})),
    dialPort: ({ port, stream }) => network.dialPort(port, stream).then(() => ({})),
    aptSources: () => ({ urls: aptSources() }),
    doChores: async ({ interactive }) => ({ warnings: await doChores(await sandbox(), interactive) }),
    async stop() {
      await sandbox()
        .then((await panes()).closePanes)
        .finally(() => process.exit(0));
      return {};
    },
  };
  await link.serve(LINK_SOCKET, handlers);
  return 0;
}
