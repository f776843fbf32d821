import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import type { Names } from './names.ts';

const SERVER_FAILURE = 2;
const NO_SUCH_NAME = 3;
/** Short, because a lookup is also what opens a port for the connection that follows it. */
const TTL_SECONDS = 1;

/** Runs before each answer, and gives the address to answer with. `address` is the table's. */
type Prepare = (name: string, address: string, clientPort: number) => Promise<string>;

/** Answers every name from the table. No query ever leaves the sandbox. */
export async function serveDns(names: Names, prepare: Prepare): Promise<void> {
  const socket = createSocket('udp4');
  socket.on('message', (query, { port, address }) => {
    answerQuery(query, names, (name, given) => prepare(name, given, port))
      .then((answer) => socket.send(answer, port, address))
      .catch(() => undefined); // as any DNS server does with what it cannot parse
  });
  await once(socket.bind(53, '127.0.0.1'), 'listening');
  socket.on('error', () => undefined); // the client asks again
}

export async function answerQuery(
  query: Buffer,
  names: Names,
  prepare?: (name: string, address: string) => Promise<string>,
): Promise<Buffer> {
  const { default: dns } = await import('dns-packet');
  const { id, questions = [] } = dns.decode(query);
  const reply = (code: number, address?: string): Buffer =>
    dns.encode({
      type: 'response',
      id,
      flags: dns.AUTHORITATIVE_ANSWER | dns.RECURSION_DESIRED | dns.RECURSION_AVAILABLE | code,
      questions,
      answers: address ? [{ type: 'A', name: questions[0]?.name ?? '', ttl: TTL_SECONDS, data: address }] : [],
    });
  const name = questions[0]?.name.toLowerCase() ?? '';
  if (!/^[\w.-]{1,253}$/.test(name) || name.endsWith('.arpa')) return reply(NO_SUCH_NAME);
  if (questions[0]?.type !== 'A') return reply(0);
  if (/(^|\.)localhost$/.test(name)) return reply(0, '127.0.0.1');
  const address = names.addressOf(name);
  if (!address) return reply(SERVER_FAILURE);
  // The address from the table is still right if no further port could be opened.
  return reply(0, (await prepare?.(name, address).catch(() => undefined)) ?? address);
}
