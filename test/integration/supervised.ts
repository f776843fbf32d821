// The real supervisor and its services, in the test's own process, on the engine for a temporary directory.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { selectAgents } from '../../src/agents/index.ts';
import { hostConfig } from '../../src/config/load.ts';
import { gatherFacts } from '../../src/facts/index.ts';
import { protectionFacts } from '../../src/facts/protection.ts';
import { type Context, createContext } from '../../src/host/context.ts';
import { readFrames, writeFrame } from '../../src/link/command-stream.ts';
import { makePlan, type Planned } from '../../src/plan/index.ts';
import { callSupervisor, openRequest } from '../../src/supervisor/control/client.ts';
import type { ControlReply, ControlRequest, RequestName } from '../../src/supervisor/control/protocol.ts';
import type { SandboxEvent } from '../../src/supervisor/event-types.ts';
import { lockSandbox } from '../../src/supervisor/lock.ts';
import { Supervisor } from '../../src/supervisor/supervisor.ts';
import { locateSandbox } from '../../src/workspace/identity.ts';
import { placeWorkspace } from '../../src/workspace/placement.ts';
import type { World } from '../lab/index.ts';
import { TempDirEngine } from './temp-dir-engine.ts';

export interface Supervised {
  supervisor: Supervisor;
  engine: TempDirEngine;
  workspace: string;
  /** All so far. */
  events: SandboxEvent[];
  /** Sends a request over the control socket. */
  call<Name extends RequestName>(name: Name, request: ControlRequest<Name>): Promise<ControlReply<Name> | undefined>;
  /** Runs a shell script through the control socket. `status` is absent if the guest never reported one. */
  sh(script: string, input?: string): Promise<{ status?: number; stdout: string; stderr: string }>;
}

const APPROVES_NOTHING = {
  toGitFolders: async () => false,
  toRepository: async () => undefined,
  toLinks: async () => [],
};

/** Starts a sandbox for a new repository, and stops it after the test. Its settings are the world's variables. */
export async function supervised(w: World, name = 'shop'): Promise<Supervised> {
  // Outside the home, whose path the engine replaces.
  const workspace = join(w.root, name);
  mkdirSync(workspace, { recursive: true });
  w.git(workspace, 'init', '--quiet');
  const context = createContext({ ...w.env });
  const { plan, secrets } = await planFor(context, workspace);
  const engine = await TempDirEngine.create(join(w.root, `${name}-engine`));
  const supervisor = new Supervisor(
    context,
    { plan: engine.fit(plan), secrets },
    engine,
    await lockSandbox(context, plan.sandbox),
  );
  const events: SandboxEvent[] = [];
  supervisor.session.events.subscribe((event) => events.push(event));
  w.defer(() => supervisor.stop());
  await supervisor.start(new AbortController().signal);
  return {
    ...{ supervisor, engine, workspace, events },
    call: (request, body) => callSupervisor(context.home, plan.sandbox.id, request, body),
    async sh(script, input = '') {
      const answer = await openRequest(context.home, plan.sandbox.id, 'run', {
        command: { run: { argv: ['sh', '-c', script] } },
      });
      if (!answer?.reply.started) throw new Error('the command did not start');
      if (input) writeFrame(answer.stream, 'input', input);
      writeFrame(answer.stream, 'inputEnd');
      const result: Awaited<ReturnType<Supervised['sh']>> = { stdout: '', stderr: '' };
      for await (const { kind, payload } of readFrames(answer.stream)) {
        if (kind === 'stdout' || kind === 'stderr') result[kind] += payload;
        if (kind === 'exit') result.status = Number(String(payload));
      }
      return result;
    },
  };
}

/** As a launch plans, but it asks no registry for versions. */
async function planFor(context: Context, workspace: string): Promise<Planned> {
  const config = hostConfig(context);
  const agents = selectAgents(config.SANDY_AGENT);
  const placement = placeWorkspace(context, locateSandbox(context, workspace), 'same');
  const facts = {
    ...(await gatherFacts(context, placement, agents, config)),
    ...placement,
    protection: await protectionFacts(context, placement, config, APPROVES_NOTHING),
    image: { versions: {} },
  };
  const command = { kind: 'exec' as const, argv: ['true'] };
  return makePlan({ config, facts, agents, request: { command, agentArgs: [], newSession: false, daemon: false } });
}
