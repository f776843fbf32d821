// The gateway's streams. The guest only carries bytes: all parsing and every decision is the host's.
import { LINK_DIR, SCRATCH_DIR } from '../shared/layout.ts';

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
/** A claim that a connection to the name in its headers met a port on which the guest did not listen. 0 is unknown. */
export const CLOSED_PORT_STREAM = 'closed-port';
/** A claim that the guest has given addresses to `MAX_NAMES` names, and so has failed a lookup. DNS cannot say why. */
export const NAMES_FULL_STREAM = 'names-full';
export const MAX_NAMES = 60_000;

/** It exists only where the sandbox can reach the host's sockets. Each connection to it is a `DataStream`. */
export const DATA_SOCKET = `${LINK_DIR}/data.sock`;

/** What a connection is for: the headers of an HTTP/2 stream, or the first line of a `DataStream`. */
export interface ConnectionRequest {
  kind: GatewayStream;
  /** For `tcp`. Either may be any text. */
  host?: string;
  port?: string;
}

export function encodeRequest({ kind, host = '', port = '' }: ConnectionRequest): string {
  return `${kind} ${host} ${port}\n`;
}

/** `undefined` if it is of no known kind. */
export function decodeRequest(line: string): ConnectionRequest | undefined {
  const [name, host, port] = line.trimEnd().split(' ');
  const kind = GATEWAY_STREAMS.find((known) => known === name);
  return kind && { kind, host, port };
}

export { HOST_ALIAS } from '../shared/layout.ts';
export { PROXY_PORT, PROXY_URL } from '../shared/web-fetch.ts';
export const GH_SOCKET = `${SCRATCH_DIR}/gh.sock`;
export const SSH_AGENT_SOCKET = '/tmp/ssh-agent.sock';
export const EXTRA_CA_FILE = `${SCRATCH_DIR}/ca-extra.pem`;
export const CA_BUNDLE_FILE = `${SCRATCH_DIR}/ca-bundle.pem`;
/** Authorities that only npm is to trust, and the whole bundle that the guest makes of them. */
export const NPM_EXTRA_CA_FILE = `${SCRATCH_DIR}/npm-ca-extra.pem`;
export const NPM_CA_BUNDLE_FILE = `${SCRATCH_DIR}/npm-ca-bundle.pem`;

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
