/**
 * What a parser has received and not yet used. Its buffer doubles, so a message that arrives a byte at a time is not
 * copied once for each byte. Nothing is overwritten, so a slice that was handed out stays valid.
 */
export class PendingBytes {
  private buffer: Buffer = Buffer.alloc(0);
  private start = 0;
  private end = 0;

  get length(): number {
    return this.end - this.start;
  }

  get bytes(): Buffer {
    return this.buffer.subarray(this.start, this.end);
  }

  append(chunk: Buffer): void {
    const { length } = this;
    if (length === 0) [this.buffer, this.start, this.end] = [chunk, 0, chunk.length];
    else if (this.end + chunk.length <= this.buffer.length) this.end += chunk.copy(this.buffer, this.end);
    else {
      this.buffer = Buffer.concat([this.bytes, chunk], length + Math.max(length, chunk.length));
      [this.start, this.end] = [0, length + chunk.length];
    }
  }

  /** Removes and returns the first `count` bytes, or all if there are fewer. */
  take(count: number): Buffer {
    const taken = this.buffer.subarray(this.start, Math.min(this.start + count, this.end));
    this.start += taken.length;
    return taken;
  }
}
