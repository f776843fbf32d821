import { Duplex } from 'node:stream';
import type { ControlRequest } from './control/protocol.ts';
import type { EventBody, SandboxEvent, WarningSource } from './event-types.ts';

const MAX_KEPT = 1000;
const MAX_WARNINGS = 200;
const MAX_WARNING_LENGTH = 2000;
/** What may wait for a slow reader. It has room for a full replay. */
const MAX_UNREAD_BYTES = 4 << 20;

/** A supervisor's one stream of events. The log, the status bar, attached terminals and the library all read it. */
export class EventStream {
  hasEnded = false;
  private readonly kept: SandboxEvent[] = [];
  private readonly listeners = new Set<(event: SandboxEvent) => void>();
  private lastSeq = 0;
  private warnings = 0;

  emit(body: EventBody): void {
    const event = { seq: ++this.lastSeq, at: new Date().toISOString(), ...body };
    this.hasEnded ||= body.type === 'ended';
    if (this.kept.push(event) > MAX_KEPT) this.kept.shift();
    for (const listener of this.listeners) listener(event);
  }

  /** Only the first warnings of a run pass, so that the sandbox cannot flood the operator. Urgent ones always do. */
  warn(source: WarningSource, text: string, urgent = false): void {
    const count = urgent ? 0 : ++this.warnings;
    if (count > MAX_WARNINGS + 1) return;
    const fitted = text.length > MAX_WARNING_LENGTH ? `${text.slice(0, MAX_WARNING_LENGTH - 1)}…` : text;
    const shown = count > MAX_WARNINGS ? 'There are more warnings than sandy will show.' : fitted;
    this.emit({ type: 'warning', source, urgent, text: shown });
  }

  /** Returns a function that ends the subscription. */
  subscribe(listener: (event: SandboxEvent) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** The events as JSON lines, for a client of the control socket. It ends after the event `ended`. */
  lines({ after = this.lastSeq, types }: ControlRequest<'events'>): Duplex {
    const stream = new Duplex({ read: () => undefined, write: (_chunk, _encoding, done) => done() });
    const send = (event: SandboxEvent): void => {
      const isWanted = !types || types.includes(event.type);
      const isLast = event.type === 'ended';
      if (isWanted && (isLast || stream.readableLength < MAX_UNREAD_BYTES)) stream.push(`${JSON.stringify(event)}\n`);
      if (!isLast) return;
      unsubscribe();
      stream.push(null);
    };
    const unsubscribe = this.subscribe(send);
    for (const event of this.kept) if (event.seq > after) send(event);
    return stream.once('close', unsubscribe);
  }
}
