// The gzipped bodies of the sidecar's requests and replies.
import { pipeline as chain, Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { type JsonObject, parseObject } from '../shared/json.ts';
import { readCapped } from '../shared/streams.ts';
import { MAX_BODY_BYTES } from './sidecar.ts';

/** Ends the stream's sending half. */
export function sendBody(stream: Writable, body: AsyncIterable<Buffer> | Buffer): Promise<void> {
  return pipeline(Readable.from(body), createGzip({ level: 1 }), stream);
}

export function sendJson(stream: Writable, value: object): Promise<void> {
  return sendBody(stream, Buffer.from(JSON.stringify(value)));
}

/** Throws if the body is cut short. The stream's other half stays open. */
export function bodyOf(stream: Readable): AsyncIterable<Buffer> {
  // A failure also destroys the last stream, and so reaches its reader.
  return chain(stream.iterator({ destroyOnReturn: false }), createGunzip(), () => undefined);
}

export async function jsonOf(stream: Readable): Promise<JsonObject> {
  const value = parseObject(String(await readCapped(bodyOf(stream), MAX_BODY_BYTES)));
  if (!value) throw new Error('a message on the link is malformed or too large');
  return value;
}
