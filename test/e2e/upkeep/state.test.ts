import { expect, test } from 'vitest';
import { addToEngine, printStateWithCalls } from '../../lab/busy-engine.ts';
import { withFaulty } from '../../lab/faulty-engine.ts';
import { DOCKER, liveSandbox, on, world } from '../../lab/index.ts';

test('a full --print-state makes eight calls to Docker, however much there is to report', async () => {
  const w = on(DOCKER, world());
  for (const [number, name] of ['sandy-full', 'sandy-proxy'].entries()) {
    await addToEngine(w, name, number);
    const { state, calls } = await printStateWithCalls(w);
    expect(calls).toHaveLength(8);
    expect(state).toMatchObject({
      running_containers: Array(number + 1).fill({ image_stale: false }),
      orphan_networks: number + 1,
      orphaned_containers: number + 1,
    });
  }
  const inspect = async (field: string, image: string) =>
    (await w.run(['docker', 'image', 'inspect', '--format', `{{.${field}}}`, image])).stdout.trim();
  expect((await printStateWithCalls(w)).state).toMatchObject({
    installed_images: expect.arrayContaining([
      {
        name: 'sandy-full',
        id: await inspect('Id', 'sandy-full:busy-0'),
        created: await inspect('Created', 'sandy-full:busy-0'),
      },
    ]),
    proxy_image_created: await inspect('Created', 'sandy-proxy:busy-1'),
  });
});

test('an image is stale once its name means another, however the container spelled that name', async () => {
  const w = on(DOCKER, world());
  const docker = async (...args: string[]) => (await w.run(['docker', ...args])).stdout.trim();
  const base = w.env.SANDY_BASE_IMAGE ?? '';
  const images = {
    'sandy-by-id': (await docker('images', '--quiet', base)).slice(0, 12),
    'sandy-kept': 'docker.io/library/toy-kept',
    'sandy-moved': 'toy-moved:1',
    'sandy-untagged': 'toy-untagged',
  };
  w.defer(() => docker('rmi', 'toy-kept', 'toy-moved:1'));
  w.defer(() => docker('rm', '--force', ...Object.keys(images)));
  for (const [name, image] of Object.entries(images)) {
    if (image.includes('toy')) await docker('tag', base, image);
    await docker('run', '--detach', '--network', 'none', '--name', name, image, 'sleep', '600');
  }
  await docker('commit', 'sandy-moved', 'toy-moved:1');
  await docker('rmi', 'toy-untagged');
  const { running_containers } = JSON.parse((await w.sandy(['--print-state'])).stdout);
  expect(Object.fromEntries(running_containers.map(({ name, image_stale }) => [name, image_stale]))).toEqual({
    'sandy-by-id': false,
    'sandy-kept': false,
    'sandy-moved': true,
    'sandy-untagged': null,
  });
});

test("a network with a container on it is no orphan, though its sandy's pid is gone", async () => {
  const w = on(DOCKER, world());
  await liveSandbox(w, w.workspace('app'));
  // The lab's engine can make no real network, so its built-in two get the names of a dead sandy's. One is in use.
  const rename = "sed -E 's/^none$/sandy_net_50000011/; s/^host$/sandy_net_5000001/'";
  const env = withFaulty(w, 'docker', `PATH=${w.env.PATH} docker "$@" | ${rename}; exit`);
  expect(JSON.parse((await w.sandy(['--print-state', 'light'], { env })).stdout).orphan_networks).toBe(1);
});
