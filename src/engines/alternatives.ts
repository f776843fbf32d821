// Compares the engines by how long each would take to get an image ready.

import type { Context } from '../host/context.ts';
import type { ImagePlan } from '../images/types.ts';
import { PLATFORM } from '../shared/platform.ts';
import { firstThatAnswers, localEngines } from './index.ts';
import { type Engine, PREPARATIONS, type Preparation } from './types.ts';

/** For a sandbox that will not be kept. Throws if no engine answers. */
export async function soonestEngine(context: Context, image: ImagePlan): Promise<Engine> {
  const [soonest] = await rank(localEngines(context), image);
  return soonest?.engine ?? firstThatAnswers(context);
}

/** A sentence for the error of a `failed` build, if another engine would need no build. */
export async function adviseAnotherEngine(context: Context, failed: string, image: ImagePlan): Promise<string[]> {
  const others = localEngines(context).filter(({ name }) => name !== failed);
  const [best] = await rank(others, image);
  if (best && best.work !== 'build') {
    const why = best.engine.capabilities.images ? 'has the image already' : 'needs no image';
    return [`Or set SANDY_ENGINE=${best.engine.name}: that engine works here, and ${why}.`];
  }
  const imageless = others.find(({ capabilities }) => !capabilities.images);
  const obstacle = PLATFORM.runsLinuxPrograms && (await imageless?.probe());
  return obstacle ? [`SANDY_ENGINE=${imageless?.name} needs no image. ${obstacle.message} ${obstacle.fix}`] : [];
}

/** The engines that are available, sorted by how little they have to prepare. A tie keeps their order. */
async function rank(engines: Engine[], image: ImagePlan): Promise<{ engine: Engine; work: Preparation }[]> {
  const answers = await Promise.all(
    engines.map(async (engine) => ((await engine.probe()) ? [] : { engine, work: await engine.workToPrepare(image) })),
  );
  return answers.flat().sort((a, b) => PREPARATIONS.indexOf(a.work) - PREPARATIONS.indexOf(b.work));
}
