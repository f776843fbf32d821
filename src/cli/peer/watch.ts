import { Deadline } from '../../agents/delivery/deadline.ts';
import { PeerError } from '../../agents/delivery/failure.ts';
import { report } from '../../handoff/peer/public-view.ts';
import { SenderLedger } from '../../handoff/peer/sender-ledger.ts';
import type { JsonObject } from '../../shared/json.ts';
import { within } from '../../shared/waiting.ts';
import type { Call, Outcome } from './call.ts';
import { describeIntent } from './call.ts';
import { correlationId, whole } from './options.ts';

const MAX_SAMPLES = 61;
const MAX_FRAME_BYTES = 16 << 10;
/** 256 KiB, less what is kept for the end frame. */
const MAX_SNAPSHOT_BYTES = 254 << 10;
const END_RESERVE_MS = 100;
const STATUS: Record<string, number> = { duration_elapsed: 0, interrupted: 130 };

/** Prints the intent, then each change to it, and ends on time whatever its reader does. Writes nothing to disk. */
export async function watch({ context, options, signal, render }: Call): Promise<number> {
  const id = correlationId(options);
  const intervalMs = whole(options, 'interval-ms');
  const deadline = new Deadline(whole(options, 'watch-timeout') * 1000 - END_RESERVE_MS, signal, 0);
  const frame = ({ status, json, text }: Outcome): string =>
    render({ status, json: { operation: 'watch', ...json }, text });
  const counts = { snapshotsEmitted: 0, samples: 0 };
  let [bytes, last, epoch] = [0, '', ''];

  const end = async (reason: string, more: JsonObject = {}): Promise<number> => {
    const status = STATUS[reason] ?? 1;
    const written = await within(
      END_RESERVE_MS,
      write(frame({ status, json: { event: 'end', reason, ...counts, ...more }, text: `The watch ended: ${reason}.` })),
    );
    return written ? status : status || 1;
  };

  for (; !deadline.isOver && counts.samples < MAX_SAMPLES; await deadline.pause(intervalMs)) {
    const sample = takeSample(context.home, id);
    counts.samples++;
    if (sample.epoch && epoch && sample.epoch !== epoch) return end('history_changed');
    if (!sample.outcome) return end('history_unavailable', { queryContext: sample.context });
    epoch = sample.epoch;
    const { json, text } = sample.outcome;
    if (JSON.stringify(json) === last) continue;
    last = JSON.stringify(json);
    const line = frame({
      json: { event: 'snapshot', sequence: counts.snapshotsEmitted + 1, ...json, observedAtUtcMs: Date.now() },
      text: `${text}\n`,
    });
    bytes += Buffer.byteLength(line);
    if (Buffer.byteLength(line) > MAX_FRAME_BYTES || bytes > MAX_SNAPSHOT_BYTES) return end('output_limit');
    // After a frame that may be cut off, nothing more is written.
    if (!(await deadline.race(write(line)))) return signal.aborted ? 130 : 1;
    counts.snapshotsEmitted++;
  }
  return end(signal.aborted ? 'interrupted' : 'duration_elapsed');
}

function takeSample(home: string, id: string): { epoch: string; outcome?: Outcome; context?: unknown } {
  let epoch = '';
  try {
    const ledger = new SenderLedger(home, id);
    epoch = ledger.store.epoch;
    const intent = report(ledger.read(id), ledger.clock());
    return { epoch, outcome: { json: { historyPhase: intent.phase, ...intent.data }, text: describeIntent(intent) } };
  } catch (error) {
    if (!(error instanceof PeerError)) throw error;
    return { epoch, context: (error.details.handoffQuery as JsonObject).context };
  }
}

function write(text: string): Promise<boolean> {
  return new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));
}
