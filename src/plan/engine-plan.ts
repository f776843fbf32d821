import type { RunStamp } from '../facts/index.ts';
import { parseObject, prettyJson } from '../shared/json.ts';
import { SESSION_MARKER } from '../shared/layout.ts';
import type { Mount } from '../shared/mounts.ts';
import { isWithin } from '../shared/paths.ts';
import { utcSeconds } from '../shared/text.ts';
import { mountsDir } from '../store/layout.ts';
import type { EnginePlan, Plan } from './types.ts';

/** It passes through JSON, so that it equals a copy that was stored. */
export function enginePlanOf(plan: Plan): EnginePlan {
  const { sandbox, workspace, home, sandboxDir, runDir, user, launchedAt, daemon, updatedAt, guest } = plan;
  const { image, limits, gpu, link, runtime, mounts, network } = plan;
  const picked = {
    ...{ sandbox, workspace, home, sandboxDir, runDir, mountsDir: plan.mountsDir, user, launchedAt, daemon, updatedAt },
    ...{ image, limits, gpu, link, runtime, mounts },
    network: { mode: network.mode, lan: network.lan, blocked: network.blocked, allowOpenLan: network.allowOpenLan },
    guest: {
      home: guest.home,
      homeAliases: guest.homeAliases,
      workspace: guest.workspace,
      path: guest.path,
      env: { PYTHONUSERBASE: guest.env.PYTHONUSERBASE },
    },
  } satisfies Record<keyof EnginePlan, unknown> & EnginePlan;
  return JSON.parse(JSON.stringify(picked));
}

/** An earlier run's plan, as a new run would get it if nothing else had changed. */
export function restamp(earlier: EnginePlan, { now, nonce, runId }: RunStamp): EnginePlan {
  const launchedAt = utcSeconds(now);
  const mounts = earlier.mounts.map((mount): Mount => {
    if (mount.kind !== 'file' || mount.target !== SESSION_MARKER) return mount;
    const marker = { ...parseObject(mount.content), launched_at: launchedAt, session_nonce: nonce };
    return { ...mount, content: prettyJson(marker) };
  });
  return withRunId({ ...earlier, launchedAt, mounts }, runId);
}

/** Moves what is made for the run to the directory of another id. */
export function withRunId<P extends EnginePlan>(plan: P, runId: string): P {
  const [before, after] = [plan.mountsDir ?? plan.runDir, mountsDir(plan.home, plan.sandbox.id, runId)];
  const mounts = plan.mounts.map((mount) =>
    mount.kind === 'bind' && isWithin(before, mount.source)
      ? { ...mount, source: after + mount.source.slice(before.length) }
      : mount,
  );
  return { ...plan, mountsDir: after, mounts };
}
