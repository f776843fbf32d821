import type { Env, Result, Running } from './process.ts';
import type { World } from './world.ts';

export interface LiveSandbox {
  cwd: string;
  /** The sandy that holds it open. */
  supervisor: Running;
  /** Runs a bash script inside. */
  sh(script: string): Promise<Result>;
  /** Runs an ES module inside. */
  node(source: string): Promise<Result>;
  /** Runs sandy in its workspace. */
  sandy(...args: string[]): Promise<Result>;
  end(): Promise<Result>;
}

/** A sandbox that stays up, with no agent running, so that many assertions can share one launch. */
export async function liveSandbox(
  world: World,
  cwd: string,
  { env, args = [] }: { env?: Env; args?: string[] } = {},
): Promise<LiveSandbox> {
  const supervisor = world.spawn([...args, '--exec', 'sh', '-c', 'echo sandbox-is-up; exec cat'], { cwd, env });
  await supervisor.waitFor(/sandbox-is-up/);
  const sandy = (...more: string[]) => world.sandy(more, { cwd, env });
  return {
    cwd,
    supervisor,
    sandy,
    sh: (script) => sandy('--exec', 'bash', '-c', script),
    node: (source) => sandy('--exec', 'node', '--input-type=module', '-e', source),
    end() {
      supervisor.child.stdin.end();
      return supervisor.done;
    },
  };
}
