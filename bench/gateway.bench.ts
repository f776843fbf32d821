import { Readable } from 'node:stream';
import { identifySandbox } from '../src/store/identity.ts';
import { liveSandbox } from '../test/lab/live.ts';
import type { World } from '../test/lab/world.ts';
import { compare, type Measure, type Samples, timed } from './measure.ts';

const SITE = 'bench.example.com';
const MEGABYTES = 200;
const CONNECTIONS = 200;

/** The same curl command, inside the sandbox and on the host. `figure` turns what it printed into a sample. */
async function race(
  world: World,
  link: string,
  args: string[],
  figure: (printed: number[]) => number,
): Promise<Samples> {
  const chunk = Buffer.alloc(100_000);
  await world.host(SITE).serve((request, response) => {
    if (request.url !== '/big') return response.writeHead(204, { connection: 'close' }).end();
    response.writeHead(200, { 'content-length': MEGABYTES * 1e6 });
    return Readable.from(Array(MEGABYTES * 10).fill(chunk)).pipe(response);
  });
  const box = await liveSandbox(world, world.workspace('app'), { env: { SANDY_LINK: link } });
  const curl = ['curl', '-fsS', ...args];
  const sample = ({ code, stdout, stderr }: { code: number; stdout: string; stderr: string }): number => {
    if (code !== 0) throw new Error(stderr);
    return figure(stdout.trim().split('\n').map(Number));
  };
  const env = { CURL_CA_BUNDLE: world.env.SANDY_CA_CERTS };
  return compare(
    9,
    async () => sample(await box.sandy('--exec', ...curl)),
    async () => sample(await world.run(curl, { env })),
  );
}

const DOWNLOAD = ['-o', '/dev/null', '-w', '%{speed_download}'];
const CONNECT = ['-w', '%{time_total}\\n', `http://${SITE}/[1-${CONNECTIONS}]`];

const throughLinks = (['socket', 'stdio'] as const).flatMap((link): Measure[] => [
  ...['https', 'http'].map(
    (scheme): Measure => ({
      name: `gateway: ${scheme} download, ${link} link`,
      unit: 'MB/s',
      target: scheme === 'https' ? { of: 'ratio', atLeast: link === 'socket' ? 0.75 : 0.2 } : undefined,
      run: (world) => race(world, link, [...DOWNLOAD, `${scheme}://${SITE}/big`], ([speed = 0]) => speed / 1e6),
    }),
  ),
  {
    name: `gateway: new connection, ${link} link`,
    unit: 'ms',
    target: { of: 'added', atMost: 3 },
    run: (world) => race(world, link, CONNECT, (times) => (1000 * times.reduce((a, b) => a + b)) / times.length),
  },
]);

/** No link over stdio can be quicker than this. */
const engineAlone: Measure = {
  name: 'gateway: what docker exec -i carries by itself',
  unit: 'MB/s',
  async run(world) {
    const { cwd } = await liveSandbox(world, world.workspace('app'));
    const copy = `head -c ${MEGABYTES}000000 /dev/zero | docker exec -i "$0" sh -c 'cat >/dev/null'`;
    const sandy = [];
    for (let round = 0; round < 5; round++)
      sandy.push(
        (1000 * MEGABYTES) / (await timed(() => world.run(['sh', '-c', copy, `sandy-${identifySandbox(cwd).id}`]))),
      );
    return { sandy };
  },
};

export const measures: Measure[] = [...throughLinks, engineAlone];
