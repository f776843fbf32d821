// Runs SANDY_TASK_SETUP inside a task, until it has succeeded once on the storage that the task has now.
import { withHistory } from '../../checkpoints/history.ts';
import { CheckpointStore } from '../../checkpoints/store.ts';
import { exitStatusIn, readFrames, writeFrame } from '../../link/command-stream.ts';
import { SandyError } from '../../shared/errors.ts';
import { printable, printableLines } from '../../shared/text.ts';
import { interruption } from '../../shared/waiting.ts';
import { commandFor, workspaceId } from '../../store/identity.ts';
import type { Session } from '../session.ts';

const MAX_SHOWN_BYTES = 4000;

export function taskSetupService(session: Session): void {
  const { plan, context, adopted } = session;
  const { sandbox, checkpoints: settings } = plan;
  const command = plan.task?.setUp;
  if (!command || !settings || adopted) return;
  const state = new CheckpointStore(context, workspaceId(sandbox)).readTimeline(sandbox.id)?.task;
  session.beforeFirstCommand.push(async (signal) => {
    // What it has installed stays on a volume claim, and does not follow the task.
    const setUpOn = session.remoteFiles?.generation;
    if (!state || (state.isSetUp && state.setUpOn === setUpOn)) return;
    context.log.info(`Setting the task up: ${printable(command)}`);
    const ended = await Promise.race([runInside(session, command), interruption(signal).then(() => undefined)]);
    signal.throwIfAborted();
    if (ended?.status !== 0)
      throw new SandyError(
        'start_failed',
        `SANDY_TASK_SETUP failed with status ${ended?.status ?? 'unknown'}:\n${printableLines(ended?.output.trimEnd() ?? '')}`,
        `The next launch runs it again. To go on without it: SANDY_TASK_SETUP=true ${commandFor(sandbox)}`,
      );
    await withHistory(context, sandbox, settings, async (history) => {
      if (history.timeline.task) Object.assign(history.timeline.task, { isSetUp: true, setUpOn });
      await history.save();
    });
  });
}

/** `output` is the end of what it printed. */
async function runInside({ link }: Session, command: string): Promise<{ status?: number; output: string }> {
  const stream = await link.dialBack('run', { run: { argv: ['bash', '-c', command] } });
  writeFrame(stream, 'inputEnd');
  let tail = Buffer.alloc(0);
  for await (const { kind, payload } of readFrames(stream)) {
    if (kind === 'exit') return { status: exitStatusIn(payload), output: String(tail) };
    if (kind === 'stdout' || kind === 'stderr') tail = Buffer.concat([tail, payload]).subarray(-MAX_SHOWN_BYTES);
  }
  return { output: String(tail) };
}
