import type { IncomingHttpHeaders } from 'node:http';
import { decompressing, type Sink } from './compression.ts';
import { mergeCounts, type ReportedCounts, readCounts } from './counts.ts';
import { EventStreamDecoder } from './event-stream.ts';
import { JsonScanner, type ScannedObject, type ScanOptions } from './json-scanner.ts';

const BEDROCK_METRICS = 'amazon-bedrock-invocationMetrics';
const USAGE_NAMES = ['usage', 'usageMetadata', BEDROCK_METRICS];

/** Counts are taken from these places alone. Anywhere deeper, the model itself may have written them. */
const SCAN: ScanOptions = {
  paths: new Set([...USAGE_NAMES, 'model', 'modelVersion'].flatMap((it) => [it, `message.${it}`, `response.${it}`])),
  textNames: new Set(['text', 'delta', 'content', 'thinking', 'reasoning_content', 'partial_json', 'arguments']),
};

/** Reads a copy of a model's reply as it passes, and keeps none of it. */
export class ReplyReader implements Sink {
  counts: ReportedCounts;
  model: string | undefined;
  private readonly sink: Sink | undefined;
  private readonly isCountedInHeaders: boolean;
  private bodyBytes = 0;
  /** `undefined` until the reply has shown text or an output count. */
  private textBytes: number | undefined;

  constructor(headers: IncomingHttpHeaders) {
    const bedrock = (name: string): number => Number(headers[`x-amzn-bedrock-${name}-token-count`]);
    this.counts = readCounts({ inputTokenCount: bedrock('input'), outputTokenCount: bedrock('output') });
    const scanner = new JsonScanner(SCAN, (object) => this.read(object));
    const isBinary = headers['content-type']?.startsWith('application/vnd.amazon.eventstream');
    const parser = isBinary ? new EventStreamDecoder((json) => scanner.write(json)) : scanner;
    this.sink = decompressing(headers['content-encoding'], (chunk) => parser.write(chunk));
    this.isCountedInHeaders = this.counts.output !== undefined;
  }

  /** The output that came after the last count. Of a reply in a form that is not known, that is the whole body. */
  get uncountedBytes(): number {
    return this.textBytes ?? (Object.keys(this.counts).length > 0 ? 0 : this.bodyBytes);
  }

  write(chunk: Buffer): void {
    this.bodyBytes += chunk.length;
    this.sink?.write(chunk);
  }

  async end(): Promise<void> {
    await this.sink?.end();
  }

  private read({ values, textBytes }: ScannedObject): void {
    const model = values.model ?? values.modelVersion;
    if (typeof model === 'string') this.model ||= model;
    if (textBytes > 0 && !this.isCountedInHeaders) this.textBytes = (this.textBytes ?? 0) + textBytes;
    for (const name of USAGE_NAMES.filter((it) => values[it])) {
      const counts = readCounts(values[name]);
      this.counts = mergeCounts(this.counts, counts);
      if (counts.output) this.textBytes = 0;
    }
  }
}
