// The user's git settings that apply inside: those that shape a commit or its display, and cannot run a program.
import type { GitSetting } from './config.ts';

const APPLY_INSIDE = [
  /^core\.(autocrlf|eol|safecrlf|checkroundtripencoding|whitespace|quotepath|abbrev|commentchar|commentstring)$/,
  /^core\.(filemode|ignorecase|precomposeunicode|symlinks)$/,
  /^(author|committer)\.(name|email)$/,
  /^commit\.(cleanup|status|verbose)$/,
  /^(init\.(defaultbranch|defaultobjectformat|defaultrefformat)|i18n\.\w+|apply\.\w+|am\.\w+|mailinfo\.\w+)$/,
  /^(pull\.(rebase|ff|autostash)|push\.(default|followtags|useforceifincludes)|fetch\.(prune|prunetags|all))$/,
  /^merge\.(ff|conflictstyle|log|suppressdest|branchdesc|renames|renamelimit|directoryrenames|renormalize|autostash|stat)$/,
  /^(rebase|rerere|revert|stash|status|advice|notes|column|color\.\w+|color|grep|log|blame|pretty)\.[\w-]+$/,
  /^diff\.(algorithm|renames|renamelimit|indentheuristic|context|colormoved|noprefix|mnemonicprefix|submodule)$/,
  /^(format\.(signoff|pretty)|checkout\.(defaultremote|guess)|(branch|tag)\.sort|clean\.requireforce)$/,
  /^(submodule\.recurse|(fetch|push)\.recursesubmodules|diff\.ignoresubmodules)$/,
  /^trailer\.(separators|where|ifexists|ifmissing|.+\.(key|where|ifexists|ifmissing))$/,
];
/** These need a key, a program or a file that the sandbox lacks. */
const EXCEPTED = ['log.showsignature', 'blame.ignorerevsfile'];

/** The keys that name a file, each with where git looks by default, below `XDG_CONFIG_HOME`. */
export const FILE_KEYS = {
  'core.excludesfile': 'git/ignore',
  'core.attributesfile': 'git/attributes',
  'commit.template': undefined,
};

export function appliesInside([key, value]: GitSetting): boolean {
  // An alias that starts with `!` is a shell command, and one that starts with an option can set any key.
  if (key.startsWith('alias.')) return /^[a-z]/.test(value) && !value.includes('://');
  return !EXCEPTED.includes(key) && APPLY_INSIDE.some((pattern) => pattern.test(key));
}

/** Drivers that change what is committed or merged, and that stay on the host since they are programs. */
export function driversIn(settings: GitSetting[]): string[] {
  const names = settings.flatMap(([key]) => {
    const [, kind, name] = /^(filter|merge)\.(.+)\.(?:clean|process|driver)$/.exec(key) ?? [];
    return kind && name !== 'lfs' ? [`${kind}=${name}`] : [];
  });
  return [...new Set(names)];
}
