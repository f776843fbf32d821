import { readFileSync } from 'node:fs';
import { HOME_LABEL, homeLabel } from '../../src/engines/container/run-arguments.ts';
import type { JsonObject } from '../../src/shared/json.ts';
import { bashSandbox } from './bash-home.ts';
import { withFaulty } from './faulty-engine.ts';
import { liveSandbox } from './live.ts';
import type { World } from './world.ts';

/**
 * Gives Docker one more of all that `--print-state` reports: a live sandbox, a stopped one, a dead container, an image
 * under `name` and an orphaned network.
 */
export async function addToEngine(w: World, name: string, number: number): Promise<void> {
  const docker = async (...args: string[]): Promise<string> => {
    const { code, stdout, stderr } = await w.run(['docker', ...args]);
    if (code !== 0) throw new Error(`docker ${args.join(' ')} failed: ${stderr}`);
    return stdout.trim();
  };
  const [image, container] = [`${name}:busy-${number}`, `sandy-dead-0000000${number}`];
  // No pid is this high, so the network has no owner.
  const network = `sandy_net_${5_000_000 + number}`;
  w.defer(() => w.run(['docker', 'rmi', image]));
  w.defer(() => w.run(['docker', 'rm', container]));
  w.defer(() => w.run(['docker', 'network', 'rm', network]));
  const label = `${HOME_LABEL}=${homeLabel(w.sandyHome)}`;
  await docker('create', '--name', container, '--label', label, w.env.SANDY_BASE_IMAGE ?? '');
  await docker('commit', '--change', `LABEL ${HOME_LABEL}=`, container, image);
  await docker('network', 'create', '--config-only', network);
  bashSandbox(w, w.workspace(`stopped-${number}`));
  await liveSandbox(w, w.workspace(`live-${number}`));
}

/** A full `--print-state`, with the arguments of each call that it made to Docker. */
export async function printStateWithCalls(w: World): Promise<{ state: JsonObject; calls: string[] }> {
  const log = w.write('docker-calls', '');
  const { stdout } = await w.sandy(['--print-state'], { env: withFaulty(w, 'docker', `echo "$*" >>${log}`) });
  return { state: JSON.parse(stdout), calls: readFileSync(log, 'utf8').trim().split('\n') };
}
