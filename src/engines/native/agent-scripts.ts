import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { EnginePlan } from '../../plan/types.ts';
import { readText, replaceFile } from '../../shared/files.ts';
import type { BindMount } from '../../shared/mounts.ts';
import { IN_RUN } from '../../store/layout.ts';
import { agentMounts } from './installs.ts';
import { NODE_DIR } from './system-folders.ts';
import { peek } from './tools/host-files.ts';

const FINDS_NODE_ON_PATH = /^#!\/usr\/bin\/env (-S )?node\b/;

/**
 * Makes the agents that are Node scripts run on sandy's own Node. The project's may be too old for them. `home` holds
 * the installs, and is not the plan's when the demo or the self-test runs in a throwaway home.
 */
export function agentScriptsOnOwnNode(home: string, { image, runDir }: EnginePlan): BindMount[] {
  return agentMounts(home, image).flatMap(({ source, target }, index): BindMount[] => {
    const script = realpathSync(join(source, 'bin', image.agents[index]?.command ?? ''));
    if (!FINDS_NODE_ON_PATH.test(peek(script).text)) return [];
    const content = (readText(script) ?? '').replace(FINDS_NODE_ON_PATH, `#!/usr/bin/env $1${NODE_DIR}/bin/node`);
    const copy = join(runDir, IN_RUN.agentScripts, String(index));
    replaceFile(copy, content, 0o755);
    return [
      { kind: 'bind', role: 'tool', source: copy, target: join(target, relative(source, script)), readOnly: true },
    ];
  });
}
