// The operator's side of a command that runs in the sandbox.

import type { Duplex } from 'node:stream';
import { isatty } from 'node:tty';
import { exitStatusIn, readFrames, writeFrame } from '../../link/command-stream.ts';
import type { Command } from '../../link/protocol.ts';
import { interruption, within } from '../../shared/waiting.ts';
import { type TextFilter, textFilter } from './text-filter.ts';
import { enterRawMode, terminalSize } from './tty.ts';

/** How long a command has to end after sandy has passed it a signal. */
const SIGNAL_GRACE_MS = 3000;

/** Joins this process's stdio to a command's channel. Gives its status, or `undefined` if the channel broke first. */
export async function relayCommand(
  channel: Duplex,
  command: Command,
  signal: AbortSignal,
): Promise<number | undefined> {
  const restore = command.terminal ? relayTerminal(channel) : undefined;
  // A headless agent reads stdin to its end, and would wait for ever on a terminal.
  const stopInput = command.run === 'agent' && isatty(0) ? writeFrame(channel, 'inputEnd') : relayInput(channel);
  try {
    const status = relayOutput(channel, command);
    const first = await Promise.race([status, interruption(signal)]);
    if (typeof first !== 'object') return first;
    writeFrame(channel, 'signal', first.signal);
    const afterSignal = await within(SIGNAL_GRACE_MS, status);
    // A program's own status passes through. What an agent or tmux makes of a signal is not the operator's concern.
    if (typeof command.run === 'object' && afterSignal !== undefined) return afterSignal;
    throw first;
  } finally {
    stopInput?.();
    restore?.();
    channel.destroy();
  }
}

function relayTerminal(channel: Duplex): () => void {
  const resize = (): void => writeFrame(channel, 'resize', JSON.stringify(terminalSize()));
  const leaveRawMode = enterRawMode();
  process.stdout.on('resize', resize);
  return () => {
    process.stdout.off('resize', resize);
    leaveRawMode();
  };
}

function relayInput(channel: Duplex): () => void {
  const send = (chunk: Buffer): void => {
    process.stdin.pause();
    writeFrame(channel, 'input', chunk);
  };
  const end = (): void => writeFrame(channel, 'inputEnd');
  process.stdin.on('data', send).on('end', end).on('error', end).resume();
  return () => process.stdin.off('data', send).off('end', end).pause();
}

/** Escape sequences reach the operator's terminal only from a command that has a pseudo-terminal. A pipe gets every byte. */
async function relayOutput(channel: Duplex, { terminal }: Command): Promise<number | undefined> {
  const filterFor = (descriptor: number): TextFilter | undefined =>
    !terminal && isatty(descriptor) ? textFilter() : undefined;
  const filters = { stdout: filterFor(1), stderr: filterFor(2) };
  try {
    for await (const { kind, payload } of readFrames(channel)) {
      if (kind === 'exit') return exitStatusIn(payload);
      // A sandbox that asks for input without reading it must not make it pile up here.
      if (kind === 'inputTaken' && channel.writableLength < 1 << 20) process.stdin.resume();
      if (kind !== 'stdout' && kind !== 'stderr') continue;
      const shown = filters[kind]?.write(payload) ?? payload;
      const failure = await new Promise((resolve) => process[kind].write(shown, resolve));
      if (failure && channel.writableLength < 1 << 20) writeFrame(channel, 'outputClosed', kind);
    }
  } catch {
    // To the caller a malformed frame and a broken link are the same: no status came.
  } finally {
    for (const kind of ['stdout', 'stderr'] as const) if (filters[kind]) process[kind].write(filters[kind].end());
  }
  return undefined;
}
