// The lines that two machines exchange, each one JSON object. All that comes in is hostile input.
import type { Readable, Writable } from 'node:stream';
import * as v from 'valibot';
import { parseEnvelope } from '../../shared/json.ts';
import { linesOf } from '../../shared/json-lines.ts';
import { within } from '../../shared/waiting.ts';
import { IdSchema } from '../../store/schemas/ledger.ts';
import { MAX_PARCEL_BYTES } from '../format/attachments.ts';

/** The versions of the protocol that this sandy speaks. The two greetings keep their form in all of them. */
export const PROTOCOLS = [1];

/** Time for the largest parcel on a slow line. */
const LINE_TIMEOUT_MS = 600_000;
const GREETING_TIMEOUT_MS = 20_000;
/** What a login script may print before the first line of sandy's. */
const MAX_STRAY_LINES = 200;

const Short = v.pipe(v.string(), v.maxLength(4096));
const Word = v.pipe(v.string(), v.regex(/^[\w.+-]{1,64}$/));
const Hops = v.pipe(v.number(), v.integer(), v.minValue(1));
const few = <T extends v.GenericSchema>(item: T) => v.pipe(v.array(item), v.maxLength(32));
const Receipt = v.object({ id: IdSchema, maxHops: Hops, facts: few(Word) });
const GREETING = { sandy_exchange: few(v.pipe(v.number(), v.integer())), sandy: Word };

/** `to` is the address as the caller's operator gave it, and `from` has the spellings of the caller's own. */
export const Call = v.object({ ...GREETING, to: Short, from: few(Short) });
/** `name` is what the far end knows the caller as. */
export const Welcome = v.object({ ...GREETING, paired: v.boolean(), name: Word });

export const Request = v.variant('do', [
  v.object({ do: v.literal('take'), id: IdSchema, file: Short, maxHops: Hops, parcel: v.string() }),
  v.object({ do: v.literal('note'), receipt: Receipt }),
  /** The sender has no more. `moved` counts what it got across in this turn. */
  v.object({ do: v.literal('over'), moved: v.number() }),
]);

/** It holds codes and no sentence, so that no words of the other machine reach an agent unapproved. */
export const Reply = v.variant('is', [
  v.object({ is: v.literal('taken'), receipt: Receipt }),
  v.object({ is: v.literal('refused'), reason: Word }),
  v.object({ is: v.literal('later'), reason: Word }),
  v.object({ is: v.literal('noted') }),
]);

export type Request = v.InferOutput<typeof Request>;
export type Reply = v.InferOutput<typeof Reply>;

/** The other end has gone, or does not keep to the protocol. */
export class WireError extends Error {}

export class Wire {
  private readonly lines: AsyncGenerator<string>;
  private readonly output: Writable;

  constructor(input: Readable, output: Writable) {
    this.lines = linesOf(input, MAX_PARCEL_BYTES);
    this.output = output.on('error', () => undefined);
  }

  send(message: object): void {
    this.output.write(`${JSON.stringify(message)}\n`);
  }

  async greeting<T>(schema: v.GenericSchema<unknown, T>): Promise<T> {
    for (let count = 0; count < MAX_STRAY_LINES; count++) {
      const line = await this.line(GREETING_TIMEOUT_MS);
      const start = line.indexOf('{"sandy_exchange"');
      if (start >= 0) return parse(schema, line.slice(start));
    }
    throw new WireError('what answers there is not sandy');
  }

  async receive<T>(schema: v.GenericSchema<unknown, T>): Promise<T> {
    return parse(schema, await this.line(LINE_TIMEOUT_MS));
  }

  private async line(timeoutMs: number): Promise<string> {
    const broken = (): never => {
      throw new WireError('the connection broke');
    };
    const next = await within(timeoutMs, this.lines.next().catch(broken));
    if (!next) throw new WireError('no answer came in time');
    return next.done ? broken() : next.value;
  }
}

function parse<T>(schema: v.GenericSchema<unknown, T>, line: string): T {
  const result = v.safeParse(schema, parseEnvelope(line), { abortEarly: true });
  if (result.success) return result.output;
  throw new WireError("a line came that is not in sandy's protocol");
}
