const HANDSHAKE_RECORD = 22;
const CLIENT_HELLO = 1;
const SERVER_NAME = 0;
const RECORD_HEADER_BYTES = 5;

export type Hello = { state: 'incomplete' } | { state: 'invalid' } | { state: 'read'; serverName?: string };

/** Reads the server name from the first bytes of a TLS connection, over however many records they span. */
export function readClientHello(bytes: Buffer): Hello {
  const fragments: Buffer[] = [];
  let offset = 0;
  while (offset < bytes.length && bytes[offset] === HANDSHAKE_RECORD) {
    const start = offset + RECORD_HEADER_BYTES;
    offset = start > bytes.length ? bytes.length : start + bytes.readUInt16BE(start - 2);
    fragments.push(bytes.subarray(start, offset));
  }
  const message = Buffer.concat(fragments);
  if (message.length > 0 && message[0] !== CLIENT_HELLO) return { state: 'invalid' };
  if (message.length < 4 || message.length < 4 + message.readUIntBE(1, 3)) {
    return { state: offset < bytes.length ? 'invalid' : 'incomplete' };
  }
  try {
    const names = serverNames(new Cursor(message.subarray(1)).vector(3));
    // With two, the server might choose the one that we did not check.
    return names.length > 1 ? { state: 'invalid' } : { state: 'read', serverName: names[0] };
  } catch (error) {
    if (error instanceof RangeError) return { state: 'invalid' };
    throw error;
  }
}

function serverNames(hello: Cursor): string[] {
  hello.take(2 + 32); // version, random
  hello.vector(1); // session id
  hello.vector(2); // cipher suites
  hello.vector(1); // compression methods
  if (hello.done) return [];
  const names: string[] = [];
  for (const extensions = hello.vector(2); !extensions.done; ) {
    const type = extensions.take(2).readUInt16BE();
    const extension = extensions.vector(2);
    if (type !== SERVER_NAME) continue;
    for (const list = extension.vector(2); !list.done; ) {
      list.take(1); // the kind of name
      names.push(list.vector(2).rest.toString('latin1'));
    }
  }
  return names;
}

class Cursor {
  rest: Buffer;

  constructor(bytes: Buffer) {
    this.rest = bytes;
  }

  get done(): boolean {
    return this.rest.length === 0;
  }

  take(count: number): Buffer {
    if (count > this.rest.length) throw new RangeError('a field runs past its parent');
    const taken = this.rest.subarray(0, count);
    this.rest = this.rest.subarray(count);
    return taken;
  }

  /** A field that follows its own length. */
  vector(lengthBytes: number): Cursor {
    return new Cursor(this.take(this.take(lengthBytes).readUIntBE(0, lengthBytes)));
  }
}
