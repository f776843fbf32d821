import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { SIDECAR_SOCKET } from '../../link/sidecar.ts';
import { poll } from '../../shared/waiting.ts';

/** Joins the stdio of `kubectl exec` to the sidecar, which may still be starting. */
export async function main(): Promise<number> {
  const dial = async (): Promise<Socket> => {
    const socket = connect(SIDECAR_SOCKET);
    await once(socket, 'connect');
    return socket;
  };
  const socket = await poll({ timeoutMs: 60_000, everyMs: 10 }, () => dial().catch(() => undefined));
  if (!socket) throw new Error('the sidecar does not listen');
  process.stdin.pipe(socket).pipe(process.stdout);
  await once(socket, 'close');
  process.exit(0);
}
