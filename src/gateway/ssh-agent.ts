import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { reset } from '../link/splice.ts';
import { PendingBytes } from '../shared/pending-bytes.ts';

const MAX_MESSAGE_BYTES = 256 << 10;
const FAILURE = Buffer.from([0, 0, 0, 1, 5]);
const LIST_KEYS = 11;
const SIGN = 13;
const EXTENSION = 27;
/** Tells the agent which server it signs for, so that its limits on a key's destinations hold. */
const SESSION_BIND = Buffer.from('\0\0\0\x18session-bind@openssh.com');

/** Lets the sandbox list keys and sign. It cannot add, remove or lock keys, or make the agent load a library. */
export async function forwardSshAgent(client: Duplex, socketPath: string): Promise<void> {
  const agent = connect(socketPath).on('error', () => reset(client));
  client.once('close', () => agent.destroy());
  const answers = messages(agent);
  const ask = async (request: Buffer): Promise<Buffer | undefined> => {
    agent.write(request);
    return (await answers.next()).value;
  };
  for await (const request of messages(client)) {
    const answer = isAllowed(request) ? await ask(request) : FAILURE;
    if (!answer) return reset(client);
    await new Promise((sent) => client.write(answer, sent));
  }
  client.end();
}

function isAllowed(message: Buffer): boolean {
  if (message[4] === EXTENSION) return message.subarray(5, 5 + SESSION_BIND.length).equals(SESSION_BIND);
  return message[4] === LIST_KEYS || message[4] === SIGN;
}

/** Each with its length in front. */
async function* messages(stream: Duplex): AsyncGenerator<Buffer, undefined> {
  const pending = new PendingBytes();
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    pending.append(chunk);
    while (pending.length >= 4) {
      const end = 4 + pending.bytes.readUInt32BE(0);
      if (end > MAX_MESSAGE_BYTES) throw new Error('a message for the SSH agent is over 256 KiB');
      if (pending.length < end) break;
      yield pending.take(end);
    }
  }
}
