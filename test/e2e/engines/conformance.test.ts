// What every engine must do alike, as root and as an ordinary user, on both kinds of link.
import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { GVISOR_SETUPS, KUBERNETES, leftovers, on, type Running, SETUPS, sharedWorld, until } from '../../lab/index.ts';
import { onCluster } from '../../lab/kubernetes.ts';
import { needing } from '../../lab/micromamba.ts';

/** By prctl(PR_GET_NO_NEW_PRIVS), since gVisor leaves it out of /proc/self/status. */
const NO_NEW_PRIVS = `python3 -c 'import ctypes; print("no_new_privs:", ctypes.CDLL(None).prctl(39, 0, 0, 0, 0))'`;

// The project e2e-cluster runs this file a second time, so that the cluster is not up beside the other files.
const { IN_CLUSTER } = process.env;
const OPTIONS = IN_CLUSTER ? needing('cluster') : {};

describe.each(IN_CLUSTER ? [KUBERNETES] : [...SETUPS, ...GVISOR_SETUPS])('$name', OPTIONS, (setup) => {
  const task = setup === KUBERNETES ? ['--task', 'conform'] : [];
  const w = sharedWorld({ env: { HOST_ONLY: 'a value of the host' } });
  const cwd = w.workspace(`dev/odd: "name", it's $HOME #1; é\\ ${'x'.repeat(120)}`);
  const sh = (script: string, input?: string | Buffer) =>
    w.sandy([...task, '--exec', 'sh', '-c', script], { cwd, input: input ?? '' });
  const { uid, gid } = setup.user ?? { uid: 0, gid: 0 };

  describe('in a live sandbox', () => {
    let owner: Running;
    beforeAll(async () => {
      if (setup === KUBERNETES) await onCluster(w);
      on(setup, w).write('private.txt', 'in the home folder');
      owner = w.spawn([...task, '--exec', 'sh', '-c', 'touch /tmp/mark; echo up; cat'], { cwd });
      await owner.waitFor(/^up$/m, 180_000);
    }, 300_000);
    afterAll(async () => {
      owner.child.stdin.end();
      expect((await owner.done).code).toBe(0);
      expect(await leftovers(w)).toEqual([]);
    });

    test('a command joins it, in the workspace, and its files belong to the host user', async () => {
      const { stdout } = await sh(
        'ls /tmp/mark; pwd; id -u; id -g; id -un; touch made ~/.local-file && mkdir -p ~/.local/x ~/dev/y',
      );
      // A pod never runs as root, and its files reach the workspace by an apply.
      const ids = setup === KUBERNETES ? '1000\n1000' : `${uid}\n${gid}`;
      expect(stdout).toBe(`/tmp/mark\n${cwd}\n${ids}\nclaude\n`);
      if (setup === KUBERNETES) await w.sandy([...task, '--apply', '--yes'], { cwd });
      expect(statSync(join(cwd, 'made'))).toMatchObject({ uid, gid });
    });

    test('the home has its own path, and /home/claude leads to the same places', async () => {
      const { stdout } = await sh('echo ~; echo new >/home/claude/note; cat ~/note; cd -P /home/claude/dev/odd*; pwd');
      expect(stdout).toBe(`${w.home}\nnew\n${cwd}\n`);
    });

    test('it has no privileges, no interface but loopback, and a read-only system', async () => {
      const { stdout } =
        await sh(`grep -E '^Cap(Eff|Bnd):' /proc/self/status; ${NO_NEW_PRIVS}; grep ^Seccomp: /proc/self/status
        tail -n +3 /proc/net/dev | cut -d: -f1
        for path in /x /usr/x /etc/passwd /etc/sandy-session.json /opt/sandy/x /opt/agents/claude/x /proc/sys/kernel/domainname; do
          (: >>$path) 2>/dev/null && echo "wrote $path"
        done; : >/tmp/x && echo writable`);
      expect(stdout.replace(/[ \t]/g, '')).toBe(
        `CapEff:${'0'.repeat(16)}\nCapBnd:${'0'.repeat(16)}\nno_new_privs:1\nSeccomp:2\nlo\nwritable\n`,
      );
    });

    test("it sees none of the host's home, processes, sockets or environment", async () => {
      const { stdout } = await sh(`cat ${w.home}/private.txt ~/private.txt; ls ${w.sandyHome} ~/.sandy
        find /run /var /tmp /opt /etc -type s ! -path /run/sandy/link.sock ! -path /run/sandy/data.sock; grep -l 'value of the hos[t]' /proc/[0-9]*/environ
        grep -l 'sandy[.]cjs' /proc/[0-9]*/cmdline; env | grep -c ^SANDY_WORKSPACE=`);
      expect(stdout).toBe('1\n');
    });

    test('a connection carries bulk data whole, and its half-close and its reset', async () => {
      const echo = createServer({ allowHalfOpen: true }, async (socket) => {
        const bytes = await buffer(socket.iterator({ destroyOnReturn: false }));
        if (bytes.length > 0) socket.end(bytes);
        else socket.resetAndDestroy();
      });
      await w.host('echo.example.com').listen(echo, 443);
      const script = `import os, socket
for sent in os.urandom(5 << 20), b"":
    s = socket.create_connection(("echo.example.com", 443)); s.sendall(sent); s.shutdown(1)
    try: print(s.makefile("rb").read() == sent)
    except ConnectionResetError: print("reset")`;
      expect(await sh('python3', script)).toMatchObject({ stdout: 'True\nreset\n', stderr: '' });
    });

    test('stdin, stdout and stderr pass byte for byte, as real pipes', async () => {
      const input = randomBytes(3 << 20);
      const result = await sh('cat /dev/stdin; printf "e\\r\\n\\033" >/dev/stderr; exit 42', input);
      expect(result.stdoutBytes.equals(input)).toBe(true);
      expect(result).toMatchObject({ code: 42, stderr: 'e\r\n\x1b' });
    });

    test('a signal death is 128+n, and a missing command is 127', async () => {
      expect((await sh('kill -USR1 $$')).code).toBe(138);
      expect(await w.sandy([...task, '--exec', 'no-such-program'], { cwd })).toMatchObject({
        code: 127,
        stderr: expect.stringContaining('no command named no-such-program'),
      });
    });

    test('a signal reaches a command that reads none of its input', async () => {
      const running = w.spawn(
        [...task, '--exec', 'sh', '-c', 'trap "echo caught; exit 7" TERM; echo armed; sleep 60 & wait'],
        {
          cwd,
        },
      );
      running.child.stdin.write(Buffer.alloc(8 << 20));
      await running.waitFor(/armed/);
      running.kill('SIGTERM');
      expect(await running.done).toMatchObject({ code: 7, stdout: 'armed\ncaught\n' });
    });

    test('on a terminal, size, resizing, Ctrl-C and the status work', async () => {
      const terminal = w.terminal([...task, '--shell'], { cwd, columns: 100, rows: 30 });
      await terminal.waitFor(/[#$] ?$/m);
      // Each line comes from the process that then waits, so that no signal can arrive before it runs.
      const wait = 'for i in $(seq 1200); do sleep .05; done';
      terminal.type(`sh -c 'trap exit WINCH; echo "size $(stty size)"; ${wait}'; `);
      terminal.type(`sh -c 'echo "resized $(stty size)"; ${wait}'\r`);
      await terminal.waitFor(/size 30 100/);
      terminal.resize(90, 20);
      await terminal.waitFor(/resized 20 90/);
      terminal.press('C-c');
      await terminal.waitFor(/resized 20 90[\s\S]*[#$] ?$/m);
      terminal.type('exit 9\r');
      expect(await terminal.exited()).toBe(9);
    });

    test('a search for `node` processes, as agents do to end a dev server, misses the guest', async () => {
      expect((await sh('pgrep -l node; pgrep -fa "[n]ode" | grep -v -e "^1 " -e pgrep')).stdout).toBe('');
      expect((await sh('pgrep -x sandy-guest')).stdout).toMatch(/^\d+\n$/);
    });
  });

  test.each([
    ['SIGINT', 130],
    ['SIGTERM', 143],
    ['SIGHUP', 129],
  ] as const)('%s gives %i and leaves nothing', async (signal, code) => {
    const running = w.spawn([...task, '--exec', 'sh', '-c', 'echo up; exec sleep 60'], { cwd });
    await running.waitFor(/up/);
    running.kill(signal);
    expect((await running.done).code).toBe(code);
    expect(await leftovers(w)).toEqual([]);
  });

  test('after SIGKILL the next launch needs no help', async () => {
    const running = w.spawn([...task, '--exec', 'sh', '-c', 'touch /tmp/old; echo up; exec sleep 60'], { cwd });
    await running.waitFor(/up/);
    running.kill('SIGKILL');
    await running.done;
    expect(await sh('ls /tmp/old 2>/dev/null || echo fresh')).toMatchObject({ code: 0, stdout: 'fresh\n' });
    await until(async () => (await leftovers(w)).length === 0);
  });
});
