// What a launch checks before it builds, copies or creates anything.
import type { Context } from '../../host/context.ts';
import type { Plan } from '../../plan/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { requireImageSource, warnOfOtherImage } from './image.ts';
import { kubectlMissing } from './kubectl.ts';
import { readTemplate } from './template.ts';

export async function requireFitForCluster(context: Context, plan: Plan): Promise<void> {
  if (plan.sandbox.task === undefined)
    throw new SandyError(
      'unsupported',
      'A cluster cannot reach this directory, so it works on a copy: a task.',
      'Add --task NAME. Then sandy --task NAME --diff shows the work, and --apply brings it here.',
    );
  const missing = kubectlMissing(context);
  if (missing) throw missing;
  requireNoCredentials(plan);
  requireImageSource(plan.image);
  warnOfOtherImage(context, plan.image);
  await readTemplate(plan.cluster?.template);
}

export function requireNoCredentials({ cluster }: Plan): void {
  if (!cluster?.credentials.length) return;
  throw new SandyError(
    'unsupported',
    `No key or token goes into a cluster, and this launch would put these in the pod: ${cluster.credentials.join(', ')}.`,
    'Use an API key, or SANDY_LOGINS=broker for a login, with SANDY_BROKER on. Take secrets out of SANDY_EXTRA_ENV, and SANDY_CARRY leaves out the parts of your set-up that hold one.',
  );
}
