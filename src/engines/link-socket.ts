import type { Server, Socket } from 'node:net';
import { basename, join } from 'node:path';
import { listenAt } from '../host/unix-socket.ts';
import { DATA_SOCKET } from '../link/network.ts';
import type { EnginePlan } from '../plan/types.ts';
import { makeFolder } from '../shared/files.ts';
import { LINK_DIR, LINK_SOCKET } from '../shared/layout.ts';
import type { BindMount } from '../shared/mounts.ts';
import { IN_MOUNTS } from '../store/layout.ts';

export function linkSocketPath(plan: EnginePlan): string {
  return join(linkMount(plan).source, basename(LINK_SOCKET));
}

export function dataSocketPath(plan: EnginePlan): string {
  return join(linkMount(plan).source, basename(DATA_SOCKET));
}

/** The folder is mounted, not the socket, so that the guest can reach a later supervisor's. */
export function linkMount(plan: EnginePlan): BindMount {
  return {
    kind: 'bind',
    role: 'generated',
    source: join(plan.mountsDir ?? plan.runDir, IN_MOUNTS.link),
    target: LINK_DIR,
    readOnly: true,
  };
}

export function listenForGuest(plan: EnginePlan, accept: (link: Socket) => void): Promise<Server> {
  makeFolder(linkMount(plan).source);
  return listenAt(linkSocketPath(plan), accept);
}
