// Runs the long parts of a build or an install as numbered steps, side by side where they can be.

import type { Log, LogEntry } from '../host/log.ts';
import { StepOutput } from './step-output.ts';

export interface Step {
  /** Such as "Building the base image". */
  title: string;
  /** Those that must be done first. They come earlier in the list. */
  after?: Step[];
  run(step: RunningStep): Promise<void>;
}

export interface RunningStep {
  /** Takes what a builder or an installer prints. */
  output(text: string): void;
  /** Also aborted when another step fails. */
  signal: AbortSignal;
}

type State = NonNullable<LogEntry['step']>['state'];

/** The first failure cancels the other steps, and is thrown once they have all ended. */
export async function runSteps(log: Log, steps: Step[], signal?: AbortSignal): Promise<void> {
  const controller = new AbortController();
  const interrupt = (): void => controller.abort(signal?.reason);
  let failedOutput: StepOutput | undefined;

  const runOne = async ({ title, run }: Step, number: number): Promise<void> => {
    const startedAt = performance.now();
    const seconds = (): number => Math.round((performance.now() - startedAt) / 1000);
    const tell = (state: State, text: string): void =>
      log.write({
        level: 'info',
        text: `[${number}/${steps.length}] ${text}`,
        step: { number, of: steps.length, state },
      });
    const output = new StepOutput(log);
    tell('started', `${title}…`);
    try {
      await run({ output: (text) => output.add(text), signal: controller.signal });
      tell('done', `Done in ${seconds()} s.`);
      output.showWarnings();
    } catch (error) {
      if (controller.signal.aborted) return tell('cancelled', 'Cancelled.');
      tell('failed', `Failed after ${seconds()} s.`);
      failedOutput = output;
      controller.abort(error);
    }
  };

  signal?.throwIfAborted();
  signal?.addEventListener('abort', interrupt);
  const endings = new Map<Step, Promise<void>>();
  for (const [index, step] of steps.entries()) {
    const ready = Promise.all((step.after ?? []).map((earlier) => endings.get(earlier)));
    endings.set(
      step,
      ready.then(() => (controller.signal.aborted ? undefined : runOne(step, index + 1))),
    );
  }
  await Promise.all(endings.values()).finally(() => signal?.removeEventListener('abort', interrupt));
  // Last, so that it stands right above the error.
  failedOutput?.showEnd();
  controller.signal.throwIfAborted();
}
