import { JSON_SETTINGS, type SettingsFormat } from './settings-file.ts';
import { TOML_SETTINGS } from './toml.ts';

export function formatOf(path: string): SettingsFormat {
  return path.endsWith('.toml') ? TOML_SETTINGS : JSON_SETTINGS;
}
