// The gateway's streams. The guest only carries bytes: all parsing and every decision is the host's.
import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { SCRATCH_DIR } from '../shared/layout.ts';

/**
 * `tcp`: a connection to the name and port in the headers below. `proxy`: a connection to the proxy port, which serves
 * CONNECT and the broker. `gh`: a connection from gh. `ssh-agent`: a connection to the agent's socket.
 */
export const GATEWAY_STREAMS = ['tcp', 'proxy', 'gh', 'ssh-agent'] as const;
export type GatewayStream = (typeof GATEWAY_STREAMS)[number];
export const HOST_HEADER = 'sandy-host';
export const PORT_HEADER = 'sandy-port';
/**
 * `/abort/ID` asks the host to reset a stream. An HTTP/2 server hangs up on a client that resets many streams itself,
 * which would end every command on the link.
 */
export const ABORT_STREAM = 'abort';

export const PROXY_PORT = 3128;
export const PROXY_URL = `http://127.0.0.1:${PROXY_PORT}`;
/** The sandbox's name for the host, in use on every engine. */
export const HOST_ALIAS = 'host.docker.internal';
export const GH_SOCKET = `${SCRATCH_DIR}/gh.sock`;
export const SSH_AGENT_SOCKET = '/tmp/ssh-agent.sock';
export const EXTRA_CA_FILE = `${SCRATCH_DIR}/ca-extra.pem`;
export const CA_BUNDLE_FILE = `${SCRATCH_DIR}/ca-bundle.pem`;

export interface GuestNetwork {
  /** False when the sandbox has a real network, and needs the link only for the broker and the host's ports. */
  isolated: boolean;
  /** Where the guest takes connections to any name. */
  ports: number[];
  /** Where `localhost` is the host. */
  hostPorts: number[];
  /** Unix sockets, by the stream that each opens. */
  sockets: Partial<Record<GatewayStream, string>>;
  /** Written at the first start, by absolute path. */
  files: Record<string, string>;
}

/** Joins two byte streams. A half-close passes through, and a break on either side resets the other. */
export function splice(left: Duplex, right: Duplex, resetRight: (stream: Duplex) => void = reset): void {
  carry(left, right, resetRight);
  carry(right, left, reset);
}

function carry(from: Duplex, to: Duplex, resetPeer: (stream: Duplex) => void): void {
  let ended = false;
  const end = (): void => {
    // An HTTP/2 stream also says "end" when it was cut off.
    ended = !(from as { rstCode?: number }).rstCode;
    if (ended) to.end();
  };
  const closed = (): void => {
    if (!ended || !from.writableEnded || from.errored) resetPeer(to);
  };
  from.on('error', () => from.destroy());
  if (from.readableEnded) end();
  if (from.destroyed) closed();
  else from.once('end', end).once('close', closed).pipe(to, { end: false });
}

/** Closes a stream so that its peer sees a failure, never a clean end. */
export function reset(stream: Duplex): void {
  if (stream.destroyed) return;
  // libuv cannot reset a socket that is shutting down, and would leak it.
  const shuttingDown = stream.writableEnded && stream.writableLength === 0;
  const isPlainTcp = stream.constructor === Socket && (stream as Socket).localPort !== undefined;
  if (isPlainTcp && !shuttingDown) (stream as Socket).resetAndDestroy();
  else stream.destroy(new Error('the other side broke off'));
}
