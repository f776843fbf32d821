import type { Duplex } from 'node:stream';
import { Readable, Writable } from 'node:stream';
import { exitStatusIn, readFrames, writeFrame } from '../link/command-stream.ts';
import { SandyError } from '../shared/errors.ts';

const MAX_INPUT_FRAME_BYTES = 64 << 10;
const DEFAULT_MAX_OUTPUT_BYTES = 64 << 20;

/** A command in the sandbox, as Node streams. */
export interface RemoteProcess {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Its status, or `undefined` when the channel broke first. Never rejects. */
  exited: Promise<number | undefined>;
  kill(signal: NodeJS.Signals): void;
  /** Closes the channel. The guest then hangs up on the command, and kills it if it stays. */
  abandon(): void;
}

export function processOn(channel: Duplex): RemoteProcess {
  let taken: (() => void) | undefined;
  let written: ((error?: Error) => void) | undefined;
  let resume: (() => void) | undefined;
  const wake = (): void => resume?.();
  const output = (): Readable => new Readable({ read: wake, highWaterMark: 1 << 20 });
  const outputs = { stdout: output(), stderr: output() };
  // The guest takes one frame of input at a time, so that a signal never queues behind unread input.
  const send = (bytes: Buffer, done: () => void): void => {
    const rest = bytes.subarray(MAX_INPUT_FRAME_BYTES);
    taken = rest.length > 0 ? () => send(rest, done) : done;
    writeFrame(channel, 'input', bytes.subarray(0, MAX_INPUT_FRAME_BYTES));
  };
  const stdin = new Writable({
    write: (chunk, _encoding, done) => {
      written = done;
      send(chunk, () => {
        written = undefined;
        done();
      });
    },
    final: (done) => {
      writeFrame(channel, 'inputEnd');
      done();
    },
  });
  // A command need not read all its input, so this must not end a program that has no listener of its own.
  stdin.on('error', () => undefined);
  for (const kind of ['stdout', 'stderr'] as const) {
    outputs[kind].once('close', () => {
      if (!outputs[kind].readableEnded) writeFrame(channel, 'outputClosed', kind);
      wake();
    });
  }
  channel.on('error', () => channel.destroy()).once('close', wake);

  const pump = async (): Promise<number | undefined> => {
    for await (const { kind, payload } of readFrames(channel)) {
      if (kind === 'exit') return exitStatusIn(payload);
      if (kind === 'inputTaken') {
        const next = taken;
        taken = undefined;
        next?.();
      }
      if ((kind !== 'stdout' && kind !== 'stderr') || outputs[kind].destroyed) continue;
      // As with a pipe, output that nobody reads holds the command up.
      const woken = new Promise<void>((resolve) => {
        resume = resolve;
      });
      if (!outputs[kind].push(payload) && !channel.destroyed) await woken;
    }
    return undefined;
  };
  // To the caller a malformed frame and a broken link are the same: no status came.
  const exited = pump()
    .catch(() => undefined)
    .finally(() => {
      channel.destroy();
      written?.(Object.assign(new Error('The command has ended.'), { code: 'EPIPE' }));
      stdin.destroy();
      for (const stream of Object.values(outputs)) stream.push(null);
    });
  return {
    stdin,
    ...outputs,
    exited,
    kill: (signal) => writeFrame(channel, 'signal', signal),
    abandon: () => channel.destroy(),
  };
}

/** Gives the command its whole input, and waits for its end. Throws when either output passes the cap. */
export async function collect(
  child: Pick<RemoteProcess, 'stdin' | 'stdout' | 'stderr' | 'exited' | 'abandon'>,
  { input, maxOutputBytes = DEFAULT_MAX_OUTPUT_BYTES }: { input?: string | Uint8Array; maxOutputBytes?: number } = {},
): Promise<{ status: number | undefined; stdout: string; stderr: string }> {
  const read = async (output: Readable): Promise<string> => {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of output) {
      size += chunk.length;
      if (size > maxOutputBytes) {
        child.abandon();
        throw new SandyError(
          'limit_exceeded',
          `The command wrote more than ${maxOutputBytes} bytes, and was ended.`,
          'Raise maxOutputBytes, or read the streams of spawn().',
        );
      }
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  };
  child.stdin.end(input);
  const [stdout, stderr, status] = await Promise.all([read(child.stdout), read(child.stderr), child.exited]);
  return { status, stdout, stderr };
}
