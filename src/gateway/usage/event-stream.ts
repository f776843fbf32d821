import { parseObject } from '../../shared/json.ts';
import { PendingBytes } from '../../shared/pending-bytes.ts';

/** The frame's length, its headers' length and a checksum of both. */
const PRELUDE_BYTES = 12;
const CHECKSUM_BYTES = 4;
const MAX_FRAME_BYTES = 256 << 10;

/** Takes the JSON out of the binary frames in which Bedrock streams a reply. A frame that is too large is skipped. */
export class EventStreamDecoder {
  private readonly onPayload: (json: Buffer) => void;
  private readonly pending = new PendingBytes();
  private bytesToSkip = 0;

  constructor(onPayload: (json: Buffer) => void) {
    this.onPayload = onPayload;
  }

  write(chunk: Buffer): void {
    const skipped = Math.min(this.bytesToSkip, chunk.length);
    this.bytesToSkip -= skipped;
    this.pending.append(chunk.subarray(skipped));
    while (this.pending.length >= PRELUDE_BYTES) {
      const length = Math.max(this.pending.bytes.readUInt32BE(0), PRELUDE_BYTES);
      if (length <= MAX_FRAME_BYTES && this.pending.length < length) return;
      const frame = this.pending.take(length);
      if (length > MAX_FRAME_BYTES) this.bytesToSkip = length - frame.length;
      else this.unwrap(frame.subarray(PRELUDE_BYTES + frame.readUInt32BE(4), length - CHECKSUM_BYTES));
    }
  }

  /** `invoke` wraps each of the model's events in base64. `converse` sends its own as they are. */
  private unwrap(payload: Buffer): void {
    const { bytes } = parseObject(payload.toString()) ?? {};
    this.onPayload(typeof bytes === 'string' ? Buffer.from(bytes, 'base64') : payload);
  }
}
