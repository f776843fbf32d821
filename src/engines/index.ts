import type { Context } from '../host/context.ts';
import type { Plan } from '../plan/types.ts';
import { docker } from './container/docker.ts';
import { ContainerEngine } from './container/index.ts';
import type { Engine } from './types.ts';

export async function chooseEngine(context: Context, _plan: Plan): Promise<Engine> {
  return new ContainerEngine(docker, context);
}
