import { checkRuntime, engineNamed } from '../engines/index.ts';
import type { Context } from '../host/context.ts';
import type { Plan } from '../plan/types.ts';
import { SandyError } from '../shared/errors.ts';
import type { Check } from './doctor.ts';

/** The doctor's check of `SANDY_RUNTIME`, on the engine that a launch would take. */
export async function examineRuntime(context: Context, plan: Plan, engine: string): Promise<Check> {
  const name = 'runtime';
  try {
    const report = await checkRuntime(engineNamed(context, engine), plan);
    if (report) return { name, status: report.fix ? 'warn' : 'ok', detail: report.summary, fix: report.fix };
  } catch (error) {
    if (!(error instanceof SandyError)) throw error;
    return { name, status: 'fail', detail: error.message, fix: error.fix };
  }
  const detail = "the engine's default. For gVisor's set-up, run: SANDY_RUNTIME=runsc sandy --doctor";
  return { name, status: 'ok', detail };
}
