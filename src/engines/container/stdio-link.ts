import type { ChildProcess } from 'node:child_process';
import { connectTo } from '../../host/unix-socket.ts';
import type { EnginePlan } from '../../plan/types.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import { finished } from '../../shared/run.ts';
import { sleep } from '../../shared/waiting.ts';
import { linkSocketPath } from '../link-socket.ts';
import type { Client } from './client.ts';
import { containerName } from './run-arguments.ts';

const FIRST_RETRY_MS = 100;
const SLOWEST_RETRY_MS = 2000;

/**
 * Keeps a bridge running in the container. Its stdio is a connection to the supervisor's own link socket, so the bytes
 * never pass through JavaScript on the host. Returns a function that ends it.
 */
export function keepBridgeRunning(client: Client, plan: EnginePlan): () => void {
  const args = ['exec', '--interactive', containerName(plan.sandbox.id), 'node', `${GUEST_DIR}/guest.cjs`, 'bridge'];
  let bridge: ChildProcess | undefined;
  let ended = false;
  const keep = async (): Promise<void> => {
    // The first tries fail until the container runs.
    for (let delay = FIRST_RETRY_MS; !ended; delay = Math.min(delay * 1.1, SLOWEST_RETRY_MS)) {
      const socket = await connectTo(linkSocketPath(plan)).catch(() => undefined);
      if (socket && !ended) bridge = client.spawn(args, [socket, socket, 'ignore']);
      socket?.destroy();
      if (socket && bridge && (await finished(bridge)).status === 0) delay = FIRST_RETRY_MS;
      if (!ended) await sleep(delay);
    }
  };
  void keep();
  return () => {
    ended = true;
    bridge?.kill('SIGKILL');
  };
}
