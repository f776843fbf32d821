import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DOCKER, NATIVE, on, type Setup, type World, withoutCheckpoints, world } from '../../lab/index.ts';
import { skipWithout } from '../../lab/micromamba.ts';

const FILES = {
  'c/Makefile': 'test: add\n\t./add\n',
  'c/add.cpp': '#include <cstdio>\nint main() { std::puts(2 + 2 == 4 ? "c ok" : "no"); }\n',
  'node/package.json':
    '{"name":"node-tool","version":"1.0.0","bin":{"node-tool":"tool.js"},"scripts":{"test":"node --test"}}',
  'node/tool.js': '#!/usr/bin/env node\nconsole.log("node-tool");\n',
  'node/add.test.js': 'require("node:test")("adds", () => require("node:assert").equal(2 + 2, 4));\n',
  'go/go.mod': 'module example.com/go-tool\n\ngo 1.22\n',
  'go/main.go': 'package main\n\nimport "os"\n\nfunc main() { os.Stdout.WriteString("go-tool\\n") }\n',
  'go/main_test.go':
    'package main\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif 2+2 != 4 {\n\t\tt.Fail()\n\t}\n}\n',
  'rust/Cargo.toml': '[package]\nname = "rust-tool"\nversion = "1.0.0"\nedition = "2021"\n',
  'rust/src/main.rs': 'fn main() { println!("rust-tool"); }\n#[test]\nfn adds() { assert_eq!(2 + 2, 4); }\n',
  'python/test_add.py':
    'import unittest\nclass Add(unittest.TestCase):\n    def test(self): self.assertEqual(2 + 2, 4)\n',
  'python/wheels.py': `import zipfile
for name in ('pip_tool', 'uv_tool'):
    with zipfile.ZipFile(f'{name}-1-py3-none-any.whl', 'w') as wheel:
        wheel.writestr(f'{name}.py', f'def main(): print("{name}")')
        wheel.writestr(f'{name}-1.dist-info/METADATA', f'Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n')
        wheel.writestr(f'{name}-1.dist-info/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n')
        wheel.writestr(f'{name}-1.dist-info/entry_points.txt', f'[console_scripts]\\n{name} = {name}:main\\n')
        wheel.writestr(f'{name}-1.dist-info/RECORD', '')
`,
};

function workshop(setup: Setup): World {
  skipWithout('toolchains');
  const w = on(setup, world());
  w.env.SANDY_TOOLCHAINS = undefined;
  if (setup !== NATIVE) return w;
  const own = join(process.env.SANDY_LAB_CACHE ?? '', 'toolchains');
  const path = [w.env.PATH, `${own}/go/usr/local/go/bin`, `${own}/uv`, `${own}/bun/usr/local/bin`];
  Object.assign(w.env, { PATH: path.toReversed().join(':'), RUSTUP_HOME: `${own}/rust/usr/local/rustup` });
  return w;
}

const sh = (w: World, cwd: string, script: string) => w.sandy(['--exec', 'bash', '-ec', script], { cwd });

test.each([DOCKER, NATIVE])(
  'on $name each language builds and tests, and a tool stays with its project',
  { timeout: 400_000 },
  async (setup) => {
    const w = workshop(setup);
    const cwd = w.workspace('polyglot', { files: FILES });
    const built = await sh(
      w,
      cwd,
      `
    (cd c && make -s test)
    (cd node && npm test >&2 && npm install -g "./$(npm pack --silent)" >&2) && echo node ok
    (cd go && go test >&2 && go install) && echo go ok
    (cd rust && cargo test --offline -q >&2 && cargo install --offline --debug -q --path .) && echo rust ok
    (cd python && python3 -m unittest && python3 wheels.py && pip install -q --no-index pip_tool*.whl && uv tool install -q --offline uv_tool*.whl) && echo python ok
    bun -e 'console.log("bun ok")'`,
    );
    expect(built.stdout, built.stderr).toBe('c ok\nnode ok\ngo ok\nrust ok\npython ok\nbun ok\n');
    const tools = 'for tool in node-tool go-tool rust-tool pip_tool uv_tool; do $tool 2>/dev/null || echo absent; done';
    expect((await sh(w, cwd, tools)).stdout).toBe('node-tool\ngo-tool\nrust-tool\npip_tool\nuv_tool\n');
    expect((await sh(w, w.workspace('another'), tools)).stdout).toBe('absent\n'.repeat(5));
  },
);

test('SANDY_TOOLCHAINS trims the image, and the full one has the system tools', async () => {
  const w = workshop(DOCKER);
  const cwd = w.workspace('app');
  const present =
    'for tool in cmake gh git-lfs jq rg socat unzip go cargo uv; do command -v $tool >/dev/null && printf "$tool "; done; true';
  expect((await sh(w, cwd, present)).stdout).toBe('cmake gh git-lfs jq rg socat unzip go cargo uv ');
  w.env.SANDY_TOOLCHAINS = 'none';
  expect((await sh(w, cwd, present)).stdout).toBe('gh git-lfs jq rg socat unzip ');
});

describe("the project's environment", () => {
  test('the sandbox gets a .venv of its own, active, and is told when it drifts', async () => {
    const w = workshop(DOCKER);
    const cwd = w.workspace('app', {
      files: { '.venv/pyvenv.cfg': 'home = /opt/homebrew/bin\nversion = 3.13.1\n', '.venv/host-only': '' },
    });
    const first = await sh(
      w,
      cwd,
      'python -c "import sys; print(sys.prefix)"; ls .venv/host-only 2>/dev/null || touch .venv/mine',
    );
    expect([first.stdout, withoutCheckpoints(first.stderr)]).toEqual([`${cwd}/.venv\n`, '']);
    w.write('app/.python-version', '3.9.2\n');
    const drifted = await sh(w, cwd, 'ls .venv/mine');
    expect(drifted).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/has Python 3\.13, and the project asks for 3\.9.*uv venv --clear --python 3\.9/),
    });
    expect(existsSync(join(cwd, '.venv/mine'))).toBe(false);
  });

  test('.python-version is fetched beside the command, and a failure is a warning', async () => {
    const w = workshop(DOCKER);
    const cwd = w.workspace('app', { files: { '.python-version': '3.11\n' } });
    let release = () => {};
    const held = new Promise<void>((resolve) => (release = resolve));
    const asked: string[] = [];
    for (const host of ['github.com', 'releases.astral.sh']) {
      await w
        .host(host)
        .serve(
          (request, response) => void held.then(() => response.writeHead(404).end(), asked.push(request.url ?? '')),
        );
    }
    const running = w.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd });
    await running.waitFor(/up/);
    release();
    await running.waitFor(/Python 3\.11 could not be installed/);
    running.child.stdin.end();
    expect([(await running.done).code, asked[0]]).toEqual([0, expect.stringContaining('cpython-3.11')]);
  });

  test('a broken .venv, foreign modules, an orphaned user site and missing LFS hooks are each named', async () => {
    const w = workshop(DOCKER);
    w.env.SANDY_VENV_OVERLAY = '0';
    const cwd = w.workspace('app', {
      git: true,
      files: {
        'node_modules/fine/build/Release/fine.node': '\x7fELF',
        'node_modules/fine/prebuilds/darwin/x.node': 'mac',
      },
    });
    expect(
      await sh(w, cwd, 'mkdir -p ~/.pip-packages/lib/python3.{11,13}; git config filter.lfs.required'),
    ).toMatchObject({ stdout: 'true\n', stderr: '' });
    w.write('app/node_modules/@scope/db/build/Release/db.node', 'a Mach-O file');
    w.write('app/.gitattributes', '*.bin filter=lfs diff=lfs merge=lfs -text\n');
    w.write('app/.venv/bin/activate', '');
    symlinkSync('/opt/homebrew/bin/python3.13', join(cwd, '.venv/bin/python'));
    const { code, stdout, stderr } = await sh(w, cwd, 'echo data >x.bin; git add x.bin; git show :x.bin | head -c 23');
    expect([code, stdout]).toEqual([0, 'version https://git-lfs']);
    for (const warning of [
      /uv venv --clear --python 3\.13/,
      /db\.node was built for another.*npm rebuild/,
      /lib\/python3\.11\./,
      /git lfs install/,
    ]) {
      expect(stderr).toMatch(warning);
    }
    expect(stderr).not.toContain('lib/python3.13');
  });
});
