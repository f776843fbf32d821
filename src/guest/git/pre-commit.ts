// The hook that `pre-commit install` writes names the host's Python, and falls back on a `pre-commit` from PATH.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { namesIn, readText, replaceFile } from '../../shared/files.ts';
import { FALLBACK_BIN } from '../../shared/layout.ts';
import { findProgram } from '../../shared/run.ts';

/** Where the sandbox has neither, every commit would fail. Returns warnings. */
export function providePreCommit(gitDirs: string[], searchPath: string | undefined): string[] {
  const hooks = gitDirs.flatMap((gitDir) => namesIn(join(gitDir, 'hooks')).map((name) => join(gitDir, 'hooks', name)));
  const pythons = hooks
    .filter((path) => !path.endsWith('.sample'))
    .flatMap((path) => /^INSTALL_PYTHON='?(.*?)'?$/m.exec(readText(path) ?? '')?.[1] ?? []);
  if (pythons.every(existsSync) || findProgram('pre-commit', searchPath)) return [];
  if (!findProgram('uvx', searchPath)) {
    return [
      "This repository's hooks need pre-commit, so commits fail until it is installed in the sandbox, as with pip.",
    ];
  }
  replaceFile(join(FALLBACK_BIN, 'pre-commit'), '#!/bin/sh\nexec uvx --quiet pre-commit "$@"\n', 0o755);
  return [];
}
