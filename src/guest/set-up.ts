import { existsSync, writeFileSync } from 'node:fs';
import type { GuestPlan, GuestSecrets } from '../link/guest-plan.ts';
import { errorMessage } from '../shared/errors.ts';
import { makeFolder } from '../shared/files.ts';
import { gitConfigText } from '../shared/git-config.ts';
import { SANDBOX_HOME, SCRATCH_DIR } from '../shared/layout.ts';
import { writeNetworkFiles } from './network/files.ts';
import type { Network } from './network/index.ts';
import { describeSandbox, type Sandbox } from './sandbox.ts';

const SEEDED = `${SCRATCH_DIR}/seeded`;

/** Runs once in each guest process. Files are written only by the first guest of a run. */
export async function setUp(
  plan: GuestPlan,
  secrets: GuestSecrets,
  network: Network,
): Promise<{ sandbox: Sandbox; warnings: string[] }> {
  makeFolder(SCRATCH_DIR);
  const sandbox = await describeSandbox(plan, secrets);
  const warnings = existsSync(SEEDED) ? [] : await seed(sandbox);
  warnings.push(...(await network.start(plan.network)));
  writeFileSync(SEEDED, '');
  return { sandbox, warnings };
}

async function seed({ plan, agents, env }: Sandbox): Promise<string[]> {
  writeNetworkFiles(plan.network, env);
  writeFileSync(`${SANDBOX_HOME}/.gitconfig`, gitConfigText(plan.gitConfig));
  // A login shell's /etc/profile resets the search path.
  writeFileSync(`${SANDBOX_HOME}/.profile`, '[ -z "$SANDY_PATH" ] || export PATH="$SANDY_PATH"\n');
  const warnings: string[] = [];
  for (const { inside, place } of agents) {
    try {
      warnings.push(...(await inside.seed(place)));
    } catch (error) {
      warnings.push(`The settings of ${place.name} could not be written: ${errorMessage(error)}`);
    }
  }
  return warnings;
}
