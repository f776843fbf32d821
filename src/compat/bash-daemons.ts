// The background sessions of the bash sandy. Docker restarts them after a reboot, so they can run with no lock.

import { Client } from '../engines/container/client.ts';
import { docker } from '../engines/container/docker.ts';
import { inspectContainers } from '../engines/container/inspect.ts';
import { HOME_LABEL } from '../engines/container/run-arguments.ts';
import type { Context } from '../host/context.ts';

export interface BashDaemon {
  /** The name of its sandbox. */
  name: string;
  workspace: string;
  /** The pid that its supervisor had when it started. */
  supervisor: string | undefined;
  /** The command that removes its containers. */
  removal: string[];
  /** Stops and removes its containers. False if one is left. */
  remove(): Promise<boolean>;
}

const ANSWER_MS = 10_000;

/** The bash sandy's background containers, whichever `SANDY_HOME` started them. With no Docker there are none. */
export async function bashDaemons(context: Context): Promise<BashDaemon[]> {
  const client = new Client(docker.program, context);
  const listing = await client.run(['ps', '--quiet', '--filter', 'label=sandy.daemon=true'], ANSWER_MS);
  const containers = await inspectContainers(client, listing.stdout.split('\n').filter(Boolean));
  return containers
    .filter(({ labels }) => !labels[HOME_LABEL])
    .map(({ name: container, labels }) => {
      const name = labels['sandy.session'] ?? container.replace(/^sandy-/, '');
      const all = [container, `sandy-proxy-${name}`];
      const remove = async (): Promise<boolean> => {
        await client.run(['stop', ...all]);
        await client.run(['rm', '--force', ...all]);
        return !(await inspectContainers(client, all)).some(({ running }) => running);
      };
      const [workspace = name, supervisor] = [labels['sandy.workspace_path'], labels['sandy.daemon_pid']];
      return { name, workspace, supervisor, removal: [docker.program, 'rm', '--force', ...all], remove };
    });
}

/** A bash sandy's containers can run with no lock, after a reboot. With no Docker, none does. */
export async function runningWithoutLock(context: Context, sandbox: string): Promise<boolean> {
  const found = await inspectContainers(new Client(docker.program, context), [
    `sandy-${sandbox}`,
    `sandy-proxy-${sandbox}`,
  ]);
  return found.some(({ running }) => running);
}
