import type { IncomingMessage } from 'node:http';
import { type Counts, normaliseCounts } from './counts.ts';
import { ReplyReader } from './reply-reader.ts';

const BYTES_PER_TOKEN = 4;
/** About how far a prompt shrinks when it is compressed. */
const COMPRESSION_RATIO = 4;
const MODEL_IN_PATH = /\/models?\/([^/?]+?)(:[a-zA-Z]+(\?|$)|\/(invoke|converse))/;
const MODEL_MEMBER = '"model":';
const MAX_MODEL_BYTES = 256;

export interface Charge {
  model: string | undefined;
  counts: Counts;
  /** Some of it is not the provider's count. */
  isEstimated: boolean;
}

/** What one request to a model costs: the provider's counts, and an estimate from its size where those are missing. */
export class MeteredRequest {
  private readonly declaredBytes: number;
  private readonly isCompressed: boolean;
  private sentBytes = 0;
  private model: string | undefined;
  /** The end of the body so far, in which the model's name may have begun. */
  private tail = Buffer.alloc(0);
  private reply: ReplyReader | undefined;
  private wasRejected = false;

  constructor({ url = '', headers }: Pick<IncomingMessage, 'url' | 'headers'>) {
    this.model = MODEL_IN_PATH.exec(url)?.[1]?.replace(/%3A/gi, ':');
    this.declaredBytes = Number(headers['content-length']) || 0;
    this.isCompressed = headers['content-encoding'] !== undefined;
  }

  /** What the request is expected to cost before any output. */
  get expectedInput(): number {
    return this.tokensIn(Math.max(this.declaredBytes, this.sentBytes));
  }

  readRequest(chunk: Buffer): void {
    this.sentBytes += chunk.length;
    if (this.model !== undefined) return;
    const bytes = Buffer.concat([this.tail, chunk]);
    this.model = modelIn(bytes);
    this.tail = Buffer.from(bytes.subarray(-MAX_MODEL_BYTES));
  }

  readReply(answer: IncomingMessage): void {
    // Providers do not bill a request that they turn down, and agents retry those many times.
    this.wasRejected = (answer.statusCode ?? 0) >= 300;
    if (this.wasRejected) return;
    const reply = new ReplyReader(answer.headers);
    answer.on('data', (chunk: Buffer) => reply.write(chunk));
    this.reply = reply;
  }

  /** Resolves once `charge` is final. */
  async end(): Promise<void> {
    await this.reply?.end();
  }

  /** The cost so far. `undefined` for a request that the provider turned down. */
  charge(): Charge | undefined {
    if (this.wasRejected) return undefined;
    const counts = normaliseCounts(this.reply?.counts ?? {});
    const hasInput = counts.input + counts.cacheRead + counts.cacheWrite > 0;
    const uncounted = Math.ceil((this.reply?.uncountedBytes ?? 0) / BYTES_PER_TOKEN);
    return {
      model: this.reply?.model ?? this.model,
      counts: {
        ...counts,
        input: hasInput ? counts.input : this.tokensIn(this.sentBytes),
        output: counts.output + uncounted,
      },
      isEstimated: !hasInput || uncounted > 0,
    };
  }

  private tokensIn(bytes: number): number {
    return Math.max(1, Math.ceil((bytes * (this.isCompressed ? COMPRESSION_RATIO : 1)) / BYTES_PER_TOKEN));
  }
}

/** Parsing a long prompt would hold it up. A search is enough, since the name counts only where the reply gives none. */
function modelIn(bytes: Buffer): string | undefined {
  for (let at = bytes.indexOf(MODEL_MEMBER); at >= 0; at = bytes.indexOf(MODEL_MEMBER, at + 1)) {
    const name = /^ *"([^"]+)"/.exec(bytes.toString('utf8', at + MODEL_MEMBER.length, at + MAX_MODEL_BYTES))?.[1];
    if (name) return name;
  }
  return undefined;
}
