import { join } from 'node:path';
import type { World } from '../../lab/index.ts';
import { serveFolder } from '../../lab/registries.ts';
import { useToolchains } from '../../lab/tools.ts';
import { parity, succeeded } from './kit.ts';

const MODULE = 'example.com/greeting';
const TEST = "go test -vet=off -v ./... | grep -o '^--- [A-Z]*: [A-Za-z]*'";

async function serveModule(w: World): Promise<void> {
  const versions = `proxy/${MODULE}/@v`;
  w.write(`${versions}/list`, 'v1.0.0\n');
  w.write(`${versions}/v1.0.0.info`, '{"Version":"v1.0.0"}');
  for (const path of [`${versions}/v1.0.0.mod`, `${MODULE}@v1.0.0/go.mod`]) w.write(path, `module ${MODULE}\n`);
  w.write(`${MODULE}@v1.0.0/greeting.go`, 'package greeting\n\nconst Word = "hello"\n');
  const zip =
    'import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], "w") as zip:\n  for name in sys.argv[2:]: zip.write(name)';
  const files = ['go.mod', 'greeting.go'].map((name) => `${MODULE}@v1.0.0/${name}`);
  succeeded(await w.run(['python3', '-c', zip, `${versions}/v1.0.0.zip`, ...files]));
  await serveFolder(w, 'go.example.com', join(w.home, 'proxy'));
}

parity({
  files: {
    'go.mod': 'module example.com/server\n\ngo 1.22\n',
    'cmd/server/main.go': `package main
import ("runtime/debug"; "${MODULE}"; "os")
func main() {
os.Stdout.WriteString(greeting.Word + "\\n")
info, _ := debug.ReadBuildInfo()
for _, setting := range info.Settings { if len(setting.Key) > 3 && setting.Key[:4] == "vcs." { os.Stdout.WriteString(setting.Key + "=" + setting.Value + "\\n") } }
}
`,
    'internal/store/store_test.go': `package store

import (
	"os"
	"path/filepath"
	"testing"
)

func TestScratch(t *testing.T) {
	if err := os.WriteFile(filepath.Join(t.TempDir(), "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
}
`,
    Makefile: 'bin/server: cmd/server/main.go\n\tgo build -o $@ ./cmd/server\n',
    '.gitignore': 'bin\n',
  },
  serve: serveModule,
  needs: ['toolchains'],
  equip: useToolchains,
  env: { GOPROXY: 'https://go.example.com', GOSUMDB: 'off', GOFLAGS: '-modcacherw', GOTOOLCHAIN: 'local' },
  image: { toolchains: 'all' },
  generated: ['bin'],
  jobs: [
    { name: 'go fetches a module', run: 'go mod tidy; cat go.sum', prints: /^example.com\/greeting v1.0.0 h1:/ },
    { name: 'gofmt rewrites a file', run: 'gofmt -l -w .', prints: /^cmd\/server\/main.go\n$/ },
    { name: 'the tests run', run: TEST, prints: /^--- PASS: TestScratch\n$/ },
    {
      name: 'a build is stamped with a clean commit',
      run: 'git add -A; git commit -qm Tidy; make -s; bin/server',
      prints: /^hello\nvcs.revision=\w{40}\n.*\nvcs.modified=false\n$/,
    },
    {
      name: "the sandbox's program runs, and the sums hold",
      onHost: true,
      run: 'bin/server; go mod download; go mod verify',
      prints: /verified/,
    },
  ],
});
