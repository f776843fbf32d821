// A byte stream that outlives the connections under it. Each end keeps what it has sent until the other acknowledges
// it, and sends the rest again on the next connection. So whatever runs on top sees a pause, and never a break.
import { Duplex } from 'node:stream';
import { decodeFrames, encodeFrame } from './frames.ts';

/** An `ack` holds the count of all bytes received. One opens each connection, and they also serve as a heartbeat. */
const KINDS = ['data', 'ack'] as const;
const COUNT_BYTES = 6;
const DATA_FRAME_BYTES = 64 << 10;
const ACK_EVERY_BYTES = 256 << 10;
/** The most that waits for an acknowledgement before the writer is held up. */
const WINDOW_BYTES = 4 << 20;
const HEARTBEAT_MS = 4000;
/** Counted in heartbeats and not by the clock, so that a process which was itself paused does not blame its peer. */
const MAX_SILENT_BEATS = 5;

/** Emits `resumed` each time that a connection is ready, the first included. */
export class ResumableStream extends Duplex {
  private connection: Duplex | undefined;
  /** The connection, once the peer has said on it where to go on from. */
  private sending: Duplex | undefined;
  private readonly unacknowledged: Buffer[] = [];
  private acknowledged = 0;
  private written = 0;
  private received = 0;
  private receivedAtLastAck = 0;
  private heldWrite: (() => void) | undefined;

  get isConnected(): boolean {
    return this.sending !== undefined;
  }

  /** Goes on over this connection, in place of any other. Resolves when it has broken or fallen silent. */
  async carryOver(connection: Duplex): Promise<void> {
    this.connection?.destroy();
    this.connection = connection.on('error', () => connection.destroy());
    this.sending = undefined;
    let silentBeats = 0;
    const heartbeat = setInterval(() => {
      if (++silentBeats > MAX_SILENT_BEATS) connection.destroy();
      else this.acknowledge(connection);
    }, HEARTBEAT_MS).unref();
    try {
      if (this.destroyed) return;
      this.acknowledge(connection);
      for await (const { kind, payload } of decodeFrames(KINDS, connection)) {
        if (this.connection !== connection) break;
        silentBeats = 0;
        if (kind === 'data') this.takeData(connection, payload);
        else this.takeAck(connection, payload.readUIntBE(0, COUNT_BYTES));
      }
    } catch {
      // A broken connection and a malformed frame mean the same: go on over the next one.
    } finally {
      clearInterval(heartbeat);
      connection.destroy();
      if (this.sending === connection) this.sending = undefined;
    }
  }

  override _read(): void {
    // What arrives is pushed at once. `takeData` caps how much may lie unread.
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    for (let at = 0; at < chunk.length; at += DATA_FRAME_BYTES) {
      // A copy, since HTTP/2 reuses its buffer once the write is done.
      const part = Buffer.from(chunk.subarray(at, at + DATA_FRAME_BYTES));
      this.unacknowledged.push(part);
      this.sending?.write(encodeFrame(KINDS, 'data', part));
    }
    this.written += chunk.length;
    this.heldWrite = done;
    this.releaseWrite();
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    this._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), 'buffer', done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.connection?.destroy();
    done(error);
  }

  private takeData(connection: Duplex, bytes: Buffer): void {
    this.received += bytes.length;
    this.push(bytes);
    if (this.readableLength > WINDOW_BYTES * 8) this.destroy(new Error('the peer sends more than was asked for'));
    else if (this.received - this.receivedAtLastAck >= ACK_EVERY_BYTES) this.acknowledge(connection);
  }

  private takeAck(connection: Duplex, count: number): void {
    if (count < this.acknowledged || count > this.written) {
      this.destroy(new Error('the peer has lost its place in the stream'));
      return;
    }
    let whole = 0;
    while (this.acknowledged < count) this.acknowledged += (this.unacknowledged[whole++] as Buffer).length;
    this.unacknowledged.splice(0, whole);
    if (this.sending !== connection) {
      this.sending = connection;
      for (const part of this.unacknowledged) connection.write(encodeFrame(KINDS, 'data', part));
      this.emit('resumed');
    }
    this.releaseWrite();
  }

  private acknowledge(connection: Duplex): void {
    const count = Buffer.alloc(COUNT_BYTES);
    count.writeUIntBE(this.received, 0, COUNT_BYTES);
    this.receivedAtLastAck = this.received;
    connection.write(encodeFrame(KINDS, 'ack', count));
  }

  private releaseWrite(): void {
    const done = this.heldWrite;
    if (!done || this.written - this.acknowledged >= WINDOW_BYTES) return;
    this.heldWrite = undefined;
    done();
  }
}
