// SANDY_EGRESS_NO_ISOLATION: a bridge network of the sandbox's own, with the LAN blocked where that can be done.

import type { EnginePlan } from '../../plan/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { asObject, parseObject } from '../../shared/json.ts';
import { PLATFORM } from '../../shared/platform.ts';
import { type RunResult, run } from '../../shared/run.ts';
import type { Client } from './client.ts';
import { containerName } from './run-arguments.ts';
import type { EngineInfo } from './runtime.ts';

/** Makes the network and its rules, and gives the flags that put a container on it. */
export async function openNetwork(client: Client, plan: EnginePlan, info: EngineInfo): Promise<string[]> {
  const { network } = namesFor(plan);
  await closeNetwork(client, plan);
  // Podman's resolver would listen on the host's end of the bridge, which the rules block.
  const own = client.program === 'podman' ? ['--disable-dns'] : [];
  const created = await client.run(['network', 'create', '--label', 'sandy.managed=true', ...own, network]);
  if (created.status !== 0) {
    throw new SandyError(
      'start_failed',
      `The network was not made: ${created.stderr.trim()}`,
      'Unset SANDY_EGRESS_NO_ISOLATION.',
    );
  }
  const obstacle = await blockLan(client, plan, info);
  if (obstacle && PLATFORM.hasIptables && !plan.network.allowOpenLan) {
    await closeNetwork(client, plan);
    throw new SandyError(
      'start_failed',
      `The sandbox would reach your LAN, since ${obstacle}.`,
      'Unset SANDY_EGRESS_NO_ISOLATION, let sandy run iptables (sudo -v), or accept this with SANDY_ALLOW_NO_ISOLATION=1.',
    );
  }
  if (obstacle) client.context.log.warn(`The sandbox can reach your LAN and this machine, since ${obstacle}.`);
  // The guest listens for the host's listed ports. The other two are Docker Desktop's ways to the host.
  const names = ['host.docker.internal', 'gateway.docker.internal', 'metadata.google.internal'];
  return ['--network', network, ...names.flatMap((name) => ['--add-host', `${name}:127.0.0.1`])];
}

/** Takes a running container off the network. True if it is off, also when it was already. */
export async function leaveNetwork(client: Client, plan: EnginePlan): Promise<boolean> {
  const [{ network }, container] = [namesFor(plan), containerName(plan.sandbox.id)];
  await client.run(['network', 'disconnect', '--force', network, container]);
  const attached = await client.run([
    'container',
    'inspect',
    '--format',
    '{{json .NetworkSettings.Networks}}',
    container,
  ]);
  return attached.status === 0 && !attached.stdout.includes(network);
}

/** Safe to call when nothing is there. While a container is still attached, the rules stay. */
export async function closeNetwork(client: Client, plan: EnginePlan): Promise<void> {
  const { network, chain } = namesFor(plan);
  await client.run(['network', 'rm', network]);
  if (!PLATFORM.hasIptables || (await client.run(['network', 'inspect', network])).status === 0) return;
  await iptables(client, ['-D', 'PREROUTING', '-j', chain]);
  await iptables(client, ['-F', chain]);
  await iptables(client, ['-X', chain]);
}

/**
 * The names of the network and its iptables chain. They are the same at each launch, so a launch can clear what a crash
 * has left.
 */
function namesFor({ runDir }: EnginePlan): { network: string; chain: string } {
  const id = sha256(runDir).slice(0, 12);
  return { network: `sandy-net-${id}`, chain: `SANDY-${id}` };
}

/** Adds the iptables rules that block the LAN. Returns the reason if that cannot be done. */
async function blockLan(client: Client, plan: EnginePlan, info: EngineInfo): Promise<string | undefined> {
  if (!PLATFORM.hasIptables || !info.sharesKernel) return 'the engine runs in a virtual machine';
  if (info.rootless) return "a rootless engine's traffic does not pass the host's firewall";
  const { network, chain } = namesFor(plan);
  const found = asObject(parseObject((await client.run(['network', 'inspect', network])).stdout.trim().slice(1, -1)));
  const bridge = found.network_interface ?? (typeof found.Id === 'string' && `br-${found.Id.slice(0, 12)}`);
  if (typeof bridge !== 'string') return 'the engine did not name its bridge';
  const rules = lanRules(plan, bridge, nameServers()).map((rule) => ['-A', chain, ...rule]);
  for (const args of [['-N', chain], ...rules, ['-I', 'PREROUTING', '-j', chain]]) {
    const { status, stderr } = await iptables(client, args);
    if (status !== 0) return `iptables failed (${stderr.trim().split('\n')[0]})`;
  }
  return undefined;
}

function lanRules({ network }: EnginePlan, bridge: string, resolvers: string[]): string[][] {
  const pass = (...match: string[]): string[] => [...match, '-j', 'RETURN'];
  const drop = (...match: string[]): string[] => [...match, '-j', 'DROP'];
  return [
    pass('!', '-i', bridge),
    ...resolvers.flatMap((address) => ['udp', 'tcp'].map((kind) => pass('-d', address, '-p', kind, '--dport', '53'))),
    ...network.lan.filter((entry) => /^[\d.]+\/\d+$/.test(entry)).map((range) => pass('-d', range)),
    drop('-m', 'addrtype', '--dst-type', 'LOCAL'),
    ...(network.blocked ?? []).map((range) => drop('-d', range)),
  ];
}

/** The DNS servers that the engine passes on to containers. Most are on the LAN. */
function nameServers(): string[] {
  const text = ['/etc/resolv.conf', '/run/systemd/resolve/resolv.conf'].map((path) => readText(path) ?? '').join('\n');
  return [...text.matchAll(/^nameserver\s+([\d.]+)\s*$/gm)].flatMap((match) => match[1] ?? []);
}

/** The mangle table comes before both engines' own rules, and also sees what goes to the host itself. */
function iptables({ context }: Client, args: string[]): Promise<RunResult> {
  const command = ['iptables', '-w', '-t', 'mangle', ...args] as const;
  context.log.command(command);
  return run(process.getuid?.() === 0 ? command : ['sudo', '-n', ...command], { env: context.env, cwd: '/' });
}
