import type { Context } from '../../host/context.ts';
import { errorMessage, Interrupted } from '../../shared/errors.ts';
import { printableLines } from '../../shared/text.ts';
import { interruption } from '../../shared/waiting.ts';
import { type Stage, withStage } from '../demo/stage.ts';
import { CLOSING, OPENING, STEPS } from '../demo/steps.ts';
import { canAsk, confirm } from '../prompt.ts';
import { catchSignals } from '../signals.ts';

export async function run(context: Context): Promise<number> {
  const signal = catchSignals();
  const failures = await withStage(context, signal, (stage) => play(stage, signal));
  print(failures > 0 ? `\n${failures} of ${STEPS.length} steps failed. Run sandy --doctor.` : CLOSING);
  return failures > 0 ? 1 : 0;
}

async function play(stage: Stage, signal: AbortSignal): Promise<number> {
  const width = Math.max(...STEPS.map(({ title }) => title.length)) + 2;
  let failures = 0;
  print(OPENING);
  print(`ok    ${'Start both'.padEnd(width)}each agent is at its prompt, on the ${stage.engine.name} engine`);
  for (const step of STEPS) {
    const report = (mark: string, text: string): void => print(`${mark.padEnd(6)}${step.title.padEnd(width)}${text}`);
    try {
      report(
        'ok',
        await Promise.race([step.play(stage, decide), interruption(signal).then((reason) => Promise.reject(reason))]),
      );
    } catch (error) {
      if (error instanceof Interrupted) throw error;
      failures++;
      report('FAIL', errorMessage(error));
    }
  }
  return failures;
}

async function decide(question: string): Promise<boolean> {
  if (canAsk()) return confirm(question);
  print(`      ${question} There is no terminal, so the demo approves for you.`);
  return true;
}

function print(text: string): void {
  process.stdout.write(`${printableLines(text)}\n`);
}
