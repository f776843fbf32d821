// Many busy sandboxes for a long time, with the dashboard open, and whether what they use levels off.
import assert from 'node:assert/strict';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DOCKER, NATIVE, on } from '../lab/engines.ts';
import { createWorld } from '../lab/world.ts';
import { gaugesOf, type Sample } from './gauges.ts';
import { Scene } from './scene.ts';

export interface Load {
  sandboxes: number;
  /** Each sandbox takes this many turns, and a sample is taken after each round of them. */
  rounds: number;
  /** The least time that a round takes. */
  roundMs: number;
  onSample?(sample: Sample): void;
}

export interface Endured {
  samples: Sample[];
  counts: { requests: number; turns: number; checkpoints: number; handoffs: number };
}

/** Small, so that each store fills up and is pruned several times in an hour. */
const STORE_CAP = '2m';
const TRAFFIC = `while curl -fsS -o /dev/null http://files.example.com/ -o /dev/null https://files.example.com/; do sleep 10; done`;
/** A turn's work, given the round and the peer. */
const WORK = `set -e; head -c 150000 /dev/urandom >output.dat; mkdir -p rounds/$1; echo $1 >rounds/$1/a; rm -rf rounds/$(($1 - 3))
  curl -fsS -o /dev/null https://files.example.com/; echo $1 | sandy-handoff send --to $2 --topic steady; echo all-done`;

/** A ring of background sandboxes with real agents. Every third is on Docker, and every other one runs Codex. */
export async function endure({ sandboxes, rounds, roundMs, onSample }: Load): Promise<Endured> {
  const w = on(NATIVE, createWorld());
  try {
    const scene = await Scene.open(w);
    const counts = { requests: 0, turns: 0, checkpoints: 0, handoffs: 0 };
    await w.host('files.example.com').serve((_, response) => response.end(Buffer.alloc(256 << 10, ++counts.requests)));
    scene.model.script = ({ input, afterTool }) => {
      if (afterTool) return { text: input.includes('all-done') ? 'Done.' : input };
      const shell = input.match(/sh work\.sh \d+ w\d+/g)?.at(-1);
      return shell ? { shell } : { text: 'Noted.' };
    };
    const ring = Array.from({ length: sandboxes }, (_, n) => scene.project(`w${n}`));
    Object.assign(w.env, {
      SANDY_HANDOFF_PEERS: ring.join(),
      SANDY_HANDOFF_INTERVAL: '0',
      SANDY_HANDOFF_QUOTA: '1000',
    });
    Object.assign(w.env, {
      SANDY_ALLOW_HOSTS: 'files.example.com',
      SANDY_EGRESS_LOG: '1',
      SANDY_CHECKPOINTS_SIZE: STORE_CAP,
    });
    for (const [n, cwd] of ring.entries()) {
      w.write(join(cwd, 'work.sh'), WORK);
      const engine = n % 3 === 2 ? DOCKER : NATIVE;
      await scene.sandy(cwd, ['--start'], { SANDY_ENGINE: engine.name, SANDY_AGENT: n % 2 ? 'codex' : 'claude' });
    }
    w.env.SANDY_ENGINE = undefined;
    const traffic = ring.map((cwd) => w.spawn(['--exec', 'sh', '-c', TRAFFIC], { cwd }));
    const top = w.terminal(['--top'], { columns: 160, rows: sandboxes + 20 });
    const gauges = gaugesOf(scene, ring);
    const listed = async () => JSON.parse((await scene.sandy(w.home, ['--handoffs', '--json'])).stdout).handoffs;

    const samples: Sample[] = [];
    const began = performance.now();
    for (let round = 0; round < rounds; round++) {
      const turns = ring.map(async (cwd, n) => {
        await sleep(began + roundMs * (round + n / sandboxes) - performance.now());
        const prompt = `Run sh work.sh ${round} ${basename(ring[(n + 1) % sandboxes])}`;
        assert.equal((await scene.sandy(cwd, ['--send', prompt, '--wait'])).stdout, 'Done.\n');
        counts.turns++;
      });
      await Promise.all(turns);
      // One receiver in each round also takes a turn for its newest letter.
      const letter = (await listed()).findLast(({ to }) => to === ring[round % sandboxes]);
      await scene.sandy(w.home, ['--handoffs', '--approve', letter.id]);
      await scene.model.waitForTurn(new RegExp(`Handoff ${letter.id} arrived`), 120_000);
      counts.turns++;
      // The scripted model remembers every request, each with the whole conversation.
      scene.model.requests.length = 0;
      samples.push(gauges());
      onSample?.(samples.at(-1));
    }

    counts.handoffs = (await listed()).length;
    assert.equal(counts.handoffs, sandboxes * rounds);
    assert.deepEqual(
      traffic.filter(({ child }) => child.exitCode !== null).map((it) => it.stderr()),
      [],
    );
    for (const cwd of ring) {
      await top.waitFor(new RegExp(`^[> ] ${basename(cwd)} `, 'm'));
      const { checkpoints } = JSON.parse((await scene.sandy(cwd, ['--checkpoints', '--json'])).stdout);
      counts.checkpoints += Math.max(...checkpoints.map(({ id }) => id));
    }
    await top.close();
    await scene.sandy(w.home, ['--stop-all', '--yes']);
    await scene.expectNothingAfterGc();
    return { samples, counts };
  } finally {
    await w.close();
  }
}
