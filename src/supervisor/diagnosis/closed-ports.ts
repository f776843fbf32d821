import { isLoopback, parseHost, parsePort } from '../../gateway/endpoint.ts';
import { PROXY_PORT } from '../../link/network.ts';
import type { Plan } from '../../plan/types.ts';
import { asObject } from '../../shared/json.ts';
import { commandFor } from '../../store/identity.ts';

/** Explains a failed connection to localhost or a bare address, which never reaches the gateway. `claim` is the guest's report. */
export function explainClosedPort({ network, sandbox }: Plan, claim: unknown): string | undefined {
  const host = parseHost(String(asObject(claim).host));
  const port = parsePort(String(asObject(claim).port));
  if (!host || !port || port === PROXY_PORT) return undefined;
  if (['localhost', '127.0.0.1'].includes(host.text)) {
    if (network.hostPorts.some((open) => open.port === port)) return undefined;
    return `localhost is the sandbox's own. If the command wanted the host's port, run: ${commandFor(sandbox)} --allow localhost:${port}`;
  }
  if (host.kind !== 'address' || isLoopback(host) || network.mode === 'off') return undefined;
  return `The sandbox reaches an address such as ${host.text} only through the HTTP proxy at 127.0.0.1:${PROXY_PORT}. Use a host name.`;
}
