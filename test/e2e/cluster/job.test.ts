// examples/kubernetes, as its manual says to use it.
import { copyFileSync, cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../../../src/shared/run.ts';
import { useCluster } from '../../lab/cluster.ts';
import { serveRepositories } from '../../lab/git-server.ts';
import { DUMMY_KEYS, until, world } from '../../lab/index.ts';
import { EXAMPLES, sandboxImage } from '../../lab/kubernetes.ts';
import { ROOT } from '../api/kit.ts';

const PUSH_TOKEN = 'dummy-push-token-51c7';

async function buildJobImage(w, repository: string) {
  const succeed = async (...argv: string[]) => expect(await w.run(argv)).toMatchObject({ code: 0 });
  // Stands in for Kubernetes' own image of kubectl.
  const ofKubectl = w.workspace('kubectl', { files: { Dockerfile: 'FROM scratch\nCOPY kubectl /bin/\n' } });
  copyFileSync(findProgram('kubectl', w.env.PATH), join(ofKubectl, 'kubectl'));
  await succeed('docker', 'build', '-q', '-t', 'localhost/lab-kubectl', ofKubectl);
  const context = join(w.home, 'batch');
  cpSync(join(EXAMPLES, 'batch'), context, { recursive: true });
  const packed = w.workspace('package');
  for (const name of ['package.json', 'dist']) cpSync(join(ROOT, name), join(packed, name), { recursive: true });
  await succeed('tar', '-czf', join(context, 'sandy-1.tgz'), 'package');
  const image = `${repository}/sandy:batch-${Date.now()}`;
  const args = [`SANDBOX_IMAGE=${await sandboxImage()}`, 'KUBECTL_IMAGE=localhost/lab-kubectl'];
  await succeed(
    'docker',
    'build',
    '-q',
    '--network=none',
    '-t',
    image,
    ...args.flatMap((it) => ['--build-arg', it]),
    context,
  );
  await succeed('docker', 'push', image);
  await succeed('docker', 'rmi', image, await sandboxImage(), 'localhost/lab-kubectl');
  return image;
}

test('the example Job runs a batch of tasks from inside the cluster, and pushes their branches', {
  timeout: 240_000,
}, async () => {
  const w = world();
  const cluster = await useCluster();
  const kubectl = (args: string[], input?: string) => cluster.kubectl(['-n', 'sandy', ...args], input);
  await cluster.kubectl(['apply', '-k', EXAMPLES]);
  w.defer(() => cluster.kubectl(['delete', 'namespace', 'sandy', '--wait=false']));
  await cluster.enforceNetworkPolicies(w, 'sandy');

  const remote = join(w.root, 'git/team/shop.git');
  w.git(w.home, 'clone', '-q', '--bare', w.workspace('shop', { git: true }), remote);
  await w.host('git.example.com').serve((request, response) => {
    if (request.headers.authorization === `Basic ${btoa(`x-access-token:${PUSH_TOKEN}`)}`)
      void serveRepositories(join(w.root, 'git'), 'sandy', request, response);
    else response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
  });
  const work = `(env; cat .git/config /proc/[0-9]*/environ; ls /var/run/secrets) 2>&1 | grep -ac -e dummy -e serviceaccount >$SANDY_TASK.txt
    git add . && git commit -qm "Work on $SANDY_TASK"`;
  const model = await w.model(({ afterTool }) => (afterTool ? { text: 'Done.' } : { shell: work }));
  const keys = {
    ANTHROPIC_API_KEY: DUMMY_KEYS.ANTHROPIC_API_KEY,
    PUSH_TOKEN,
    ANTHROPIC_BASE_URL: await cluster.expose(w, model.url),
  };
  await kubectl([
    'create',
    'secret',
    'generic',
    'sandy-keys',
    ...Object.entries(keys).map((it) => `--from-literal=${it.join('=')}`),
  ]);

  const job = readFileSync(join(EXAMPLES, 'batch/job.yaml'), 'utf8')
    .replace('registry.example.com/team/sandy:batch', await buildJobImage(w, cluster.repository))
    .replace('registry.example.com/team/sandy:sandbox', await sandboxImage())
    .replace('https://git.example.com', 'http://git.example.com');
  await kubectl(['apply', '-f', '-'], job);
  const status = async () => JSON.parse(await kubectl(['get', 'job/sandy-batch', '-o', 'json'])).status;
  await until(async () => (({ succeeded, failed }) => succeeded || failed)(await status()), { timeoutMs: 150_000 });

  expect(await kubectl(['logs', 'job/sandy-batch'])).toMatch(/(: pushed sandy\/\w+.*){2}/s);
  for (const task of ['changelog', 'typos']) {
    expect(w.git(remote, 'log', '-1', '--format=%an: %s', `sandy/${task}`)).toBe(`sandy: Work on ${task}`);
    expect(w.git(remote, 'show', `sandy/${task}:${task}.txt`)).toBe('0');
  }
  expect(model.requests.at(-1).headers['x-api-key']).toBe(keys.ANTHROPIC_API_KEY);
  await until(async () => (await kubectl(['get', 'pvc', '-o', 'name'])) === 'persistentvolumeclaim/sandy-batch\n');
});
