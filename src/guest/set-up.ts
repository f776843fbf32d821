import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { agentNamed } from '../agents/index.ts';
import type { AgentPlace } from '../agents/types.ts';
import type { GuestPlan, GuestSecrets } from '../link/guest-plan.ts';
import { errorMessage } from '../shared/errors.ts';
import { makeFolder, namesIn, readText, removeTree, replaceFile } from '../shared/files.ts';
import { gitConfigText } from '../shared/git/config-text.ts';
import { SCRATCH_DIR } from '../shared/layout.ts';
import { FILES_RECORD, RECORD_PREFIX } from '../shared/user-setup.ts';
import { writeNetworkFiles } from './network/files.ts';
import type { Network } from './network/index.ts';
import { setUpProject } from './project-setup/index.ts';
import { describeSandbox, type Sandbox } from './sandbox.ts';
import { checkCommands } from './user-setup/commands.ts';

const SEEDED = `${SCRATCH_DIR}/seeded`;

/** Runs once in each guest process. Files are written only by the first guest of a run. */
export async function setUp(
  plan: GuestPlan,
  secrets: GuestSecrets,
  network: Network,
): Promise<{ sandbox: Sandbox; warnings: string[]; hints: string[] }> {
  makeFolder(SCRATCH_DIR);
  for (const alias of plan.homeAliases) if (!existsSync(alias)) symlinkSync(plan.home, alias);
  const sandbox = await describeSandbox(plan, secrets);
  const isFirst = !existsSync(SEEDED);
  if (isFirst) writeNetworkFiles(plan.network, sandbox.env);
  const warnings = await network.start(plan.network);
  for (const { inside, place } of sandbox.agents) warnings.push(...(inside.prepare?.(place) ?? []));
  if (isFirst) warnings.push(...(await seed(sandbox, secrets)));
  writeFileSync(SEEDED, '');
  const commands = isFirst ? Object.values(secrets.agents).flatMap(({ setup }) => setup?.commands ?? []) : [];
  const lacking = checkCommands(commands, sandbox.env.PATH);
  return { sandbox, warnings: [...warnings, ...lacking.warnings], hints: lacking.hints };
}

async function seed(sandbox: Sandbox, secrets: GuestSecrets): Promise<string[]> {
  const { plan, agents } = sandbox;
  writeFileSync(`${plan.home}/.gitconfig`, gitConfigText(plan.gitConfig));
  // A login shell's /etc/profile resets the search path.
  writeFileSync(`${plan.home}/.profile`, '[ -z "$SANDY_PATH" ] || export PATH="$SANDY_PATH"\n');
  const warnings = await setUpProject(sandbox);
  for (const { inside, place } of agents) {
    try {
      placeLogin(place, secrets);
      warnings.push(...(await carrySetup(place, secrets)), ...(await inside.seed(place)));
    } catch (error) {
      warnings.push(`The settings of ${place.name} could not be written: ${errorMessage(error)}`);
    }
  }
  return warnings;
}

/** With nothing carried, it takes out what earlier launches carried. */
async function carrySetup({ name, home }: AgentPlace, secrets: GuestSecrets): Promise<string[]> {
  const [folder, ...others] = agentNamed(name).userSetup?.keeps.map((path) => `${home}/${path}`) ?? [];
  const setup = secrets.agents[name]?.setup;
  const isRecord = (entry: string): boolean => entry === FILES_RECORD || entry.startsWith(RECORD_PREFIX);
  if (!folder || !(setup || namesIn(folder).some(isRecord))) return [];
  const { placeSetup } = await import('./user-setup/index.ts');
  return placeSetup(setup ?? { files: [], settings: [], links: {}, commands: [] }, [folder, ...others]);
}

/** The host removes the copy after the run. An empty file is a mount point that the bash sandy left. */
function placeLogin({ name: agent, home }: AgentPlace, secrets: GuestSecrets): void {
  const path = `${home}/${agentNamed(agent).login.path}`;
  const login = secrets.agents[agent]?.login;
  if (login) replaceFile(path, login);
  else if (readText(path) === '') removeTree(path);
}
