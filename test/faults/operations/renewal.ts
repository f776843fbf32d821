// Renewing a subscription's login, whose refresh token works once.
import assert from 'node:assert/strict';
import { subscribe } from '../../lab/vendors.ts';
import type { Operation } from '../scene.ts';

/** Claude's access token is lent to the sandbox, and Codex's stays with the broker. */
export const renewalOf =
  (agent: 'claude' | 'codex'): Operation =>
  async (scene) => {
    const cwd = scene.project('app');
    const vendor = await subscribe(scene.w, agent, scene.model);
    vendor.signIn();
    await scene.expectPolicy(cwd);
    const usesLogin = {
      claude: 'until grep -q access-secret ~/.claude/.credentials.json; do sleep 0.1; done',
      codex: 'curl -s http://127.0.0.1:3128/chatgpt-account/backend-api/wham/usage',
    };
    return async (n) => {
      vendor.expire();
      const exchanges = vendor.exchanges;
      return {
        cwd,
        args: ['--timeout', '60', '--exec', 'sh', '-c', usesLogin[agent]],
        async verify() {
          assert.match((await scene.sandy(cwd, ['-p', `question-${n}`])).stdout, new RegExp(`Answered question-${n}`));
          assert.deepEqual([vendor.exchanges, vendor.reuses], [exchanges + 1, 0]);
          await scene.expectPolicy(cwd);
          // The host's Claude Code keeps temporary directories of its own.
          await scene.onHost(cwd, 'rm -rf "$TMPDIR"/cc-socks "$TMPDIR"/claude-*');
          const search = 'grep -rlE "(access|refresh)-secret" .sandy || true';
          assert.equal(await scene.onHost(scene.w.home, search), '');
        },
      };
    };
  };
