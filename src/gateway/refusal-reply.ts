// Sends a refusal in the client's own protocol, so that the agent sees the `sandy --allow` that would open the port.
import type { Duplex } from 'node:stream';
import { within } from '../shared/waiting.ts';
import { explain, failureAlert, failureResponse, type Refusal } from './failure.ts';
import { peek } from './peek.ts';

/** A client that is silent for this long waits for the server to speak first. */
const FIRST_WORDS_MS = 300;
const MYSQL_PORT = 3306;
const MYSQL_HOST_NOT_ALLOWED = 1130;
const TLS_HANDSHAKE = 22;
const POSTGRES_VERSION = 3;
/** In the place of the version, in a request for TLS or GSSAPI. */
const POSTGRES_NEGOTIATION = 1234;

/** `undefined` when the protocol is not known. `what` is the host and port. */
export async function refusalReply(
  client: Duplex,
  refusal: Refusal,
  what: string,
  port: number,
): Promise<string | Buffer | undefined> {
  const text = explain(refusal, what).text.trim();
  let first = await nextBytes(client);
  if (!first) return port === MYSQL_PORT ? mysqlError(text) : undefined;
  // libpq shows no error that it gets before it has been told to go on in plain text.
  for (let turn = 0; turn < 2 && first && postgresCode(first) === POSTGRES_NEGOTIATION; turn++) {
    client.write('N');
    first = await nextBytes(client);
  }
  if (!first) return undefined;
  if (postgresCode(first) === POSTGRES_VERSION) return postgresError(text);
  if (first[0] === TLS_HANDSHAKE) return failureAlert(refusal);
  const start = first.toString('latin1', 0, 16);
  if (/^[A-Z]{3,7} [/*]/.test(start)) return failureResponse(refusal, what);
  return /^\*\d+\r\n/.test(start) ? `-ERR ${text}\r\n` : undefined;
}

async function nextBytes(client: Duplex): Promise<Buffer | undefined> {
  const bytes = await within(
    FIRST_WORDS_MS,
    peek(client, (seen) => seen),
  );
  if (bytes) client.read(bytes.length);
  return bytes;
}

/** A first message is its own length, and then a code. */
function postgresCode(bytes: Buffer): number | undefined {
  return bytes.length >= 8 && bytes.readUInt32BE(0) === bytes.length ? bytes.readUInt16BE(4) : undefined;
}

function postgresError(text: string): Buffer {
  // 08004 is "the server rejected the connection".
  const message = Buffer.from(`E....SFATAL\0C08004\0M${text}\0\0`);
  message.writeUInt32BE(message.length - 1, 1);
  return message;
}

function mysqlError(text: string): Buffer {
  const packet = Buffer.concat([Buffer.from([0, 0, 0, 0, 0xff, 0, 0]), Buffer.from(text)]);
  packet.writeUIntLE(packet.length - 4, 0, 3);
  packet.writeUInt16LE(MYSQL_HOST_NOT_ALLOWED, 5);
  return packet;
}
