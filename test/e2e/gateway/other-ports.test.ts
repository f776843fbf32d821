// Ports on which the guest does not always listen.
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { beforeAll, describe, expect, test } from 'vitest';
import { ENGINES, type LiveSandbox, liveSandbox, NATIVE, on, sharedWorld, world } from '../../lab/index.ts';

const greeter = (words: string) => createServer((socket) => socket.on('error', () => socket.destroy()).end(words));

/** Reads its target from stdin, where sandy cannot see it. */
const DIAL = `python3 -c 'import socket; name, port = input().split(); print(socket.create_connection((name, int(port))).recv(99).decode())'`;

describe.each(ENGINES)('in permissive mode on $name', (setup) => {
  const w = sharedWorld();
  const db = `db.${setup.name}.example.com`;
  let box: LiveSandbox;
  const egress = async (port: number) =>
    JSON.parse((await box.sandy('--egress', '--json')).stdout).hosts.find(
      (row) => row.host === db && row.port === port,
    );

  beforeAll(async () => {
    const host = on(setup, w).host(db);
    for (const port of [5432, 25060, 25061, 25062, 25063, 25064]) await host.listen(greeter(`port ${port}`), port);
    const web = createHttpServer((_, response) => response.end('web'));
    await host.listen(web, 3000);
    box = await liveSandbox(w, w.workspace('app'));
  });

  test('a usual port connects, and so does one in the arguments, a variable, the script or .env', async () => {
    const connect = 'require("net").connect(port, host).pipe(process.stdout).on("error", console.log)';
    w.write(`${box.cwd}/a.cjs`, `const host = "${db}";\nconst port = 25061;\n${connect}`);
    w.write(`${box.cwd}/sub/.env`, `PORT=3000\nDATABASE_URL=postgres://me:pw@${db}:25062/app\n`);
    const fromFile = 'const { hostname: host, port } = new URL(fs.readFileSync(".env", "utf8").split("=")[2]);';
    const { stdout, stderr } = await box.sh(`echo ${db} 5432 | ${DIAL}; curl -sS http://${db}:3000; echo
      DB_HOST=${db} DB_PORT=25060 node -e 'const { DB_HOST: host, DB_PORT: port } = process.env; ${connect}'; echo
      node a.cjs; echo; cd sub; node -e '${fromFile} ${connect}'`);
    expect({ stdout, stderr }).toEqual({ stdout: 'port 5432\nweb\nport 25060\nport 25061\nport 25062', stderr: '' });
    expect(await egress(5432)).toMatchObject({ connections: 1, refused: 0 });
  });

  test("afterwards the agent's own servers can take those ports", async () => {
    const listen = `require('net').createServer().listen(process.argv[1], '0.0.0.0', () => process.exit())`;
    const script = `curl -s http://${db}:3000; sleep 0.3; node -e "${listen}" 3000 && node -e "${listen}" 5432`;
    expect(await box.sh(script)).toMatchObject({ code: 0, stdout: 'web' });
  });

  test('a port that could not be foreseen is named, counted, and opened by the command that sandy gives', async () => {
    const script = `echo ${db} 25063 | node -e 'const [host, port] = fs.readFileSync(0, "utf8").trim().split(" "); net.connect(port, host).pipe(process.stdout)'`;
    const refused = await box.sh(script);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(`sandy --allow ${db}:25063`) });
    expect(await egress(25063)).toMatchObject({ refused: 1, reason: expect.stringContaining(`--allow ${db}:25063`) });
    expect(await box.sandy('--allow', `${db}:25063`)).toMatchObject({ stderr: expect.not.stringContaining('Warning') });
    expect(await box.sh(script)).toMatchObject({ code: 0, stdout: 'port 25063' });
  });

  test('where the client does not say its port either, the host is named, and a mere lookup is not', async () => {
    expect((await box.sh(`echo ${db} 25064 | ${DIAL}`)).stderr).toContain(`sandy --allow ${db}:PORT`);
    expect(await egress(0)).toMatchObject({ refused: 1 });
    expect(await box.sh(`getent ahostsv4 ${db} >/dev/null; exit 3`)).toMatchObject({ code: 3, stderr: '' });
  });

  test('a closed port of localhost, and a raw address, are explained', async () => {
    expect((await box.sh('curl -sS localhost:5433')).stderr).toContain('sandy --allow localhost:5433');
    expect((await box.sh('curl -sS 203.0.113.9:81')).stderr).toContain('only through the HTTP proxy');
  });

  test('a complaint that is written a character at a time is understood', async () => {
    const slowly = `while IFS= read -rn1 c; do printf %s "$c" >&2; sleep 0.005; done`;
    const script = `curl -sS localhost:5434 2>&1 | ${slowly}; exit 7`;
    expect((await box.sh(script)).stderr).toContain('sandy --allow localhost:5434');
  });
});

test.each([
  { zone: 'lan', strict: '0' },
  { zone: 'public', strict: '1' },
] as const)('psql and curl print the command that opens a refused $zone port', async ({ zone, strict }) => {
  const w = on(NATIVE, world({ env: { SANDY_EGRESS_STRICT: strict } }));
  const name = `refused.${zone}.example.com`;
  const host = w.host(name, zone);
  await host.listen(greeter('open'), 5432);
  await host.listen(greeter('open'), 8080);
  const box = await liveSandbox(w, w.workspace('app'));
  const { stdout } = await box.sh(`/usr/lib/postgresql/*/bin/psql -h ${name} 2>&1; curl -s ${name}:8080`);
  expect(stdout).toMatch(new RegExp(`^psql: .*FATAL: .*--allow ${name}:5432\nsandy refused .*--allow ${name}:8080\n$`));
  expect((await box.sandy('--egress')).stdout).toContain(`sandy --allow ${name}:5432`);
  expect(host.connections()).toBe(0);
  await box.sandy('--allow', `${name}:5432`);
  expect((await box.sh(`echo ${name} 5432 | ${DIAL}`)).stdout).toBe('open\n');
});
