import { installPreCommit, usePythonIndex, useTools } from '../../lab/tools.ts';
import { parity } from './kit.ts';

const INDEX = 'https://pypi.example.com/simple/';
const TEST = 'uv run -q python -m unittest 2>&1 | tail -1';

parity({
  files: {
    'pyproject.toml': `[project]
name = "sorter"
version = "1.0.0"
requires-python = ">=3.11"
dependencies = ["identify"]

[[tool.uv.index]]
url = "${INDEX}"
default = true
`,
    'sorter.py':
      'from identify import identify\n\n\ndef is_python(name):\n    return "python" in identify.tags_from_filename(name)\n',
    'test_sorter.py': `import unittest

from sorter import is_python


class Sorter(unittest.TestCase):
    def test_python(self):
        self.assertTrue(is_python("a.py"))
`,
    'tools/trim': '#!/bin/sh\nsed -i "s/ *$//" "$@"\n',
    '.pre-commit-config.yaml': `repos:
  - repo: local
    hooks:
      - { id: trim, name: trim, entry: tools/trim, language: script, types: [python] }
      - { id: debugger, name: debugger, entry: 'breakpoint\\(', language: pygrep, types: [python] }
`,
    '.gitignore': '.venv\n__pycache__\n',
  },
  needs: ['toolchains', 'uv', 'wheels'],
  serve: usePythonIndex,
  async equip(w) {
    useTools(w, 'uv');
    await installPreCommit(w);
  },
  setUp: 'uv sync; pre-commit install; git add -A; git commit -qm "Lock the dependencies"',
  env: { PYTHONDONTWRITEBYTECODE: '1' },
  image: { toolchains: 'all', install: `uv tool install --default-index ${INDEX} pre-commit` },
  generated: ['.venv'],
  jobs: [
    { name: 'the tests run', run: TEST, prints: /^OK\n$/ },
    {
      name: 'uv adds a package',
      run: 'uv add -q cfgv; uv run python -c "import cfgv"; git status --short',
      prints: /M uv.lock/,
    },
    {
      name: 'uv finds that package',
      onHost: true,
      run: `uv run --locked python -c "import cfgv"; ${TEST}`,
      prints: /^OK\n$/,
    },
    {
      name: 'a hook mends a file and refuses the commit',
      run: 'echo "LIMIT = 1  " >>sorter.py; git commit -qam "Add a limit" 2>&1',
      prints: /^trim\.+Failed\n[\s\S]*debugger\.+Passed\n$/,
      status: 1,
    },
    {
      name: 'the second try is committed',
      run: 'git commit -qam "Add a limit" 2>&1; git show --stat --format=%s',
      prints: /^trim\.+Passed\n[\s\S]* 3 files changed/,
    },
    {
      name: 'pre-commit sets unstaged changes aside and brings them back',
      run: 'echo "A = 1" >>sorter.py; git add -u; echo "breakpoint()" >>sorter.py; git commit -qm A; git diff --stat',
      prints: /sorter.py \| 1 \+/,
    },
    {
      name: 'the environment is made anew',
      run: `rm -rf .venv; uv sync -q; git checkout -q .; ${TEST}`,
      prints: /^OK\n$/,
    },
    {
      name: 'the tests and the hooks run',
      onHost: true,
      run: `git checkout -q .; ${TEST}; pre-commit run --all-files`,
      prints: /^OK\ntrim\.+Passed\n/,
    },
  ],
});
