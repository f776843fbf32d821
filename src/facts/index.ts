import { randomBytes } from 'node:crypto';
import { availableParallelism, totalmem } from 'node:os';
import type { Agent } from '../agents/types.ts';
import type { Config } from '../config/keys.ts';
import type { PublicNpmSettings } from '../config/npm-settings.ts';
import type { Context } from '../host/context.ts';
import type { TimeZone } from '../link/protocol.ts';
import { LOCALE_VARIABLES, pickVariables, TERMINAL_VARIABLES } from '../shared/user-settings.ts';
import type { Located } from '../workspace/identity.ts';
import type { Placement } from '../workspace/placement.ts';
import { type AgentFacts, agentFacts } from './agents.ts';
import { type HandoffFacts, handoffFacts } from './handoff.ts';
import type { ImageFacts } from './image.ts';
import { type NetworkFacts, networkFacts, npmFacts } from './network.ts';
import { pnpmStore } from './pnpm-store.ts';
import type { ProtectionFacts } from './protection.ts';
import type { SetupFacts } from './setup/inventory.ts';
import { timeZone } from './time-zone.ts';
import { screenshotFolder } from './user-files.ts';

/** What tells one run from the next. */
export interface RunStamp {
  now: Date;
  nonce: string;
  /** Random for each launch, whereas the operator may choose the nonce. */
  runId: string;
}

/** All that a plan needs to know about this machine and this workspace. */
export interface Facts extends Placement, RunStamp {
  home: string;
  userHome: string;
  user: { uid: number; gid: number };
  cpus: number;
  memoryBytes: number;
  npm: PublicNpmSettings;
  /** Where the host's pnpm keeps its store for this workspace. */
  pnpmStore: string | undefined;
  timeZone: TimeZone | undefined;
  /** The host's locale and terminal variables. */
  userSettings: Record<string, string>;
  agents: Record<string, AgentFacts>;
  /** By agent, the user's own set-up of it. */
  setup?: Record<string, SetupFacts>;
  /** `SANDY_SCREENSHOT_DIR` with its links resolved, if it is a folder. */
  screenshots: string | undefined;
  handoff: HandoffFacts;
  network: NetworkFacts;
  image: ImageFacts;
  /** Absent from a plan that no sandbox will start from. */
  protection?: ProtectionFacts;
  /** The values for `SANDY_EXTRA_ENV`. */
  extraEnv?: Record<string, string>;
}

/** Reads what a plan needs from the host. It changes nothing. */
export async function gatherFacts(
  context: Context,
  located: Located,
  agents: Agent[],
  config: Config,
  remote = false,
  stamp = newRunStamp(context),
): Promise<Omit<Facts, 'image' | keyof Placement>> {
  const { home, userHome } = context;
  const { workspace } = located;
  return {
    home,
    userHome,
    user: { uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0 },
    cpus: availableParallelism(),
    memoryBytes: totalmem(),
    ...stamp,
    npm: await npmFacts(context),
    pnpmStore: await pnpmStore(context, workspace.path),
    timeZone: timeZone(context.env),
    userSettings: pickVariables(context.env, [...LOCALE_VARIABLES, 'LANGUAGE', ...TERMINAL_VARIABLES]),
    agents: await agentFacts(context, located, agents, { config, remote }),
    screenshots: screenshotFolder(context, workspace, config),
    network: await networkFacts(context, located, config),
    handoff: handoffFacts(context, located, config.SANDY_HANDOFF_PEERS),
  };
}

export function newRunStamp(context: Context): RunStamp {
  return { now: new Date(), nonce: sessionNonce(context), runId: newRunId() };
}

export function newRunId(): string {
  return randomBytes(4).toString('hex');
}

function sessionNonce({ env, log }: Context): string {
  const pinned = env.SANDY_SESSION_NONCE;
  if (pinned && /^[A-Za-z0-9._-]{8,128}$/.test(pinned)) return pinned;
  if (pinned)
    log.warn('SANDY_SESSION_NONCE is ignored: it must be 8 to 128 letters, digits, dots, dashes or underscores.');
  return randomBytes(16).toString('hex');
}
