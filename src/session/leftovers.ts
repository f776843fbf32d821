// What a killed supervisor leaves, and how it is cleared.
import { engineNamed } from '../engines/index.ts';
import type { Context } from '../host/context.ts';
import { removeRunFolders } from '../host/home.ts';
import { errorMessage, SandyError } from '../shared/errors.ts';
import { type RunRecord, readRunRecord } from './run-record.ts';
import { AFTER_CRASH } from './services/index.ts';

/** True when the agents of a dead supervisor still run. Throws if their engine is down. */
export async function outlivesSupervisor(context: Context, record: RunRecord | undefined): Promise<boolean> {
  return record?.hasPanes === true && engineNamed(context, record.engine).isRunning(record.plan);
}

/**
 * For the holder of the lock: ends the last run's sandbox and does what its supervisor would have done at exit.
 * Throws if its engine is down, unless the operator is `leaving` that engine.
 */
export async function clearLeftovers(context: Context, name: string, { leaving = false } = {}): Promise<void> {
  const record = readRunRecord(context.home, name);
  if (record) {
    context.log.step('Clearing what a crashed run left');
    await engineNamed(context, record.engine)
      .recover(record.plan)
      .catch((error) => {
        if (!(leaving && error instanceof SandyError)) throw error;
      });
    for (const task of AFTER_CRASH) {
      try {
        await task(context, record.plan);
      } catch (error) {
        context.log.warn(`A step of the clean-up after a crash failed: ${errorMessage(error)}`);
      }
    }
  }
  removeRunFolders(context.home, name);
}
