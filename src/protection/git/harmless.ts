import type { GitSetting } from '../../workspace/git/config.ts';

const HARMLESS_KEYS = [
  /^core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)$/,
  /^core\.(autocrlf|eol|safecrlf|quotepath|abbrev|sparsecheckout|sparsecheckoutcone|untrackedcache)$/,
  /^extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)$/,
  /^(user|author|committer)\.(name|email)$/,
  /^submodule\.(.+\.)?(active|branch)$/,
  /^(pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|merge\.(ff|conflictstyle)|rebase\.auto\w+)$/,
  /^(init\.defaultbranch|index\.sparse|gc\.auto|maintenance\.auto|(commit|tag)\.gpgsign|rerere\.enabled)$/,
  /^lfs\.(repositoryformatversion|(.+\.)?(access|locksverify|contenttype)|fetch\w+|prune\w+|concurrenttransfers)$/,
  /^(color|advice|gc(?!\.recentobjectshook$))\..+$/,
  /^core\.(ignorestat|trustctime|checkstat|preloadindex|longpaths|whitespace|commentchar|commitgraph|splitindex)$/,
  /^(diff\.(algorithm|renames|renamelimit|colormoved|context|noprefix|mnemonicprefix|submodule)|submodule\.recurse)$/,
  /^(merge\.(renames|renamelimit|autostash|log)|http\.(.+\.)?(postbuffer|version)|credential\.(.+\.)?username)$/,
];
const ADDRESS_KEYS = /^(remote\..+\.(push)?url|submodule\..+\.url|branch\..+\.(push)?remote)$/s;
/**
 * Besides `ADDRESS_KEYS`, the keys of a branch or a remote through which git, LFS or git-annex runs a program or
 * connects somewhere.
 */
const RISKY_REMOTE_KEYS = /\.(mergeoptions|uploadpack|receivepack|vcs|proxy|serveroption|lfs(push)?url|annex[\w-]*)$/;
/** The sections in which git itself has keys that run a program or read another file. */
const RISKY_SECTIONS =
  /^(core|alias|include|includeif|filter|diff|difftool|merge|mergetool|credential|gpg|hook|pager|sequence|interactive|remote|branch|url|protocol|http|submodule|uploadpack|receive|gc|lfs|trailer|sendemail|imap|tar|init|help|man|web|browser|instaweb|guitool|extensions)\./;

/** On the list of settings that run nothing. */
export function isHarmless([key, value]: GitSetting): boolean {
  // `helper::address` runs a program, and a leading dash is an option to one.
  if (ADDRESS_KEYS.test(key)) return !/^-|^[\w+.-]*::/.test(value);
  // Editors and forges keep notes of their own here, under names that git ignores.
  if (/^(branch|remote)\..+\./.test(key)) return !RISKY_REMOTE_KEYS.test(key);
  if (key.startsWith('alias.')) return /^[a-z][a-z-]*$/.test(value);
  return HARMLESS_KEYS.some((pattern) => pattern.test(key));
}

/**
 * Whether git could run a program through this setting. It is laxer than `isHarmless`, for a config that the user edits
 * too: sections that git ignores pass.
 */
export function mayRunProgram(setting: GitSetting): boolean {
  return RISKY_SECTIONS.test(setting[0]) && !isHarmless(setting);
}
