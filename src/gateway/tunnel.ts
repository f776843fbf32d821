import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { reset, splice } from '../link/splice.ts';
import { readClientHello } from './client-hello.ts';
import { type Endpoint, parseHost } from './endpoint.ts';
import { explain, failureAlert, failureResponse, Refusal } from './failure.ts';
import type { Gateway } from './index.ts';
import { peek } from './peek.ts';
import { refusalReply } from './refusal-reply.ts';
import type { Attempt } from './traffic.ts';

const LINGER_MS = 5000;

/** Carries one connection from the sandbox, if the policy lets it. `target` is absent when it was malformed. */
export async function tunnel(
  gateway: Gateway,
  client: Duplex,
  target: Endpoint | undefined,
  asked: Attempt,
): Promise<void> {
  let owesStatus = asked.viaConnect === true;
  const accept = (): void => {
    if (owesStatus) client.write('HTTP/1.1 200 Connection established\r\n\r\n');
    owesStatus = false;
  };
  let server: Socket | undefined;
  try {
    if (!target) throw new Refusal('not a valid host and port');
    const permit = await gateway.permit(target);
    if (target.port === 80 && (permit.checkName || gateway.dialler.usesProxy(permit.target))) {
      const http = await gateway.http();
      accept();
      return http.serve(client, { kind: 'site', target });
    }
    const dialPlan = await gateway.dialler.planDial(permit, false);
    if (client.destroyed) return;
    server = await gateway.dialler.open(dialPlan, { toSplice: true });
    accept();
    if (permit.checkName && !(await namesTarget(client, target))) return reset(client);
    gateway.traffic.reached(asked, server);
    splice(client, server, { readingAhead: gateway.connections.readingAhead });
    server = undefined;
  } catch (error) {
    gateway.traffic.failed(asked, error);
    const what = target ? `${asked.host}:${asked.port}` : 'the connection';
    if (owesStatus || asked.port === 80) endWith(client, failureResponse(error, what));
    else if (asked.port === 443) endWith(client, failureAlert(error));
    else if (asked.port === 22) endWith(client, explain(error, what).text);
    else {
      const reply = error instanceof Refusal && (await refusalReply(client, error, what, asked.port));
      if (reply) endWith(client, reply);
      else reset(client);
    }
  } finally {
    server?.destroy();
  }
}

/**
 * Checks that the TLS server name is the allowed host, and throws a `Refusal` if not. False if the client closes
 * without sending anything.
 */
async function namesTarget(client: Duplex, { host }: Endpoint): Promise<boolean> {
  let spoke = false;
  const hello = await peek(client, (bytes) => {
    spoke = true;
    // Some hosts serve SSH on 443. It names no site, so it cannot borrow this one's address for another.
    if (bytes.toString('latin1', 0, 4) === 'SSH-') return { state: 'read', serverName: host.text } as const;
    const read = readClientHello(bytes);
    return read.state === 'incomplete' ? undefined : read;
  });
  if (!spoke) return false;
  if (hello?.state !== 'read') throw new Refusal('the connection did not start with a valid TLS hello');
  const named = parseHost(hello.serverName ?? '')?.text;
  if (named !== host.text) throw new Refusal(`the TLS server name is ${named ?? 'missing'}`);
  return true;
}

/** Sends a final message and closes the connection, discarding whatever the client still sends. */
export function endWith(client: Duplex, words: string | Buffer): void {
  if (!client.writable) return;
  const timer = setTimeout(() => reset(client), LINGER_MS).unref();
  client.once('close', () => clearTimeout(timer)).resume();
  client.end(words);
}
