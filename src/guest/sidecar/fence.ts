import { connect } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Endpoint, SidecarReply, SidecarRequest } from '../../link/sidecar.ts';

/** A policy drops packets in silence, so only time tells. Inside a cluster an answer takes a millisecond. */
const CANARY_TIMEOUT_MS = 1000;

/** The containers of a pod share one network, so what the sidecar finds holds for the agent. */
export async function probeFence({ canaries }: SidecarRequest<'probeFence'>): Promise<SidecarReply<'probeFence'>> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  const all = [...(host ? [{ host, port: Number(port) }] : []), ...canaries];
  const answers = await Promise.all(all.map(answersAt));
  return {
    interfaces: Object.keys(networkInterfaces()).filter((name) => name !== 'lo'),
    reached: all.filter((_, index) => answers[index]).map((it) => `${it.host}:${it.port}`),
  };
}

function answersAt(endpoint: Endpoint): Promise<boolean> {
  const socket = connect({ ...endpoint, timeout: CANARY_TIMEOUT_MS });
  return new Promise<boolean>((resolve) => {
    socket.once('connect', () => resolve(true));
    for (const event of ['error', 'timeout']) socket.on(event, () => resolve(false));
  }).finally(() => socket.destroy());
}
