import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer, type RequestListener } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { isIP, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { labNetwork } from './require-lab.ts';

export type Defer = (cleanUp: () => unknown) => void;

export interface TestHost {
  name: string;
  address: string;
  /** How many connections its servers have accepted. */
  connections(): number;
  /** Makes a server of this process listen on the host's address. */
  listen<T extends Server>(server: T, port: number): Promise<T>;
  /** Serves HTTP on 80 and HTTPS on 443. */
  serve(handler: RequestListener): Promise<TestHost>;
  /** The argv that runs a program, such as sshd, on the test hosts' side. */
  command(argv: readonly string[]): string[];
}

const NETWORKS = { public: '203.0.113', lan: '192.168.77' };
export type Zone = keyof typeof NETWORKS;

// A socket belongs to the namespace that it was made in, wherever it is used afterwards.
const HAND_OVER_LISTENER = `
  const server = require('node:net').createServer();
  server.listen(Number(process.argv[2]), process.argv[1], () => process.send('', server, () => process.exit()));`;

/** A machine on the lab's stand-in internet or LAN, with an address of its own and a name in the lab's DNS. */
export function addHost(name: string, zone: Zone, defer: Defer): TestHost {
  const address = claimAddress(zone, defer);
  addName(name, [address], defer);
  let connections = 0;
  const host: TestHost = {
    name,
    address,
    command: amongHosts,
    connections: () => connections,
    async listen(server, port) {
      const [program = '', ...args] = amongHosts([process.execPath, '-e', HAND_OVER_LISTENER, address, String(port)]);
      const helper = spawn(program, args, { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
      const [, listener] = await once(helper, 'message', { signal: AbortSignal.timeout(20_000) });
      await once(server.listen(listener), 'listening');
      const sockets = new Set<Socket>();
      server.on('connection', (socket: Socket) => {
        connections++;
        sockets.add(socket.on('close', () => sockets.delete(socket)));
      });
      defer(() => {
        server.close();
        for (const socket of sockets) socket.destroy();
      });
      return server;
    },
    async serve(handler) {
      await Promise.all([
        host.listen(createHttpServer(handler), 80),
        host.listen(createHttpsServer(labCertificate(name, address), handler), 443),
      ]);
      return host;
    },
  };
  return host;
}

/** Makes the lab's resolver answer `name` with these addresses. */
export function addName(name: string, addresses: readonly string[], defer: Defer): void {
  const file = join(labNetwork(), 'dns', name);
  writeFileSync(file, addresses.join('\n'));
  defer(() => rmSync(file, { force: true }));
}

/** Every name that the lab's resolver has been asked for. */
export function dnsQueries(): string[] {
  return readFileSync(join(labNetwork(), 'dns-queries'), 'utf8').split('\n');
}

/** A key and a certificate for these names and addresses, signed by the authority in SANDY_CA_CERTS. */
function labCertificate(...names: string[]): { key: string; cert: string } {
  const authority = join(process.env.SANDY_LAB_CACHE ?? '', 'authority');
  const alternatives = names.map((name) => `${isIP(name) ? 'IP' : 'DNS'}:${name}`).join(',');
  const args = [
    ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout - -subj /CN=test-host'.split(' '),
    ...['-CA', join(authority, 'cert.pem'), '-CAkey', join(authority, 'key.pem')],
    ...['-addext', `subjectAltName=${alternatives}`, '-addext', 'basicConstraints=CA:FALSE'],
  ];
  const both = execFileSync('openssl', args, { encoding: 'utf8', stdio: 'pipe' });
  const split = both.indexOf('-----BEGIN CERTIFICATE');
  return { key: both.slice(0, split), cert: both.slice(split) };
}

function amongHosts(argv: readonly string[]): string[] {
  return ['nsenter', `--net=${join(labNetwork(), 'hosts')}`, ...argv];
}

function claimAddress(zone: Zone, defer: Defer): string {
  const ip = (verb: string, address: string) =>
    spawnSync('nsenter', amongHosts(['ip', 'address', verb, `${address}/32`, 'dev', 'lab0']).slice(1));
  for (let attempt = 0; attempt < 100; attempt++) {
    const address = `${NETWORKS[zone]}.${randomInt(10, 250)}`;
    if (ip('add', address).status !== 0) continue;
    defer(() => ip('delete', address));
    return address;
  }
  throw new Error(`No free address in the lab's ${zone} network.`);
}
