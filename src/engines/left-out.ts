import type { Context } from '../host/context.ts';
import type { Plan } from '../plan/types.ts';

/** Paths of the host's that share one reason for not being in a sandbox. */
export interface LeftOut {
  reason: string;
  paths: string[];
  /** True where a program of the user's may fail inside for it. */
  matters: boolean;
}

/** What a launch would leave out of the host's programs. `undefined` for an engine whose programs are an image's. */
export async function programsLeftOut(engine: string, context: Context, plan: Plan): Promise<LeftOut[] | undefined> {
  return engine === 'native' ? (await import('./native/left-out.ts')).leftOut(context, plan) : undefined;
}
